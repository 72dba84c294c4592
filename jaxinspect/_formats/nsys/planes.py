"""NVTX ranges as the planes of an XSpace, laid out as XLA's own profiler does it.

The analyses, a saved report and the exports then need to know nothing of nsys-jax or Parquet.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from jaxinspect._formats.nsys.ranges import Label, Ranges
from jaxinspect._formats.nsys.work import GpuWork, op_of
from jaxinspect._formats.trace.planes import SCOPES_PLANE, WHOLE_OPS
from jaxinspect._formats.trace.xspace_writer import EventColumns, encode_plane
from jaxinspect._model.trace import HOST_PLANE, Ints, Mask, Stat

_STREAMS = ["Stream (compute)", "Stream (collectives)"]


def gpu_planes(
    work: GpuWork, ops: Mask, gpus: Mapping[int, int], stats: Mapping[str, Stat]
) -> Iterator[bytes]:
    """`gpus` has the GPU of each launching thread. Other threads' work goes to the first GPU."""
    ranges = work.ranges
    first = min(gpus.values(), default=0)
    threads, thread = np.unique(ranges.thread, return_inverse=True)
    device = np.array([gpus.get(each, first) for each in threads.tolist()], np.int64)[thread]
    stream = work.collectives().astype(np.int32)
    names = [op_of(each) for each in ranges.labels]
    modules = [each.values.get("hlo_module", "") for each in ranges.labels]
    program_ids = np.array([each.program_id or 0 for each in ranges.labels])
    for ordinal in sorted({first, *gpus.values()}):
        rows = np.flatnonzero((ops | work.trials) & (device == ordinal))
        rows = rows[np.argsort(ranges.start_ps[rows], kind="stable")]
        is_op = ops[rows]
        in_call, call = is_op & (work.call[rows] >= 0), ranges.label[work.call[rows]]
        events = EventColumns(
            lanes=_STREAMS,
            lane=stream[rows],
            names=names,
            name=ranges.label[rows],
            start_ps=ranges.start_ps[rows],
            duration_ps=(ranges.end_ps - ranges.start_ps)[rows],
            texts={
                "tf_op": (is_op.astype(np.int32), ["XlaCompile:", "XlaModule:"]),
                "hlo_op": (np.where(is_op, ranges.label[rows], -1), names),
                "hlo_module": (np.where(in_call, call, -1), modules),
            },
            numbers={
                "program_id": np.where(in_call, program_ids[call], -1),
                "scope_range_id": np.where(in_call, rows + 1, -1),
                "correlation_id": np.where(is_op & ranges.hosts_ids, ranges.id[rows], -1),
            },
        )
        yield encode_plane(ordinal, f"/device:GPU:{ordinal}", events, {**stats, WHOLE_OPS: 1})
    rows = np.flatnonzero(ops & (work.call >= 0))
    edges = dict(zip((rows + 1).tolist(), (work.call[rows] + 1).tolist(), strict=True))
    yield encode_plane(0, SCOPES_PLANE, edges=edges)


def host_plane(ranges: Ranges, thread_names: Mapping[int, str], launches: Ints) -> bytes:
    """`launches` are the ids of the ranges that launched an op."""
    threads, lane = np.unique(ranges.thread, return_inverse=True)
    events = EventColumns(
        lanes=[f"{thread_names.get(each, 'thread')}/{each}" for each in threads.tolist()],
        lane=lane.astype(np.int32),
        names=[_host_name(each) for each in ranges.labels],
        name=ranges.label,
        start_ps=ranges.start_ps,
        duration_ps=ranges.end_ps - ranges.start_ps,
        numbers={"correlation_id": np.where(np.isin(ranges.id, launches), ranges.id, -1)},
    )
    return encode_plane(0, HOST_PLANE, events)


def _host_name(label: Label) -> str:
    if label.kind == "Thunk":
        return op_of(label)
    if label.kind == "XlaModule":
        return f"{op_of(label)}:XLA GPU module"
    if label.kind == "XlaCompile":
        return f"{label.values.get('module')}:XlaCompile"
    return label.values.get("name", label.kind) if label.kind.startswith("XlaPass") else label.kind
