"""The `lines` table of a diff."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TypedDict

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.matching import Pair, either, moved_lines
from jaxinspect._analysis.diff.noise import Measured, op_times
from jaxinspect._analysis.diff.sides import Sides
from jaxinspect._analysis.diff.verdict import Compared, Status, distance, verdict
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.tables.declaration import DeclaredTable
from jaxinspect._analysis.tables.lines import LINES, LineRow


class LineChangeRow(TypedDict):
    """One row for each source line, followed to where it has moved."""

    file: str | None
    line: int | None
    source: str | None
    """The line's text."""
    status: Status
    within_noise: bool | None
    file_before: str | None
    file_after: str | None
    """Where it was and is."""
    line_before: int | None
    line_after: int | None
    """Its number there."""
    source_before: str | None
    source_after: str | None
    """Its text."""
    time_us_before: float | None
    time_us_after: float | None
    """The time of its ops, for one call of each program."""
    host_us_before: float | None
    host_us_after: float | None
    """The time that Python spent on it, in the whole capture."""
    peak_bytes_before: int | None
    peak_bytes_after: int | None
    """What its buffers hold at a program's peak."""


@dataclass(frozen=True)
class _ComparedLine(Compared):
    row: LineRow


def _compared(analysis: Analysis) -> dict[Line | None, _ComparedLine]:
    times: dict[Line | None, Measured] = defaultdict(lambda: Measured(0, 0))
    for program, ops in analysis.remember(op_times).items():
        for name, time in ops.items():
            for line, share in analysis.line_shares(program, name).items():
                times[line] += time.part(share)
    return {
        row["at"]: _ComparedLine(
            time=None if row["time_us"] is None else times[row["at"]],
            watched=(row["peak_bytes"], row["source"]),
            row=row,
        )
        for row in LINES.rows(analysis)
    }


def _pairs(sides: Sides) -> list[Pair[_ComparedLine]]:
    """The time without a line is under `None` in both reports, and so pairs with itself."""
    moves = moved_lines(sides.before, sides.after, sides.op_pairs)
    unpaired = _compared(sides.after)
    pairs: list[Pair[_ComparedLine]] = []
    for line, old in _compared(sides.before).items():
        if line is None:
            pairs.append((old, unpaired.pop(None, None)))
        else:
            pairs.append((old, unpaired.pop(moves[line], None) if line in moves else None))
    return [*pairs, *((None, new) for new in unpaired.values())]


def _row(old: _ComparedLine | None, new: _ComparedLine | None) -> LineChangeRow:
    named = either((old, new)).row
    return {
        "file": named["file"],
        "line": named["line"],
        "source": named["source"],
        **verdict(old, new),
        "file_before": old.row["file"] if old else None,
        "file_after": new.row["file"] if new else None,
        "line_before": old.row["line"] if old else None,
        "line_after": new.row["line"] if new else None,
        "source_before": old.row["source"] if old else None,
        "source_after": new.row["source"] if new else None,
        "time_us_before": old.time_us if old else None,
        "time_us_after": new.time_us if new else None,
        "host_us_before": old.row["host_us"] if old else None,
        "host_us_after": new.row["host_us"] if new else None,
        "peak_bytes_before": old.row["peak_bytes"] if old else None,
        "peak_bytes_after": new.row["peak_bytes"] if new else None,
    }


def _change(row: LineChangeRow) -> tuple[float, float]:
    return (
        distance(row["time_us_before"], row["time_us_after"]),
        distance(row["peak_bytes_before"], row["peak_bytes_after"]),
    )


def _rows(sides: Sides) -> list[LineChangeRow]:
    return sorted((_row(old, new) for old, new in _pairs(sides)), key=_change, reverse=True)


LINE_CHANGES = DeclaredTable("lines", LineChangeRow, _rows, in_viewer="chunk")
