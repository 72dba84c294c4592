"""The `shardings` table."""

from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.sharding.boundary import Laid, boundary_of
from jaxinspect._analysis.sharding.intermediates import large_intermediates
from jaxinspect._analysis.sharding.spread import spreads_of
from jaxinspect._analysis.tables.declaration import DeclaredTable


class ShardingRow(TypedDict):
    """One row for each argument, result and large intermediate of a program on several devices.

    Each program's arguments come first, then its results. [Shardings](shardings.md) explains how
    those of intermediates are known.
    """

    program: str
    kind: str
    """`argument`, `result` or `intermediate`."""
    path: str | None
    """Its place among the arguments or the results."""
    op: str | None
    """The op that makes it. None for an argument."""
    shape: str | None
    """Of the whole array."""
    sharding: str | None
    """Such as `P('data', None) on mesh(data=4)`."""
    shard_shape: str
    """What one device holds."""
    copies: int | None
    """How many devices hold the same shard."""
    size_bytes: int
    """On one device."""
    repeated_bytes: int | None
    """What each device would save if no shard were held twice."""
    file: str | None
    line: int | None


class Listed(NamedTuple):
    kind: str
    array: Laid
    copies: int | None


def listed_arrays(static: Static) -> list[Listed]:
    if (boundary := static.remember(boundary_of)) is None:
        return []
    found = [Listed("argument", e, e.sharding and e.sharding.copies) for e in boundary.arguments]
    spreads = static.remember(spreads_of)
    for result, spread in zip(boundary.results, spreads.results if spreads else (), strict=False):
        if result.sharding:
            found.append(Listed("result", result, result.sharding.copies))
        elif spreads:  # HLO text does not state them.
            laid = spreads.laid(spread, result.shard)._replace(op=result.op, path=result.path)
            found.append(Listed("result", laid, spreads.copies(spread)))
    found += (Listed("intermediate", *each) for each in large_intermediates(static))
    return [each for each in found if each.array.shard.size_bytes]


def rows_of(context: Context, program: Program) -> Iterator[ShardingRow]:
    for kind, array, copies in program.static.remember(listed_arrays):
        op = array.op if array.op and array.op.opcode != "parameter" else None
        size = array.shard.size_bytes
        yield {
            "program": program.key,
            "kind": kind,
            "path": array.path,
            "op": op.name if op else None,
            "shape": array.whole.text() if array.whole else None,
            "sharding": array.sharding.text() if array.sharding else None,
            "shard_shape": array.shard.text(),
            "copies": copies,
            "size_bytes": size,
            "repeated_bytes": size - size // copies if copies else None,
            **context.place(context.location(program, op) if op else None),
        }


def _rows(context: Context) -> list[ShardingRow]:
    return [row for program in context.programs for row in rows_of(context, program)]


SHARDINGS = DeclaredTable("shardings", ShardingRow, _rows)
