"""Two reports compared by program, line and op. Times are per call of the program."""

from collections import defaultdict
from functools import cached_property
from typing import Any, ClassVar

from jaxinspect import _units
from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff import matching, noise
from jaxinspect._analysis.diff.matching import Pair
from jaxinspect._analysis.diff.noise import Measured
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row
from jaxinspect._errors import Error

_COMPARED = {
    "programs": "program calls time_us total_bytes peak_bytes compile_us flops instructions",
    "lines": "file line source time_us host_us peak_bytes",
    "ops": "op shape calls time_us",
}
_NAMING = {
    "programs": "program name eager",
    "lines": "file line source",
    "ops": "program op opcode jax_op file line",
}


def _columns(table: str) -> tuple[str, ...]:
    sides = [f"{name}_{side}" for name in _COMPARED[table].split() for side in ("before", "after")]
    return (*_NAMING[table].split(), "status", "within_noise", *sides)


class _Side:
    """One report's figures. Each row has its time per call, with the error, under `time`."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.ops: dict[Program, list[Row]] = {}
        self.programs: dict[Program, Row] = {}
        self.lines: dict[Line | None, Row] = {}
        op_rows = defaultdict(list)
        for row in analysis.table("ops"):
            op_rows[row["program"]].append(row)
        rows = {row["program"]: row for row in analysis.table("programs")}
        compiles = {row["program"]: row for row in analysis.table("compiles")}
        line_times: dict[Line | None, Measured] = defaultdict(lambda: Measured(0, 0))
        for program in analysis.programs:
            stages = compiles.get(program.key, {})
            took = [stages.get(f"{stage}_us") for stage in ("trace", "lower", "compile")]
            self.programs[program] = rows[program.key] | {
                "time": noise.program_time(analysis, program),
                "compile_us": sum(filter(None, took)) if stages else None,
                "instructions": len(program.static.by_name) or None,
            }
            times = noise.op_times(analysis, program)
            described = matching.describe_ops(analysis, program, op_rows[program.key])
            self.ops[program] = [row | {"time": times.get(row["op"])} for row in described]
            for name, time in times.items():
                op = program.static.by_name.get(name)
                for line, share in (analysis.line_shares(program, op) if op else {None: 1}).items():
                    line_times[line] += time.part(share)
        for row in analysis.table("lines"):
            known = row["time_us"] is not None
            self.lines[row["at"]] = row | {"time": line_times[row["at"]] if known else None}


class Comparison:
    columns: ClassVar = {table: _columns(table) for table in _COMPARED}

    def __init__(self, before: Analysis, after: Analysis) -> None:
        self.before, self.after = before, after
        self.pairs = matching.match_programs(before, after)
        self._old, self._new = _Side(before), _Side(after)

    @cached_property
    def _op_pairs(self) -> list[Pair[Row]]:
        return [
            pair
            for old, new in self.pairs
            for pair in matching.match_ops(
                self._old.ops[old] if old else [], self._new.ops[new] if new else []
            )
        ]

    @cached_property
    def _tables(self) -> dict[str, list[Row]]:
        programs = [
            (old and self._old.programs[old], new and self._new.programs[new])
            for old, new in self.pairs
        ]
        moves = matching.moved_lines(self.before, self.after, self._op_pairs)
        left = dict(self._new.lines)
        lines: list[Pair[Row]] = [
            (row, left.pop(moves.get(line, ("", 0)) if line else None, None))
            for line, row in self._old.lines.items()
        ]
        lines += [(None, row) for row in left.values()]
        pairs: dict[str, list[Any]] = {"programs": programs, "lines": lines, "ops": self._op_pairs}
        return {
            table: sorted((_row(table, *pair) for pair in found), key=_largest_change_first)
            for table, found in pairs.items()
        }

    def table(self, name: str) -> list[Row]:
        return self._tables[name]

    @cached_property
    def notes(self) -> list[str]:
        notes = [f"Before: {note}" for note in self.before.notes]
        notes += [f"After: {note}" for note in self.after.notes]
        matched = self._matched()
        if not matched:
            notes.append(
                "No program has the same name in both reports, so only lines are compared."
            )
        elif any(min(row["calls_before"] or 3, row["calls_after"] or 3) < 3 for row in matched):
            notes.append(
                "With fewer than three calls the noise is unknown, and changes of up to about 14% "
                "count as noise. Capture with --repeat 10 for a finer comparison."
            )
        return notes

    def _matched(self) -> list[Row]:
        """The user's programs that both sides have; eager ones only if there are no others."""
        rows = self.table("programs")
        rows = [row for row in rows if not row["eager"]] or rows
        return [row for row in rows if row["status"] not in ("added", "removed")]

    def regressions(self, allowed: float) -> list[str]:
        """A sentence for each figure that grew by more than the `allowed` share."""
        if not (matched := self._matched()):
            raise Error(
                "No program has the same name in both reports, so there is nothing to gate on. "
                "Compare two captures of the same jitted function."
            )
        found = []
        for row in matched:
            for column, what, show in (
                ("time_us", "time per call", _units.duration),
                ("total_bytes", "memory", _units.size),
            ):
                old, new = row[f"{column}_before"], row[f"{column}_after"]
                if old and new and new > old * (1 + allowed):
                    noisy = " (within noise)" * (column == "time_us" and bool(row["within_noise"]))
                    growth = f"{show(old)} → {show(new)}, +{_units.percent(new / old - 1)}{noisy}"
                    found.append(f"{row['program']}: {what} grew {growth}")
        return found


def _row(table: str, old: Row | None, new: Row | None) -> Row:
    row = {name: (new or old or {})[name] for name in _NAMING[table].split()}
    for side, values in (("before", old or {}), ("after", new or {})):
        row |= {f"{name}_{side}": values.get(name) for name in _COMPARED[table].split()}
        row[f"time_us_{side}"] = values["time"].per_call_us if values.get("time") else None
    row["within_noise"] = None
    if old is None or new is None:
        return row | {"status": "removed" if new is None else "added"}
    if old["time"] and new["time"]:
        row["within_noise"] = noise.within_noise(old["time"], new["time"])
        if not row["within_noise"]:
            slower = row["time_us_after"] > row["time_us_before"]
            return row | {"status": "slower" if slower else "faster"}
    others = ("total_bytes", "peak_bytes", "instructions", "shape", "source")
    changed = any(None not in (old.get(c), new.get(c)) and old[c] != new[c] for c in others)
    return row | {"status": "changed" if changed else "same"}


def _largest_change_first(row: Row) -> tuple[float, int]:
    def change(column: str) -> Any:
        return -abs((row.get(f"{column}_after") or 0) - (row.get(f"{column}_before") or 0))

    return change("time_us"), change("peak_bytes")
