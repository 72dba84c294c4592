"""Folders as people pass them on: zipped, tarred, compressed, and with copies of a trace."""

import bz2
import gzip
import io
import lzma
import pprint
import shutil
import tarfile
import tempfile
import zipfile

import pytest
from synthetic.nsys import write_zip
from synthetic.nvidia import STEP_HLO, steps

import jaxinspect
from jaxinspect._formats import limits

TRACE = steps().space.encode()
RUN = "logs/plugins/profile/2026_01_01_00_00_00"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """Each load leaves its temporary folder empty, also when it fails."""
    (folder := tmp_path / "deep" / "tmp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return steps().load(tmp_path_factory.mktemp("clean")).to_dict()


def write_tar(path, files, links=()):
    with tarfile.open(path, "w:gz") as archive:
        for name, target in dict(links).items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(info)
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar", "bztar"])
def test_an_archive_of_a_log_folder_is_that_folder(job, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "packed", kind, job.logs.parent, job.logs.name)
    unnamed = shutil.move(archive, tmp_path / "download")
    assert jaxinspect.load(unnamed).to_dict() == jaxinspect.load(job.logs).to_dict()


def test_an_archive_of_a_dump_of_a_saved_report_or_from_a_mac(job, expected, tmp_path):
    archive = shutil.make_archive(tmp_path / "dump", "zip", job.dump)
    assert jaxinspect.load(archive).to_dict() == jaxinspect.load(job.dump).to_dict()
    steps().load(tmp_path).save(tmp_path / "saved")
    archive = write_tar(tmp_path / "a", {"out/r.jaxinspect": (tmp_path / "saved").read_bytes()})
    assert jaxinspect.load(archive).to_dict() == expected
    files = {f"{RUN}/a.xplane.pb": TRACE, f"__MACOSX/{RUN}/._a.xplane.pb": b"\0\5\26\7"}
    assert jaxinspect.load(write_zip(tmp_path / "b", files)).to_dict() == expected


@pytest.mark.parametrize("suffix", ["gz", "xz", "bz2"])
def test_a_dump_whose_files_are_compressed(job, tmp_path, suffix):
    compress = {"gz": gzip, "xz": lzma, "bz2": bz2}[suffix].compress
    for folder in ("plain", "packed"):
        (tmp_path / folder).mkdir()
    for path in job.dump.glob("*jit_step*optimizations.hlo.pb"):
        shutil.copy(path, tmp_path / "plain")
        (tmp_path / "packed" / f"{path.name}.{suffix}").write_bytes(compress(path.read_bytes()))
    report = jaxinspect.load(tmp_path / "packed")
    assert report.buffers
    assert report.to_dict() == jaxinspect.load(tmp_path / "plain").to_dict()


JSON = gzip.compress(steps().space.json().encode())
BESIDE = {
    "its own .gz": {"a.xplane.pb": TRACE, "a.xplane.pb.gz": gzip.compress(TRACE)},
    "a copy": {"a.xplane.pb": TRACE, "a (1).xplane.pb": TRACE},
    "its JSON, when compressed": {"a.xplane.pb.xz": lzma.compress(TRACE), "a.trace.json.gz": JSON},
    "its JSON, unpacked too": {
        "a.xplane.pb": TRACE,
        "a.trace.json.gz": JSON,
        "a.trace.json": gzip.decompress(JSON),
        "a.trace.json copy.gz": JSON,
    },
}


@pytest.mark.parametrize("what", BESIDE)
def test_a_trace_counts_once_beside(expected, tmp_path, what):
    (folder := tmp_path / "run").mkdir()
    for name, data in BESIDE[what].items():
        (folder / name).write_bytes(data)
    assert jaxinspect.load(folder).to_dict() == expected
    assert jaxinspect.load(*folder.iterdir()).to_dict() == expected


def test_traces_that_differ_only_at_their_end_are_two_hosts(tmp_path):
    for host in ("a", "b"):
        recorder = steps(host=host)
        recorder.space.plane("/host:other").event("thread", "large", 0, padding=bytes(2**17))
        recorder.space.write(tmp_path / "run" / f"{host}.xplane.pb")
    assert [row["host"] for row in jaxinspect.load(tmp_path / "run").hosts] == ["a", "b"]


PASTED = {
    "repr": repr,
    "a notebook's output": lambda text: f"In [3]: compiled.as_text()\nOut[3]: {text!r}\n\nIn [4]: ",
    "without its quotes": lambda text: repr(text)[1:-1],
    "bytes": lambda text: repr(text.encode()),
    "pprint": pprint.pformat,
    "a list": lambda text: repr([text, text]),
}


@pytest.mark.parametrize("how", PASTED)
def test_hlo_that_was_pasted_with_its_escapes(tmp_path, how):
    text = STEP_HLO if how == "bytes" else STEP_HLO.replace("train.py", "it's é 中.py")
    (tmp_path / "clean").write_text(text, encoding="utf-8")
    (tmp_path / "pasted").write_text(PASTED[how](text), encoding="utf-8")
    clean, pasted = (jaxinspect.load(tmp_path / name) for name in ("clean", "pasted"))
    assert pasted.to_dict() == clean.to_dict()


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_nothing_is_written_outside_the_temporary_folder(expected, tmp_path, write):
    outside = tmp_path / "outside.xplane.pb"
    names = ["../../../outside.xplane.pb", "..\\..\\..\\outside.xplane.pb", "../x.xplane.pb"]
    archive = write(tmp_path / "a", dict.fromkeys([*names, str(outside)], TRACE))
    assert jaxinspect.load(archive).to_dict() == expected
    assert not outside.exists()


def test_a_link_in_an_archive_is_not_followed(expected, tmp_path):
    steps(1).space.write(tmp_path / "other" / "b.xplane.pb")
    links = {"run": tmp_path / "other", "b.xplane.pb": tmp_path / "other" / "b.xplane.pb"}
    archive = write_tar(tmp_path / "a", {"run/a.xplane.pb": TRACE}, links)
    assert jaxinspect.load(archive).to_dict() == expected
    assert [path.name for path in (tmp_path / "other").iterdir()] == ["b.xplane.pb"]


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_the_limits_of_an_archive(tmp_path, monkeypatch, write):
    monkeypatch.setattr(limits, "RATIO_FLOOR_BYTES", 2**20)
    with pytest.raises(jaxinspect.Error, match="more than 500 times"):
        jaxinspect.load(write(tmp_path / "a", {"a.xplane.pb": bytes(2**23)}))
    monkeypatch.setattr(limits, "MAX_ARCHIVE_MEMBERS", 5)
    with pytest.raises(jaxinspect.Error, match="more than 5 files"):
        jaxinspect.load(write(tmp_path / "a", {str(n): b"" for n in range(6)}))
    inner = TRACE
    for _ in range(limits.MAX_ARCHIVE_DEPTH + 1):
        inner = write(tmp_path / "a", {"inner.zip": inner}).read_bytes()
    with pytest.raises(jaxinspect.Error, match="too many other archives"):
        jaxinspect.load(tmp_path / "a")


def test_checkpoints_beside_the_trace_are_not_unpacked(expected, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 2**20)
    files = {f"{RUN}/a.xplane.pb": TRACE, "logs/checkpoint": bytes(2**21)}
    assert jaxinspect.load(write_zip(tmp_path / "a", files)).to_dict() == expected


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_a_message_names_the_archive_and_the_file_in_it(tmp_path, write):
    path = tmp_path / "logs.zip"
    whole = write(path, {f"{RUN}/a.xplane.pb": TRACE}).read_bytes()
    for content, cause in [
        (whole[: len(whole) // 2], " is .*truncated"),
        (write(path, {f"{RUN}/a.xplane.pb": b""}).read_bytes(), f"/{RUN}/a.xplane.pb is empty"),
        (write(path, {"photo.png": b"\x89PNG"}).read_bytes(), " holds no trace"),
    ]:
        path.write_bytes(content)
        with pytest.raises(jaxinspect.Error, match=f"^{path}{cause}"):
            jaxinspect.load(path)


def test_a_zip_with_a_password(tmp_path):
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr("a.xplane.pb", TRACE)
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(jaxinspect.Error, match="password"):
        jaxinspect.load(tmp_path / "a")


def test_no_room_to_unpack(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(jaxinspect.Error, match="Set TMPDIR"):
        jaxinspect.load(write_zip(tmp_path / "a", {"a.xplane.pb": TRACE}))
