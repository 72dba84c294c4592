"""A file that holds HLO modules, as a proto or as text."""

import re
from pathlib import Path

from jaxinspect._formats.files import read_file
from jaxinspect._formats.format import Format
from jaxinspect._formats.hlo.codes import code_from_proto, code_from_text
from jaxinspect._formats.hlo.from_text import is_hlo_text, split_modules
from jaxinspect._formats.proto import wire
from jaxinspect._formats.text import decode, unquoted
from jaxinspect._model.recording import ProgramRecord, Recording


def _module_depth(head: bytes) -> int | None:
    """How many first fields deep a module lies: 0 for an HloModuleProto, 1 for an HloProto and
    2 for an HloSnapshot. A module starts with its name, then its entry's or a computation."""
    at = 0
    try:
        for depth in range(3):
            number, kind, at, end = wire.field(head, at)
            if (number, kind) != (1, wire.BYTES):
                break
            if re.fullmatch(rb"[!-~\x80-\xff]+", head[at:end]) and head[end : end + 1] in (
                b"\x12",
                b"\x1a",
            ):
                return depth
    except wire.Malformed:
        pass
    return None


def _is_hlo_proto(head: bytes) -> bool:
    return _module_depth(head) is not None


def _read_proto(path: Path) -> Recording:
    data = read_file(path)
    code = code_from_proto(data, _module_depth(data) or 0)
    return Recording(programs=[ProgramRecord(code, traced=False)])


def _read_text(path: Path) -> Recording:
    texts = dict.fromkeys(split_modules(unquoted(decode(read_file(path, text=True)))))
    return Recording(programs=[ProgramRecord(code_from_text(text), traced=False) for text in texts])


HLO_PROTO = Format("hlo", _is_hlo_proto, _read_proto)
HLO_TEXT = Format("hlo", is_hlo_text, _read_text)
