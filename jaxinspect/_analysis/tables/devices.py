"""Each device's time, split into compute, collectives, copies and idle."""

from collections.abc import Iterator

import numpy as np

from jaxinspect._analysis.tables.row import Row
from jaxinspect._analysis.timing.arrays import PS_PER_US, covered
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._analysis.timing.peak_rates import hardware
from jaxinspect._analysis.timing.runs import Kind
from jaxinspect._model.trace import Mask
from jaxinspect._units import duration, percent

_HOST_BOUND_SHARE = 0.5
_FEWEST_SPANS = 10


def window_ps(timing: Timing) -> int:
    """From the first work on any device to the last."""
    work = timing.work
    return int(work.end_ps.max() - work.start_ps.min()) if len(work) else 0


def device_rows(timing: Timing) -> list[Row]:
    """The four parts add up to the window. Where kinds overlap, compute counts first and copies
    last, so `collective_us` and `copy_us` are the exposed parts."""
    work, count, window = timing.work, len(timing.devices), window_ps(timing) / PS_PER_US

    def busy_us(which: Mask) -> list[float]:
        which = which & work.busy
        spans = covered(work.device[which], work.start_ps[which], work.end_ps[which], count)
        return [each / PS_PER_US for each in spans.tolist()]

    compute = busy_us(work.kind == Kind.COMPUTE)
    collective, copy = busy_us(work.kind == Kind.COLLECTIVE), busy_us(work.kind == Kind.COPY)
    either = busy_us(work.kind != Kind.COPY) if any(collective) else compute
    busy = busy_us(work.busy) if any(copy) else either
    spans = np.bincount(work.device, minlength=count).tolist()
    traced = {device.platform for device, n in zip(timing.devices, spans, strict=True) if n}
    rows = []
    for n, device in enumerate(timing.devices):
        times = {
            "compute_us": compute[n],
            "collective_us": either[n] - compute[n],
            "copy_us": busy[n] - either[n],
            "idle_us": window - busy[n],
            "collective_overlapped_us": collective[n] - (either[n] - compute[n]),
            "copy_overlapped_us": copy[n] - (busy[n] - either[n]),
        }
        known = device.platform in traced
        judged = device.platform != "cpu" and spans[n] >= _FEWEST_SPANS
        found = hardware(device.platform, timing.device_stats.get(n, {}))
        rows.append(
            {"device": device.label, "host": device.host or None, "kind": found.kind}
            | {name: round(value, 6) + 0.0 if known else None for name, value in times.items()}
            | {
                "host_bound": times["idle_us"] > _HOST_BOUND_SHARE * window if judged else None,
                "capacity_bytes": found.capacity_bytes,
            }
        )
    hosts = {host: n for n, host in enumerate(dict.fromkeys(d.host for d in timing.devices))}
    order = [(hosts[d.host], d.platform, d.ordinal) for d in timing.devices]
    return [rows[n] for n in sorted(range(count), key=order.__getitem__)]


def device_notes(rows: list[Row]) -> Iterator[str]:
    """Says when the host is the bottleneck: even the busiest accelerator was mostly idle."""
    judged = [row for row in rows if row.get("host_bound") is not None]
    if judged and all(row["host_bound"] for row in judged):
        row = min(judged, key=lambda each: each["idle_us"])
        window = sum(row[f"{part}_us"] for part in ("compute", "collective", "copy", "idle"))
        yield (
            f"The host is the bottleneck: {row['device']}"
            + ", the busiest device," * (len(judged) > 1)
            + f" was idle for {percent(row['idle_us'] / window)} of {duration(window)}. "
            "The timeline shows what the host did in the gaps: usually compiling, loading data, "
            "waiting for results, or launching many small programs."
        )
