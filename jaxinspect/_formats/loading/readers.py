"""The reader of each kind of file. A new format is one more entry in `READERS`.

Readers are imported when they are needed: importing them all takes longer than reading most traces.
"""

import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxinspect._errors import Error
from jaxinspect._formats.files import read_file
from jaxinspect._formats.hlo.codes import code_from_proto, code_from_text
from jaxinspect._formats.loading import sniff
from jaxinspect._formats.text import decode, unquoted
from jaxinspect._formats.trace.to_recording import trace_recording
from jaxinspect._model.recording import ProgramRecord, Recording
from jaxinspect._model.trace import RawTrace

_LONGEST_LOG_BYTES = 2**28
"""Text up to this size is searched to its end for a module or a trace."""


class Reader(NamedTuple):
    kind: str
    takes: Callable[[bytes], bool]
    """Decides from the start of the content, after any compression."""
    read: Callable[[Path], Recording]


def _read_proto(path: Path) -> Recording:
    data = read_file(path)
    code = code_from_proto(data, sniff.module_depth(data) or 0)
    return Recording(programs=[ProgramRecord(code, traced=False)])


def _read_saved(path: Path) -> Recording:
    from jaxinspect._formats.saved import report_file

    return report_file.read(path)


def _read_text(path: Path) -> Recording:
    from jaxinspect._formats.hlo.from_text import split_modules

    texts = dict.fromkeys(split_modules(unquoted(decode(read_file(path, text=True)))))
    return Recording(programs=[ProgramRecord(code_from_text(text), traced=False) for text in texts])


def _read_memory_profile(path: Path) -> Recording:
    from jaxinspect._formats.memory_profile import read_memory_profile

    return read_memory_profile(read_file(path))


def _read_nsys(trace: Path) -> Recording:
    try:
        importlib.import_module("pyarrow.parquet")
    except ImportError as error:
        raise Error(
            f"{trace} is Parquet, and reading an nsys-jax archive needs pyarrow ({error}). "
            "Install it: pip install 'jaxinspect[nsys]'"
        ) from error
    from jaxinspect._formats.nsys.read import read_process

    return read_process(trace)


NSYS = Reader("nsys", lambda head: False, _read_nsys)
"""Its file is known by its place in a folder."""
READERS = (
    Reader("saved", sniff.is_saved, _read_saved),
    Reader(
        "xspace", sniff.is_xspace, lambda path: trace_recording(RawTrace("xspace", read_file(path)))
    ),
    Reader("memory", sniff.is_memory_profile, _read_memory_profile),
    Reader("hlo", sniff.is_hlo_proto, _read_proto),
    Reader(
        "json",
        sniff.is_trace_json,
        lambda path: trace_recording(RawTrace("json", read_file(path, text=True))),
    ),
    Reader("hlo", sniff.is_hlo_text, _read_text),
)


def reader_of(head: bytes) -> Reader | None:
    if sniff.went_through_text(head) or is_archive(head):
        return None
    return next((reader for reader in READERS if reader.takes(head)), None)


def is_archive(head: bytes) -> bool:
    return sniff.is_archive(head) and not sniff.is_saved(head)


def kind_of(head: bytes) -> str | None:
    if reader := reader_of(head):
        return reader.kind
    return "archive" if is_archive(head) else None


def reader_in_long_log(path: Path, head: bytes) -> Reader | None:
    plain = sniff.is_text(head) and not decode(head).lstrip().startswith(("{", "[{", "<"))
    if plain and len(head) >= 2**16 and path.stat().st_size <= _LONGEST_LOG_BYTES:
        text = decode(read_file(path, text=True))
        if '"traceEvents"' in text and re.search(sniff.JSON_START, text):
            return next(reader for reader in READERS if reader.kind == "json")
        return READERS[-1] if re.search(sniff.MODULE_START, text) else None
    return None
