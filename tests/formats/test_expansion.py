"""A file that expands past a limit is refused before its content is in memory."""

import gzip
import io
import lzma
import random
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from synthetic.nsys import Profile, write_zip
from synthetic.nvidia import steps

import jaxinspect
from jaxinspect._formats import files, limits

MIB = 2**20
LARGE = 24 * MIB
TRACE = steps().space.encode()
EVENTS = b'{"traceEvents": [{"ph": "M"},'


@pytest.fixture(autouse=True)
def _smaller_limits(monkeypatch):
    for name in ("RATIO_FLOOR_BYTES", "SAVED_FLOOR_BYTES"):
        monkeypatch.setattr(limits, name, MIB)
    monkeypatch.setattr(limits, "JSON_FLOOR", 10_000)
    monkeypatch.setattr(files, "_CHUNK_BYTES", MIB // 4)
    monkeypatch.setattr(files, "_UNMEASURED_BYTES", MIB)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(name, data):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        info = tarfile.TarInfo(name)
        info.size = len(data)
        archive.addfile(info, io.BytesIO(data))
    return content.getvalue()


def nsys_with_one_row_repeated(tmp_path):
    members = Profile().run().files()
    name = "nvtx_gpu_proj_trace/trace.parquet"
    table = pyarrow.parquet.read_table(pyarrow.BufferReader(members[name]))
    pyarrow.parquet.write_table(table.take(np.zeros(300_000, int)), content := io.BytesIO())
    return write_zip(tmp_path / "z", members | {name: content.getvalue()}).read_bytes()


CASES = {
    "gzip": lambda _: gzip.compress(TRACE + bytes(LARGE)),
    "xz": lambda _: lzma.compress(TRACE + bytes(LARGE), preset=0),
    "JSON trace": lambda _: gzip.compress(EVENTS + b" " * LARGE),
    "JSON trace of empty lists": lambda _: EVENTS + b"[]," * (MIB // 3) + b"{}]}",
    "manifest": lambda _: zipped({"jaxinspect.json": b"[" + b"0," * (LARGE // 2) + b"0]"}),
    "manifest of empty lists": lambda _: zipped({"jaxinspect.json": b"[" + b"[]," * (MIB // 4)}),
    "blob": lambda _: zipped({"jaxinspect.json": b"{}", "blobs/0": bytes(LARGE)}),
    "report in bzip2": lambda _: zipped({"jaxinspect.json": bytes(MIB)}, zipfile.ZIP_BZIP2),
    "zip": lambda _: zipped({"a.xplane.pb": TRACE + bytes(LARGE)}),
    "zip in bzip2": lambda _: zipped({"a.xplane.pb": bytes(MIB)}, zipfile.ZIP_BZIP2),
    "gzip in a zip": lambda _: zipped({"a.gz": gzip.compress(TRACE + bytes(LARGE), 1)}),
    "tar": lambda _: tarred("checkpoint", bytes(LARGE)),
    "tar header": lambda _: tarred("a" * LARGE, TRACE),
    "Parquet": nsys_with_one_row_repeated,
}


def refusal(path):
    tracemalloc.start()
    try:
        with pytest.raises(jaxinspect.Error, match=r"the limit|deflate") as error:
            jaxinspect.load(path)
        assert tracemalloc.get_traced_memory()[1] < LARGE / 2
    finally:
        tracemalloc.stop()
    return str(error.value)


@pytest.mark.parametrize("kind", CASES)
def test_refused_in_little_memory(kind, tmp_path):
    (tmp_path / "file").write_bytes(CASES[kind](tmp_path))
    assert refusal(tmp_path / "file").startswith(str(tmp_path / "file"))


def test_a_plausible_ratio_and_too_large_a_content(tmp_path, monkeypatch):
    content = TRACE + random.Random(0).randbytes(MIB // 8) + bytes(LARGE)
    (path := tmp_path / "file").write_bytes(gzip.compress(content))
    assert files.read_file(path) == content
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", LARGE)
    assert "holds more than 24.0 MiB" in refusal(path)
