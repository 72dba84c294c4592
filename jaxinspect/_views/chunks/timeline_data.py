"""The Timeline view's data: one array a column, each lane's events together in order of start."""

import numpy as np

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.timing.timeline import KINDS, Timeline
from jaxinspect._analysis.timing.timeline import timeline as build
from jaxinspect._model.trace import Codes
from jaxinspect._views.chunks.encoding import Value

_LEAST_BYTES_AN_EVENT = 10


def smallest_size(analysis: Analysis) -> int:
    """A low estimate of the chunk in a notebook."""
    return len(analysis.timing.work) * _LEAST_BYTES_AN_EVENT


def _arranged(found: Timeline, devices: set[str]) -> tuple[list[tuple[str, str]], Codes]:
    """Python's threads, the devices, and last the runtime's many threads, in a group of their own.

    Returns the lanes, and each slice's.
    """
    slices, lanes = found.slices, found.lanes
    calls = np.array([name.startswith("PjitFunction(") for name in found.names] + [False])
    marked = np.isin(slices.kind, [KINDS.index("annotation"), KINDS.index("step")])
    python = set(np.unique(slices.lane[marked | calls[slices.name]]).tolist())
    with_python = {lanes[lane][0] for lane in python}
    placed = []
    for lane, (group, name) in enumerate(lanes):
        leads = lane in python or (group not in with_python and name.startswith(("python", "main")))
        shown = group in devices or leads
        placed.append((not shown, lane, (group if shown else f"{group}: other threads", name)))
    placed.sort()
    new_index = np.argsort([lane for _, lane, _ in placed]).astype(np.int32)
    return [each for _, _, each in placed], new_index[slices.lane]


def timeline(analysis: Analysis) -> Value:
    found = build(analysis.traces, analysis.timing, analysis.programs)
    slices = found.slices
    devices = {device.label for device in analysis.timing.devices}
    lanes, lane = _arranged(found, devices)
    # Of events that start together the longest comes first, since it holds the others.
    order = np.lexsort((-slices.end_ps, slices.start_ps, lane))
    position = np.full(len(order) + 1, -1, np.int32)
    position[order] = np.arange(len(order))

    width = len(found.op_names) + 1
    pairs = (slices.program.astype(np.int64) + 1) * width + slices.op + 1
    distinct, site = np.unique(np.append(pairs[order], 0), return_inverse=True)
    keys = [None, *(program.key for program in analysis.programs)]
    ops = [None, *found.op_names]

    counts = np.bincount(lane, minlength=len(lanes)).tolist()
    return {
        "lanes": [
            {"group": group, "name": name, "count": count, "device": group in devices}
            for (group, name), count in zip(lanes, counts, strict=True)
            if count
        ],
        "start": slices.start_ps[order] / 1e6,
        "duration": (slices.end_ps - slices.start_ps)[order] / 1e6,
        "name": slices.name[order].astype(np.int32),
        "names": [name.removeprefix("$") for name in found.names],
        "kind": slices.kind[order].astype(np.uint8),
        "kinds": KINDS,
        "site": (site[:-1] - 1).astype(np.int32),
        "sites": [(keys[pair // width], ops[pair % width]) for pair in distinct[1:].tolist()],
        "link": position[slices.link[order]],
    }
