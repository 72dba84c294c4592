"""The `arguments` table."""

from typing import TypedDict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.arguments import argument_uses
from jaxinspect._analysis.tables.declaration import DeclaredTable


class ArgumentRow(TypedDict):
    """One row for each array that a program takes."""

    program: str
    path: str
    """Its place among the arguments, such as `params['dense']['kernel']`."""
    shape: str
    """Such as `f32[32,128]`."""
    size_bytes: int | None
    """On one device."""
    sharding: str | None
    """How it is laid over the devices."""
    used: bool
    """False if JAX pruned it, so that it is never passed."""
    donated: bool
    """Whether the program may overwrite it."""
    aliased_to: str | None
    """The result that reuses its memory, if it was donated."""


def _rows(context: Context) -> list[ArgumentRow]:
    return [
        ArgumentRow(
            program=program.key,
            path=each.path,
            shape=each.shape,
            size_bytes=each.size_bytes,
            sharding=each.sharding,
            used=each.used,
            donated=each.donated,
            aliased_to=each.aliased_to,
        )
        for program in context.programs
        for each in program.static.remember(argument_uses)
    ]


ARGUMENTS = DeclaredTable("arguments", ArgumentRow, _rows)
