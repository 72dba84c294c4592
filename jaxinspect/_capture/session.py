"""One capture, from installing its hooks to the Recording."""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from types import FrameType
from typing import Any

import jax

from jaxinspect._capture import internals, sources
from jaxinspect._capture.compiles.compile_log import log
from jaxinspect._capture.extras import compile_extras
from jaxinspect._capture.internals import Lowering
from jaxinspect._capture.notes import Notes
from jaxinspect._capture.options import Options
from jaxinspect._capture.patches import Patches
from jaxinspect._capture.programs.assignments import with_assignment
from jaxinspect._capture.programs.catalogue import Catalogue
from jaxinspect._capture.programs.used import UsedProgram, UsedPrograms
from jaxinspect._capture.replay.nans.search import NanSearch
from jaxinspect._capture.target.jaxprs import keep_jaxprs
from jaxinspect._capture.watchers import barrier, holders
from jaxinspect._capture.watchers.array_census import ArrayCensus
from jaxinspect._capture.watchers.calls import CallWatcher
from jaxinspect._capture.watchers.sampler import Sampler
from jaxinspect._capture.watchers.tracer import Tracer
from jaxinspect._errors import describe
from jaxinspect._model.events import Compilation
from jaxinspect._model.recording import ProgramRecord, Recording

COMPILATIONS_KEPT = 5000
CALL_TIMES_KEPT = 5000
_WATCH_SECONDS = 0.025
_IDLE_COUNT_SECONDS = 0.25
"""Between counts of the arrays while the stack stands still, when only other threads make any."""


class Session:
    def __init__(self, options: Options, title: str = "") -> None:
        self.notes = Notes()
        self._options = options
        self._recording = Recording(title=title)
        self._patches = Patches()
        self._used = UsedPrograms(self.notes, keep_lowerings=options.passes or bool(options.target))
        self._calls = CallWatcher(self)
        self._census: ArrayCensus | None = None
        self._tracer = Tracer(self.notes)
        self._compilations: list[tuple[Compilation, UsedProgram | None]] = []
        self._stages: dict[str, float] = defaultdict(float)
        self._stop = threading.Event()
        self._began = time.perf_counter()
        self._stepping: str | None = None
        self._nans: NanSearch | None = None

    def abandon(self) -> None:
        """Leave JAX as it was. Safe at any moment, and more than once."""
        self._stop.set()
        while True:
            try:
                with self.notes.attempt("A hook could not be removed"):
                    self._patches.undo()
                    return
            except KeyboardInterrupt:
                self._patches.undo()
                raise

    def start(self) -> None:
        notes, patches = self.notes, self._patches
        with notes.attempt("Our own frames may appear in source locations"):
            internals.hide_our_frames()
        with notes.attempt("Work from before the capture may be counted"):
            barrier.wait_for_devices()
        with notes.attempt("Programs that are deleted during the capture may be missing"):
            self._used.start()
        with notes.attempt("Compilations are missing"):
            patches.on_undo(lambda: log.stop_observing(self))
            log.observe(self)
        with notes.attempt("Device memory and live arrays are missing"):
            census = ArrayCensus(lambda: self._began)
            self._began = float("inf")
            census.start()
            self._census = census
        self._calls.install(patches)
        if self._options.target is not None:
            with notes.attempt("Programs whose functions are gone may be missing for the target"):
                keep_jaxprs(patches)
        if self._options.nans:
            with notes.attempt("There was no search for NaNs"):
                search = NanSearch(notes, self._tracer.paused)
                search.install(patches)
                self._nans = search
        if self._options.trace:
            with notes.attempt("There are no times"):
                self._tracer.install(patches)
                if self._options.steps is None or self._options.steps.start == 0:
                    self._tracer.start()
        self._recording.epoch_ns, self._began = time.time_ns(), time.perf_counter()
        self._sampler = Sampler(threading.get_ident(), self._began)
        self._watcher = threading.Thread(target=self._watch, name="jaxinspect", daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        watched = counted = self._began
        with self.notes.attempt("Host times are incomplete"):
            while not self._stop.wait(self._sampler.pause):
                self._sampler.sample()
                if (now := time.perf_counter()) - watched < _WATCH_SECONDS:
                    continue
                self._tracer.watch()
                moved = self._sampler.changed > counted
                if self._census and (moved or now - counted > _IDLE_COUNT_SECONDS):
                    self._census.watch()
                    counted = now
                watched = time.perf_counter()

    # What the hooks report

    @property
    def untraced(self) -> bool:
        return not self._tracer.running

    @property
    def in_window(self) -> bool:
        return self._tracer.running or not (self._tracer.traces or self._options.steps)

    def stage_ended(self, stage: str, seconds: float) -> None:
        self._stages[stage] += seconds * 1e6

    def compiled(
        self, compilation: Compilation, start: float, executable: Any, lowering: Lowering | None
    ) -> None:
        compilation.start_us = start * 1e6 - (self._recording.epoch_ns or 0) / 1e3
        compilation.end_us = (time.time_ns() - (self._recording.epoch_ns or 0)) / 1e3
        member = None if executable is None else self._used.compiled(executable, lowering)
        if len(self._compilations) < COMPILATIONS_KEPT:
            self._compilations.append((compilation, member))
        else:
            self.notes.add(f"Only the first {COMPILATIONS_KEPT:,} compilations are listed.")

    def before_python_call(self) -> None:
        self._tracer.resume()

    def ran(self, executable: Any, error: BaseException | None = None) -> None:
        self._used.ran(executable, in_trace=self._tracer.running).failed = error is not None

    def called(self, name: str, eager: bool, arguments: Any, output: Any) -> None:
        times = self._recording.call_times_us
        if not eager and self._tracer.running and len(times) < CALL_TIMES_KEPT:
            times.append((time.perf_counter() - self._began) * 1e6)
        if self._census:
            self._census.after_call(name, arguments, output)
        if self._tracer.check_wanted:
            self._tracer.check_between_calls()
        if self._options.steps and not eager:
            self._step(name, self._options.steps)

    def _step(self, name: str, steps: range) -> None:
        """A step is a call of the first of the user's jitted functions to be called so often."""
        done = self._calls.counts[name]
        if done == steps.start and self._stepping is None:
            self._stepping = name
            self._tracer.start()
        elif done == steps.stop and self._tracer.running and self._stepping in (name, None):
            self._stepping = name
            barrier.wait_for_devices()
            self._tracer.stop()

    # The end

    def finish(
        self, error: BaseException | None, scope: FrameType | Mapping[str, Any]
    ) -> Recording:
        recording = self._recording
        try:
            self._sampler.end()
            late = self._wait(interrupted=isinstance(error, KeyboardInterrupt))
            recording.wall_us = (time.perf_counter() - self._began) * 1e6
            self._stop.set()
            self._watcher.join()
            self._tracer.stop()
        finally:
            self.abandon()
        if error := error or late:
            recording.error = describe(error, limit=1000)
        recording.traces = self._tracer.traces
        recording.stage_us = dict(self._stages)
        recording.dispatches = dict(self._calls.counts)
        recording.eager_calls = dict(self._calls.eager_calls)
        with self.notes.attempt("Host times are missing"):
            recording.host_spans = self._sampler.spans(self._calls.sites)
        try:
            self._list_programs()
            self._report_nans()
            if not isinstance(error, KeyboardInterrupt):
                compile_extras(self._options, self._used.members, recording, self.notes)
        finally:
            self._used.release()
        recording.programs += [ProgramRecord(code, False) for code in self._used.strangers]
        if self._census:
            with self.notes.attempt("Device memory and live arrays are missing"):
                recording.device_memory = self._census.finish()
                names = holders.names_in(scope) if isinstance(scope, FrameType) else scope
                recording.arrays = holders.live_arrays(self._census.entries, names)
        self._note_steps()
        return completed(recording, self.notes)

    def _wait(self, *, interrupted: bool) -> BaseException | None:
        """An error of the user's asynchronous work is theirs to meet where they read the array."""
        try:
            with self.notes.attempt("Work that was still running is missing"):
                barrier.wait_for_devices()
            internals.wait_for_effects()
            if self._census and not interrupted:
                self._census.wait_for_new_arrays()
        except internals.Moved:
            return None
        except Exception as error:
            self.notes.add(
                f"A program failed after it was dispatched ({describe(error)}). The error is "
                "raised where its result is read."
            )
            return error.with_traceback(None)
        return None

    def _list_programs(self) -> None:
        recording, used = self._recording, self._used
        catalogue = Catalogue(list(self._tracer.modules.values()))
        with self.notes.attempt("Programs that were compiled earlier are missing"):
            used.add_traced(recording.traces, catalogue)
            used.add_named(self._calls.counts)
        whole = bool(recording.traces) and self._tracer.complete and not self._options.steps
        for member in used.members:
            traced = member.in_trace or whole or (bool(recording.traces) and not member.ran)
            traced = traced and (member.in_trace or not member.unclear)
            code = with_assignment(member.read(), member.executable, catalogue, self.notes)
            record = ProgramRecord(code, member.compiled_here, traced)
            record.failed = member.failed
            recording.programs.append(record)
        positions = {member: position for position, member in enumerate(used.members)}
        for compilation, compiled in self._compilations:
            compilation.program = positions.get(compiled) if compiled else None
            recording.compilations.append(compilation)

    def _report_nans(self) -> None:
        search, self._nans = self._nans, None
        if search is None:
            return
        self._recording.disturbed = True
        self.notes.add(
            "Times and memory are disturbed: the search for NaNs waits for each call, reads its "
            "results and copies its donated arguments. Measure without it."
        )
        if (found := search.finish()) is None:
            self.notes.add("No operation made a NaN or an infinity that reached an output.")
            return
        origin, executable = found
        ids = [id(member.executable) for member in self._used.members]
        origin.program = ids.index(executable) if executable in ids else None
        self._recording.nans = [origin]

    def _note_steps(self) -> None:
        steps = self._options.steps
        if steps is None or not self._options.trace:
            return
        if not self._tracer.traces:
            self.notes.add(f"There are no times: no jitted function reached step {steps.start:,}.")
        elif self._stepping is not None:
            last = min(steps.stop, self._calls.counts[self._stepping]) - 1
            self.notes.add(
                f"Times and call counts cover steps {steps.start:,} to {last:,}, "
                f"counted in calls of {self._stepping}."
            )


def completed(recording: Recording, notes: Notes) -> Recording:
    """Add what every live recording has: sources, the environment and the notes."""
    with notes.attempt("Source text is missing"):
        files = [file for each in recording.programs for file in (each.code.file, *each.code.files)]
        events: list[Any] = [
            *recording.compilations,
            *(recording.host_spans or ()),
            *recording.nans,
        ]
        events += [each for calls in recording.eager_calls.values() for each in calls]
        named = [event.file for event in events]
        defined = [(each.code.file, each.code.line) for each in recording.programs]
        recording.sources = sources.collect(files, named, defined, notes)
    recording.environment = {"jax": jax.__version__, "host": socket.gethostname()}
    with notes.attempt("The process index is missing"):
        process, processes = internals.process()
        if processes > 1:
            recording.environment |= {"process": str(process), "processes": str(processes)}
    recording.notes = notes.lines
    return recording
