"""Where a trace keeps the work of each kind of device."""

import re
from collections.abc import Iterator

import numpy as np

from jaxinspect._formats.trace.autotuning import find_trials
from jaxinspect._formats.trace.program_names import program_names
from jaxinspect._model.trace import (
    HOST_PLANE,
    Events,
    Ints,
    Plane,
    Trace,
)

_DEVICE_PLANE = re.compile(r"(?:.*/)?device:(GPU|TPU):(\d{1,9})")
_OP_NAME = re.compile(r"[\w.\-]+")

SCOPES_PLANE = "/host:__ScopeRangeCallStack__"
WHOLE_OPS = "events_are_ops"
"""Our own stat of a GPU's plane: each event is an op, and its kernels are unknown."""

CPU_STATS = ("hlo_op", "hlo_module", "program_id", "run_id", "device_ordinal", "_p")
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


def host_launches(events: Events) -> tuple[Ints, Ints]:
    """The host's correlation ids, sorted, and the event that has each."""
    ids, present = events.integers("correlation_id")
    which = np.flatnonzero(present)
    which = which[np.argsort(ids[which], kind="stable")]
    return ids[which], which
