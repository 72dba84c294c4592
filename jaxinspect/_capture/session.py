"""One capture: its start, its end, and the Recording that is made of what was seen."""

from collections.abc import Mapping
from types import FrameType
from typing import Any

from jaxinspect._capture.environment import completed
from jaxinspect._capture.extras import compile_extras
from jaxinspect._capture.jax_private.backends import wait_for_effects
from jaxinspect._capture.jax_private.names import Moved
from jaxinspect._capture.notes import Notes
from jaxinspect._capture.observer import Observer
from jaxinspect._capture.options import Options
from jaxinspect._capture.patches import Patches
from jaxinspect._capture.programs.assignments import with_assignment
from jaxinspect._capture.programs.catalogue import Catalogue
from jaxinspect._capture.watchers import barrier, holders
from jaxinspect._errors import describe
from jaxinspect._model.recording import ProgramRecord, Recording


class Session:
    def __init__(self, options: Options, title: str = "") -> None:
        self._notes = Notes()
        self._options = options
        self._recording = Recording(title=title)
        self._patches = Patches()
        self._seen = Observer(options, self._notes)

    def start(self) -> None:
        self._seen.start(self._patches)

    def abandon(self) -> None:
        """Leave JAX as it was. Safe at any moment, and more than once."""
        while True:
            try:
                with self._notes.attempt("A hook could not be removed"):
                    self._patches.undo()
                    return
            except KeyboardInterrupt:
                self._patches.undo()
                raise

    def finish(
        self, error: BaseException | None, scope: FrameType | Mapping[str, Any]
    ) -> Recording:
        recording, seen = self._recording, self._seen
        try:
            seen.sampler.end()
            late = self._wait(interrupted=isinstance(error, KeyboardInterrupt))
            recording.wall_us = seen.elapsed_us()
            seen.stop()
        finally:
            self.abandon()
        if error := error or late:
            recording.error = describe(error, limit=1000)
        self._record_host()
        try:
            self._record_programs()
            self._record_nans()
            if not isinstance(error, KeyboardInterrupt):
                compile_extras(self._options, seen.used.members, recording, self._notes)
        finally:
            seen.used.release()
        recording.programs += [ProgramRecord(code, False) for code in seen.used.strangers]
        self._record_arrays(scope)
        if seen.window and (note := seen.window.note(seen.calls.counts)):
            self._notes.add(note)
        return completed(recording, self._notes)

    def _wait(self, *, interrupted: bool) -> BaseException | None:
        """An error of the user's asynchronous work is theirs to meet where they read the array."""
        try:
            with self._notes.attempt("Work that was still running is missing"):
                barrier.wait_for_devices()
            wait_for_effects()
            if self._seen.census and not interrupted:
                self._seen.census.wait_for_new_arrays()
        except Moved as error:
            self._notes.add(f"Host callbacks that were still running are missing: {error}.")
        except Exception as error:
            self._notes.add(
                f"A program failed after it was dispatched ({describe(error)}). The error is "
                "raised where its result is read."
            )
            return error.with_traceback(None)
        return None

    def _record_host(self) -> None:
        recording, seen = self._recording, self._seen
        recording.epoch_ns, recording.traces = seen.epoch_ns, seen.tracer.traces
        recording.stage_us, recording.call_times_us = dict(seen.stage_us), seen.call_times_us
        recording.dispatches = dict(seen.calls.counts)
        recording.eager_calls = dict(seen.calls.eager_calls)
        with self._notes.attempt("Host times are missing"):
            recording.host_spans = seen.sampler.spans(seen.calls.sites)

    def _record_programs(self) -> None:
        recording, seen, used = self._recording, self._seen, self._seen.used
        catalogue = Catalogue(list(seen.tracer.modules.values()))
        with self._notes.attempt("Programs that were compiled earlier are missing"):
            used.add_traced(recording.traces, catalogue)
            used.add_named(seen.calls.counts)
        whole = bool(recording.traces) and seen.tracer.complete and not seen.window
        for member in used.members:
            traced = member.in_trace or whole or (bool(recording.traces) and not member.ran)
            traced = traced and (member.in_trace or not member.unclear)
            code = with_assignment(member.read(), member.executable, catalogue, self._notes)
            record = ProgramRecord(code, member.compiled_here, traced, failed=member.failed)
            recording.programs.append(record)
        positions = {member: position for position, member in enumerate(used.members)}
        for compilation, compiled in seen.compilations:
            compilation.program = positions.get(compiled) if compiled else None
            recording.compilations.append(compilation)

    def _record_nans(self) -> None:
        search, self._seen.nans = self._seen.nans, None
        if search is None:
            return
        self._recording.disturbed = True
        self._notes.add(
            "Times and memory are disturbed: the search for NaNs waits for each call, reads its "
            "results and copies its donated arguments. Measure without it."
        )
        if (found := search.finish()) is None:
            self._notes.add("No operation made a NaN or an infinity that reached an output.")
            return
        origin, executable = found
        ids = [id(member.executable) for member in self._seen.used.members]
        origin.program = ids.index(executable) if executable in ids else None
        self._recording.nans = [origin]

    def _record_arrays(self, scope: FrameType | Mapping[str, Any]) -> None:
        if census := self._seen.census:
            with self._notes.attempt("Device memory and live arrays are missing"):
                self._recording.device_memory = census.finish()
                names = holders.names_in(scope) if isinstance(scope, FrameType) else scope
                self._recording.arrays = holders.live_arrays(census.entries, names)
