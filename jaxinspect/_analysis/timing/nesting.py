"""Which execution of a loop, conditional or call each op ran in."""

import numpy as np

from jaxinspect._analysis.timing.arrays import (
    NEVER,
    covered,
    flagged,
    latest_before,
    spread,
)
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._analysis.timing.runs import ProgramOp
from jaxinspect._model.trace import Codes, Ints


def parents(readings: Readings, op_index: Codes, call: Ints, start: Ints, end: Ints) -> Ints:
    """The entry that each entry is nested in, or -1.

    The HLO decides, since independent ops overlap a loop in time without being part of it.
    """
    parent = np.full(len(op_index), -1, np.int64)
    holders = np.flatnonzero(readings.containers(op_index))
    if not len(holders):
        return parent
    present = set(np.unique(op_index[holders]).tolist())
    around = spread(
        (_around(readings, code, present) for code in range(len(readings.program_ops.values))),
        op_index,
    )
    inner, op_count = np.flatnonzero(around >= 0), len(readings.program_ops.values)
    found = latest_before(
        call[holders] * op_count + op_index[holders],
        start[holders],
        call[inner] * op_count + around[inner],
        start[inner],
    )
    parent[inner] = np.append(holders, -1)[found]

    blind = flagged((each is None for each in readings.instructions), op_index)
    inner, tightest = np.flatnonzero(blind), np.full(len(op_index), NEVER)
    for code in np.unique(op_index[holders[blind[holders]]]).tolist():
        own = holders[op_index[holders] == code]
        holder = np.append(own, -1)[latest_before(call[own], start[own], call[inner], start[inner])]
        length = end[holder] - start[holder]
        fits = (holder >= 0) & (end[inner] <= end[holder]) & (length < tightest[inner])
        fits &= length > end[inner] - start[inner]
        parent[inner[fits]], tightest[inner[fits]] = holder[fits], length[fits]
    return parent


def _around(readings: Readings, code: int, present: set[int]) -> int:
    """The op index of the nearest caller that has events."""
    instruction, program = readings.instructions[code], readings.program_ops.values[code].program
    while instruction and (instruction := readings.caller(program, instruction)):
        if (
            found := readings.program_ops.index.get(ProgramOp(program, instruction.name), -1)
        ) in present:
            return found
    return -1


def self_times(parent: Ints, start: Ints, end: Ints) -> Ints:
    """Each entry's length, less the time in which some entry nested in it ran."""
    inner = np.flatnonzero(parent >= 0)
    outer = parent[inner]
    low, high = start[outer], end[outer]
    clipped = np.clip(start[inner], low, high), np.clip(end[inner], low, high)
    return end - start - covered(outer, *clipped, len(parent))
