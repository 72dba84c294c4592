"""XEvents, decoded from the wire in NumPy: one field of all events of a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from jaxinspect._formats.limits import MAX_EVENT_STATS
from jaxinspect._formats.proto.varints import Buffer
from jaxinspect._model.trace import Codes, Events, Ints, Mask, Stat

Positions = NDArray[np.uint32]

BATCH = 16384
"""Small enough for a batch's arrays to stay in the processor's cache."""

EVENT_TAG = STAT_TAG = 0x22
_ID, _OFFSET, _DURATION = 0x08, 0x10, 0x18
_DOUBLE, _UINT, _INT, _STRING, _BYTES, _REF = 0x11, 0x18, 0x20, 0x2A, 0x32, 0x38


def batches(count: int) -> Iterator[slice]:
    return (slice(start, start + BATCH) for start in range(0, count, BATCH))


def read_headers(buffer: Buffer, starts: Positions) -> tuple[list[Ints], Positions, Positions]:
    """Metadata id, offset and duration of the events at `starts`, and where their stats lie."""
    columns = [np.zeros(len(starts), np.int64) for _ in range(3)]
    stats_at, ends = np.empty_like(starts), np.empty_like(starts)
    for batch in batches(len(starts)):
        size, at = buffer.small(starts[batch].astype(np.int64) + 1)
        end = at + size
        for tag, column in zip((_ID, _OFFSET, _DURATION), columns, strict=True):
            present = (buffer.bytes_at(at) == tag) & (at < end)
            value, after = (buffer.small if tag == _ID else buffer.varints)(at + 1)
            np.multiply(value, present, out=column[batch])
            at = np.where(present, after, at)
        if (at > end).any():
            buffer.damage.append("an event is cut off")
            columns[2][batch][at > end] = 0
        stats_at[batch], ends[batch] = at, end
    return columns, stats_at, ends


@dataclass(eq=False)
class XEvents(Events):
    buffer: Buffer
    stats_at: Positions
    ends: Positions
    stat_names: Mapping[int, str]
    shared: Callable[[str], Mapping[int, Stat]]
    """A stat's values on the events' metadata, by the code of the event's name."""
    found: dict[str, Positions] = field(default_factory=dict)
    """Where each event's value of a stat starts, or 0."""

    def take(self, which: Ints | Mask) -> "XEvents":
        return replace(
            self,
            lane=self.lane[which],
            name=self.name[which],
            start_ps=self.start_ps[which],
            duration_ps=self.duration_ps[which],
            stats_at=self.stats_at[which],
            ends=self.ends[which],
            found={stat: at[which] for stat, at in self.found.items()},
        )

    def prefetch(self, *stats: str) -> None:
        missing = [stat for stat in stats if stat not in self.found]
        ids = {number: name for number, name in self.stat_names.items() if name in missing}
        rows = {name: row for row, name in enumerate(dict.fromkeys(ids.values()))}
        table = np.zeros((len(rows), len(self)), np.uint32)
        if rows:
            row_of = Lookup({number: rows[name] for number, name in ids.items()})
            for batch in batches(len(self)):
                self._walk(batch, row_of, table)
        nowhere = np.broadcast_to(np.uint32(0), len(self))
        self.found.update(
            {stat: table[rows[stat]] if stat in rows else nowhere for stat in missing}
        )

    def _walk(self, batch: slice, row_of: "Lookup", table: Positions) -> None:
        buffer = self.buffer
        at, end = self.stats_at[batch].astype(np.int64), self.ends[batch].astype(np.int64)
        event = np.arange(batch.start, batch.start + len(at))
        for _ in range(MAX_EVENT_STATS):
            going = (at < end) & (buffer.bytes_at(at) == STAT_TAG)
            if not going.all():
                kept = np.flatnonzero(going)
                at, end, event = at[kept], end[kept], event[kept]
            if not len(at):
                return
            size, inside = buffer.small(at + 1)
            at = inside + size
            if (cut := (at > end) | (at < inside)).any():
                buffer.damage.append("a stat of an event is cut off")
                inside[cut] = at[cut] = end[cut]
            number, value_at = buffer.small(inside + 1)
            unnumbered = buffer.bytes_at(inside) != _ID
            if unnumbered.any():
                number[unnumbered], value_at[unnumbered] = 0, inside[unnumbered]
            row = row_of(number)
            wanted = np.flatnonzero((row >= 0) & (value_at < at))
            table[row[wanted], event[wanted]] = value_at[wanted]
            if len(table) == 1:
                at[wanted] = end[wanted]

    def _values(self, stat: str) -> Iterator[tuple[Ints, Ints, NDArray[np.uint8]]]:
        """In batches: the events that have the stat, where its value starts, and its tag."""
        self.prefetch(stat)
        for batch in batches(len(self)):
            positions = self.found[stat][batch]
            if len(which := np.flatnonzero(positions)):
                at = positions[which].astype(np.int64)
                yield which + batch.start, at + 1, self.buffer.bytes_at(at)

    def integers(self, stat: str) -> tuple[Ints, Mask]:
        values, present = np.zeros(len(self), np.int64), np.zeros(len(self), np.bool_)
        if shared := {k: n for k, v in self.shared(stat).items() if (n := integer(v)) is not None}:
            by_name, known = (
                np.zeros(len(self.names), np.int64),
                np.zeros(len(self.names), np.bool_),
            )
            by_name[list(shared)], known[list(shared)] = list(shared.values()), True
            values, present = by_name[self.name], known[self.name]
        textual = False
        for which, at, tag in self._values(stat):
            number = self.buffer.varints(at)[0]
            usable = (tag == _INT) | (tag == _UINT)
            if not usable.all():
                real = self.buffer.uint64_at(at).view(np.float64)
                with np.errstate(invalid="ignore"):
                    double = (tag == _DOUBLE) & (np.abs(real) < 2.0**63)
                number[double] = real[double]
                usable |= double
                textual = textual or bool(((tag == _STRING) | (tag == _REF)).any())
                which, number = which[usable], number[usable]
            values[which], present[which] = number, True
        if textual:
            parsed, valid = parse_integers(*self.texts(stat))
            values, present = np.where(valid, parsed, values), present | valid
        return values, present

    def texts(self, stat: str) -> tuple[Codes, list[str]]:
        table: dict[bytes, int] = {}
        codes = np.full(len(self), -1, np.int32)
        if shared := {k: v for k, v in self.shared(stat).items() if isinstance(v, str)}:
            by_name = np.full(len(self.names), -1, np.int32)
            for name, text in shared.items():
                by_name[name] = table.setdefault(text.encode(), len(table))
            codes = by_name[self.name]
        data = self.buffer.data
        for which, at, tag in self._values(stat):
            number, after = self.buffer.small(at)
            refs = tag == _REF
            ids, inverse = numbered(number[refs])
            named = (self.stat_names.get(each, "").encode() for each in ids.tolist())
            known = np.array([table.setdefault(text, len(table)) for text in named], np.int32)
            codes[which[refs]] = known[inverse]
            inline = ((tag == _STRING) | (tag == _BYTES)) & (number >= 0)
            inline &= number <= self.ends[which] - after
            spans = zip(after[inline].tolist(), (after + number)[inline].tolist(), strict=True)
            codes[which[inline]] = [table.setdefault(data[a:b], len(table)) for a, b in spans]
        return codes, [text.decode(errors="replace") for text in table]


def numbered(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in ascending order, and each value's place among them."""
    if not len(values) or int(values.max()) - int(values.min()) > 2**16:
        return np.unique(values, return_inverse=True)
    offsets = values - values.min()
    used = np.bincount(offsets) > 0
    return np.flatnonzero(used) + values.min(), (np.cumsum(used) - 1)[offsets]


class Lookup:
    """Maps an array of ids to codes, and unknown ids to -1."""

    def __init__(self, codes: Mapping[int, int]) -> None:
        self._ids = np.array(sorted(codes), np.int64)
        self._codes = np.array([codes[each] for each in sorted(codes)], np.int32)
        self._dense = None
        if not codes or 0 <= min(codes) <= max(codes) < 2**20:
            self._dense = np.full(max(codes, default=0) + 3, -1, np.int32)
            self._dense[self._ids + 1] = self._codes

    def __call__(self, ids: Ints) -> Codes:
        if self._dense is not None:
            return self._dense.take(ids + 1, mode="clip")
        at = np.minimum(np.searchsorted(self._ids, ids), len(self._ids) - 1)
        return np.where(self._ids[at] == ids, self._codes[at], np.int32(-1))


def integer(value: object) -> int | None:
    """A stat as an int64 that wraps around, if it is a number or spells one."""
    if not isinstance(value, str | int | float):
        return None
    try:
        return (int(value) + 2**63) % 2**64 - 2**63
    except (ValueError, OverflowError):
        return None


def parse_integers(codes: Codes, texts: list[str]) -> tuple[Ints, Mask]:
    numbers = [integer(text) for text in texts] + [None]
    values = np.array([number or 0 for number in numbers], np.int64)
    return values[codes], np.array([number is not None for number in numbers])[codes]
