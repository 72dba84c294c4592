"""What every table of one recording starts from: programs, times, and source lines."""

from collections.abc import Callable, Iterator
from functools import cached_property

from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.program_keys import Program, keyed
from jaxinspect._analysis.tables.row import Row
from jaxinspect._analysis.timing.eager_callers import Callers, caller_shares
from jaxinspect._analysis.timing.measure import Timing, measure
from jaxinspect._formats.trace.traces import read_trace
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.recording import Recording
from jaxinspect._model.trace import Trace

Label = Callable[[str], str]
Shares = dict[Line | None, float]


class Context:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.programs = keyed(recording.programs)
        self._lines: dict[str, list[str]] = {}

    @cached_property
    def traces(self) -> list[Trace]:
        return [read_trace(raw) for raw in self.recording.traces]

    @cached_property
    def timing(self) -> Timing:
        return measure(self.traces, self.programs)

    @cached_property
    def clock_offset_us(self) -> float | None:
        """What to add to a time of `timing` to get one of the live capture."""
        if self.recording.epoch_ns is None or not self.traces or self.traces[0].epoch_ns is None:
            return None
        return (self.traces[0].epoch_ns - self.recording.epoch_ns) / 1e3 - self.timing.shifts_ps[
            0
        ] / 1e6

    def label(self, file: str) -> str:
        """`Cell 7` for a cell's temporary path; any other path as it is."""
        source = self.recording.sources.get(file)
        return source.label if source else file

    def place(self, file: str | None, line: int | None) -> Row:
        """The `file` and `line` columns."""
        return {"file": self.label(file), "line": line} if file else {"file": None, "line": None}

    def source_line(self, file: str, line: int) -> str | None:
        if file not in self._lines:
            source = self.recording.sources.get(file)
            self._lines[file] = source.text.split("\n") if source and source.text else []
        lines = self._lines[file]
        return lines[line - 1].strip() if 0 < line <= len(lines) else None

    @cached_property
    def _callers(self) -> dict[Program, Callers]:
        return caller_shares(self.recording, self.programs, self.timing)

    def caller(self, program: Program) -> Line | None:
        """For an eager program, whose HLO has no line: the one that spent the most in it."""
        if program.code.check_lines != "eager" or program not in self._callers:
            return None
        shares = self._callers[program].shares
        return max(shares, key=shares.__getitem__)

    def location(self, program: Program, instruction: Instruction) -> Line | None:
        frame = program.static.location(instruction)
        return (frame.file, frame.line) if frame else self.caller(program)

    def line_shares(self, program: Program, instruction: Instruction) -> Shares:
        """How an op's time divides over lines."""
        if program.code.check_lines == "eager":
            return self._callers[program].shares if program in self._callers else {None: 1.0}
        return program.static.line_shares(instruction)

    def shares_are_measured(self, program: Program) -> bool:
        """Otherwise, a split over more than one line is an estimate."""
        eager = program.code.check_lines == "eager" and program in self._callers
        return eager and self._callers[program].measured

    def users_programs(self) -> Iterator[Program]:
        return (program for program in self.programs if not program.code.eager)
