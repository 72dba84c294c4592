"""The `custom_calls` table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.custom_calls.describe import describe
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.declaration import DeclaredTable, NotInViewer
from jaxinspect._analysis.tables.row import by_time
from jaxinspect._analysis.timing.arrays import PS_PER_US, groups, sums
from jaxinspect._analysis.timing.kernel_names import short_name
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._analysis.timing.runs import ProgramOp
from jaxinspect._formats.hlo.stablehlo_calls import custom_calls
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Frame, Instruction
from jaxinspect._units import duration

_LONGEST_VALUE = 80
_LISTED = 12
_BOILERPLATE = frozenset(
    {
        "operation_queue_id",
        "wait_on_operation_queues",
        "force_earliest_schedule",
        "reification_cost",
        "device_type",
    }
)


class CustomCallRow(TypedDict):
    """One row for each op that XLA hands to a library, or to your own kernel.

    [Custom calls](custom-calls.md) lists the routines that are known, and how each is counted.
    """

    program: str
    op: str
    """The instruction whose time is the call's: the fusion, if the call is inside one."""
    target: str
    """The name by which XLA calls it, such as `cusolver_potrf_ffi`."""
    library: str | None
    """Such as `cuSOLVER`."""
    routine: str | None
    """Such as `potrf`."""
    description: str | None
    """What that computes."""
    operands: str
    """Their shapes."""
    batch: int | None
    """How many problems one call solves."""
    workspace_bytes: int | None
    """Scratch memory that XLA allots. `None` for `_ffi` solvers, which ask for it as they run."""
    calls: int | None
    """How often it ran, on one device."""
    time_us: float | None
    """Summed over calls and devices."""
    flops: int | None
    """The operations of one call, with its whole batch."""
    file: str | None
    line: int | None
    results: str
    """Their shapes."""
    dtype: str | None
    """The type that it computes in, such as `f32`."""
    sizes: str | None
    """Of one problem, such as `m=300, n=100`."""
    looped: NotInViewer[bool | None]
    """Whether the batch runs as a loop of single calls. `None` without a batch, or if the library's
    version decides."""
    config: str | None
    """Its attributes, with LAPACK's letters in words."""
    estimated: bool
    """Whether `flops` is a customary figure or the kernel author's, and not an exact count."""
    flops_per_s: float | None
    """The speed that it reached."""
    kernels: NotInViewer[str | None]
    """What it launched on a GPU, with counts and times. The `kernels` table has them as numbers."""


def _rows(context: Context) -> list[CustomCallRow]:
    timing, programs = context.timing, context.programs
    found = [(program, *call) for program in programs for call in _calls(timing, program)]
    if not found:
        return []
    kernels = _kernels(timing, {ProgramOp(program.index, op) for program, _, _, op in found})
    runs = np.bincount(timing.runs.op_index, minlength=len(timing.program_ops)).tolist()
    executions = Counter(dict(zip(timing.program_ops, runs, strict=True)))
    rows: list[CustomCallRow] = []
    for program, instruction, frame, op in found:
        about = describe(instruction, program.code.platform)
        program_op = ProgramOp(program.index, op)
        time = timing.op_times(program).get(op)
        done = (about.flops or 0) * executions[program_op]
        description = about.description
        if description and about.looped:
            description += f". The batch runs as a loop of {about.batch:,} single calls"
        rows.append(
            {
                "program": program.key,
                "op": op,
                "target": instruction.attributes.get("custom_call_target", ""),
                "library": about.library,
                "routine": about.routine,
                "description": description,
                "operands": ", ".join(each.shape.text() for each in instruction.operands),
                "results": instruction.shape.text(),
                "dtype": about.dtype,
                "sizes": _pairs(about.sizes),
                "batch": about.batch,
                "looped": about.looped,
                "config": _pairs(about.config),
                "workspace_bytes": about.workspace_bytes,
                "calls": time.calls if time else None,
                "time_us": time.time_us if time else None,
                "flops": about.flops,
                "estimated": about.estimated,
                "flops_per_s": done / time.time_us * 1e6
                if done and time and time.time_us
                else None,
                "kernels": kernels.get(program_op),
                **context.place(frame),
            }
        )
    return by_time(rows)


def _calls(timing: Timing, program: Program) -> Iterator[tuple[Instruction, Frame | None, str]]:
    """Each call, its line, and the op whose time is its own: the fusion, if it is inside one."""
    static = program.static
    if static.module is None and not timing.sketches(program):
        lowered = custom_calls(program.code.stablehlo or "")
        yield from ((each, user_frame(each.frame), each.name) for each in lowered)
    for name, sketch in timing.sketches(program).items():
        if sketch.instruction and sketch.instruction.opcode == "custom-call":
            yield sketch.instruction, sketch.frame, name
    for op in static.ops:
        if op.opcode == "custom-call":
            yield op, static.location(op), op.name
        elif op.attributes.get("fusion_kind") == "kCustom":
            inside = [each for each in op.called[0].instructions if each.opcode == "custom-call"]
            if len(inside) == 1:
                yield inside[0], static.location(op), op.name


def _pairs(values: dict[str, Any]) -> str | None:
    def text(value: Any) -> str:
        shown = str(value).lower() if isinstance(value, bool) else str(value)
        shown = shown[:_LONGEST_VALUE] + "\N{HORIZONTAL ELLIPSIS}" * (len(shown) > _LONGEST_VALUE)
        return shown if shown.isprintable() else "(binary)"

    kept = [(key, value) for key, value in values.items() if key not in _BOILERPLATE]
    return ", ".join(f"{text(key)}={text(value)}" for key, value in kept[: 3 * _LISTED]) or None


def _kernels(timing: Timing, wanted: set[ProgramOp]) -> dict[ProgramOp, str]:
    """What each call launched, longest first. The kernels table has the same as numbers."""
    codes = [code for code, program_op in enumerate(timing.program_ops) if program_op in wanted]
    work = timing.work.take((timing.work.launch >= 0) & np.isin(timing.work.op_index, codes))
    group, member = groups(work.op_index, work.name)
    times, counts = sums(group, work.end_ps - work.start_ps, len(member)), np.bincount(group)
    listed: dict[ProgramOp, list[str]] = defaultdict(list)
    for n in np.argsort(-times, kind="stable").tolist():
        name = short_name(timing.texts[work.name[member[n]]])
        entry = f"{name} ×{counts[n]} {duration(times[n] / PS_PER_US)}"
        listed[timing.program_ops[work.op_index[member[n]]]].append(entry)
    return {
        program_op: "; ".join(entries[:_LISTED])
        + f"; {len(entries) - _LISTED} more" * (len(entries) > _LISTED)
        for program_op, entries in listed.items()
    }


CUSTOM_CALLS = DeclaredTable("custom_calls", CustomCallRow, _rows, in_viewer="chunk")
