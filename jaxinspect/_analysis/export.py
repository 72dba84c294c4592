"""A recording for XProf, and a timeline for Perfetto."""

import gzip
import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from jaxinspect._analysis.timing.timeline import KINDS, Timeline
from jaxinspect._errors import Error
from jaxinspect._files import replacing
from jaxinspect._formats.loading.overwriting import PERFETTO_START
from jaxinspect._formats.trace.xspace_writer import from_json, with_modules
from jaxinspect._model.recording import Recording
from jaxinspect._model.trace import Codes, Ints, RawTrace

_CHUNK = 50_000


def to_xprof(recording: Recording, logdir: str | os.PathLike[str]) -> Path:
    """Write a new run where TensorBoard's profile plugin looks, and return its folder."""
    codes = [record.code for record in recording.programs if record.code.hlo_proto]
    if not recording.traces and not codes:
        raise Error(
            "XProf needs a trace or an HLO proto, and this report has neither. Capture with "
            "trace=True, or dump with --xla_dump_hlo_as_proto."
        )
    runs = Path(logdir).expanduser() / "plugins" / "profile"
    stamps = (
        time.strftime("%Y_%m_%d_%H_%M_%S", time.localtime(time.time() + n)) for n in range(10**6)
    )
    seen: Counter[str] = Counter()
    try:
        run = next(runs / stamp for stamp in stamps if not (runs / stamp).exists())
        run.mkdir(parents=True)
        for raw in recording.traces or [RawTrace("xspace", b"")]:
            host = re.sub(
                r"[^\w\-]", "_", raw.host or recording.environment.get("host", "localhost")
            )[:100]
            seen[host] += 1
            host += f"-part{seen[host]}" * (seen[host] > 1)
            data = from_json(raw.data) if raw.format == "json" else raw.data
            carried = {number: raw.ids.get(own, own) for (number, _), own in raw.aliases.items()}
            with replacing(run / f"{host}.xplane.pb") as file:
                file.write(with_modules(data, codes, raw.ids | carried))
    except OSError as error:
        raise Error(f"Cannot write to {logdir}: {error.strerror}. Choose another folder.") from None
    return run


def perfetto_json(timeline: Timeline, programs: Sequence[str]) -> Iterator[str]:
    """Chrome's trace JSON, in pieces. `programs` are their keys. Launches become flow arrows."""
    groups = {group: n for n, group in enumerate(dict.fromkeys(g for g, _ in timeline.lanes), 1)}
    slices = timeline.slices
    # Perfetto counts in nanoseconds. Left to round a start and a length each by itself, it would
    # find that slices which touch overlap, and drop them.
    start_ns, end_ns = (slices.start_ps + 500) // 1000, (slices.end_ps + 500) // 1000
    order = np.lexsort((-end_ns, start_ns, slices.lane))
    thread, lanes = _threads(order, slices.lane, start_ns, end_ns)
    head = [
        {"ph": "M", "pid": pid, "name": kind, "args": args}
        for group, pid in groups.items()
        for kind, args in (
            ("process_name", {"name": group}),
            ("process_sort_index", {"sort_index": pid}),
        )
    ]
    pids = [groups[timeline.lanes[lane][0]] for lane in lanes]
    head += [
        {
            "ph": "M",
            "pid": pid,
            "tid": tid,
            "name": "thread_name",
            "args": {"name": timeline.lanes[lane][1]},
        }
        for tid, (pid, lane) in enumerate(zip(pids, lanes, strict=True), 1)
    ]
    yield PERFETTO_START + ",\n".join(map(json.dumps, head))
    names = [json.dumps(name) for name in timeline.names]
    ops = [f',"op":{json.dumps(name)}' for name in timeline.op_names] + [""]
    keys = [f'"program":{json.dumps(key)}' for key in programs] + [""]
    places = [f'"pid":{pid},"tid":{tid}' for tid, pid in enumerate(pids, 1)]
    start, length = start_ns / 1e3, (end_ns - start_ns) / 1e3
    for low in range(0, len(slices), _CHUNK):
        at = order[low : low + _CHUNK]
        part, lines = slices.take(at), []
        columns = (at, thread[at], start[at], length[at], part.name, part.kind)
        for n, tid, ts, dur, name, kind, program, op, link in zip(
            *(each.tolist() for each in (*columns, part.program, part.op, part.link)), strict=True
        ):
            lines.append(
                f',\n{{"ph":"X",{places[tid]},"ts":{ts},"dur":{dur},"name":{names[name]},'
                f'"cat":"{KINDS[kind]}","args":{{{keys[program]}{ops[op]}}}}}'
            )
            if link >= 0:
                flow = f',\n{{"name":"launch","cat":"launch","id":{n},'
                lines.append(f'{flow}"ph":"s",{places[thread[link]]},"ts":{float(start[link])}}}')
                lines.append(f'{flow}"ph":"f","bp":"e",{places[tid]},"ts":{ts}}}')
        yield "".join(lines)
    yield "\n]}\n"


def _threads(order: Ints, lane_of: Codes, starts: Ints, ends: Ints) -> tuple[Ints, list[int]]:
    """Perfetto needs a thread's slices to nest, so those that only overlap go on further threads.

    `order` is by lane and start, the longest first. Returns each slice's thread, and each thread's
    lane.
    """
    thread, lanes = np.zeros(len(order), np.int64), list[int]()
    stacks: list[list[int]] = []
    columns = (order, lane_of[order], starts[order], ends[order])
    for at, lane, start, end in zip(*(each.tolist() for each in columns), strict=True):
        if not lanes or lanes[-1] != lane:
            stacks = []
        for row, stack in enumerate([*stacks, []]):
            while stack and stack[-1] <= start:
                stack.pop()
            if not stack or end <= stack[-1]:
                if row == len(stacks):
                    stacks.append(stack)
                    lanes.append(lane)
                stack.append(end)
                thread[at] = len(lanes) - len(stacks) + row
                break
    return thread, lanes


def to_perfetto(timeline: Timeline, programs: Sequence[str], path: str | os.PathLike[str]) -> None:
    """Gzipped if the name ends in `.gz`."""
    zipped = Path(path).suffix == ".gz"
    with (
        replacing(path) as stream,
        gzip.open(stream, "wb", 3) if zipped else nullcontext() as inner,
    ):
        for piece in perfetto_json(timeline, programs):
            (inner or stream).write(piece.encode())
