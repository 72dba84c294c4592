"""What an output may replace: an earlier output of its own kind, but nothing that we can load."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from jaxinspect._errors import Error
from jaxinspect._files import PathLike, check_writable
from jaxinspect._formats.files import HEAD_BYTES, opened
from jaxinspect._formats.loading import sniff

Output = Literal["html", "save", "perfetto", "csv"]
PERFETTO_START = '{"displayTimeUnit":"ns","traceEvents":[\n'
"""The profiler's own JSON has no line break there."""
_CODE = {".py": "a Python file", ".ipynb": "a notebook"}
_LOADABLE = {
    "saved": "a saved report",
    "hlo": "an HLO module",
    "memory": "a memory profile",
    "archive": "an archive",
}


def check_output(path: PathLike, kind: Output) -> Path:
    target = check_writable(path)
    if target.is_file() and (held := _what_would_be_lost(target, kind)):
        raise Error(
            f"{target} is {held}, and writing there would destroy it. Give the output a file name "
            "of its own, or delete that file first."
        )
    return target


def _what_would_be_lost(path: Path, kind: Output) -> str | None:
    head = b""
    with suppress(Error), opened(path) as file:
        head = file.read(HEAD_BYTES)
    own = {
        "html": head[:14].lower() == b"<!doctype html",
        "save": sniff.kind_of(head) == "saved",
        "perfetto": head.startswith(PERFETTO_START.encode()),
    }
    if not head or own.get(kind):
        return None
    if found := sniff.kind_of(head):
        return _LOADABLE.get(found, "a trace")
    dumped = path.name.startswith("module_") and path.suffix in (".txt", ".pb", ".pbtxt")
    return "a part of a dump" if dumped else _CODE.get(path.suffix)
