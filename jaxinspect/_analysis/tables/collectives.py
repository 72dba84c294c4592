"""The collectives table: bytes, bandwidth, how much was hidden, and how much was waiting."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxinspect._analysis.hlo.opcodes import collective, wrapped
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.columns import COLUMNS
from jaxinspect._analysis.tables.row import Row, by_time
from jaxinspect._analysis.timing.arrays import (
    PS_PER_US,
    changes,
    covered,
    flagged,
    groups,
    least,
    spread,
    sums,
)
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._analysis.timing.runs import Kind, OpRuns, ProgramOp
from jaxinspect._model.hlo import Frame, Instruction
from jaxinspect._model.trace import Codes, Ints


def payload_bytes(instruction: Instruction) -> int:
    """On one device: the larger of what goes in and what comes out."""
    op = wrapped(instruction)
    sent = sum(each.shape.size_bytes for each in op.operands)
    if op.opcode in ("all-gather-start", "collective-permute-start") and op.shape.elements[1:]:
        return max(sent, op.shape.elements[1].size_bytes)
    if op.opcode in ("send", "recv") and op.shape.elements:
        return op.shape.elements[0].size_bytes
    return max(sent, op.shape.size_bytes)


def waits(timing: Timing) -> tuple[OpRuns, Ints]:
    """The executions of collectives, and how long each waited for other devices.

    A collective ends together everywhere, so the device that spent least time in it came last,
    and the others' excess is waiting. This needs no common clock. It is -1 where devices
    recorded different numbers of executions, or only one did.
    """
    pairs = zip(timing.described, timing.program_ops, strict=True)
    runs = timing.runs.take(flagged((collective(i, s.op) for i, s in pairs), timing.runs.op_index))
    runs = runs.take(np.lexsort((runs.start_ps, runs.device, runs.op_index)))
    position = np.arange(len(runs))
    first = np.maximum.accumulate(np.where(changes(runs.op_index, runs.device), position, 0))
    group, member = groups(runs.op_index, position - first)
    wait = runs.time_ps - least(group, runs.time_ps, len(member))[group]
    members = np.bincount(group)[group]
    op_count = len(timing.program_ops)
    even = least(runs.op_index, members, op_count) == -least(runs.op_index, -members, op_count)
    return runs, np.where(even[runs.op_index] & (members > 1), wait, -1)


def collective_rows(
    timing: Timing, programs: Sequence[Program], label: Callable[[str], str] = str
) -> list[Row]:
    """One row for a `-start` and its `-done`, and one for each kernel that has no op."""
    rows = _measured_rows(timing, programs, label)
    for program in programs:
        time = timing.program_time(program)
        if not (time and time.calls):
            rows += _planned_rows(program, label)
    return by_time(rows)


def _planned_rows(program: Program, label: Callable[[str], str]) -> list[Row]:
    """Of a program that did not run: what its HLO would do, the largest first."""
    static, rows = program.static, []
    inside_starts = {wrapped(op) for op in static.ops if op.opcode == "async-start"}
    for op in static.ops:
        if (kind := collective(op)) and op not in inside_starts and _start_name(op) == op.name:
            frame = static.location(op)
            rows.append(
                dict.fromkeys(COLUMNS["collectives"])
                | {
                    "program": program.key,
                    "op": op.name,
                    "kind": kind,
                    "devices": program.code.devices or (static.module and static.module.partitions),
                    "size_bytes": payload_bytes(op),
                    "file": label(frame.file) if frame else None,
                    "line": frame.line if frame else None,
                }
            )
    return by_time(rows, "size_bytes")


def _measured_rows(
    timing: Timing, programs: Sequence[Program], label: Callable[[str], str]
) -> list[Row]:
    work = timing.work.take((timing.work.kind == Kind.COLLECTIVE) & timing.work.busy)
    if not len(work):
        return []
    starts = _start_indices(timing)
    op_index = spread(starts, work.op_index)
    row, member = groups(op_index, np.where(op_index < 0, work.name, -1))
    part, of_part = groups(row, work.device)
    time_ps = sums(
        row[of_part], covered(part, work.start_ps, work.end_ps, len(of_part)), len(member)
    )
    hidden_ps = sums(
        row, _under_compute(timing, work.device, work.start_ps, work.end_ps), len(member)
    )
    runs, wait = waits(timing)
    waiting = sums(spread(starts, runs.op_index), np.maximum(wait, 0), len(starts))
    waited = set(spread(starts, runs.op_index[wait >= 0]).tolist())
    executions = np.bincount(runs.op_index, minlength=len(starts))
    rows = []
    for n, first in enumerate(member.tolist()):
        code, index = int(op_index[first]), int(work.program_index[first])
        name = timing.program_ops[code].op if code >= 0 else timing.texts[work.name[first]]
        instruction = timing.described[code] if code >= 0 else None
        program = programs[index] if index >= 0 else None
        frame = _location(timing, program, name) if program else None
        measured = timing.op_times(program).get(name) if program else None
        size = payload_bytes(instruction) if instruction else None
        time, hidden = int(time_ps[n]), int(min(hidden_ps[n], time_ps[n]))
        moved = size * int(executions[code]) if size is not None else None
        rows.append(
            {
                "program": program.key if program else None,
                "op": name if code >= 0 else None,
                "kind": collective(instruction, name) or name,
                "devices": int((row[of_part] == n).sum()),
                "calls": measured.calls if measured else int(np.bincount(part[row == n]).max()),
                "size_bytes": size,
                "time_us": time / PS_PER_US,
                "exposed_us": (time - hidden) / PS_PER_US,
                "overlapped_us": hidden / PS_PER_US,
                "wait_us": int(waiting[code]) / PS_PER_US if code in waited else None,
                "bytes_per_s": moved / time * 1e12 if moved and time else None,
                "file": label(frame.file) if frame else None,
                "line": frame.line if frame else None,
            }
        )
    return rows


def _location(timing: Timing, program: Program, op: str) -> Frame | None:
    if instruction := program.static.by_name.get(op):
        return program.static.location(instruction)
    sketch = timing.sketches(program).get(op)
    return sketch.frame if sketch else None


def _start_name(op: Instruction | None, name: str = "") -> str:
    """The op's own name, but for a `-done` that of its `-start`. Without HLO it is `name`."""
    while op and op.opcode.endswith(("-done", "-update")) and op.operands:
        op = op.operands[0]
    name = op.name if op else name
    return name.replace("async-collective-done", "async-collective-start")  # A TPU's fusions.


def _start_indices(timing: Timing) -> list[int]:
    """For each of `program_ops` its own index, but for a `-done` that of its `-start`."""
    index = {program_op: code for code, program_op in enumerate(timing.program_ops)}
    return [
        index.get(ProgramOp(program_op.program, _start_name(each, program_op.op)), code)
        for code, (program_op, each) in enumerate(
            zip(timing.program_ops, timing.described, strict=True)
        )
    ]


def _under_compute(timing: Timing, device: Codes, start: Ints, end: Ints) -> Ints:
    """How much of each interval its device spent computing."""
    work = timing.work.take((timing.work.kind == Kind.COMPUTE) & timing.work.busy)
    hidden = np.zeros(len(device), np.int64)
    for number in np.unique(device[np.isin(device, work.device)]).tolist():
        own, asked = np.flatnonzero(work.device == number), device == number
        own = own[np.argsort(work.start_ps[own])]
        reach = np.maximum.accumulate(work.end_ps[own])
        begin = np.maximum(work.start_ps[own], np.append(work.start_ps[own[0]], reach[:-1]))
        total = np.cumsum(reach - begin)
        for sign, time in ((1, end[asked]), (-1, start[asked])):
            at = np.searchsorted(begin, time, side="right") - 1
            hidden[asked] += sign * np.where(
                at >= 0, total[at] - np.maximum(reach[at] - time, 0), 0
            )
    return hidden
