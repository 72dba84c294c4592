"""The host's sampled time, told apart with the help of the device's."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from jaxinspect._analysis.timing.runs import Calls
from jaxinspect._model.events import HostSpan

# A sample in one of these is waiting if a device is at work meanwhile, and else what follows. The
# CPU runs some programs inside the call, and every backend blocks once its queue is full.
_WHEN_IDLE = {"fetch": "transfer", "numpy": "python", "dispatch": "dispatch"}
_WITHOUT_TRACE = {"fetch": "wait", "numpy": "python", "dispatch": "dispatch"}


class Busy:
    """When any device was running a program, in microseconds on the clock of the traces."""

    def __init__(self, calls: Calls) -> None:
        order = np.argsort(calls.start_ps)
        starts, ends = calls.start_ps[order] / 1e6, np.maximum.accumulate(calls.end_ps[order]) / 1e6
        lengths = ends - np.maximum(starts, np.concatenate([starts[:1], ends[:-1]]))
        done = lengths.cumsum()
        self.total_us = float(done[-1]) if len(done) else 0.0
        self._times = np.column_stack([ends - lengths, ends]).ravel()
        self._done = np.column_stack([done - lengths, done]).ravel()

    def before(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        if not len(self._times):
            return np.zeros(len(times))
        return np.asarray(np.interp(times, self._times, self._done), dtype=np.float64)


def classified(spans: list[HostSpan], busy: Busy, offset: float | None) -> list[HostSpan]:
    """The sampled spans, each as `trace`, `compile`, `dispatch`, `flatten`, `wait`, `transfer` or
    `python`. `offset` leads from the clock of the traces to theirs, and is None without a trace."""
    starts = np.array([(span.start_us or 0.0) - (offset or 0.0) for span in spans])
    ends = starts + np.array([span.duration_us for span in spans])
    overlaps = (busy.before(ends) - busy.before(starts)).tolist()
    found = []
    for span, overlap in zip(spans, overlaps, strict=True):
        if span.kind not in _WHEN_IDLE:
            found.append(span)
        elif offset is None or span.start_us is None:
            found.append(replace(span, kind=_WITHOUT_TRACE[span.kind]))
        else:
            rest = span.duration_us - overlap
            if overlap > 0:
                found.append(replace(span, kind="wait", duration_us=overlap))
            if rest > 0:
                found.append(replace(span, kind=_WHEN_IDLE[span.kind], duration_us=rest))
    return found
