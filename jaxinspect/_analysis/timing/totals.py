"""Sums for each op and program."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxinspect._analysis.hlo.attribution import PLUMBING
from jaxinspect._analysis.hlo.opcodes import CONTAINERS
from jaxinspect._analysis.timing.arrays import PS_PER_US, Numbers, greatest, groups, sums
from jaxinspect._analysis.timing.runs import Calls, OpRuns, ProgramOp
from jaxinspect._model.hlo import Computation, Instruction


class OpTime(NamedTuple):
    calls: int
    """On one device."""
    time_us: float
    """Over all calls and devices."""
    self_us: float


class ProgramTime(NamedTuple):
    calls: int
    time_us: float


NEVER_RAN = OpTime(0, 0.0, 0.0)

_COPY_FIRST = frozenset({"sort", "scatter", "dynamic-update-slice"})
"""These work in place. On the CPU, the copy of an operand is another event with their name."""


def _most_on_a_device(key: Numbers, device: Numbers, size: int) -> list[int]:
    group, member = groups(key, device)
    counts: list[int] = greatest(key[member], np.bincount(group), size, 0).tolist()
    return counts


def program_totals(calls: Calls, size: int) -> list[ProgramTime]:
    counts = _most_on_a_device(calls.program_index, calls.device, size)
    times = (sums(calls.program_index, calls.end_ps - calls.start_ps, size) / PS_PER_US).tolist()
    return [ProgramTime(*each) for each in zip(counts, times, strict=True)]


def measured_ops(runs: OpRuns, program_ops: Sequence[ProgramOp]) -> dict[int, dict[str, OpTime]]:
    """By program and name, the ops that have events."""
    counts = _most_on_a_device(runs.op_index, runs.device, len(program_ops))
    times = (sums(runs.op_index, runs.time_ps, len(program_ops)) / PS_PER_US).tolist()
    own = (sums(runs.op_index, runs.self_ps, len(program_ops)) / PS_PER_US).tolist()
    found: dict[int, dict[str, OpTime]] = defaultdict(dict)
    for program_op, *figures in zip(program_ops, counts, times, own, strict=True):
        if figures[0]:
            found[program_op.program][program_op.op] = OpTime(*figures)
    return found


def _is_one_kernel(container: Instruction) -> bool:
    """XLA wraps such a loop in a `call`. Other control flow with no events did no work inside."""
    return container.opcode == "call"


class Completion:
    """Adds what the HLO says about the ops of one program that have no events of their own."""

    def __init__(self, measured: dict[str, OpTime], *, gpu: bool, unassigned: bool) -> None:
        self.times = dict(measured)
        self.whole_kernels: set[str] = set()
        """The loops and calls that ran as one kernel, so that what their ops took is unknown."""
        self._gpu, self._unassigned = gpu, unassigned
        self._done: dict[Computation, float] = {}

    def complete(self, computation: Computation, calls: int | None) -> float:
        """Returns the time of the computation's ops. `calls` is how often it ran, if known."""
        if computation in self._done:
            return self._done[computation]
        times = self.times
        ops = [each for each in computation.instructions if each.opcode not in PLUMBING]
        if calls is None:
            counts = [times[each.name].calls for each in ops if each.name in times]
            calls = min(counts, default=0)
        for each in ops:
            found = times.get(each.name)
            if each.opcode in CONTAINERS or each.opcode == "async-start":
                self._container(each, found, calls)
            elif found is None:
                self._missing(each, calls)
            elif each.opcode in _COPY_FIRST and found.calls >= 2 * calls > 0 and not self._gpu:
                times[each.name] = OpTime(calls, found.time_us, found.self_us)
        total = sum(times[each.name].time_us for each in ops if each.name in times)
        self._done[computation] = total
        return total

    def _missing(self, instruction: Instruction, calls: int) -> None:
        """On a GPU an op can run and launch nothing. Its kernel may also be one with no op."""
        if not self._gpu:
            self.times[instruction.name] = NEVER_RAN
        elif not self._unassigned:
            self.times[instruction.name] = OpTime(calls, 0.0, 0.0)

    def _container(self, instruction: Instruction, found: OpTime | None, calls: int) -> None:
        if found and not any(map(self._has_events, instruction.called)):
            if _is_one_kernel(instruction):
                self.whole_kernels.add(instruction.name)
            return
        once = instruction.opcode in ("call", "async-start") and self._gpu
        inside = sum(self.complete(each, calls if once else None) for each in instruction.called)
        # A GPU has no event for it. Nor has a CPU, if it was still running when the trace stopped.
        if (self._gpu and found) or (inside and not found):
            own = found.self_us if found else 0.0
            self.times[instruction.name] = OpTime(max(calls, 1), own + inside, own)
        elif found is None:
            self._missing(instruction, calls)

    def _has_events(self, computation: Computation) -> bool:
        if computation in self._done:
            return self._done[computation] > 0
        return any(
            each.name in self.times
            or (each.opcode in CONTAINERS and any(map(self._has_events, each.called)))
            for each in computation.instructions
        )
