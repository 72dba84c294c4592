"""Each op's arithmetic intensity and speed against the device's peaks, and the utilisation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxinspect._analysis.hlo.op_unit import unit_of
from jaxinspect._analysis.hlo.opcodes import CONTAINERS, collective
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.devices import window_ps
from jaxinspect._analysis.tables.row import Row, by_time
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._analysis.timing.peak_rates import Hardware, hardware


@dataclass
class Roofline:
    hardware: Hardware | None
    """Of the busiest kind of device. A CPU's peaks, and those in a JSON trace, are unknown."""
    ops: list[Row]
    """`program op time_us flops bytes_accessed intensity flops_per_s bytes_per_s unit bound
    efficiency`. `bound` is `compute` or `memory`, and `efficiency` is the share of that roof."""
    overall: Row
    """`flops_per_s`, `bytes_per_s`, `compute_utilisation` and `memory_utilisation` for one device,
    over the time in which programs ran; `window_utilisation` is the third over all the trace."""


def roofline(timing: Timing, programs: Sequence[Program]) -> Roofline:
    peaks = None
    if len(timing.work):
        busiest = int(np.bincount(timing.work.device).argmax())
        peaks = hardware(timing.devices[busiest].platform, timing.device_stats.get(busiest, {}))
    runs = np.bincount(timing.runs.op_index, minlength=len(timing.program_ops)).tolist()
    devices = {
        p.index: len(np.unique(timing.calls.device[timing.calls.program_index == p.index]))
        for p in programs
    }
    rows: list[Row] = []
    flops_done = bytes_moved = ideal_s = 0.0
    for program_op, instruction, count in zip(
        timing.program_ops, timing.instructions, runs, strict=True
    ):
        program = programs[program_op.program]
        time = timing.op_times(program).get(program_op.op)
        if instruction is None or time is None or not time.self_us or collective(instruction):
            continue
        if instruction.opcode in CONTAINERS and time.self_us < time.time_us:
            continue
        flops, size = (
            program.static.costs.flops(instruction),
            program.static.costs.bytes_accessed(instruction),
        )
        count = min(count, time.calls * devices[program_op.program])
        unit = unit_of(instruction)
        peak = _peak(peaks, unit)
        flops_done, bytes_moved = (
            flops_done + count * (flops or 0),
            bytes_moved + count * (size or 0),
        )
        ideal_s += count * (flops or 0) / peak if peak else 0
        # The time of a `-start` is that of setting its work off, not of doing it.
        if flops is None or not size or instruction.opcode.endswith("-start"):
            continue
        per_s = count / time.time_us * 1e6
        row: Row = {
            "program": program.key,
            "op": program_op.op,
            "time_us": time.time_us,
            "flops": flops,
        }
        row |= {"bytes_accessed": size, "intensity": flops / size, "unit": unit}
        row |= {"flops_per_s": flops * per_s, "bytes_per_s": size * per_s}
        row |= {"bound": None, "efficiency": None}
        if peak and peaks and peaks.bytes_per_s:
            shares = {"compute": flops * per_s / peak, "memory": size * per_s / peaks.bytes_per_s}
            row["bound"] = max(shares, key=shares.__getitem__)
            row["efficiency"] = shares[row["bound"]]
        rows.append(row)
    running_s = float((timing.calls.end_ps - timing.calls.start_ps).sum()) / 1e12
    whole_s = window_ps(timing) / 1e12 * len(np.unique(timing.calls.device))
    bandwidth = peaks.bytes_per_s if peaks else None
    known = bool(rows and running_s)
    overall = {
        "flops_per_s": flops_done / running_s if known else None,
        "bytes_per_s": bytes_moved / running_s if known else None,
        "compute_utilisation": ideal_s / running_s if known and ideal_s else None,
        "memory_utilisation": bytes_moved / running_s / bandwidth if known and bandwidth else None,
        "window_utilisation": ideal_s / whole_s if known and ideal_s else None,
    }
    return Roofline(peaks, by_time(rows), overall)


def _peak(peaks: Hardware | None, unit: str) -> float | None:
    if peaks is None:
        return None
    return peaks.flops_per_s.get(unit) or max(peaks.flops_per_s.values(), default=None)
