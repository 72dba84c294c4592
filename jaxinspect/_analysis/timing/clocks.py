"""One clock for hosts whose traces don't say when they began.

A collective ends at the same moment on all its devices, so the ends of the same executions show
how far each host's clock is from the first host's.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from jaxinspect._analysis.timing.arrays import changes, groups, spread
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._analysis.timing.runs import Calls, Kind, OpRuns, Work
from jaxinspect._analysis.timing.trials import Trials
from jaxinspect._model.trace import Ints

Spans = TypeVar("Spans", Calls, OpRuns, Work, Trials)


def align_by_collectives(readings: Readings) -> dict[str, int]:
    """Move what was measured. Returns what was added to each host's times, never less than 0."""
    behind = _behind_first(readings)
    least = min(behind.values(), default=0)
    shifts = {host: each - least for host, each in behind.items()}
    by_device = np.array([shifts.get(each.host, 0) for each in readings.devices.values], np.int64)
    readings.calls = [_moved(each, by_device) for each in readings.calls]
    readings.runs = [_moved(each, by_device) for each in readings.runs]
    readings.work = [_moved(each, by_device) for each in readings.work]
    readings.trials = [_moved(each, by_device) for each in readings.trials]
    return shifts


def _behind_first(readings: Readings) -> dict[str, int]:
    runs = OpRuns.join(readings.runs)
    runs = runs.take(readings.kinds(runs.op_index) == Kind.COLLECTIVE)
    if not len(runs):
        return {}
    runs = runs.take(np.lexsort((runs.start_ps, runs.device, runs.op_index)))
    position = np.arange(len(runs))
    turn = position - np.maximum.accumulate(
        np.where(changes(runs.op_index, runs.device), position, 0)
    )
    execution, member = groups(runs.op_index, turn)
    hosts = list(dict.fromkeys(each.host for each in readings.devices.values))
    host = spread((hosts.index(each.host) for each in readings.devices.values), runs.device)
    first, on_first = host == host.min(), np.full(len(member), -1)
    on_first[execution[first]] = position[first]
    partner = on_first[execution]
    gaps = runs.end_ps[partner] - runs.end_ps
    return {
        name: int(np.median(gaps[shared]))
        for number, name in enumerate(hosts)
        if (shared := (host == number) & (partner >= 0)).any()
    }


def _moved(spans: Spans, by_device: Ints) -> Spans:
    shift = by_device[spans.device]
    return replace(spans, start_ps=spans.start_ps + shift, end_ps=spans.end_ps + shift)
