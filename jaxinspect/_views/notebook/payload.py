"""What a notebook stores of a report: the chunks that fit. docs/notebooks.md has the format."""

import base64
from typing import Any

from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._analysis.tables.programs import PROGRAMS
from jaxinspect._views.chunks.chunk import Chunk
from jaxinspect._views.chunks.index import chunks_of
from jaxinspect._views.subject import Subject

VERSION = 1

ENTRY_BYTES = 24
"""The quotes and indentation around a chunk, or a line of text, in an .ipynb."""

_EAGER_PROGRAMS = 10
"""Only the slowest eager programs are stored with their memory, graph and IR."""
_CUT_SHARE = 0.5
"""A chunk that is cut takes this much of the room, so that the views after it get some too."""
_LEAST_ROOM = 200


def payload(subject: Subject, budget: int) -> dict[str, Any]:
    """Cut chunks are stored apart, so that a viewer never takes one for the whole."""
    whole, cut = {}, {}
    for chunk in _by_priority(subject):
        room = (budget - len(chunk.name) - ENTRY_BYTES) // 4 * 3  # Base64 makes 3 bytes 4.
        if room < _LEAST_ROOM or budget < chunk.least_bytes:
            continue
        if len(data := chunk.encoded()) <= room:
            text = whole[chunk.name] = base64.b64encode(data).decode()
        elif chunk.cut and (top := chunk.cut.to_fit(data, int(room * _CUT_SHARE))):
            text = cut[chunk.name] = base64.b64encode(top).decode()
        else:
            continue
        budget -= len(text) + len(chunk.name) + ENTRY_BYTES
    return {"version": VERSION, "chunks": whole, **({"cut": cut} if cut else {})}


def _by_priority(subject: Subject) -> list[Chunk]:
    """Of one part, such as the graph, the slowest program's comes first, and eager ones last."""
    if isinstance(subject, Comparison):
        chunks = chunks_of(subject)
    else:
        by_key = {program.key: program for program in subject.programs}
        slowest = [by_key[row["program"]] for row in PROGRAMS.rows(subject)]
        eager = [program for program in slowest if program.code.eager][:_EAGER_PROGRAMS]
        chunks = chunks_of(subject, [each for each in slowest if not each.code.eager] + eager)
    return sorted(chunks, key=lambda chunk: chunk.priority)
