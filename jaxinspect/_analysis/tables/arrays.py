"""The `arrays` table."""

from typing import TypedDict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.tables.declaration import DeclaredTable, Private


class ArrayRow(TypedDict):
    """One row for each device array alive after the capture, on each device."""

    holder: str | None
    """[What keeps it alive](memory.md#the-whole-capture), such as `params['dense']['kernel']`."""
    shape: str | None
    """Such as `f32[32,128]`."""
    size_bytes: int
    """On this device."""
    device: str
    """As in `devices`."""
    new: bool
    """Whether the capture made it."""

    file: Private[str | None]
    line: Private[int | None]
    """The line that made it. Only a memory profile knows that."""


def _rows(context: Context) -> list[ArrayRow]:
    return [
        ArrayRow(
            holder=each.holder,
            shape=each.shape,
            size_bytes=each.size_bytes,
            device=each.device,
            new=each.new,
            file=each.file,
            line=each.line,
        )
        for each in context.recording.arrays
    ]


ARRAYS = DeclaredTable("arrays", ArrayRow, _rows)
