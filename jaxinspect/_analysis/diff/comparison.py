"""The one object that views and diffs ask: the tables of two reports compared, and the notes."""

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

from jaxinspect._analysis.diff.sides import Sides
from jaxinspect._analysis.diff.tables.all_tables import DIFF_TABLES
from jaxinspect._analysis.diff.tables.programs import PROGRAM_CHANGES, ProgramChangeRow
from jaxinspect._analysis.tables.row import Row
from jaxinspect._errors import Error
from jaxinspect._units import duration, percent, size


class Comparison(Sides):
    columns: ClassVar = {name: table.columns for name, table in DIFF_TABLES.items()}

    def table(self, name: str) -> list[Row]:
        """For a name that the user chose. `OP_CHANGES.rows(comparison)` gives the rows typed."""
        return DIFF_TABLES[name].rows(self)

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

    def _matched(self) -> list[ProgramChangeRow]:
        """The user's programs that both sides have; eager ones only if there are no others."""
        rows = PROGRAM_CHANGES.rows(self)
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
            noisy = " (within noise)" * bool(row["within_noise"])
            if grew := _growth(row["time_us_before"], row["time_us_after"], allowed, duration):
                found.append(f"{row['program']}: time per call grew {grew}{noisy}")
            if grew := _growth(row["total_bytes_before"], row["total_bytes_after"], allowed, size):
                found.append(f"{row['program']}: memory grew {grew}")
        return found


def _growth(
    old: float | None, new: float | None, allowed: float, show: Callable[[float], str]
) -> str | None:
    if old and new and new > old * (1 + allowed):
        return f"{show(old)} → {show(new)}, +{percent(new / old - 1)}"
    return None
