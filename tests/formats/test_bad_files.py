"""A file that cannot be opened gets one message with its cause, and untidy files are read."""

import codecs
import gzip
import lzma
import os
import socket
import subprocess
import sys

import pytest
from synthetic.nvidia import STEP_HLO, chain, steps
from synthetic.xspace import field, module_proto

import jaxinspect
from jaxinspect._formats import limits

TRACE, JSON, PROTO = steps().space.encode(), steps().space.json(), module_proto(STEP_HLO)


def nested_calls(depth):
    calls = [
        f"c{n} {{\n p{n} = f32[] parameter(0)\n r{n} = f32[] call(p{n}), to_apply=c{n + 1}\n}}\n"
        for n in range(depth)
    ]
    return "HloModule m\n" + "".join(calls) + f"ENTRY c{depth} {{\n p = f32[] parameter(0)\n}}\n"


BAD = {
    "empty": (b"", "empty.*2 GB"),
    "empty gzip": (gzip.compress(b""), "empty"),
    "LFS pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "LFS"),
    "through UTF-8": (TRACE.decode(errors="replace"), "text conversion"),
    "through Latin-1": (TRACE.decode("latin-1"), "text conversion"),
    "through CRLF": (TRACE.replace(b"\n", b"\r\n"), "text conversion"),
    "half a trace": (TRACE[: len(TRACE) // 2], "truncated"),
    "start of a trace": (TRACE[:9], "truncated"),
    "half a gzip": (gzip.compress(TRACE)[:900], "truncated"),
    "damaged gzip": (gzip.compress(TRACE)[:20] + bytes(99), "damaged|truncated"),
    "half a proto": (PROTO[: len(PROTO) // 2], "truncated|damaged"),
    "half a JSON": (JSON[: len(JSON) // 2], "truncated"),
    "half a module": (STEP_HLO[: len(STEP_HLO) // 2], "truncated"),
    "most of a module": (STEP_HLO[:-200], "truncated"),
    "unknown operand": (chain("a:sine").replace("fusion(x)", "fusion(y)"), "line 10.*'y'"),
    "another tool's trace": ('{"traceEvents": [{"ph": "X", "ts": 1, "pid": 1}]}', "not a trace by"),
    "no events": ('{"traceEvents": []}', "not a trace by"),
    "other JSON": ('{"loss": [1, 2]}', "not in a format"),
    "notebook": ('{"cells": [{"cell_type": "code", "source": "HloModule m"}]}', "not in a format"),
    "image": (b"\x89PNG\r\n\x1a\n" + bytes(99), "not in a format"),
    "web page": ("<!DOCTYPE html><html>", "web page"),
    "StableHLO": ("module @jit_f {\n %0 = stablehlo.add %a, %a\n}", r"compile\(\)"),
    "archive": (b"PK\x03\x04" + bytes(99), "archive"),
    "zstd": (b"\x28\xb5\x2f\xfd" + bytes(99), "zstd.*Unpack it"),
    "half an xz": (lzma.compress(TRACE)[:500], "truncated"),
    "damaged xz": (lzma.compress(TRACE)[:40] + bytes(500), "damaged"),
    "Parquet": (b"PAR1" + bytes(99), "load the whole archive"),
    "Nsight report": (b"NVIDIA Tegra Profiler Report 2025" + bytes(99), "nsys-jax python"),
    "deep JSON": ('{"traceEvents": ' + "[" * 100_000, "nested"),
    "deep shape": (
        chain("a:sine").replace("x = f32[64,64]", "x = " + "(" * 999 + ")" * 999),
        "nested",
    ),
    "deep calls": (nested_calls(2000), "more than 64 deep"),
    "circular calls": (nested_calls(3).replace("to_apply=c3", "to_apply=c0"), "call each other"),
    "gzip bomb": (gzip.compress(field(1, field(2, "/host:CPU")) + bytes(90 << 20)), "500 times"),
}


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("name", BAD)
def test_the_message_names_the_file_and_the_cause(tmp_path, name):
    path = write(tmp_path / "host.xplane.pb", BAD[name][0])
    with pytest.raises(jaxinspect.Error) as raised:
        jaxinspect.load(path)
    assert str(raised.value).startswith(str(path))
    assert "\n" not in str(raised.value)
    assert raised.match(f"xplane.pb .*({BAD[name][1]})")


def test_the_command_prints_the_message_alone(tmp_path):
    command = [sys.executable, "-m", "jaxinspect", "show", write(tmp_path / "t", TRACE[:999])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_an_empty_trace_in_a_log_folder(tmp_path):
    write(tmp_path / "a.xplane.pb", b"")
    with pytest.raises(jaxinspect.Error, match="2 GB"):
        jaxinspect.load(tmp_path)


@pytest.mark.parametrize("content", [b"", TRACE[:999]], ids=["empty", "truncated"])
def test_one_hosts_bad_trace_does_not_lose_the_others(tmp_path, content):
    write(tmp_path / "a.xplane.pb", TRACE)
    write(tmp_path / "b.xplane.pb", content)
    report = jaxinspect.load(tmp_path)
    assert [row["calls"] for row in report.programs] == [3]
    assert any("Left out" in note and "b.xplane.pb" in note for note in report.notes)
    with pytest.raises(jaxinspect.Error, match=r"b\.xplane\.pb"):
        jaxinspect.load(tmp_path / "a.xplane.pb", tmp_path / "b.xplane.pb")


def test_damage_in_a_large_traces_host_events_costs_only_those(tmp_path):
    recorder = steps()
    recorder.host.event("python3", "train", 0, 9000, step_num=1, marker="MARKER")
    recorder.space.plane("/host:other").event("thread", "large", 0, padding=bytes(2 << 20))
    data = bytearray(recorder.space.encode())
    data[data.index(b"MARKER") - 5] = 100  # The stat now ends past its event.
    report = jaxinspect.load(write(tmp_path / "t", bytes(data)))
    assert [row["calls"] for row in report.to_dict()["programs"]] == [3]
    assert any("damaged" in note for note in report.notes)


def test_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for given, cause in [
        (tmp_path / "missing", "does not exist"),
        (tmp_path, "holds no trace"),
        (tmp_path / "pipe", "not a regular file"),
        ("gs://bucket/logs", "URL"),
        (STEP_HLO, "content"),
        ("x" * 5000, "does not exist"),
        (7, "path"),
    ]:
        with pytest.raises(jaxinspect.Error, match=cause):
            jaxinspect.load(given)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with write(tmp_path / "t", TRACE).open("r+b") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(jaxinspect.Error, match="limit"):
        jaxinspect.load(tmp_path / "t")


def prefixed(prefix):
    return lambda text: "".join(prefix(n) + line for n, line in enumerate(text.splitlines(True)))


UNTIDY = {
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "two BOMs": lambda text: 2 * codecs.BOM_UTF8 + text.encode(),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "UTF-16, big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 and a stray byte": lambda text: text.encode("utf-16") + b"\n",
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows-1252": lambda text: f"Größe: 5 µs\n{text}".encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n\n" + text.replace("\n", " \n\n"),
    "inside a log": lambda text: f"Starting run 5\nINFO step: {text}\nDone {{ok}}.\n",
    "after a long log": lambda text: "loss = 0.25\n" * 10_000 + text,
    "trailing comma": lambda text: text.replace("{}\n ]", "{},\n ],"),
    "fenced": lambda text: f"```\n{text}\n```\n",
    "indented": prefixed(lambda n: "    "),
    "quoted": prefixed(lambda n: "> "),
    "absl": prefixed(lambda n: f"I0301 12:00:{n % 60:02}.{n:06} {n * 7:7} dump.cc:88] "),
    "CI log": prefixed(lambda n: f"2025-03-01T12:00:{n % 60:02}.{n:07}Z "),
    "coloured": lambda text: text.replace("\n", "\x1b[0m\n"),
}


@pytest.mark.parametrize("how", UNTIDY)
@pytest.mark.parametrize("clean", [STEP_HLO, JSON], ids=["HLO", "JSON"])
def test_untidy_text_gives_the_same_tables(tmp_path, clean, how):
    expected = jaxinspect.load(write(tmp_path / "clean", clean)).to_dict()
    assert jaxinspect.load(write(tmp_path / "untidy", UNTIDY[how](clean))).to_dict() == expected


def test_a_loaded_file_makes_us_read_no_other_file_and_open_no_socket(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    secret = write(tmp_path / "secret.py", "TOP SECRET\n" * 20)
    (dump := tmp_path / "dump").mkdir()
    write(
        dump / "module_0001.jit_step.after_optimizations.txt",
        STEP_HLO.replace("train.py", str(secret)),
    )
    write(
        dump / "module_0001.metadata.textproto",
        f'pass_metadata {{ pass_name: "a" module_changed: true dump_filenames: "{secret}" }}',
    )
    write(dump / "module_0002.jit_f.after_optimizations.txt", chain("a:sine"))
    (dump / "module_0002.jit_f.before_optimizations.txt").symlink_to(secret)
    for name in ("2.jit_f.after_optimizations-buffer-assignment", "3.jit_f.after_optimizations"):
        (dump / f"module_000{name}.txt").symlink_to(secret)
    report = jaxinspect.load(dump)
    assert {row["file"] for row in report.ops if row["program"] == "step"} == {str(secret)}
    assert {row["source"] for row in report.lines} == {None}
    kept = repr([(each.code, each.passes) for each in report._subject.recording.programs])
    assert "SECRET" not in kept + repr(report.to_dict())
    assert [row["name"] for row in report.programs] == ["step", "f"]
