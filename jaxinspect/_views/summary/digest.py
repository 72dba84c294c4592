"""What the text and the static HTML show: the top of the Overview, reduced to strings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._analysis.tables.row import Row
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


Column = tuple[str, Callable[[Row], str], bool]
"""Its title, its text for a row, and whether it is a figure."""


def _figure(title: str, key: str) -> Column:
    return title, partial(cell, key), True


def _words(title: str, key: str) -> Column:
    return title, partial(cell, key), False


def _share(key: str, rows: Sequence[Row]) -> Column:
    total = sum(row[key] or 0 for row in rows)
    return "share", lambda row: percent(row[key] / total if total and row[key] else None), True


_LINE: Column = ("line", lambda row: place(row) or UNKNOWN, False)


def _grid(rows: Sequence[Row], columns: Sequence[Column], key: str = "") -> Grid:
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


def fold_eager(programs: Sequence[Row]) -> list[Row]:
    """Merge the one-op programs of eager code into one row. Total time is unchanged."""
    eager = [row for row in programs if row["eager"]]
    if len(eager) < 2:
        return list(programs)
    group: Row = {"program": counted(len(eager), "eager op")}
    for key, combine in (("time_us", sum), ("calls", sum), ("peak_bytes", max)):
        known = [row[key] for row in eager if row[key] is not None]
        group[key] = combine(known) if known else None
    return [*(row for row in programs if not row["eager"]), group]


def digest_of(subject: Subject) -> Digest:
    return _of_diff(subject) if isinstance(subject, Comparison) else _of_report(subject)


def _notes(notes: Sequence[str]) -> list[str]:
    rest = [f"{len(notes) - _NOTES} more are in `notes`."] if len(notes) > _NOTES else []
    return [shorten(note, _LONGEST_TEXT) for note in notes[:_NOTES]] + rest


def _of_report(analysis: Analysis) -> Digest:
    time, calls = _figure("time", "time_us"), _figure("calls", "calls")
    programs = fold_eager(analysis.table("programs"))
    lines = [row for row in analysis.table("lines") if row["time_us"]]
    ops = sorted(
        (row for row in analysis.table("ops") if row["self_us"]), key=lambda row: -row["self_us"]
    )
    sizes = [_figure("peak", "peak_bytes"), _figure("work a call", "flops")]
    about_op = [_words("op", "op"), _words("shape", "shape"), _LINE]
    tables = {
        "Programs": _grid(programs, [time, calls, _words("program", "program"), *sizes], "time_us"),
        "Hottest lines": _grid(
            lines if any(row["line"] for row in lines) else [],
            [time, _share("time_us", lines), _LINE, _words("source", "source")],
            "time_us",
        ),
        "Arrays, by the line that made them": _grid(
            analysis.table("lines") if headline.is_memory_profile(analysis) else [],
            [_figure("size", "peak_bytes"), _LINE],
            "peak_bytes",
        ),
        "Time in Python": _grid(
            [row | {"estimated": True} for row in python_time_data.slow_lines(analysis)],
            [time, _words("spent", "activity"), _LINE, _words("source", "source")],
        ),
        "Slowest ops": _grid(
            ops, [_figure("time", "self_us"), _share("self_us", ops), calls, *about_op], "self_us"
        ),
        "Kernels": _grid(
            [] if ops else analysis.table("kernels"),
            [time, calls, _words("device", "device"), _words("kernel", "short_name")],
            "time_us",
        ),
        "Host callbacks": _grid(
            analysis.table("callbacks"), [time, calls, _words("function", "function"), _LINE]
        ),
        "Compiled again": _grid(
            [row for row in analysis.table("compiles") if row["recompile"] and not row["eager"]],
            [_figure("time", "compile_us"), _words("function", "name"), _words("why", "recompile")],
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
        findings=[_finding(row) for row in analysis.table("findings")[:_TOP]],
        tables=[(title, grid) for title, grid in tables.items() if grid.rows],
        notes=_notes([note for note in analysis.notes if note not in verdicts]),
    )


def _finding(row: Row) -> tuple[str, str]:
    message = " ".join(filter(None, [place(row), f"[{row['rule']}]", row["message"]]))
    return shorten(message, _LONGEST_TEXT), shorten(row["fix"] or "", _LONGEST_TEXT)


def _of_diff(comparison: Comparison) -> Digest:
    def changed(row: Row) -> str:
        text = headline.change(row["time_us_before"], row["time_us_after"])
        return "noise" if text and row["within_noise"] else text or UNKNOWN

    times: list[Column] = [
        _figure("before", "time_us_before"),
        _figure("after", "time_us_after"),
        ("change", changed, True),
        _words("status", "status"),
    ]
    memory = [
        _figure("memory before", "total_bytes_before"),
        _figure("memory after", "total_bytes_after"),
    ]
    programs = sorted(comparison.table("programs"), key=lambda row: row["eager"])
    lines, ops = (
        [row for row in comparison.table(name) if row["status"] != "same"]
        for name in ("lines", "ops")
    )
    tables = {
        "Programs, per call": _grid(programs, [*times, _words("program", "program"), *memory]),
        "Lines": _grid(lines, [*times, _LINE, _words("source", "source")]),
        "Ops": _grid(ops, [*times, _words("op", "op"), _LINE]),
    }
    return Digest(
        title="Diff",
        headline=headline.diff_headline(comparison),
        tables=[(title, grid) for title, grid in tables.items() if grid.rows],
        notes=_notes(comparison.notes),
    )
