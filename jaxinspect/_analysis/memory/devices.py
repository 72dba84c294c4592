"""Each device's memory over the time of a capture."""

import re
from dataclasses import dataclass

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.memory.allocator import allocator_series
from jaxinspect._analysis.memory.totals import memory_totals
from jaxinspect._model.events import DeviceMemory

_REFUSED = re.compile(r"Out of memory allocating (\d{1,20}) bytes")


@dataclass
class Usage:
    device: str
    """Its label in the `devices` table."""
    kind: str | None
    times_us: list[float]
    used_bytes: list[int]
    start_bytes: int | None
    peak_bytes: int | None
    end_bytes: int | None
    capacity_bytes: int | None
    estimated: bool


def device_usage(context: Context) -> dict[str, Usage]:
    found = {}
    offset = context.clock_offset_us or 0.0
    for label, series in allocator_series(context.traces, context.timing).items():
        used: list[int] = series.bytes.tolist()
        times: list[float] = (series.time_ps / 1e6 + offset).tolist()
        peak, end = max([series.start_bytes or 0, *used]), used[-1] if used else series.start_bytes
        found[label] = Usage(
            label, None, times, used, series.start_bytes, peak, end, series.limit_bytes, False
        )
    for memory in context.recording.device_memory:
        traced = found.get(memory.device)
        usage = found[memory.device] = traced or _from_arrays(context, memory)
        usage.kind, usage.capacity_bytes = (
            memory.kind,
            memory.capacity_bytes or usage.capacity_bytes,
        )
        usage.start_bytes, usage.end_bytes = memory.start_bytes, memory.end_bytes
        if memory.peak_bytes is not None:
            usage.peak_bytes, usage.estimated = memory.peak_bytes, False
    return found


def _from_arrays(context: Context, memory: DeviceMemory) -> Usage:
    """The live arrays at each sample, and on top the scratch space of the program just called."""
    scratch: dict[str, int] = {}
    for program in context.programs:
        if program.record.target is None:
            temp = program.static.remember(memory_totals).temp_bytes or 0
            scratch[program.code.name] = max(scratch.get(program.code.name, 0), temp)
    asked = _REFUSED.search(context.recording.error or "")
    refused, start, end = int(asked[1]) if asked else None, memory.start_bytes, memory.end_bytes
    times, used = [], []
    for time, arrays, name in zip(memory.times_us, memory.used_bytes, memory.running, strict=False):
        count = arrays + scratch.get(name, 0)
        if refused is None or count - (start or 0) < refused:  # That much was never there.
            times.append(time)
            used.append(count)
    # A memory profile has only the end, which says nothing of the peak.
    peak = None if start is None and not used else max([start or 0, end or 0, *used])
    return Usage(memory.device, memory.kind, times, used, start, peak, end, None, estimated=True)
