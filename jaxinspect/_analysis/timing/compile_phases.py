"""XLA's part of each compilation, split into passes and code generation by the trace."""

import numpy as np

from jaxinspect._analysis.context import Context
from jaxinspect._model.trace import HOST_PLANE, visit


def _is_backend(name: str) -> bool:
    return name.endswith("Compiler::RunBackend") or name.startswith("XlaCompileBackend")


def codegen_times(context: Context) -> list[float | None]:
    """For each compilation: from the end of the HLO passes to the machine code, if traced."""
    events, offset = context.recording.compilations, context.clock_offset_us
    if offset is None or not events:
        return [None] * len(events)
    spans = [np.empty((0, 2))]
    for index, trace in visit(context.traces):
        plane = trace.plane(HOST_PLANE)
        if plane is not None and any(map(_is_backend, plane.event_names)):
            found = plane.events.take(plane.events.named(_is_backend))
            edges = np.column_stack([found.start_ps, found.end_ps])
            spans.append((edges + context.timing.shifts_ps[index]) / 1e6 + offset)
    starts, ends = np.concatenate(spans).T
    times: list[float | None] = []
    for event in events:
        if event.end_us is None or event.compile_us is None:
            times.append(None)
            continue
        inside = (starts >= event.start_us) & (ends <= event.end_us)
        # A GPU's autotuner runs the backend on trial kernels first. The program's own run is last.
        last = ends[inside].argmax() if inside.any() else None
        took = None if last is None else float((ends - starts)[inside][last])
        times.append(None if took is None else min(took, event.compile_us))
    return times
