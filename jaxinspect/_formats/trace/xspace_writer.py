"""Writing XSpaces: from columns of events, or with the HLO that one was recorded without."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxinspect._formats.proto import wire
from jaxinspect._formats.proto.wire import pack
from jaxinspect._formats.proto.wire_columns import messages, numbers
from jaxinspect._formats.trace.trace_json import JsonPlane, read_json
from jaxinspect._formats.trace.xspace import read_xspace
from jaxinspect._formats.trace.xspace_events import batches
from jaxinspect._model.code import Code
from jaxinspect._model.trace import Codes, Ints, Stat

_METADATA = "/host:metadata"
_INTEGER, _REFERENCE = 4, 7
"""Fields of an XStat. A text is written once, among the names of stats, and referred to by id."""


@dataclass(eq=False)
class EventColumns:
    """The events of one plane, with the fields of `Events`."""

    lanes: list[str]
    lane: Codes
    names: list[str]
    name: Codes
    start_ps: Ints
    duration_ps: Ints
    texts: Mapping[str, tuple[NDArray[Any], list[str]]] = field(default_factory=dict)
    """For each stat that is a text: each event's index into the list, or -1."""
    numbers: Mapping[str, Ints] = field(default_factory=dict)
    """For each stat that is a number: each event's value, or -1."""


def with_modules(data: bytes, codes: Sequence[Code], ids: Mapping[int, int]) -> bytes:
    """The XSpace, with these programs' HloProtos in its metadata plane if that has none."""
    contents = read_xspace(data)
    if not codes or any(True for _ in contents.modules()):
        return data
    kept, start, planes = [], 0, iter(contents.planes)
    for number, kind, _, end in wire.fields(data):
        if (number, kind) != (1, wire.BYTES) or next(planes).name != _METADATA:
            kept.append(data[start:end])
        start = end
    own_ids = {merged: own for own, merged in ids.items()}
    plane = [pack(2, _METADATA)]
    for position, code in enumerate(codes):
        merged = 2**32 + position if code.program_id is None else code.program_id
        number = own_ids.get(merged, merged)
        proto = pack(1, code.hlo_proto or b"")
        if code.assignment_proto:
            proto += pack(3, code.assignment_proto)
        stats = pack(5, pack(1, 1) + pack(6, proto)) + pack(5, pack(1, 2) + pack(3, number))
        entry = pack(1, number) + pack(2, f"{code.module_name}({number})") + stats
        plane.append(pack(4, pack(1, number) + pack(2, entry)))
    plane += _names(5, ("Hlo Proto", "program_id"))
    return b"".join([pack(1, b"".join(plane)), *kept])


def from_json(data: bytes) -> bytes:
    """A JSON trace as an XSpace, which is all that XProf opens."""
    planes = (plane for plane in read_json(data).planes if isinstance(plane, JsonPlane))
    return encode_space(encode_plane(n, each.name, _columns(each)) for n, each in enumerate(planes))


def _columns(plane: JsonPlane) -> EventColumns:
    events = plane.select(lambda _: True)
    lanes, start_ps = [lane.name for lane in events.lanes], np.maximum(events.start_ps, 0)
    texts = {stat: events.texts(stat) for stat in events.columns}
    return EventColumns(
        lanes, events.lane, events.names, events.name, start_ps, events.duration_ps, texts
    )


def encode_space(planes: Iterable[bytes], host: str = "") -> bytes:
    return b"".join([*(pack(1, plane) for plane in planes), pack(4, host) if host else b""])


def encode_plane(
    number: int,
    name: str,
    events: EventColumns | None = None,
    stats: Mapping[str, Stat] | None = None,
    *,
    edges: Mapping[int, int] | None = None,
) -> bytes:
    """`edges` has the parent of each scope range, for the plane that holds their tree."""
    stat_ids: dict[str, int] = defaultdict(lambda: len(stat_ids) + 1)
    parts = [pack(1, number), pack(2, name)]
    if events:
        parts += _lines(events, stat_ids)
        parts += _names(4, events.names)
    own = [pack(6, _stat(stat, value, stat_ids)) for stat, value in (stats or {}).items()]
    own += (pack(6, pack(1, scope) + pack(4, parent)) for scope, parent in (edges or {}).items())
    return b"".join([*parts, *_names(5, stat_ids), *own])


class _StatColumn(NamedTuple):
    id: int
    field: int
    """Of an XStat: `_INTEGER` or `_REFERENCE`."""
    values: Ints
    """-1 for an event that lacks the stat."""


def _stat_columns(events: EventColumns, stat_ids: dict[str, int]) -> Iterator[_StatColumn]:
    for stat, values in events.numbers.items():
        yield _StatColumn(stat_ids[stat], _INTEGER, values)
    for stat, (codes, texts) in events.texts.items():
        used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:]).tolist()
        numeric = all(texts[code].isdecimal() and len(texts[code]) < 19 for code in used)
        table = np.full(len(texts) + 1, -1)
        table[used] = [int(texts[code]) if numeric else stat_ids[texts[code]] for code in used]
        if used:
            yield _StatColumn(stat_ids[stat], _INTEGER if numeric else _REFERENCE, table[codes])


def _lines(events: EventColumns, stat_ids: dict[str, int]) -> Iterator[bytes]:
    stats = list(_stat_columns(events, stat_ids))
    for code, lane in enumerate(events.lanes):
        rows = np.flatnonzero(events.lane == code)
        own = (_events(events, stats, rows[batch]) for batch in batches(len(rows)))
        yield pack(3, b"".join([pack(1, code + 1), pack(2, lane), *own]))


def _events(events: EventColumns, stats: list[_StatColumn], rows: Ints) -> bytes:
    parts = [
        numbers(1, events.name[rows] + 1),
        numbers(2, events.start_ps[rows]),
        numbers(3, events.duration_ps[rows]),
    ]
    for stat in stats:
        if (present := (values := stat.values[rows]) >= 0).any():
            fields = [
                numbers(1, np.full(len(rows), stat.id)),
                numbers(stat.field, values * present),
            ]
            parts.append(messages(4, fields).only(present))
    return messages(4, parts).to_bytes()


def _stat(name: str, value: Stat, stat_ids: dict[str, int]) -> bytes:
    kind, number = (_REFERENCE, stat_ids[value]) if isinstance(value, str) else (_INTEGER, value)
    return pack(1, stat_ids[name]) + pack(kind, int(number))


def _names(map_field: int, names: Iterable[str]) -> Iterator[bytes]:
    """A plane's map of event or stat metadata, numbered from 1."""
    for number, name in enumerate(names, 1):
        entry = pack(1, number) + pack(2, name.encode(errors="replace"))
        yield pack(map_field, pack(1, number) + pack(2, entry))
