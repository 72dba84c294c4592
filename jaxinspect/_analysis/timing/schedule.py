"""Where one call of a program ends and the next begins, when the trace doesn't say."""

import numpy as np

from jaxinspect._analysis.timing.arrays import changes, spread
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._model.hlo import Computation, Instruction
from jaxinspect._model.trace import Codes, Ints, Mask


def entry_steps(readings: Readings) -> tuple[list[int], list[bool]]:
    """For each op index, the place in the entry's schedule of the op or of its outermost loop or
    branch, and whether it is in the entry itself. The place is -1 without HLO."""
    places: dict[int, dict[Instruction, int]] = {}
    steps, outermost = [], []
    for program_op, instruction in zip(
        readings.program_ops.values, readings.instructions, strict=True
    ):
        top, module = instruction, readings.programs[program_op.program].static.module
        if module and program_op.program not in places:
            places[program_op.program] = _places(module.entry, {})
        while top and top not in places[program_op.program]:
            top = readings.caller(program_op.program, top)
        steps.append(places[program_op.program][top] if top else -1)
        outermost.append(instruction is not None and top is instruction)
    return steps, outermost


def _places(computation: Computation, found: dict[Instruction, int]) -> dict[Instruction, int]:
    """The ops of a `call` count as its caller's."""
    for each in computation.instructions:
        found[each] = len(found)
        if each.opcode == "call" and each.called[0].root not in found:
            _places(each.called[0], found)
    return found


def split_calls(
    readings: Readings, op_index: Codes, fresh: Mask, new_run: Mask, *, ordered: bool
) -> Mask:
    """Which entries begin a call.

    Entries are sorted by device, program and launch; `fresh` marks where the first two change,
    and `new_run` where an execution of an op begins. `ordered` says that ops are launched in
    the order of the schedule.
    """
    steps, outermost = entry_steps(readings)
    step, top = spread(steps, op_index), spread(outermost, op_index, 0) > 0
    begins = fresh.copy()
    bounds = [*np.flatnonzero(fresh).tolist(), len(op_index)]
    for low, high in zip(bounds, bounds[1:], strict=False):  # noqa: RUF007
        own = np.arange(low, high)[(op_index[low:high] >= 0) & new_run[low:high]]
        if len(known := own[step[own] >= 0]):
            blocks = known[changes(step[known]) | top[known]]
            again = _repeats(step[blocks])
            back = np.append(False, np.diff(step[blocks]) <= 0)
            # Going back in the schedule finds the calls also of a trace that starts inside one.
            begins[blocks[back if ordered and back.sum() <= again.sum() else again]] = True
        elif len(own):
            begins[own[op_index[own] == op_index[own[0]]][1:]] = True
    return begins


def _repeats(values: Ints) -> Mask:
    """Cut before each value that has occurred since the last cut."""
    again = np.flatnonzero(values[1:] == values[0]) + 1
    if len(again) and len(set(values[: again[0]].tolist())) == again[0]:
        period = int(again[0])
        if (values[period:] == values[:-period]).all():  # All calls are alike, as most are.
            marked = np.zeros(len(values), np.bool_)
            marked[period::period] = True
            return marked
    cuts, seen = [], set[int]()
    for index, value in enumerate(values.tolist()):
        if value in seen:
            cuts.append(index)
            seen.clear()
        seen.add(value)
    marked = np.zeros(len(values), np.bool_)
    marked[cuts] = True
    return marked
