"""Where the wall time of a capture went."""

from dataclasses import dataclass

from jaxinspect._analysis.timing.python_time import Busy
from jaxinspect._analysis.timing.runs import Calls
from jaxinspect._model.recording import Recording


@dataclass(frozen=True)
class Summary:
    wall_us: float | None
    """Of a loaded trace: from its first program's start to its last one's end."""
    trace_us: float | None
    lower_us: float | None
    compile_us: float | None
    """XLA's own part, without lowering."""
    run_us: float | None
    """While any device ran a program. It can overlap the others, since dispatch is asynchronous."""
    out_of_memory: bool


def summarise(recording: Recording, calls: Calls, busy: Busy) -> Summary:
    wall = recording.wall_us
    trace, lower, compile = (
        None if wall is None else recording.stage_us.get(stage, 0.0)
        for stage in ("trace", "lower", "compile")
    )
    if wall is None and len(calls.start_ps):
        wall = float(calls.end_ps.max() - calls.start_ps.min()) / 1e6
    run = busy.total_us if recording.traces else None
    error = recording.error or ""
    return Summary(
        wall, trace, lower, compile, run, "RESOURCE_EXHAUSTED" in error or "Out of memory" in error
    )
