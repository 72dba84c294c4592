"""Where the wall time of a capture went, as shares that add up to it.

Dispatch is asynchronous, so a device may run one program while the host compiles the next. Such a
moment has one owner, the first of `OWNERS` that applies:

    host      |compile f|...|   compile g   |  ours  |  sleep  |
    device                |    run f    |       | run g |
    owner     |compiling|Py|run| compiling  |  |running| Python |

What is left to `ours` is not the user's, so it is taken off the wall time.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from jaxinspect._analysis.timing.python_time import Busy
from jaxinspect._analysis.timing.runs import Calls
from jaxinspect._model.recording import Recording

OWNERS = ("compile", "lower", "trace", "run", "ours", "untraced", "python")
"""`untraced` is running or Python, which cannot be told apart where there is no trace."""
_STAGES = OWNERS[:3]


@dataclass(frozen=True)
class Summary:
    wall_us: float | None
    """Without our own work. Of a loaded trace: from its first program's start to its last's end."""
    run_us: float | None
    """While any device ran a program, also if the host was compiling meanwhile."""
    out_of_memory: bool
    shares_us: dict[str, float] = field(default_factory=dict)
    """Of a live capture: by owner, without `ours`. They add up to `wall_us`."""


def summarise(recording: Recording, calls: Calls, busy: Busy, offset_us: float | None) -> Summary:
    error = recording.error or ""
    out_of_memory = "RESOURCE_EXHAUSTED" in error or "Out of memory" in error
    run_us = busy.total_us if recording.traces else None
    if recording.wall_us is None:
        span_us = float(calls.end_ps.max() - calls.start_ps.min()) / 1e6 if len(calls) else None
        return Summary(span_us, run_us, out_of_memory)
    shares = _shares(recording, recording.wall_us, calls, offset_us)
    return Summary(sum(shares.values()), run_us, out_of_memory, shares)


def _shares(
    recording: Recording, wall_us: float, calls: Calls, offset_us: float | None
) -> dict[str, float]:
    spans: dict[str, list[tuple[float, float]]] = {owner: [] for owner in OWNERS}
    for each in recording.stretches:
        spans.get(each.kind, []).append((each.start_us, each.end_us))
    spans["python"].append((0, wall_us))
    if offset_us is None:
        spans["untraced"].append((0, wall_us))
    else:
        starts, ends = (each / 1e6 + offset_us for each in (calls.start_ps, calls.end_ps))
        spans["run"] += zip(starts.tolist(), ends.tolist(), strict=True)
        spans["run"] += ((c.start_us, c.end_us) for c in recording.clocked_calls if c.name)
        if recording.traced_until_us is not None:
            spans["untraced"] += (0, recording.traced_from_us), (recording.traced_until_us, wall_us)
    shares, so_far, covered = {}, np.zeros((0, 2)), 0.0
    for owner in OWNERS:
        so_far = np.vstack([so_far, np.clip(np.reshape(spans[owner], (-1, 2)), 0, wall_us)])
        before, covered = covered, _union(so_far)
        shares[owner] = covered - before
    if not any(spans[stage] for stage in _STAGES):
        _take_stages_from_the_rest(shares, recording.stage_us)
    return {owner: time for owner, time in shares.items() if time > 1e-6 and owner != "ours"}


def _union(spans: NDArray[np.float64]) -> float:
    starts, ends = spans[np.argsort(spans[:, 0], kind="stable")].T
    reached = np.concatenate([starts[:1], np.maximum.accumulate(ends)[:-1]])
    return float(np.maximum(ends - np.maximum(starts, reached), 0).sum())


def _take_stages_from_the_rest(shares: dict[str, float], stage_us: dict[str, float]) -> None:
    """`lower()`, and reports of earlier releases, have only each stage's sum."""
    for stage in _STAGES:
        for other in ("python", "untraced", "run"):
            moved = min(stage_us.get(stage, 0.0) - shares[stage], shares[other])
            shares[stage], shares[other] = shares[stage] + moved, shares[other] - moved
