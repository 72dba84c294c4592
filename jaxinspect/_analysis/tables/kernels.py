"""The `kernels` table."""

import re
from functools import lru_cache
from typing import TypedDict

import numpy as np

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.tables.declaration import DeclaredTable
from jaxinspect._analysis.tables.row import by_time
from jaxinspect._analysis.timing.arrays import PS_PER_US, Numbers, greatest, groups, sums
from jaxinspect._analysis.timing.kernel_names import short_name

_MOST_REGISTERS = 512
"""An older ROCm tracer writes garbage here."""


class KernelRow(TypedDict):
    """One row for each GPU kernel, per op and device.

    A kernel that is launched in several shapes shows the one that took the most time.
    """

    program: str | None
    op: str | None
    kernel: str
    """Its full name."""
    device: str
    """As in `devices`."""
    calls: int
    """How often it was launched."""
    time_us: float
    """Summed over those launches."""
    grid: str | None
    """The blocks of a launch, such as `128,2,1`."""
    block: str | None
    """The threads of a block."""
    registers: int | None
    """For each thread."""
    shared_bytes: int | None
    """The shared memory of a block."""
    occupancy: float | None
    """The theoretical one, from 0 to 1. ROCm does not report it."""
    short_name: str
    """Its name without namespaces, template arguments and parameters."""
    guessed: bool
    """Whether its op was inferred from its order in a [CUDA graph](timing.md#cuda-graphs)."""


class _Launch(TypedDict):
    grid: str | None
    block: str | None
    registers: int | None
    shared_bytes: int | None
    occupancy: float | None


def _rows(context: Context) -> list[KernelRow]:
    timing, programs = context.timing, context.programs
    work = timing.work.take(timing.work.launch >= 0)
    group, member = groups(work.program_index, work.op_index, work.name, work.device)
    lengths, count = work.end_ps - work.start_ps, len(member)
    variant, of_variant = groups(group, work.launch)
    by_length = of_variant[np.argsort(sums(variant, lengths, len(of_variant)), kind="stable")]
    launch = np.zeros(count, np.int64)
    launch[group[by_length]] = work.launch[by_length]
    columns: tuple[Numbers, ...] = (
        *(each[member] for each in (work.program_index, work.op_index, work.name, work.device)),
        launch,
        np.bincount(group),
        sums(group, lengths, count),
        greatest(group, work.guessed, count),
    )
    rows: list[KernelRow] = []
    for program_index, op_index, name, device, details, calls, time_ps, guessed in zip(
        *(each.tolist() for each in columns), strict=True
    ):
        rows.append(
            {
                "program": programs[program_index].key if program_index >= 0 else None,
                "op": timing.program_ops[op_index].op if op_index >= 0 else None,
                "kernel": timing.texts[name],
                "short_name": short_name(timing.texts[name]),
                "device": timing.devices[device].label,
                "calls": calls,
                "time_us": time_ps / PS_PER_US,
                **_launch(timing.texts[details]),
                "guessed": bool(guessed),
            }
        )
    return by_time(rows)


@lru_cache(maxsize=4096)
def _launch(details: str) -> _Launch:
    given = dict(re.findall(r"\b(\w++):(\S+)", details))

    def number(key: str) -> float | None:
        text = given.get(key, "")
        return float(text) if re.fullmatch(r"\d{1,19}(\.\d+)?", text) else None

    parts = [number(key) for key in ("static_shared", "dynamic_shared", "shm", "group_mem")]
    shared = [part for part in parts if part is not None]
    registers, occupancy = number("regs"), number("occ_pct")
    return {
        "grid": given.get("grid"),
        "block": given.get("block"),
        "registers": int(registers) if registers and registers <= _MOST_REGISTERS else None,
        "shared_bytes": int(sum(shared)) if shared else None,
        "occupancy": occupancy / 100 if occupancy and occupancy <= 100 else None,
    }


KERNELS = DeclaredTable("kernels", KernelRow, _rows, in_viewer="chunk")
