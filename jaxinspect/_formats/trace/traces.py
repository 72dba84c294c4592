"""A raw trace to a Trace, and the programs that ran in it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._formats.trace.autotuning import find_trials
from jaxinspect._formats.trace.xspace import MODULE_LABEL, read_xspace
from jaxinspect._formats.trace.xspace_events import numbered
from jaxinspect._model.trace import (
    HOST_PLANE,
    Codes,
    Contents,
    Events,
    Ints,
    Plane,
    RawTrace,
    Trace,
)

_DEVICE_PLANE = re.compile(r"(?:.*/)?device:(GPU|TPU):(\d{1,9})")

SCOPES_PLANE = "/host:__ScopeRangeCallStack__"
WHOLE_OPS = "events_are_ops"
"""Our own stat of a GPU's plane: each event is an op, and its kernels are unknown."""

CPU_STATS = ("hlo_op", "hlo_module", "program_id", "run_id", "device_ordinal", "_p")


def _reader(format: str) -> Callable[[bytes], Contents]:
    if format == "xspace":
        return read_xspace
    if format == "json":
        from jaxinspect._formats.trace.trace_json import read_json

        return read_json
    raise Malformed(f"the trace format {format!r} is unknown")


def read_trace(raw: RawTrace) -> Trace:
    """Decodes nothing yet. All calls for one RawTrace give the same object."""
    if raw.trace is None:
        read, source = _reader(raw.format), raw.source
        raw.trace = Trace(
            lambda: read(source if isinstance(source, bytes) else source()),
            raw.host,
            raw.ids,
            raw.aliases,
            stored=not isinstance(source, bytes),
        )
    return raw.trace


def device_planes(trace: Trace) -> Iterator[tuple[str, int, Plane]]:
    """`gpu` or `tpu`, the ordinal and the plane of each accelerator, idle ones too."""
    for plane in trace.planes:
        if match := _DEVICE_PLANE.fullmatch(plane.name):
            yield match[1].lower(), int(match[2]), plane


def stream_events(plane: Plane) -> Events:
    """What ran on a GPU. Other lanes are derived from the streams and repeat their time."""
    return plane.part("Stream")


def gpu_events(trace: Trace, plane: Plane) -> tuple[Events, Events]:
    """What a GPU ran for the user, and what it ran for the compiler's autotuning."""
    if "trials" not in plane.parts:
        events = stream_events(plane)
        events.prefetch(*GPU_STATS)
        trials = find_trials(trace, events, *program_names(events))
        plane.parts["user"] = events.take(~trials) if trials.any() else events
        plane.parts["trials"] = events.take(trials)
    return plane.parts["user"], plane.parts["trials"]


def is_gpu_execution(name: str) -> bool:
    """Whether a host's event launches a program. From JAX 0.10 it starts with the device: `[0]`."""
    return name.endswith("GpuExecutable::ExecuteThunks")


def cpu_plane(trace: Trace) -> Plane | None:
    """The host's plane, if XLA ran ops on it. GPU launches name an op too, but have no end mark."""
    plane = trace.plane(HOST_PLANE)
    if plane is None or not plane.has_stat("hlo_op"):
        return None
    marked = any(name.startswith("end: ") for name in plane.event_names)
    return plane if marked or not plane.has_stat("correlation_id") else None


def cpu_op_events(plane: Plane) -> Events:
    """The events of ops on the CPU, without their end marks."""
    if "ops" not in plane.parts:
        ops = {name[5:] for name in plane.event_names if name.startswith("end: ")}
        events = plane.events
        # An op whose only end mark came after the trace stopped is not in `ops`, but has stats.
        events = events.take(events.named(lambda name: name in ops or _OP_NAME.fullmatch(name)))
        events.prefetch(*CPU_STATS)
        has_op = events.texts("hlo_op")[0] >= 0
        plane.parts["ops"] = events if has_op.all() else events.take(has_op)
    return plane.parts["ops"]


_OP_NAME = re.compile(r"[\w.\-]+")


def host_launches(events: Events) -> tuple[Ints, Ints]:
    """The host's correlation ids, sorted, and the event that has each."""
    ids, present = events.integers("correlation_id")
    which = np.flatnonzero(present)
    which = which[np.argsort(ids[which], kind="stable")]
    return ids[which], which


class ProgramName(NamedTuple):
    """How events name their program. Trace JSON may lack the id."""

    id: int | None
    module: str


def program_names(events: Events) -> tuple[Codes, list[ProgramName]]:
    """The program of each event, as an index into the list, or -1."""
    events.prefetch("program_id", "hlo_module")
    ids, has_id = events.integers("program_id")
    module, modules = events.texts("hlo_module")
    codes = np.full(len(events), -1, np.int32)
    numbers, inverse = numbered(ids[has_id])
    codes[has_id] = inverse
    module_of = np.full(len(numbers), -1, np.int32)
    np.maximum.at(module_of, inverse, module[has_id])
    names = [
        ProgramName(number % 2**64, modules[code] if code >= 0 else "")
        for number, code in zip(numbers.tolist(), module_of.tolist(), strict=True)
    ]
    # Programs that different processes compiled can share an id.
    other = np.flatnonzero(has_id)[module[has_id] != module_of[inverse]]
    if len(other := other[module[other] >= 0]):
        pairs, inverse = numbered(codes[other].astype(np.int64) * len(modules) + module[other])
        codes[other] = len(names) + inverse
        split = [divmod(pair, len(modules)) for pair in pairs.tolist()]
        names += [ProgramName(names[number].id, modules[code]) for number, code in split]
    by_name = ~has_id & (module >= 0)
    used, inverse = np.unique(module[by_name], return_inverse=True)
    codes[by_name] = len(names) + inverse
    return codes, names + [labelled(modules[code]) for code in used.tolist()]


def labelled(label: str) -> ProgramName:
    """`jit_f(4)` or `jit_f`."""
    match = MODULE_LABEL.fullmatch(label)
    return ProgramName(int(match[2]) % 2**64, match[1]) if match else ProgramName(None, label)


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


GPU_STATS = (
    "hlo_op",
    "hlo_module",
    "program_id",
    "correlation_id",
    "kernel_details",
    "memcpy_details",
    "memset_details",
    "scope_range_id",
    "cuda_graph_node_id",
    "tf_op",
)


def numbered_programs(raw: RawTrace) -> list[ProgramName]:
    """The programs that ran and have an id. The decoding is kept for `read_trace`."""
    return [name for name in programs_run(read_trace(raw)) if name.id is not None]


def own_id(trace: Trace, name: ProgramName) -> int | None:
    """The id that the program had in the traced process."""
    return None if name.id is None else trace.aliases.get((name.id, name.module), name.id)


def recording_id(trace: Trace, name: ProgramName) -> int | None:
    """The id that the program has in the recording, which merging may have changed."""
    own = own_id(trace, name)
    return None if own is None else trace.ids.get(own, own)
