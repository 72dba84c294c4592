"""The host event that launched each piece of a device's work."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.timing.arrays import latest_before
from jaxinspect._analysis.timing.dispatch import executing_calls
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._formats.trace.planes import host_launches
from jaxinspect._model.trace import HOST_PLANE, Events, Ints, Trace


def launching_events(
    events: Events, timing: Timing, programs: Sequence[Program], own: Ints
) -> Ints:
    """For the entries `own` of `timing.work`, all of one trace: an event of its host, or -1.

    A GPU's kernel has the correlation id of its launch. Otherwise the k-th call of a program on a
    device is the k-th call of its function in Python, provided that their counts agree.
    """
    work = timing.work.take(own)
    found = np.full(len(work), -1, np.int64)
    if (work.correlation >= 0).any():
        ids, launches = host_launches(events)
        at = np.searchsorted(ids, work.correlation)
        hit = np.append(ids, -2)[at] == work.correlation
        found[hit] = launches[at[hit]]
    if not (left := (work.correlation < 0) & (work.program_index >= 0)).any():
        return found

    calls = timing.calls
    inside = (calls.start_ps >= work.start_ps.min()) & (calls.start_ps <= work.start_ps.max())
    calls = calls.take(inside & np.isin(calls.device, work.device))
    calls = calls.take(np.argsort(calls.start_ps, kind="stable"))
    dispatches = executing_calls(events)
    dispatches = dispatches[np.argsort(events.start_ps[dispatches], kind="stable")]
    by_name: dict[str, list[int]] = defaultdict(list)
    for event, name in zip(dispatches.tolist(), events.name[dispatches].tolist(), strict=True):
        by_name[events.names[name]].append(event)
    on_device: dict[tuple[str, int], list[int]] = defaultdict(list)
    for call, (program, device) in enumerate(
        zip(calls.program_index.tolist(), calls.device.tolist(), strict=True)
    ):
        on_device[f"PjitFunction({programs[program].code.name})", device].append(call)
    dispatch = np.full(len(calls) + 1, -1, np.int64)
    for (name, _), alike in on_device.items():
        if len(alike) == len(by_name[name]):
            dispatch[alike] = by_name[name]
    devices = len(timing.devices)
    call_of = latest_before(
        calls.program_index.astype(np.int64) * devices + calls.device,
        calls.start_ps,
        work.program_index[left].astype(np.int64) * devices + work.device[left],
        work.start_ps[left],
    )
    found[left] = dispatch[call_of]
    return found


def launch_times(
    trace: Trace, index: int, timing: Timing, programs: Sequence[Program], own: Ints
) -> Ints:
    """When each was launched; its own start where that is unknown."""
    plane = trace.plane(HOST_PLANE)
    assert plane is not None
    event = launching_events(plane.events, timing, programs, own)
    launched = plane.events.start_ps[event] + timing.shifts_ps[index]
    return np.where(event >= 0, launched, timing.work.start_ps[own])
