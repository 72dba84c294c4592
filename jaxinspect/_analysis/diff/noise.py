"""Times per call, and whether two of them differ by more than their noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.program_keys import Program

_FLOOR_US = 5.0
_FLOOR_SHARE = 0.03
_UNKNOWN_ERROR = 0.05
"""The relative error that is assumed for fewer than three calls."""
_MEDIAN_CALLS = 5
_MEDIAN_ERROR = 1.86
"""From the median absolute deviation to the standard error of the median, for normal data."""


@dataclass(frozen=True)
class Measured:
    per_call_us: float
    error_us: float
    """The standard error of that mean."""
    median: "Measured | None" = None
    """A second opinion, which a few slow calls do not sway."""

    def __add__(self, other: "Measured") -> "Measured":
        error = math.hypot(self.error_us, other.error_us)
        return Measured(self.per_call_us + other.per_call_us, error)

    def part(self, share: float) -> "Measured":
        return Measured(self.per_call_us * share, self.error_us * share)


def within_noise(before: Measured, after: Measured) -> bool:
    """Within two standard errors, as a ratio, so that one slow call cannot hide a large change."""
    old, new = before.per_call_us, after.per_call_us
    if abs(new - old) <= max(_FLOOR_US, _FLOOR_SHARE * old):
        return True
    if min(old, new) <= 0:
        return False
    if before.median and after.median and not within_noise(before.median, after.median):
        return (after.median.per_call_us > before.median.per_call_us) != (new > old)
    return abs(math.log(new / old)) <= 2 * math.hypot(before.error_us / old, after.error_us / new)


def _measured(total_us: float, calls: int, samples: int, squares: float) -> Measured:
    """`squares` sums the squared time of each sample: one call on one device."""
    mean = total_us / calls
    if calls < 3 or samples < 3 or not total_us:
        return Measured(mean, mean * _UNKNOWN_ERROR)
    variation = math.sqrt(max(squares * samples / total_us**2 - 1, 0))
    return Measured(mean, mean * variation / math.sqrt(calls - 1))


def program_time(context: Context, program: Program) -> Measured | None:
    time, calls = context.timing.program_time(program), context.timing.calls
    if not time or not time.calls:
        return None
    each = (calls.end_ps - calls.start_ps)[calls.program_index == program.index] / 1e6
    mean = _measured(time.time_us, time.calls, len(each), float((each**2).sum()))
    if time.calls < _MEDIAN_CALLS:
        return mean
    middle = float(np.median(each))
    error = _MEDIAN_ERROR * float(np.median(abs(each - middle))) / math.sqrt(time.calls)
    return replace(mean, median=Measured(middle, max(error, _UNKNOWN_ERROR * middle)))


def op_times(context: Context) -> dict[Program, dict[str, Measured]]:
    """The self time of each op in one call of its program."""
    return {program: _op_times(context, program) for program in context.programs}


def _op_times(context: Context, program: Program) -> dict[str, Measured]:
    timing, time = context.timing, context.timing.program_time(program)
    if not time or not time.calls:
        return {}
    runs, calls = timing.runs, max(len(timing.calls.program_index), 1)
    own = np.flatnonzero(timing.calls.program_index[runs.call] == program.index)
    cells, cell = np.unique(
        runs.op_index[own].astype(np.int64) * calls + runs.call[own], return_inverse=True
    )
    sums = np.bincount(cell, runs.self_ps[own] / 1e6, len(cells))
    squares = np.bincount(cells // calls, sums**2, len(timing.program_ops)).tolist()
    by_op = {
        program_op.op: squares[at]
        for at, program_op in enumerate(timing.program_ops)
        if program_op.program == program.index
    }
    samples = int((timing.calls.program_index == program.index).sum())
    return {
        name: _measured(op.self_us, time.calls, samples, by_op.get(name, 0.0))
        for name, op in timing.op_times(program).items()
    }
