"""Times of one call on one device, and whether two of them differ by more than their noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.timing.runs import ProgramOp

_FLOOR_US = 5.0
_FLOOR_SHARE = 0.03
UNKNOWN_ERROR = 0.05
"""The relative error that is assumed for fewer than three calls."""
_MEDIAN_CALLS = 5
_MEDIAN_ERROR = 1.86
"""From the median absolute deviation to the standard error of the median, for normal data."""


@dataclass(frozen=True)
class Measured:
    time_us: float
    error_us: float
    """The standard error of that mean."""
    median: "Measured | None" = None
    """A second opinion, which a few slow calls do not sway."""

    def __add__(self, other: "Measured") -> "Measured":
        return Measured(self.time_us + other.time_us, math.hypot(self.error_us, other.error_us))

    def times(self, factor: float) -> "Measured":
        return Measured(self.time_us * factor, self.error_us * factor)


NOTHING = Measured(0.0, 0.0)


def within_noise(before: Measured, after: Measured) -> bool:
    """Within two standard errors, as a ratio, so that one slow call cannot hide a large change."""
    old, new = before.time_us, after.time_us
    if abs(new - old) <= max(_FLOOR_US, _FLOOR_SHARE * old):
        return True
    if min(old, new) <= 0:
        return False
    if before.median and after.median and not within_noise(before.median, after.median):
        return (after.median.time_us > before.median.time_us) != (new > old)
    return abs(math.log(new / old)) <= 2 * math.hypot(before.error_us / old, after.error_us / new)


def _measured(mean_us: float, mean_square: float, calls: int) -> Measured:
    if calls < 3:
        return Measured(mean_us, mean_us * UNKNOWN_ERROR)
    return Measured(mean_us, math.sqrt(max(mean_square - mean_us**2, 0) / (calls - 1)))


def calls_of(context: Context, program: Program) -> int:
    time = context.timing.program_time(program)
    return time.calls if time else 0


def call_time(context: Context, programs: Sequence[Program]) -> Measured | None:
    """Of the mean call of these programs."""
    paces = [pace for each in programs if (pace := context.timing.pace(each))]
    if not paces:  # A program with no ops runs, and leaves no event.
        return NOTHING if any(calls_of(context, each) for each in programs) else None
    each = np.concatenate([pace.samples_us for pace in paces])
    calls = sum(len(pace.steady) // pace.devices for pace in paces)
    mean = _measured(float(each.mean()), float((each**2).mean()), calls)
    if calls < _MEDIAN_CALLS:
        return mean
    middle = float(np.median(each))
    error = _MEDIAN_ERROR * float(np.median(abs(each - middle))) / math.sqrt(calls)
    return replace(mean, median=Measured(middle, max(error, UNKNOWN_ERROR * middle)))


def op_times(context: Context, programs: Sequence[Program]) -> dict[str, Measured]:
    """The self time of each op in the mean call of programs that have the same ops.

    That of a program which ran past the end of the trace is unknown.
    """
    timing = context.timing
    timed = [each for each in programs if each.index not in timing.partial]
    paces = {each: pace for each in timed if (pace := timing.pace(each))}
    counts = {each: len(pace.steady) // pace.devices for each, pace in paces.items()}
    calls = sum(counts.values())

    def mean(figures: dict[ProgramOp, float], op: str) -> float:
        return sum(figures.get(ProgramOp(p.index, op), 0) * n for p, n in counts.items()) / calls

    return {
        op: _measured(mean(timing.paces.op_us, op), mean(timing.paces.op_squares, op), calls)
        for op in dict.fromkeys(op for each in paces for op in timing.op_times(each))
    }
