"""The kernels table."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row, by_time
from jaxinspect._analysis.timing.arrays import PS_PER_US, Numbers, greatest, groups, sums
from jaxinspect._analysis.timing.measure import Timing

_SHORT_NAME = 64
_MOST_REGISTERS = 512
"""An older ROCm tracer writes garbage here."""


def kernel_rows(timing: Timing, programs: Sequence[Program]) -> list[Row]:
    """A kernel that is launched in several shapes shows the one that took the most time."""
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
    rows = []
    for program, op_index, name, device, details, calls, time_ps, guessed in zip(
        *(each.tolist() for each in columns), strict=True
    ):
        rows.append(
            {
                "program": programs[program].key if program >= 0 else None,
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
def _launch(details: str) -> Row:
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


@lru_cache(maxsize=4096)
def short_name(name: str) -> str:
    """A kernel's name without its namespaces, template arguments and parameters."""
    name = name.removesuffix(".kd")
    if tile := re.match(r"(Cijk_\w+?_\w+?_[A-Z0-9]+)_.*?(MT\d+x\d+x\d+)", name):
        return f"{tile[1]}\N{HORIZONTAL ELLIPSIS}{tile[2]}"
    bare = _unmangled(name) or _without_brackets(name.replace("(anonymous namespace)", ""))
    short = re.split(r"::|\s", bare.strip())[-1] or name
    # These launchers are templates, whose argument is what tells one kernel from another.
    if short in ("EigenMetaKernel", "Kernel", "Kernel2", "kernel", "kentry", "device_kernel"):
        inner = re.search(r"scalar_(\w+)_op|Tensor(?!Assign|Map|Eval)(\w+)Op", name)
        inner = inner or re.search(r"[:<, ](\w+Kernel)<", name.partition("<")[2])
        inner = inner or re.search(r"<(?:\w+::)*(\w+)", name)
        short += f"<{inner[inner.lastindex or 0]}>" if inner else ""
    if len(short) <= _SHORT_NAME:
        return short
    return f"{short[: _SHORT_NAME - 21]}\N{HORIZONTAL ELLIPSIS}{short[-20:]}"


def _without_brackets(name: str) -> str:
    kept, depth = [], 0
    for piece in re.split(r"([<>()\[\]])", name):
        if piece in ("<", "(", "["):
            depth += 1
        elif piece in (">", ")", "]"):
            depth = max(depth - 1, 0)
        elif not depth:
            kept.append(piece)
    return "".join(kept).removesuffix(" const")


def _unmangled(name: str) -> str:
    """The last part of an Itanium C++ name: `_ZN5aiter8fmha_fwdE` is `aiter::fmha_fwd`."""
    start = re.match(r"_ZN?L?", name)
    at, last = start.end() if start else len(name), ""
    while length := re.compile(r"L?(\d{1,4})").match(name, at):
        at = length.end() + int(length[1])
        last = name[length.end() : at]
        if not name.startswith("_ZN"):
            break
    return last
