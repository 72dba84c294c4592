"""IR text for reading: the location of each line is taken out of its text and set beside it."""

import re
from collections.abc import Iterable, Iterator

from jaxinspect._analysis.context import Label
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.frames import MACHINERY, origin
from jaxinspect._views.chunks.encoding import Value, column

Site = tuple[str, int]
Line = tuple[str, Site | None, str | None]
"""Its text, its source line, and the instruction that it defines."""

_LONGEST_LINE = 20_000
_STRING = r'"(?:[^"\\]|\\.)*"'

_HLO_NAME = re.compile(r"\s+(?:ROOT )?%?([^\s=]+) = ")
_HLO_METADATA = re.compile(rf',? metadata=\{{(?:[^"{{}}]++|{_STRING}|\{{[^{{}}]*\}})*+\}}')
_HLO_FRAME_TABLE = re.compile(r"\d+ [\"{]|(?:FileNames|FunctionNames|FileLocations|StackFrames)$")

_MLIR_ALIAS = re.compile(r"(#loc\d*) = loc\((.*)\)$")
_MLIR_PART = re.compile(rf"({_STRING})(?::(\d+))?|(#loc\d*)")
_MLIR_USE = re.compile(rf" loc\((?:(#loc\d*)|unknown|{_STRING}\(#loc\d*\)|callsite\([^()]*\))\)")
_MLIR_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|.)")

_JAXPR_COMMENT = re.compile(r"\s+# (?:(.+?):(\d+)(?::\d+)? \(.*\))?\s*$")


def hlo(static: Static, label: Label) -> Value:
    return _listing(_hlo_lines(static), label)


def stablehlo(static: Static, label: Label) -> Value:
    return _listing(_trusted(stablehlo_lines(static.code.stablehlo or ""), static), label)


def jaxpr(static: Static, label: Label) -> Value:
    return _listing(_trusted(jaxpr_lines(static.code.jaxpr or ""), static), label)


def _trusted(lines: Iterable[Line], static: Static) -> Iterable[Line]:
    """An eager program carries the line of whoever called it first."""
    if static.code.check_lines != "eager":
        return lines
    return ((text, None, op) for text, _, op in lines)


def _listing(lines: Iterable[Line], label: Label) -> Value:
    found = list(lines)
    texts = [text[:_LONGEST_LINE] for text, _, _ in found]
    files = [label(site[0]) if site else None for _, site, _ in found]
    numbers = [site[1] if site else None for _, site, _ in found]
    ops = [op for _, _, op in found]
    return {"rows": {"text": texts, "file": column(files), "line": numbers, "op": ops}}


def bare_hlo(text: str) -> list[str]:
    """The lines of a module's text without metadata."""
    lines: list[str] = []
    for line in text.rstrip().splitlines():
        if not _HLO_FRAME_TABLE.match(line) and (line or (lines and lines[-1])):
            lines.append(_HLO_METADATA.sub("", line))
    return lines


def defined_op(line: str) -> str | None:
    match = _HLO_NAME.match(line)
    return match[1] if match else None


def _hlo_lines(static: Static) -> Iterator[Line]:
    for line in bare_hlo(static.hlo_text or ""):
        instruction = static.by_name.get(defined_op(line) or "")
        frame = static.location(instruction) if instruction else None
        site = (frame.file, frame.line) if frame else None
        yield line, site, instruction.name if instruction else None


def jaxpr_lines(text: str) -> Iterator[Line]:
    for line in text.splitlines():
        match = _JAXPR_COMMENT.search(line) if "#" in line else None
        site = (match[1], int(match[2])) if match and match[1] else None
        yield line[: match.start()] if match else line.rstrip(), site, None


def stablehlo_lines(text: str) -> Iterator[Line]:
    code = []
    sites: dict[str, Site | None] = {}
    for line in text.rstrip().splitlines():
        if alias := _MLIR_ALIAS.match(line):
            sites[alias[1]] = _best_site(alias[2], sites)
        else:
            code.append(line)
    for line in code:
        uses = _MLIR_USE.findall(line)
        yield _MLIR_USE.sub("", line), sites.get(uses[-1]) if uses else None, None


def _best_site(location: str, sites: dict[str, Site | None]) -> Site | None:
    """The innermost frame of the user's, else of a library's. MLIR defines aliases before use."""
    best, best_rank = None, MACHINERY
    for file, line, alias in _MLIR_PART.findall(location):
        site = sites.get(alias) if alias else (_unescaped(file[1:-1]), int(line)) if line else None
        if site and (rank := origin(site[0])) < best_rank:
            best, best_rank = site, rank
    return best


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    raw = _MLIR_ESCAPE.sub(
        lambda match: bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else match[1],
        text.encode(errors="replace"),
    )
    return raw.decode(errors="replace")
