"""Which kernels make one execution of an op, and which make one call of a program.

A GPU trace says neither. One op can launch many kernels, and calls follow each other unmarked.
"""

import numpy as np

from jaxinspect._analysis.timing.arrays import changes, flagged, groups, spread
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._analysis.timing.runs import Work
from jaxinspect._analysis.timing.schedule import entry_steps, split_calls
from jaxinspect._formats.limits import MAX_NESTING
from jaxinspect._formats.trace.planes import SCOPES_PLANE, is_gpu_execution
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.trace import HOST_PLANE, Ints, Mask, Trace


def calls_and_runs(readings: Readings, trace: Trace, work: Work, scope: Ints) -> tuple[Ints, Mask]:
    """A call number for each entry, and which entries begin an execution of an op.

    `work` is one device's, sorted by program and launch.
    """
    fresh = changes(work.program_index)
    simple = flagged(map(_one_kernel, readings.instructions), work.op_index)
    new_run = changes(work.op_index, scope) | (simple & ~changes(work.name))
    begins = split_calls(readings, work.op_index, fresh, new_run, ordered=True)

    # The schedule cannot tell calls apart if all of a program's kernels are of one op or loop.
    part = np.cumsum(fresh) - 1
    steps, outermost = entry_steps(readings)
    step = spread(steps, work.op_index)
    member = groups(part, step)[1]
    several = np.bincount(part[member][step[member] >= 0], minlength=int(part[-1]) + 1) > 1
    root = _roots(trace, scope)
    products = flagged(map(_is_product, readings.instructions), work.op_index)
    products &= spread(outermost, work.op_index, 0) > 0
    for each in range(len(several)):
        low, high = np.searchsorted(part, [each, each + 1])
        own = slice(int(low), int(high))
        if (root[own] >= 0).all():
            begins[own] = changes(root[own])
        elif not several[each] and not _one_step(readings, work, own, simple):
            found = None if products[own].all() else _by_host(readings, trace, work, own)
            begins[own] = _by_pattern(work, own, step, begins) if found is None else found
    return np.cumsum(begins) - 1, new_run


def _one_kernel(instruction: Instruction | None) -> bool:
    return instruction is not None and (
        instruction.opcode == "copy"
        or instruction.attributes.get("fusion_kind") in ("kLoop", "kInput")
        or "__triton" in instruction.attributes.get("backend_config", "")[:2000]
    )


def _is_product(instruction: Instruction | None) -> bool:
    """A GEMM launches no kernel twice, so its calls can be told apart without the host's events."""
    target = instruction.attributes.get("custom_call_target", "") if instruction else ""
    return target.startswith(("__cublas$gemm", "__cublas$lt$matmul"))


def _one_step(readings: Readings, work: Work, own: slice, simple: Mask) -> bool:
    """Whether the program is one kernel, so that each launch is a call."""
    if not simple[own].all() or (work.name[own] != work.name[own.start]).any():
        return False
    instruction = readings.instructions[work.op_index[own.start]]
    return instruction is not None and not readings.caller(
        int(work.program_index[own.start]), instruction
    )


def _roots(trace: Trace, scope: Ints) -> Ints:
    """The root of an event's scope range is one execution of a module."""
    plane = trace.plane(SCOPES_PLANE)
    edges = plane.edges() if plane else {}
    if not edges:
        return np.full(len(scope), -1)
    ids = np.array(sorted(edges), np.int64)
    above = np.array([edges[each] for each in ids.tolist()], np.int64)
    scopes, inverse = np.unique(scope, return_inverse=True)
    in_tree = (scope > 0) & (np.isin(scopes, ids) | np.isin(scopes, above))[inverse]
    for _ in range(4 * MAX_NESTING):
        at = np.minimum(np.searchsorted(ids, scopes), len(ids) - 1)
        climbs = (ids[at] == scopes) & (above[at] > 0)
        if not climbs.any():
            break
        scopes = np.where(climbs, above[at], scopes)
    return np.where(in_tree, scopes[inverse], -1)


def _by_host(readings: Readings, trace: Trace, work: Work, own: slice) -> Mask | None:
    """Two kernels are of one call if the host launched them within one execution of the module."""
    plane, correlation = trace.plane(HOST_PLANE), work.correlation[own]
    module = readings.programs[work.program_index[own.start]].code.module_name
    if plane is None or (correlation < 0).any():
        return None
    labels = {f"{module}:XLA GPU module"}.intersection(plane.event_names)
    labels = labels or set(filter(is_gpu_execution, plane.event_names))
    if not labels:
        return None
    events = plane.events
    ids, launches = readings.launches(trace)
    at = np.minimum(np.searchsorted(ids, correlation), len(ids) - 1)
    if not len(ids) or (ids[at] != correlation).any():
        return None
    time, lane = events.start_ps[launches[at]], events.lane[launches[at]]
    spans = np.flatnonzero(events.named(labels.__contains__))
    # ROCm writes launches on lanes of their own.
    if (on_lane := np.isin(events.lane[spans], lane)).any():
        spans = spans[on_lane]
    spans = spans[np.argsort(events.start_ps[spans], kind="stable")]
    reach = np.maximum.accumulate(events.start_ps[spans] + events.duration_ps[spans])
    latest = np.searchsorted(events.start_ps[spans], time[:-1], side="right") - 1
    if not len(spans) or (latest < 0).any():
        return None
    begins: Mask = np.append(True, reach[latest] < time[1:])
    return begins & changes(correlation)


def _by_pattern(work: Work, own: slice, step: Ints, begins: Mask) -> Mask:
    """Without the host's help, a call is one launch of a graph, or one round of the kernels."""
    names, op_index = work.name[own], work.op_index[own]
    if begins[own][1:].any() or ((step[own] >= 0).any() and changes(op_index)[1:].any()):
        return begins[own]
    launch = changes(work.correlation[own])
    if (op_index < 0).all() and 1 < launch.sum() < len(launch):
        return launch
    for period in (np.flatnonzero(names[1:] == names[0])[:64] + 1).tolist():
        if (names[period:] == names[:-period]).all():
            return np.asarray(np.arange(len(names)) % period == 0)
    return begins[own]
