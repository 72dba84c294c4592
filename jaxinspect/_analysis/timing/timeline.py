"""Everything that ran, on one clock: lanes, and slices as columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.timing.arrays import Columns, Interned
from jaxinspect._analysis.timing.kernel_names import short_name
from jaxinspect._analysis.timing.launches import launching_events
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._formats.trace.planes import cpu_plane
from jaxinspect._model.trace import HOST_PLANE, Codes, Events, Ints, Mask, Trace, visit

KINDS = ("compute", "collective", "copy", "host", "annotation", "step", "program", "control")
"""`control` is a loop, conditional or call around other ops."""
_HOST, _ANNOTATION, _STEP, _PROGRAM, _CONTROL = range(3, 8)

_NOISE = ("end: ", "ThreadpoolListener::", "MemoryAllocation", "MemoryDeallocation")
_RUNTIME = re.compile(
    r"\$|.*::|P[Jj]|Wait for |hip|cu[A-Z]|Memcpy|.*(?:Device|Buffer|Array|Literal|Executable)"
    r"|np\.asarray|shard_args|batched_|cpp_pjit|backend_compile|lower_|trace_to_|ExecuteRepl"
    r"|(?:jit_|pjit_).*|BlockUntilReady|ParseArguments"
)
_LONGEST_NAME = 200


@dataclass(eq=False)
class Slices(Columns):
    lane: Codes
    """Index into `Timeline.lanes`."""
    start_ps: Ints
    end_ps: Ints
    name: Codes
    """Index into `Timeline.names`."""
    kind: Codes
    """Index into `KINDS`."""
    program: Codes
    """Index into the programs, or -1."""
    op: Codes
    """Index into `Timeline.op_names`, or -1."""
    link: Codes
    """The host slice that launched this one, or -1."""


@dataclass(eq=False)
class Timeline:
    lanes: list[tuple[str, str]]
    """(group, name), in the order to show. A group is `host`, a host's name, or a device."""
    names: list[str]
    op_names: list[str]
    slices: Slices
    epoch_ns: int | None
    """Wall-clock time of 0."""


class _Builder:
    def __init__(self) -> None:
        self.lanes = Interned[tuple[str, int, str, int]]()
        """Group, rank within it, name and id."""
        self.names = Interned[str]()
        self.parts: list[Slices] = []

    def add(
        self, lane: Codes, start: Ints, end: Ints, name: Codes, kind: Ints, **rest: Codes
    ) -> int:
        """Returns the index of the first of them."""
        none = np.full(len(lane), -1, np.int32)
        others = (rest.get(column, none).astype(np.int32) for column in ("program", "op", "link"))
        self.parts.append(Slices(lane, start, end, name, kind.astype(np.int32), *others))
        return sum(map(len, self.parts[:-1]))


def timeline(traces: Sequence[Trace], timing: Timing, programs: Sequence[Program]) -> Timeline:
    out, work, calls = _Builder(), timing.work, timing.calls
    link = np.full(len(work), -1, np.int32)
    for index, trace in visit(traces):
        own = np.flatnonzero(work.trace == index)
        link[own] = _add_host(out, trace, timing, programs, own, timing.shifts_ps[index])

    labels = [device.label for device in timing.devices]
    out.add(
        out.lanes.recode(calls.device, [(label, 0, "Programs", 0) for label in labels]),
        calls.start_ps,
        calls.end_ps,
        out.names.recode(calls.program_index, [program.key for program in programs]),
        np.full(len(calls), _PROGRAM),
        program=calls.program_index,
    )
    names = [short_name(text) for text in timing.texts]
    trials = timing.trials
    out.add(
        out.lanes.recode(trials.device, [(label, 2, "Autotuning", 0) for label in labels]),
        trials.start_ps,
        trials.end_ps,
        out.names.recode(trials.name, names),
        np.full(len(trials), _HOST),
    )
    tracks = [(labels[t.device], 1, _lane_name(t.name), t.id) for t in timing.tracks]
    op_names = Interned[str]()
    out.add(
        out.lanes.recode(work.track, tracks),
        work.start_ps,
        work.end_ps,
        out.names.recode(work.name, names),
        np.where(work.busy, work.kind, _CONTROL),
        program=work.program_index,
        op=op_names.recode(work.op_index, [each.op for each in timing.program_ops]),
        link=link,
    )

    slices = Slices.join(out.parts)
    rank: dict[str, tuple[int, str, int]] = {}
    hosts = {host: n for n, host in enumerate(dict.fromkeys(trace.host for trace in traces))}
    rank.update({host or "host": (n, "", 0) for host, n in hosts.items()})
    rank.update({d.label: (hosts[d.host], d.platform, d.ordinal) for d in timing.devices})
    lanes = out.lanes.values
    order = sorted(range(len(lanes)), key=lambda n: (rank[lanes[n][0]], *lanes[n][1:]))
    slices.lane = np.argsort(order).astype(np.int32)[slices.lane]
    epoch = min((trace.epoch_ns for trace in traces if trace.epoch_ns), default=None)
    shown = [(lanes[n][0], lanes[n][2]) for n in order]
    return Timeline(shown, out.names.values, op_names.values, slices, epoch)


def _lane_name(name: str) -> str:
    """A thread's name ends in an id that can have twenty digits."""
    return re.sub(r"/-?\d{8,}$", "", name).removeprefix("tf_") or "thread"


def _add_host(
    out: _Builder, trace: Trace, timing: Timing, programs: Sequence[Program], own: Ints, shift: int
) -> Ints:
    """Returns the slice that launched each of the work entries `own`."""
    plane = trace.plane(HOST_PLANE)
    if plane is None or not len(events := plane.events):
        return np.full(len(own), -1)
    keep = ~events.named(lambda name: name.startswith(_NOISE))
    if cpu_plane(trace):
        ops = {each.op for each in timing.program_ops}
        keep &= ~events.named(ops.__contains__)
    # JAX marks a jitted call twice. The inner mark is the one that launches are matched to.
    jitted = events.named(lambda name: name.startswith("PjitFunction("))
    again = (events.name[1:] == events.name[:-1]) & (events.lane[1:] == events.lane[:-1])
    keep[:-1] &= ~(jitted[:-1] & again & (events.start_ps[1:] < events.end_ps[:-1]))

    python = np.zeros(len(events.lanes), np.bool_)
    python[events.lane[jitted]] = True
    python |= [lane.name.startswith(("python", "main")) for lane in events.lanes]
    python &= [not lane.name.startswith("tf_") for lane in events.lanes]  # XLA's own threads
    kind = np.where(_annotations(events, python), _ANNOTATION, _HOST)
    numbers, is_step = events.integers("step_num")
    kind[is_step] = _STEP
    name = out.names.recode(np.where(keep, events.name, -1), [_host_name(n) for n in events.names])
    for at in np.flatnonzero(is_step).tolist():
        name[at] = out.names.code(f"{events.names[events.name[at]]} {numbers[at]}")
    lanes = [
        (trace.host or "host", 0 if first else 1, _lane_name(lane.name), lane.id)
        for lane, first in zip(events.lanes, python.tolist(), strict=True)
    ]
    start, end = events.start_ps[keep] + shift, events.end_ps[keep] + shift
    first = out.add(out.lanes.recode(events.lane[keep], lanes), start, end, name[keep], kind[keep])
    slice_of = np.append(np.where(keep, np.cumsum(keep) - 1 + first, -1), -1)
    return np.asarray(slice_of[launching_events(events, timing, programs, own)])


def _host_name(name: str) -> str:
    return short_name(name) if len(name) > _LONGEST_NAME else name


def _annotations(events: Events, python: Mask) -> Mask:
    """A trace doesn't mark users' annotations. They are on Python's threads, outside JAX's own
    events, and not named as those are."""
    found = python[events.lane] & ~events.named(_RUNTIME.match)
    holders = np.flatnonzero(
        events.named(lambda n: n[:1] != "$" and _RUNTIME.match(n)) & python[events.lane]
    )
    asked, end = np.flatnonzero(found), events.end_ps
    for lane in np.unique(events.lane[asked]).tolist():
        own, inner = holders[events.lane[holders] == lane], asked[events.lane[asked] == lane]
        own = own[np.argsort(events.start_ps[own], kind="stable")]
        reach = np.append(np.maximum.accumulate(end[own]), np.iinfo(np.int64).min)
        before = np.searchsorted(events.start_ps[own], events.start_ps[inner], side="right") - 1
        found[inner] = reach[before] < end[inner]
    return found
