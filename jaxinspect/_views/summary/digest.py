"""What the text and the static HTML show: the top of the Overview, reduced to strings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._analysis.diff.tables.lines import LINE_CHANGES
from jaxinspect._analysis.diff.tables.ops import OP_CHANGES
from jaxinspect._analysis.diff.tables.programs import PROGRAM_CHANGES
from jaxinspect._analysis.tables.callbacks import CALLBACKS
from jaxinspect._analysis.tables.compiles import COMPILES
from jaxinspect._analysis.tables.findings import FINDINGS, FindingRow
from jaxinspect._analysis.tables.kernels import KERNELS
from jaxinspect._analysis.tables.lines import LINES
from jaxinspect._analysis.tables.ops import OPS
from jaxinspect._analysis.tables.programs import PROGRAMS, ProgramRow
from jaxinspect._analysis.tables.row import AnyRow
from jaxinspect._units import UNKNOWN, counted, duration, percent
from jaxinspect._views.chunks import python_time_data
from jaxinspect._views.subject import Subject
from jaxinspect._views.summary import headline
from jaxinspect._views.summary.cells import cell, place, shorten

_TOP = 5
_NOTES = 12
_LONGEST_TEXT = 1500


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    rest: str = ""


@dataclass(frozen=True)
class Digest:
    title: str
    headline: str
    notes: list[str]
    tables: list[tuple[str, Grid]]
    error: str | None = None
    verdicts: list[str] = field(default_factory=list)
    findings: list[tuple[str, str]] = field(default_factory=list)
    """Each one's message and fix."""


Column = tuple[str, Callable[[AnyRow], str], bool]
"""Its title, its text for a row, and whether it is a figure."""


def _figure(title: str, key: str) -> Column:
    return title, partial(cell, key), True


def _label(title: str, key: str) -> Column:
    return title, partial(cell, key), False


def _share(key: str, rows: Sequence[AnyRow]) -> Column:
    total = sum(row[key] or 0 for row in rows)
    return "share", lambda row: percent(row[key] / total if total and row[key] else None), True


_LINE: Column = ("line", lambda row: place(row) or UNKNOWN, False)


def _grid(rows: Sequence[AnyRow], columns: Sequence[Column], key: str = "") -> Grid:
    """The first rows, without the columns in which nothing is known."""
    shown, rest = rows[:_TOP], rows[_TOP:]
    kept = [column for column in columns if any(column[1](row) != UNKNOWN for row in shown)]
    more = f"{len(rest):,} more" if rest else ""
    if rest and key and (total := sum(row[key] or 0 for row in rows)):
        more += f", {percent(sum(row[key] or 0 for row in rest) / total)}"
    return Grid(
        header=[title for title, _, _ in kept],
        rows=[[text(row) for _, text, _ in kept] for row in shown],
        numeric=[numeric for _, _, numeric in kept],
        rest=more,
    )


def fold_eager(programs: Sequence[ProgramRow]) -> list[AnyRow]:
    """Merge the one-op programs of eager code into one row. Total time is unchanged."""
    eager = [row for row in programs if row["eager"]]
    if len(eager) < 2:
        return list(programs)

    def combined(
        how: Callable[[list[float]], float], values: Iterable[float | None]
    ) -> float | None:
        known = [value for value in values if value is not None]
        return how(known) if known else None

    group = {
        "program": counted(len(eager), "eager op"),
        "time_us": combined(sum, (row["time_us"] for row in eager)),
        "calls": combined(sum, (row["calls"] for row in eager)),
        "peak_bytes": combined(max, (row["peak_bytes"] for row in eager)),
        "flops": None,
    }
    return [*(row for row in programs if not row["eager"]), group]


def digest_of(subject: Subject) -> Digest:
    return _of_diff(subject) if isinstance(subject, Comparison) else _of_report(subject)


def _notes(notes: Sequence[str]) -> list[str]:
    rest = [f"{len(notes) - _NOTES} more are in `notes`."] if len(notes) > _NOTES else []
    return [shorten(note, _LONGEST_TEXT) for note in notes[:_NOTES]] + rest


def _of_report(analysis: Analysis) -> Digest:
    time, calls = _figure("time", "time_us"), _figure("calls", "calls")
    programs = fold_eager(PROGRAMS.rows(analysis))
    lines = [row for row in LINES.rows(analysis) if row["time_us"]]
    ops = sorted(
        (row for row in OPS.rows(analysis) if row["self_us"]),
        key=lambda row: -(row["self_us"] or 0),
    )
    sizes = [_figure("peak", "peak_bytes"), _figure("work a call", "flops")]
    about_op = [_label("op", "op"), _label("shape", "shape"), _LINE]
    tables = {
        "Programs": _grid(programs, [time, calls, _label("program", "program"), *sizes], "time_us"),
        "Hottest lines": _grid(
            lines if any(row["line"] for row in lines) else [],
            [time, _share("time_us", lines), _LINE, _label("source", "source")],
            "time_us",
        ),
        "Arrays, by the line that made them": _grid(
            LINES.rows(analysis) if headline.is_memory_profile(analysis) else [],
            [_figure("size", "peak_bytes"), _LINE],
            "peak_bytes",
        ),
        "Time in Python": _grid(
            [{**row, "estimated": True} for row in python_time_data.slow_lines(analysis)],
            [time, _label("spent", "activity"), _LINE, _label("source", "source")],
        ),
        "Slowest ops": _grid(
            ops, [_figure("time", "self_us"), _share("self_us", ops), calls, *about_op], "self_us"
        ),
        "Kernels": _grid(
            [] if ops else KERNELS.rows(analysis),
            [time, calls, _label("device", "device"), _label("kernel", "short_name")],
            "time_us",
        ),
        "Host callbacks": _grid(
            CALLBACKS.rows(analysis), [time, calls, _label("function", "function"), _LINE]
        ),
        "Compiled again": _grid(
            [row for row in COMPILES.rows(analysis) if row["recompile"] and not row["eager"]],
            [_figure("time", "compile_us"), _label("function", "name"), _label("why", "recompile")],
        ),
    }
    lead, verdicts = headline.headline(analysis), headline.verdicts(analysis)
    split = [f"{label} {duration(us)}" for label, us in headline.wall_split(analysis) if us]
    return Digest(
        title=analysis.recording.title,
        headline=lead,
        error=analysis.recording.error and shorten(analysis.recording.error, _LONGEST_TEXT),
        verdicts=[
            *([f"Wall time: {', '.join(split)}."] if len(split) > 1 else []),
            *(each for each in verdicts[:_TOP] if each != lead.replace("`", "") + "."),
        ],
        findings=[_finding(row) for row in FINDINGS.rows(analysis)[:_TOP]],
        tables=[(title, grid) for title, grid in tables.items() if grid.rows],
        notes=_notes([note for note in analysis.notes if note not in verdicts]),
    )


def _finding(row: FindingRow) -> tuple[str, str]:
    message = " ".join(filter(None, [place(row), f"[{row['rule']}]", row["message"]]))
    return shorten(message, _LONGEST_TEXT), shorten(row["fix"], _LONGEST_TEXT)


def _of_diff(comparison: Comparison) -> Digest:
    def changed(row: AnyRow) -> str:
        text = headline.change(row["time_us_before"], row["time_us_after"])
        return "noise" if text and row["within_noise"] else text or UNKNOWN

    times: list[Column] = [
        _figure("before", "time_us_before"),
        _figure("after", "time_us_after"),
        ("change", changed, True),
        _label("status", "status"),
    ]
    memory = [
        _figure("memory before", "total_bytes_before"),
        _figure("memory after", "total_bytes_after"),
    ]
    programs = sorted(PROGRAM_CHANGES.rows(comparison), key=lambda row: row["eager"])
    lines = [row for row in LINE_CHANGES.rows(comparison) if row["status"] != "same"]
    ops = [row for row in OP_CHANGES.rows(comparison) if row["status"] != "same"]
    tables = {
        "Programs, per call": _grid(programs, [*times, _label("program", "program"), *memory]),
        "Lines": _grid(lines, [*times, _LINE, _label("source", "source")]),
        "Ops": _grid(ops, [*times, _label("op", "op"), _LINE]),
    }
    return Digest(
        title="Diff",
        headline=headline.diff_headline(comparison),
        tables=[(title, grid) for title, grid in tables.items() if grid.rows],
        notes=_notes(comparison.notes),
    )
