"""Each accelerator's memory over time, from its allocator's events."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jaxinspect._analysis.timing.arrays import spread
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._analysis.timing.runs import Device
from jaxinspect._model.trace import HOST_PLANE, Ints, Trace, visit

_EVENTS = ("MemoryAllocation", "MemoryDeallocation")
_GPU_ALLOCATOR = re.compile(r"GPU_(\d{1,9})_bfc|gpu_async_(\d{1,9})")


@dataclass(eq=False)
class Series:
    time_ps: Ints
    """Ascending, on the common clock."""
    bytes: Ints
    """In use after each event."""
    start_bytes: int | None
    """In use before the first."""
    limit_bytes: int | None
    """All that the allocator may use."""


def allocator_series(traces: Sequence[Trace], timing: Timing) -> dict[str, Series]:
    """By the device's label. The CPU has no such events."""
    parts: dict[str, list[Series]] = defaultdict(list)
    for index, trace in visit(traces):
        for label, series in _of_trace(trace, timing.shifts_ps[index]):
            parts[label].append(series)
    joined = {}
    for label, found in parts.items():
        found.sort(key=lambda each: int(each.time_ps[0]))
        times, used = (np.concatenate([getattr(s, f) for s in found]) for f in ("time_ps", "bytes"))
        joined[label] = Series(times, used, found[0].start_bytes, found[0].limit_bytes)
    return joined


def _of_trace(trace: Trace, shift_ps: int) -> Iterator[tuple[str, Series]]:
    plane = trace.plane(HOST_PLANE)
    if plane is None or not plane.has_stat("bytes_allocated"):
        return
    events = plane.events.take(plane.events.named(_EVENTS.__contains__))
    sizes = ("bytes_allocated", "bytes_reserved", "bytes_available", "allocation_bytes")
    events.prefetch("allocator_name", "index_on_host", *sizes)
    (used, known), (reserved, _), (free, has_free), (change, has_change) = map(
        events.integers, sizes
    )
    allocator, names = events.texts("allocator_name")
    matches = map(_GPU_ALLOCATOR.fullmatch, names)
    gpu = spread((int(match[1] or match[2]) if match else -1 for match in matches), allocator)
    tpu, on_tpu = events.integers("index_on_host")
    for platform, ordinals in (("gpu", gpu), ("tpu", np.where(on_tpu, tpu, -1))):
        for ordinal in np.unique(ordinals[known & (ordinals >= 0)]).tolist():
            own = np.flatnonzero(known & (ordinals == ordinal))
            own = own[np.argsort(events.start_ps[own], kind="stable")]
            first = own[0]
            sign = 1 if events.names[events.name[first]] == _EVENTS[0] else -1
            total = int(used[first] + reserved[first])
            yield (
                Device(trace.host, platform, ordinal).label,
                Series(
                    events.start_ps[own] + shift_ps,
                    used[own] + reserved[own],
                    total - sign * int(change[first]) if has_change[first] else None,
                    total + int(free[first]) if has_free[first] else None,
                ),
            )
