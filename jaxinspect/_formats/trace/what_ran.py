"""The programs and ops that have events in a trace."""

import numpy as np

from jaxinspect._formats.trace.planes import cpu_op_events, cpu_plane, device_planes, gpu_events
from jaxinspect._formats.trace.program_names import ProgramName, labelled, program_names
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._model.trace import (
    Codes,
    Events,
    RawTrace,
    Trace,
)


def programs_run(trace: Trace) -> list[ProgramName]:
    """The programs that have events, in order of first use, by the trace's own ids."""
    first: dict[object, tuple[int, ProgramName]] = {}

    def note(events: Events, codes: Codes, names: list[ProgramName], cpu: bool = False) -> None:
        starts = np.full(len(names) + 1, np.iinfo(np.int64).max)
        np.minimum.at(starts, codes, events.start_ps)
        for start, name in zip(starts.tolist(), names, strict=False):
            key = name if cpu or name.id is None else name.id
            earlier, known = first.get(key, (start, name))
            first[key] = min(start, earlier), known if known.module else name

    if plane := cpu_plane(trace):
        events = cpu_op_events(plane)
        note(events, *program_names(events), cpu=True)
    for platform, _, plane in device_planes(trace):
        if platform == "tpu":
            events = plane.part("XLA Modules")
            used, codes = np.unique(events.name, return_inverse=True)
            note(events, codes.astype(np.int32), [labelled(events.names[c]) for c in used.tolist()])
        events = plane.part("XLA Ops") if platform == "tpu" else gpu_events(trace, plane)[0]
        note(events, *program_names(events))
    return [name for _, name in sorted(first.values(), key=lambda found: found[0])]


def ops_run(trace: Trace) -> dict[ProgramName, set[str]]:
    """The ops that CPU and GPU events name, by their program."""
    parts = [gpu_events(trace, each)[0] for kind, _, each in device_planes(trace) if kind == "gpu"]
    if plane := cpu_plane(trace):
        parts.append(cpu_op_events(plane))
    found: dict[ProgramName, set[str]] = {}
    for events in parts:
        (program, names), (op, ops) = program_names(events), events.texts("hlo_op")
        named = (program >= 0) & (op >= 0)
        for pair in set((program[named].astype(np.int64) * len(ops) + op[named]).tolist()):
            name, op_name = names[pair // len(ops)], ops[pair % len(ops)].rpartition("::")[2]
            if op_name and not op_name.startswith("command_buffer"):
                found.setdefault(name, set()).add(op_name)
    return found


def numbered_programs(raw: RawTrace) -> list[ProgramName]:
    """The programs that ran and have an id. The decoding is kept for `read_trace`."""
    return [name for name in programs_run(read_trace(raw)) if name.id is not None]
