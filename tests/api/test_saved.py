"""Saved reports: whole, versioned, atomic, and open to a machine without JAX."""

import json
import math
import random
import subprocess
import sys
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from running import captured

import jaxinspect
from jaxinspect._formats.saved import fields, report_file

VERSIONS = Path(__file__).parent / "versions"


@pytest.fixture(scope="module")
def report():
    table = np.full(7, 31337.25, np.float32) + np.arange(7, dtype=np.float32)

    def f(x):
        jax.debug.callback(lambda x: None, x)
        return jnp.log(x * table - 424242.5).sum()  # a private remark

    return captured(jax.jit(f), jnp.ones(7), passes=True, nans=True, target="cuda")


@pytest.fixture
def path(report, tmp_path):
    report.save(tmp_path / "step.jaxinspect")
    return tmp_path / "step.jaxinspect"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_everything_comes_back(report, path):
    loaded = jaxinspect.load(path)
    assert loaded.to_dict() == report.to_dict()
    for name in ("jaxpr", "stablehlo", "hlo", "live_bytes"):
        assert getattr(loaded.program("f#1"), name) == getattr(report.program("f#1"), name)
    loaded.save(path)
    assert jaxinspect.load(path).to_dict() == report.to_dict()


def test_it_opens_without_jax(report, path):
    script = (
        "import sys; sys.modules.update(jax=None, jaxlib=None, tensorflow=None)\n"
        "from jaxinspect._cli import main; sys.exit(main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", script, "show", path, "--json", "--html", f"{path}.html"]
    assert json.loads(subprocess.check_output(command)) == report.to_dict()


def test_sources_and_constants_can_be_left_out(report, path):
    secrets = (
        b"31337.25",
        b"424242.5",
        np.float32(31338.25).tobytes(),
        np.float32(-424242.5).tobytes(),
    )
    assert b"a private remark" in contents(path)
    assert sum(each in contents(path) for each in secrets) >= 2
    report.save(path, sources=False, constants=False)
    assert [each for each in (*secrets, b"a private remark") if each in contents(path)] == []
    loaded = jaxinspect.load(path)
    assert list(loaded.ops) == list(report.ops)
    assert sum("left out" in note for note in loaded.notes) == 2
    assert any(row["source"] for row in report.lines)


def test_a_failed_save_leaves_the_old_file(report, path, monkeypatch):
    def full_disk(recording, stream):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(report_file, "write", full_disk)
    with pytest.raises(jaxinspect.Error, match="No space left"):
        report.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries[report_file.MANIFEST])
    change(manifest)
    target = path.with_name("changed.jaxinspect")
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in (entries | {report_file.MANIFEST: json.dumps(manifest)}).items():
            archive.writestr(name, data)
    return target


def test_a_float_field_keeps_nan_and_infinity_in_strict_json():
    @dataclass
    class Range:
        low: float
        high: float | None
        others: list[float]
        label: str

    given = Range(-math.inf, np.float64("inf"), [math.nan, 1e300, 2.0], "nan")
    text = json.dumps(fields.encode(given, []), allow_nan=False)
    found = fields.Decoder(read_blob=None).decode(Range, json.loads(text), "range")
    assert repr(found) == repr(replace(given, high=math.inf))


@pytest.mark.parametrize("time", ["nan", "inf", math.inf, 1e300])
def test_a_time_that_is_not_finite_is_damage(path, time):
    with pytest.raises(jaxinspect.Error, match=r"damaged.*wall_us"):
        jaxinspect.load(
            rewritten(path, lambda manifest: manifest["recording"].update(wall_us=time))
        )


def test_a_newer_version_and_a_cut_file(path):
    with pytest.raises(jaxinspect.Error, match=r"newer jaxinspect.*Upgrade"):
        jaxinspect.load(
            rewritten(path, lambda manifest: manifest.update(version=report_file.VERSION + 1))
        )
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(jaxinspect.Error, match=r"step.jaxinspect"):
        jaxinspect.load(path)


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_manifest_opens_or_gets_our_error(path, seed):
    rng, opened = random.Random(seed), 0

    def damage(manifest):
        holder = manifest["recording"]
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.9):
                break
            holder = holder[key]
        holder[key] = rng.choice([None, -1, 0, 2**62, 0.5, "", "x", [], {}, {"blob": 0}, True])

    for _ in range(40):
        try:
            loaded = jaxinspect.load(rewritten(path, damage))
        except jaxinspect.Error:
            continue
        opened += bool(json.dumps(loaded.to_dict(), allow_nan=False) and repr(loaded))
        loaded.to_html(path.with_suffix(".html"))
    assert opened


@pytest.mark.parametrize("version", range(1, report_file.VERSION + 1))
def test_a_file_of_each_version_still_has_all_that_was_saved(version):
    expected = json.loads((VERSIONS / f"{version}.json").read_text(encoding="utf-8"))
    report = jaxinspect.load(VERSIONS / f"{version}.jaxinspect")
    for table, rows in expected.items():
        found = [{column: row[column] for column in rows[0]} for row in getattr(report, table)]
        assert [row for row in rows if row not in found] == [], table
    program = report.program("step#1")
    assert all([program.jaxpr, program.stablehlo, program.hlo, program.live_bytes])
