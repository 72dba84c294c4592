"""The `buffers` table."""

from collections.abc import Iterator
from typing import TypedDict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.memory.by_line import buffer_line
from jaxinspect._analysis.modules.buffers import buffer_layer
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.declaration import DeclaredTable


class BufferRow(TypedDict):
    """One row for each value that occupies memory during a program.

    Each program's largest come first. [Memory](memory.md) explains when a value is alive.
    """

    program: str
    op: str
    """The instruction that defines it."""
    index: str
    """Its place in that instruction's tuple, such as `{1}`; `{}` if there is none."""
    shape: str
    """Such as `f32[32,128]`."""
    size_bytes: int
    """XLA's own figure, so with the padding of tiles, and with sub-byte types packed."""
    kind: str
    """`argument`, `output`, `temp` or `constant`."""
    donated: bool
    """Whether it is an argument whose memory a result reuses."""
    space: str
    """`device`; `host` for offloaded values; `vmem` and others on a TPU."""
    start: int
    """The first step of the schedule at which it is alive."""
    end: int
    """The last such step."""
    at_peak: bool
    """Whether it counts at the program's peak."""
    allocation: int
    """The number of XLA's allocation that it lies in."""
    offset: int
    """Where it begins in that allocation, in bytes."""
    file: str | None
    line: int | None
    """The line that made it. For a loop's state, the line of the body that writes it."""
    path: str | None
    """An argument's place among the arguments."""
    last_use: str | None
    """The last op that needs it."""
    module: str
    """The [layer](layers.md) that made it, or whose state it is."""


def _rows_of(context: Context, program: Program) -> Iterator[BufferRow]:
    static, caller = program.static, context.caller(program)
    buffers = static.memory.buffers if static.memory else []
    for buffer in sorted(buffers, key=lambda each: -each.size):
        line = None if buffer.kind == "argument" else buffer_line(static, buffer) or caller
        yield {
            "program": program.key,
            "op": buffer.instruction.name,
            "index": f"{{{','.join(map(str, buffer.index))}}}",
            "shape": buffer.shape.text(),
            "size_bytes": buffer.size,
            "kind": buffer.kind,
            "donated": buffer.donated,
            "space": buffer.space,
            "start": buffer.start,
            "end": buffer.end,
            "at_peak": buffer.at_peak,
            "allocation": buffer.allocation,
            "offset": buffer.offset,
            **context.place(line),
            "path": buffer.path,
            "last_use": buffer.last_use.name if buffer.last_use else None,
            "module": buffer_layer(static, buffer),
        }


def _rows(context: Context) -> list[BufferRow]:
    return [row for program in context.programs for row in _rows_of(context, program)]


BUFFERS = DeclaredTable("buffers", BufferRow, _rows)
