"""What a file is, from the start of its content."""

import re
from pathlib import Path
from typing import Literal

from jaxinspect._formats.files import HEAD_BYTES, read_file
from jaxinspect._formats.format import Format, Kind
from jaxinspect._formats.hlo.from_text import MODULE_START
from jaxinspect._formats.hlo.module_files import HLO_TEXT
from jaxinspect._formats.loading.all_formats import FORMATS
from jaxinspect._formats.loading.diagnosis import went_through_text
from jaxinspect._formats.saved.report_file import SAVED
from jaxinspect._formats.text import decode, head_text
from jaxinspect._formats.trace.to_recording import TRACE_JSON
from jaxinspect._formats.trace.trace_json import JSON_START

FileKind = Kind | Literal["archive"] | None

_LONGEST_LOG_BYTES = 2**28
"""Text up to this size is searched to its end for a module or a trace."""


def format_of(head: bytes) -> Format | None:
    if went_through_text(head) or is_archive(head):
        return None
    return next((each for each in FORMATS if each.takes(head)), None)


def is_archive(head: bytes) -> bool:
    """A zip or tar file, other than a saved report."""
    packed = head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or head[257:262] == b"ustar"
    return packed and not SAVED.takes(head)


def kind_of(head: bytes) -> FileKind:
    if found := format_of(head):
        return found.kind
    return "archive" if is_archive(head) else None


def format_in_long_log(path: Path, head: bytes) -> Format | None:
    """For text whose module or trace begins only after the head."""
    start = head_text(head)
    plain = bool(start) and not start.lstrip().startswith(("{", "[{", "<"))
    if plain and len(head) >= HEAD_BYTES and path.stat().st_size <= _LONGEST_LOG_BYTES:
        text = decode(read_file(path, text=True))
        if '"traceEvents"' in text and re.search(JSON_START, text):
            return TRACE_JSON
        return HLO_TEXT if re.search(MODULE_START, text) else None
    return None
