"""Python's calls of jitted functions, as the host's events show them."""

from collections import Counter

import numpy as np

from jaxinspect._analysis.timing.arrays import latest_before, next_time
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._model.trace import Events, Ints, Plane


def jitted_calls(events: Events) -> Ints:
    return np.flatnonzero(events.named(lambda name: name.startswith("PjitFunction(")))


def executing_calls(events: Events) -> Ints:
    """Those that ran a program. JAX also marks the calls that it traces, and each call twice."""
    jitted, lane, start = jitted_calls(events), events.lane, events.start_ps
    # A first call compiles, and the functions that it traces are marked before it runs.
    runs = np.flatnonzero(events.named(lambda name: "Executable" in name and "Execute" in name))
    found, end = [], events.end_ps
    for _ in range(2):
        around = np.append(jitted, -1)[
            latest_before(lane[jitted], start[jitted], lane[runs], start[runs])
        ]
        inside = (around >= 0) & (start[runs] <= end[around])
        found.append(around[inside])
        runs = runs[~inside]
        after = next_time(lane[runs], start[runs], lane[jitted], start[jitted])
        jitted = jitted[after <= end[jitted]]
    return np.unique(np.concatenate(found))


def count_silent_calls(readings: Readings, plane: Plane) -> None:
    """A program that only passes arrays through has no op events. Python's calls count it."""
    names = Counter(each.code.name for each in readings.programs if each.record.traced)
    silent = {
        f"PjitFunction({each.code.name})": each.index
        for each in readings.programs
        if each.record.traced and names[each.code.name] == 1
        if each.static.module is not None and not each.static.ops
    }
    if silent.keys().isdisjoint(plane.event_names):
        return
    events = plane.events
    for name in events.name[executing_calls(events)].tolist():
        if events.names[name] in silent:
            readings.silent_calls[silent[events.names[name]]] += 1
