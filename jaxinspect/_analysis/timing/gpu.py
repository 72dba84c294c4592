"""Op times on a GPU: the kernels and copies on its streams, joined to their ops."""

import re

import numpy as np

from jaxinspect._analysis.timing.arrays import (
    changes,
    flagged,
    greatest,
    groups,
    least,
    spread,
    sums,
)
from jaxinspect._analysis.timing.gpu_calls import calls_and_runs
from jaxinspect._analysis.timing.graphs import assign_graphs
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._analysis.timing.runs import Kind, OpRuns, ProgramOp, Work
from jaxinspect._analysis.timing.trials import Trials
from jaxinspect._formats.trace.planes import WHOLE_OPS, gpu_events
from jaxinspect._formats.trace.program_names import program_names
from jaxinspect._model.trace import Codes, Events, Ints, Mask, Plane, Trace

_TRANSFER = re.compile(r"Mem(?:cpy|set)(?:[A-Z]\w*)?|Copy[A-Z]\w*To[A-Z]\w*")
"""Events of the copy engines, which are not kernels."""
_COPY_KERNEL = re.compile(r"__amd_rocclr_(?:copy|fill)Buffer|mem(?:cpy|set)\d+")
_COLLECTIVE_KERNEL = re.compile(r"(?:void )?(?:nccl|rccl|msccl)", re.IGNORECASE)
_WHOLE_GRAPHS = (
    "ran CUDA graphs that the profile has only as wholes, so their ops have no times. Profile with "
    "--cuda-graph-trace=node, or turn graphs off with XLA_FLAGS=--xla_gpu_enable_command_buffer= "
    "(empty)."
)


def measure_gpu(
    readings: Readings, trace: Trace, plane: Plane, device: int, index: int, shift_ps: int
) -> None:
    events, trials = gpu_events(trace, plane)
    _add_trials(readings, trials, device, shift_ps)
    if not len(events):
        return
    program_index = readings.program_indices(trace, *program_names(events))
    correlation, correlated = events.integers("correlation_id")
    # Correlation ids count the host's launches, so they order kernels across streams.
    launched = correlation if correlated.all() else events.start_ps
    node = events.integers("cuda_graph_node_id")[0] & (2**32 - 1)
    order = np.lexsort((events.start_ps, node, launched, program_index))
    if (np.diff(order) != 1).any():
        events, program_index = events.take(order), program_index[order]
        correlation, correlated = correlation[order], correlated[order]
    correlation = np.where(correlated, correlation, -1)

    launch, kind = _classify(readings, events)
    op_index, in_graph = _named_ops(readings, events, program_index)
    op_index, fused = _outside_fusions(readings, op_index)
    readings.sketch(events, op_index)
    guessed = np.zeros(len(events), np.bool_)
    if WHOLE_OPS in plane.stats:
        launch[:], kind = -1, readings.kinds(op_index)
        readings.notes += (
            f"{readings.programs[each].key} {_WHOLE_GRAPHS}"
            for each in np.unique(program_index[in_graph])
        )
    elif in_graph.any():
        assign_graphs(
            readings, events, program_index, correlation, kind, in_graph, op_index, guessed
        )
    readings.unassigned.update(
        np.unique(program_index[(op_index < 0) & (program_index >= 0)]).tolist()
    )
    kind[(readings.kinds(op_index) == Kind.COLLECTIVE) & (kind == Kind.COMPUTE)] = Kind.COLLECTIVE

    devices = np.full(len(events), device, np.int32)
    work = Work(
        track=readings.track_codes(devices, events),
        device=devices,
        name=readings.texts.recode(events.name, events.names),
        kind=kind,
        start_ps=events.start_ps + shift_ps,
        end_ps=events.end_ps + shift_ps,
        program_index=program_index,
        op_index=op_index,
        busy=np.ones(len(events), np.bool_),
        launch=launch,
        guessed=guessed,
        trace=np.full(len(events), index, np.int32),
        correlation=correlation,
    )
    readings.work.append(work)
    if (known := program_index >= 0).any():
        scope, scoped = events.integers("scope_range_id")
        scope = np.where(scoped, scope, -1)
        if not known.all():
            work, scope, fused = work.take(known), scope[known], fused[known]
        call, new_run = calls_and_runs(readings, trace, work, scope)
        new_run[1:] &= ~(fused[:-1] & ~fused[1:] & ~changes(work.op_index)[1:])
        _add_runs(readings, work, call, new_run)


def _add_trials(readings: Readings, events: Events, device: int, shift_ps: int) -> None:
    """A compilation that only sets some memory has tried nothing out."""
    if not events.named(_TRANSFER.fullmatch).all():
        devices = np.full(len(events), device, np.int32)
        names = readings.texts.recode(events.name, events.names)
        readings.trials.append(
            Trials(devices, names, events.start_ps + shift_ps, events.end_ps + shift_ps)
        )


def _classify(readings: Readings, events: Events) -> tuple[Codes, Codes]:
    """Each kernel's details, or -1 for a transfer, and the kind of each event."""
    details, texts = events.texts("kernel_details")
    transfer = events.named(_TRANSFER.fullmatch)
    for stat in ("memcpy_details", "memset_details"):
        transfer |= events.texts(stat)[0] >= 0
    transfer &= details < 0
    # Older trace JSON has kernels without details.
    details[(details < 0) & ~transfer] = len(texts)
    kind = np.zeros(len(events), np.int32)
    kind[transfer | events.named(_COPY_KERNEL.match)] = Kind.COPY
    kind[events.named(_COLLECTIVE_KERNEL.match)] = Kind.COLLECTIVE
    return readings.texts.recode(details, [*texts, ""]), kind


def _named_ops(readings: Readings, events: Events, program_index: Codes) -> tuple[Codes, Mask]:
    """The op that each event names, and which events name only the CUDA graph that they are in."""
    op, names = events.texts("hlo_op")
    names = [name.rpartition("::")[2] for name in names]
    in_graph = flagged((name.startswith("command_buffer") for name in names), op)
    op[in_graph | flagged((not name for name in names), op)] = -1
    op_index = readings.op_indices(program_index, op, names)
    # In older modules a graph is a `call`, which may have any name.
    calls = flagged((each and each.opcode == "call" for each in readings.instructions), op_index)
    op_index[calls] = -1
    return op_index, (in_graph | calls) & (program_index >= 0)


def _outside_fusions(readings: Readings, op_index: Codes) -> tuple[Codes, Mask]:
    """The fusion in place of an op inside it, and which events named such an op. The kernel that
    fills a reduction's result, ahead of the fusion's own, is named after the `reduce`."""
    outer = list(range(len(readings.program_ops.values)))
    for code in np.unique(op_index[op_index >= 0]).tolist():
        op, program = readings.instructions[code], readings.program_ops.values[code].program
        while op and (op := readings.caller(program, op)) and op.opcode == "fusion":
            outer[code] = readings.program_ops.code(ProgramOp(program, op.name))
    moved = spread(outer, op_index).astype(np.int32)
    return moved, moved != op_index


def _add_runs(readings: Readings, work: Work, call: Ints, new_run: Mask) -> None:
    numbers = readings.add_calls(call, work.program_index, work.device, work.start_ps, work.end_ps)
    run = np.cumsum(new_run | changes(call))
    # Kernels of a graph can interleave, but an op of the entry runs once in a call.
    pairs = zip(readings.program_ops.values, readings.instructions, strict=True)
    once = (
        each is not None and not readings.caller(program_op.program, each)
        for program_op, each in pairs
    )
    run[spread(once, work.op_index, 0) > 0] = 0
    own = np.flatnonzero(work.op_index >= 0)
    group, member = groups(call[own], work.op_index[own], run[own])
    start, end, member = work.start_ps[own], work.end_ps[own], own[member]
    time = sums(group, end - start, len(member))
    bounds = least(group, start, len(member)), greatest(group, end, len(member))
    readings.runs.append(
        OpRuns(work.op_index[member], work.device[member], numbers[member], *bounds, time, time)
    )
