"""How long each device waited for the others in collectives."""

import numpy as np

from jaxinspect._analysis.hlo.opcodes import collective
from jaxinspect._analysis.timing.arrays import changes, flagged, groups, least
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._analysis.timing.runs import OpRuns
from jaxinspect._model.trace import Ints


def waits(timing: Timing) -> tuple[OpRuns, Ints]:
    """The executions of collectives, and how long each waited for other devices.

    A collective ends together everywhere, so the device that spent least time in it came last,
    and the others' excess is waiting. This needs no common clock. It is -1 where devices
    recorded different numbers of executions, or only one did.
    """
    pairs = zip(timing.described, timing.program_ops, strict=True)
    runs = timing.runs.take(flagged((collective(i, s.op) for i, s in pairs), timing.runs.op_index))
    runs = runs.take(np.lexsort((runs.start_ps, runs.device, runs.op_index)))
    position = np.arange(len(runs))
    first = np.maximum.accumulate(np.where(changes(runs.op_index, runs.device), position, 0))
    group, member = groups(runs.op_index, position - first)
    wait = runs.time_ps - least(group, runs.time_ps, len(member))[group]
    members = np.bincount(group)[group]
    op_count = len(timing.program_ops)
    even = least(runs.op_index, members, op_count) == -least(runs.op_index, -members, op_count)
    return runs, np.where(even[runs.op_index] & (members > 1), wait, -1)
