"""The `lines` table: device time, host time and memory by source line."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.memory.tables import peak_by_line
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row
from jaxinspect._analysis.timing.python_time import KINDS
from jaxinspect._model.events import HostSpan


@dataclass
class _Figures:
    time_us: float = 0.0
    timed: bool = False
    has_ops: bool = False
    estimated: bool = False
    peak_bytes: int = 0
    host: dict[str, float] = field(default_factory=lambda: defaultdict(float))


def line_rows(context: Context, host: Sequence[HostSpan] | None) -> list[Row]:
    """Rows also have `host_<kind>_us`, which splits `host_us`, and `at`, the unlabelled line."""
    lines: dict[Line | None, _Figures] = defaultdict(_Figures)
    for program in context.programs:
        _add_times(context, program, lines)
        for line, size in peak_by_line(context, program).items():
            if line is not None:
                lines[line].peak_bytes = max(lines[line].peak_bytes, size)
    for span in host or ():
        if span.file and span.line:
            lines[span.file, span.line].host[span.kind] += span.duration_us
    made: Counter[Line] = Counter()
    for array in context.recording.arrays:
        if array.file and array.line:
            made[array.file, array.line] += array.size_bytes
    for line, size in made.items():
        lines[line].peak_bytes = max(lines[line].peak_bytes, size)
    if not lines[None].time_us:
        del lines[None]

    has_memory = bool(made) or any(program.static.memory for program in context.programs)
    rows = []
    for line, figures in lines.items():
        known = figures.timed or (bool(context.traces) and not figures.has_ops)
        row = {
            **context.place(*(line or (None, None))),
            "source": context.source_line(*line) if line else None,
            "time_us": figures.time_us if known else None,
            "estimated": figures.estimated,
            "at": line,
            "host_us": None if host is None or line is None else sum(figures.host.values(), 0.0),
            "peak_bytes": figures.peak_bytes if has_memory and line else None,
        }
        rows.append(row | {f"host_{kind}_us": figures.host.get(kind) for kind in KINDS})
    return sorted(rows, key=_costliest_first)


def _add_times(context: Context, program: Program, lines: dict[Line | None, _Figures]) -> None:
    static, times = program.static, context.timing.op_times(program)
    measured, sketches = context.shares_are_measured(program), context.timing.sketches(program)
    for name in dict.fromkeys([*(op.name for op in static.ops), *times]):
        op, time = static.by_name.get(name), times.get(name)
        frame = sketches[name].frame if name in sketches else None
        sketched = (frame.file, frame.line) if frame else None
        shares = context.line_shares(program, op) if op else {sketched: 1.0}
        for line, share in shares.items():
            figures = lines[line]
            figures.has_ops = True
            if time is not None:
                figures.timed = True
                figures.time_us += time.self_us * share
                figures.estimated |= len(shares) > 1 and time.self_us > 0 and not measured


def _costliest_first(row: Row) -> tuple[float, float, int, str, int]:
    time = 1.0 if row["time_us"] is None else -row["time_us"]
    return (
        time,
        -(row["host_us"] or 0),
        -(row["peak_bytes"] or 0),
        row["file"] or "",
        row["line"] or 0,
    )
