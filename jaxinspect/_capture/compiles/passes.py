"""Every XLA pass of a program, from private compilations that JAX's caches never see.

XLA dumps the module only after a pass that changed it, and counts the writing as the pass's time.
So one compilation is dumped, and a second is traced for the list of passes and their times.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxinspect import _units
from jaxinspect._capture.jax_private.compiling import compile_once_more
from jaxinspect._capture.jax_private.lowerings import Lowering
from jaxinspect._capture.notes import Notes
from jaxinspect._capture.patches import Patches
from jaxinspect._capture.private_compiles import check_written, scratch_folder, within_limit
from jaxinspect._capture.watchers.tracer import Tracer
from jaxinspect._errors import Error
from jaxinspect._formats.limits import MAX_PASS_TEXT_BYTES
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._model.recording import PassRun, ProgramRecord
from jaxinspect._model.trace import HOST_PLANE, Events

_FILE = re.compile(r"module_(\d+)\.[^.]+\.(\d{4,})\.(.+?)\.after_(.+?)\.before_(.+)\.txt")
_START, _END, _CHECK = "pipeline-start", "pipeline-end", "RunInvariantCheckers"


class _Step(NamedTuple):
    key: tuple[str, ...]
    """The pipeline, the pass and the next pass, as a dump's file name has them."""
    run: PassRun | None
    """None for the start of a pipeline, and for a pass that is itself a pipeline."""


@dataclass
class _Span:
    name: str
    time_us: float
    children: list["_Span"] = field(default_factory=list)


def record_passes(record: ProgramRecord, lowering: Lowering, executable: Any, notes: Notes) -> None:
    devices = executable.local_devices()
    if len(devices) != lowering.devices:
        raise Error("It spans several processes, and one cannot compile it alone.")
    steps = _traced_steps(lowering, devices)
    with scratch_folder() as folder:
        dump = {
            "xla_dump_to": str(folder),
            "xla_dump_hlo_as_text": True,
            "xla_dump_hlo_pass_re": ".*",
        }
        _compile(lowering, devices, **dump)
        check_written(folder)
        files = _pass_files(folder)
        if not steps:
            notes.add(
                "XLA's passes could not be traced, as when another profiler is running. "
                "Only those that changed the module are listed, without times."
            )
            steps = [_untimed(*names) for names, _ in files]
        if not steps:
            raise Error("This backend shows no passes.")
        _attach(record, steps, files, notes)
    record.passes = [step.run for step in steps if step.run]


def _compile(lowering: Lowering, devices: list[Any], **overrides: Any) -> None:
    within_limit(lambda: compile_once_more(lowering, devices, **overrides))


def _key(*names: str) -> tuple[str, ...]:
    return tuple(re.sub(r"\W", "_", name) for name in names)


def _untimed(pipeline: str, name: str, following: str) -> _Step:
    run = None if name == _START else PassRun(pipeline, name)
    return _Step(_key(pipeline, name, following), run)


def _pass_files(folder: Path) -> list[tuple[tuple[str, ...], Path]]:
    """In order. A GPU's autotuner compiles modules of its own, which come later."""
    found = [(match, path) for path in folder.iterdir() if (match := _FILE.fullmatch(path.name))]
    found.sort(key=lambda each: (int(each[0][1]), int(each[0][2])))
    return [(match.groups()[2:], path) for match, path in found if match[1] == found[0][0][1]]


def _attach(
    record: ProgramRecord,
    steps: list[_Step],
    files: list[tuple[tuple[str, ...], Path]],
    notes: Notes,
) -> None:
    """Each start of a pipeline has a file too, which tells the rounds of a repeated one apart."""
    keys, at, room = [step.key for step in steps], 0, MAX_PASS_TEXT_BYTES
    if files:
        record.hlo_before_passes = files[0][1].read_text("utf-8", "replace")
    for names, path in files:
        if _key(*names) not in keys[at:]:
            continue
        at = keys.index(_key(*names), at) + 1
        if (run := steps[at - 1].run) is None:
            continue
        run.changed, room = True, room - path.stat().st_size
        if room >= 0:
            run.hlo_after = path.read_text("utf-8", "replace")
    if room < 0:
        limit = _units.size(MAX_PASS_TEXT_BYTES)
        notes.add(f"{record.code.name}: the HLO after the last passes is left out, past {limit}.")


def _traced_steps(lowering: Lowering, devices: list[Any]) -> list[_Step]:
    tracer, patches = Tracer(Notes()), Patches()
    try:
        tracer.install(patches)
        tracer.start()
        _compile(lowering, devices)
        tracer.stop()
    finally:
        patches.undo()
    plane = read_trace(tracer.traces[0]).plane(HOST_PLANE) if tracer.traces else None
    if plane is None or not (checks := plane.events.named(_CHECK.__eq__)).any():
        return []
    events = plane.events
    first = np.flatnonzero(checks)[events.start_ps[checks].argmin()]
    return list(_steps(_tree(events.take(events.lane == events.lane[first]))))


def _tree(events: Events) -> _Span:
    root, ends = _Span("", 0.0), events.end_ps
    open_spans = [(root, np.inf)]
    for at in np.lexsort((-events.duration_ps, events.start_ps)):
        while open_spans[-1][1] <= events.start_ps[at]:
            open_spans.pop()
        span = _Span(events.names[events.name[at]], int(events.duration_ps[at]) / 1e6)
        open_spans[-1][0].children.append(span)
        open_spans.append((span, ends[at]))
    return root


def _steps(span: _Span) -> Iterator[_Step]:
    """A pipeline is a span that checks the module; its other children are its passes.

    A pass that changed the module checks it too, so a pass's own span is never asked.
    """
    passes = [child for child in span.children if child.name != _CHECK]
    if len(passes) == len(span.children):
        for child in passes:
            yield from _steps(child)
        return
    pipeline = re.sub(r" \(\S+\)$", "", span.name)
    names = [*(child.name for child in passes), _END]
    yield _Step(_key(pipeline, _START, names[0]), None)
    for child, following in zip(passes, names[1:], strict=True):
        inside = [step for inner in child.children for step in _steps(inner)]
        yield from inside
        own_us = child.time_us - sum(step.run.time_us or 0.0 for step in inside if step.run)
        is_pipeline = bool(inside) and inside[0].key[0] == _key(child.name)[0]
        run = None if is_pipeline else PassRun(pipeline, child.name, own_us, changed=False)
        yield _Step(_key(pipeline, child.name, following), run)
