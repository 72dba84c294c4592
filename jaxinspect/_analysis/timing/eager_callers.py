"""The lines that called each eager program.

One executable serves every `x + y` of its shapes, so only the calls can tell whose time it is. A
device runs calls in order: the n-th call of a function is the n-th run of its programs.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._model.recording import Recording
from jaxinspect._model.trace import Ints


class Callers(NamedTuple):
    shares: dict[Line | None, float]
    measured: bool
    """False if calls and runs did not match, so that the shares are those of the call counts."""
    calls: dict[Line | None, int]
    """How often each line called it. Empty unless `measured`."""


def caller_shares(
    recording: Recording, programs: Sequence[Program], timing: Timing
) -> dict[Program, Callers]:
    by_name: dict[str, list[Program]] = defaultdict(list)
    for program in programs:
        if program.code.check_lines == "eager" and program.record.target is None:
            by_name[program.code.name].append(program)
    found = {}
    for name, named in by_name.items():
        stretches = recording.eager_calls.get(name, [])
        lines = [(each.file, each.line) if each.file and each.line else None for each in stretches]
        counts = np.array([each.count for each in stretches], dtype=np.int64)
        runs = runs_of(named, timing)
        matched = len(runs) == counts.sum()
        for program in named if stretches else ():
            weights, calls = counts.astype(float), Counter[Line | None]()
            if matched and (own := timing.calls.program_index[runs] == program.index).any():
                stretch = np.repeat(np.arange(len(counts)), counts)[own]
                times = timing.calls.end_ps[runs[own]] - timing.calls.start_ps[runs[own]]
                weights = np.bincount(stretch, times + 1, len(counts)).astype(float)
                calls.update(lines[at] for at in stretch.tolist())
            shares: dict[Line | None, float] = defaultdict(float)
            for line, weight in zip(lines, (weights / weights.sum()).tolist(), strict=True):
                if weight:
                    shares[line] += weight
            found[program] = Callers(dict(shares), bool(matched), dict(calls))
    return found


def runs_of(programs: Sequence[Program], timing: Timing) -> Ints:
    """Indices into `timing.calls`, by time, with a call on several devices once."""
    calls, picked = timing.calls, [np.empty(0, np.intp)]
    for program in programs:
        own = np.flatnonzero(calls.program_index == program.index)
        if len(own) and (program.code.devices or 1) > 1:
            own = own[calls.device[own] == calls.device[own].min()]
        picked.append(own)
    runs = np.concatenate(picked)
    return runs[np.argsort(calls.start_ps[runs], kind="stable")].astype(np.int64)
