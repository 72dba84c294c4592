"""The one object that views and reports ask: it works out each table once."""

from functools import cached_property
from typing import TYPE_CHECKING

from jaxinspect import _gc
from jaxinspect._analysis.context import Context
from jaxinspect._analysis.tables.builders import BUILDERS
from jaxinspect._analysis.tables.columns import COLUMNS
from jaxinspect._analysis.tables.row import Row
from jaxinspect._analysis.timing.python_time import Busy, host_time
from jaxinspect._analysis.timing.wall_time import Summary, summarise
from jaxinspect._model.events import HostSpan
from jaxinspect._model.recording import Recording

if TYPE_CHECKING:
    from jaxinspect._analysis.memory.devices import Usage


class Analysis(Context):
    columns = COLUMNS

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self.failures: list[str] = []
        """Notes on what could not be worked out."""
        self._tables: dict[str, list[Row]] = {}

    def table(self, name: str) -> list[Row]:
        """Callers must not change the rows."""
        if name not in self._tables:
            with _gc.paused():
                self._tables[name] = BUILDERS[name](self)
        return self._tables[name]

    @cached_property
    def busy(self) -> Busy:
        return Busy(self)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self, self.busy)

    @cached_property
    def host(self) -> list[HostSpan] | None:
        return host_time(self, self.busy)

    @cached_property
    def device_usage(self) -> "dict[str, Usage]":
        from jaxinspect._analysis.memory.devices import device_usage

        return device_usage(self)

    @cached_property
    def notes(self) -> list[str]:
        from jaxinspect._analysis.tables.devices import device_notes
        from jaxinspect._analysis.tables.hosts import host_notes

        self.table("findings")
        found = [*self.recording.notes, *self.timing.notes, *device_notes(self.table("devices"))]
        found += host_notes(self.table("hosts"))
        affected: dict[str, list[str]] = {}
        for program in self.programs:
            for note in program.static.notes:
                affected.setdefault(note, []).append(program.key)
        for note, keys in affected.items():
            names = ", ".join(keys[:3]) + f" and {len(keys) - 3} more" * (len(keys) > 3)
            found.append(f"{names}: {note}")
        for row in self.table("programs"):
            if row["verdict"] and not row["eager"]:
                found.append(f"{row['name']} on {row['target']} {row['verdict']}.")
        return list(dict.fromkeys([*found, *self.failures]))
