"""Op times on a TPU, which has an event for each op and one for each call of a program."""

import re

import numpy as np

from jaxinspect._analysis.timing.arrays import groups, latest_before
from jaxinspect._analysis.timing.nesting import parents, self_times
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._analysis.timing.runs import OpRuns
from jaxinspect._analysis.timing.schedule import split_calls
from jaxinspect._formats.trace.program_names import labelled, program_names
from jaxinspect._model.trace import LONGEST_PS, Codes, Events, Ints, Plane, Trace

_OP = re.compile(r"%?([^\s=]*)")
"""An event's name is its instruction's text."""
_MOST_DRIFT = 1e-3


def measure_tpu(
    readings: Readings, trace: Trace, plane: Plane, device: int, index: int, shift_ps: int
) -> None:
    modules = plane.part("XLA Modules")
    ops, program_index, op_index, call = _identify(readings, trace, plane.part("XLA Ops"), modules)
    _add_empty_calls(readings, trace, modules, ops, device, shift_ps)
    if not len(ops):
        return
    devices = np.full(len(ops), device, np.int32)
    start, end = (times + shift_ps for times in _on_device_clock(ops))
    parent = parents(readings, op_index, call, start, end)
    numbers = readings.add_calls(call, program_index, devices, start, end)
    runs = OpRuns(
        op_index, devices, numbers, start, end, end - start, self_times(parent, start, end)
    )
    leaves = np.bincount(parent + 1, minlength=len(ops) + 1)[1:] == 0
    readings.add_ops(runs, readings.track_codes(devices, ops), leaves, index)

    # Transfers in flight, from a `-start` to its `-done`. They are no op's time.
    spans, _, op_index, _ = _identify(readings, trace, plane.part("Async XLA Ops"), modules)
    if len(spans):
        devices = np.full(len(spans), device, np.int32)
        start = _moved(spans.start_ps, ops.start_ps, start)
        end = np.maximum(_moved(spans.end_ps, ops.end_ps, end), start)
        runs = OpRuns(op_index, devices, devices, start, end, end - start, end - start)
        readings.add_spans(
            runs, readings.track_codes(devices, spans), readings.kinds(op_index) > 0, index
        )


def _on_device_clock(ops: Events) -> tuple[Ints, Ints]:
    """The starts and ends that the TPU itself measured, if the events have them.

    Their plain times were converted to the host's clock one by one, which often makes a boundary
    late by up to a whole op: of two equal copies, one gets double and the other no time. So only
    the offset and drift between the clocks are taken from those, where they are least late.
    """
    ops.prefetch("device_offset_ps", "device_duration_ps")
    (start, placed), (length, timed) = map(ops.integers, ("device_offset_ps", "device_duration_ps"))
    if not (placed & timed).all():
        return ops.start_ps, ops.end_ps
    start, length = np.clip(start, 0, LONGEST_PS), np.clip(length, 0, LONGEST_PS)
    behind, middle = ops.start_ps - start, (len(ops) - 1) // 2
    first, last = int(behind[: middle + 1].argmin()), middle + int(behind[middle:].argmin())
    drift = float(behind[last] - behind[first]) / max(float(start[last] - start[first]), 1)
    # Lengths are kept, so a negative drift would make ops overlap.
    drift = drift if 0 < drift < _MOST_DRIFT else 0.0
    start = start + behind[first] + ((start - start[first]) * drift).astype(np.int64)
    return start, start + length


def _moved(times: Ints, plain: Ints, measured: Ints) -> Ints:
    """Times of another lane, each moved as far as the nearest of the ops' times was."""
    order = np.argsort(plain, kind="stable")
    middles = plain[order][:-1] + np.diff(plain[order]) // 2
    return times + (measured - plain)[order][np.searchsorted(middles, times, side="right")]


def _programs(readings: Readings, trace: Trace, modules: Events) -> Codes:
    used, inverse = np.unique(modules.name, return_inverse=True)
    return readings.program_indices(
        trace, inverse, [labelled(modules.names[n]) for n in used.tolist()]
    )


def _add_empty_calls(
    readings: Readings, trace: Trace, modules: Events, ops: Events, device: int, shift_ps: int
) -> None:
    """Calls in which no op ran."""
    program_index = _programs(readings, trace, modules)
    first, last = np.searchsorted(ops.start_ps, [modules.start_ps, modules.end_ps + 1])
    empty = np.flatnonzero((first == last) & (program_index >= 0))
    at = modules.start_ps[empty] + shift_ps
    readings.add_calls(empty, program_index[empty], np.full(len(empty), device, np.int32), at, at)


def _identify(
    readings: Readings, trace: Trace, ops: Events, modules: Events
) -> tuple[Events, Codes, Codes, Ints]:
    """The events whose program is known, in order, and each one's program, op and call."""
    ops = ops.take(np.argsort(ops.start_ps, kind="stable"))
    around = latest_before(
        np.zeros(len(modules)), modules.start_ps, np.zeros(len(ops)), ops.start_ps
    )
    codes, names = program_names(ops)
    outer = np.append(_programs(readings, trace, modules), np.int32(-1))[around]
    program_index = np.where(codes >= 0, readings.program_indices(trace, codes, names), outer)
    known = program_index >= 0
    ops, program_index, around = ops.take(known), program_index[known], around[known]
    op_names = [match[1] if (match := _OP.match(name)) else name for name in ops.names]
    op_index = readings.op_indices(program_index, ops.name, op_names)
    readings.sketch(ops, op_index)
    if not len(modules) and len(ops):
        order = np.argsort(program_index, kind="stable")
        fresh = np.append(True, np.diff(program_index[order]) != 0)
        single = np.ones(len(ops), np.bool_)
        around[order] = np.cumsum(
            split_calls(readings, op_index[order], fresh, single, ordered=True)
        )
    return ops, program_index, op_index, groups(program_index, around)[0]
