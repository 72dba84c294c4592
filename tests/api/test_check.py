"""`jaxinspect check`, on the CPU."""

import json
import os
import socket
import subprocess
import sys
import zipfile

import pytest

import jaxinspect
from jaxinspect._check import archive, cases, run
from jaxinspect._check.figures import Figure
from jaxinspect._cli import main

WITHOUT_IPYTHON = """
import sys
sys.modules.update(dict.fromkeys(["IPython", "ipywidgets", "anywidget"]))
from jaxinspect._cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    home = tmp_path_factory.mktemp("home") / "lovelace"
    (home / "tmp").mkdir(parents=True)
    (home / "start.py").write_text(WITHOUT_IPYTHON)
    done = subprocess.run(
        [sys.executable, home / "start.py", "check", "--json", "--save", "out"],
        env=os.environ | {"HOME": str(home), "TMPDIR": str(home / "tmp")},
        cwd=home,
        capture_output=True,
        text=True,
    )
    return done, next((home / "out").glob("*.zip"))


def test_every_exact_figure_holds(checked):
    done, _ = checked
    result = json.loads(done.stdout)
    rows = result["figures"]
    assert done.returncode == (0 if result["ok"] else 1)
    # Times are left to `.ci/run`, which runs the command on a machine that does nothing else.
    assert [row for row in rows if row["status"] == "OFF" and row["unit"] != "us"] == []
    assert {row["case"] for row in rows if row["status"] == "ok"} == {*cases.CASES} - {
        "cuDNN attention"
    }
    assert "skipped all of it: it needs an NVIDIA GPU" in done.stderr


def test_the_archive_opens_and_names_no_host_or_user(checked, tmp_path):
    done, path = checked
    with zipfile.ZipFile(path) as outer:
        outer.extractall(tmp_path)
    assert path.stat().st_size < 16 << 20
    figures = json.loads((tmp_path / "figures.json").read_text())["figures"]
    assert len(figures) == len(json.loads(done.stdout)["figures"])
    contents = [each.read_bytes() for each in tmp_path.rglob("*.*") if each.is_file()]
    for saved in tmp_path.rglob("*.jaxinspect"):
        with zipfile.ZipFile(saved) as inner:
            contents += map(inner.read, inner.namelist())
    host = socket.gethostname().encode()
    for secret in (b"lovelace", sys.prefix.encode(), b'"%s"' % host, bytes([34, len(host)]) + host):
        assert not any(secret in each for each in contents), secret
    report = jaxinspect.load(tmp_path / "warm-step" / "report-0.jaxinspect")
    assert report.lines[0]["source"].endswith("# hot")
    assert (
        jaxinspect.load(tmp_path / "warm-step" / "report-0.0.xplane.pb").programs[0]["calls"] == 5
    )


def test_a_figure_that_is_off_or_an_error_of_ours_gives_status_one(monkeypatch, capsys):
    def off(bench):
        yield Figure("calls", None, 5, "the code")
        raise KeyError("ours")

    monkeypatch.setattr(run, "CASES", {"broken": off})
    monkeypatch.setattr(run.jax.config, "update", lambda *_: None)
    assert main(["check"]) == 1
    printed = capsys.readouterr().out
    assert "OFF     calls: – (the code: 5)" in printed
    assert "KeyError" in printed
    assert "0 figures hold, 2 off" in printed


def test_the_largest_files_are_left_out_of_a_full_archive(tmp_path):
    files = [("large", os.urandom(15 << 20)), ("small", os.urandom(2 << 20))]
    assert archive.write(tmp_path / "a.zip", {}, files) == ["large"]
    assert zipfile.ZipFile(tmp_path / "a.zip").namelist() == ["small", "figures.json"]
