"""Helpers for tables that are held as NumPy columns."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from jaxinspect._model.trace import Codes, Ints, Mask

Numbers = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)

PS_PER_US = 1e6
NEVER = np.iinfo(np.int64).max


@dataclass(eq=False)
class Columns:
    """Base of dataclasses whose fields are arrays of one length."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, which: Numbers) -> Self:
        return type(self)(*(getattr(self, each.name)[which] for each in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            *(
                np.concatenate([getattr(part, each.name) for part in parts])
                if parts
                else np.zeros(0, np.bool_ if each.type == Mask else np.int64)
                for each in fields(cls)
            )
        )


class Interned(Generic[Key]):
    """Numbers distinct values in order of first sight."""

    def __init__(self) -> None:
        self.values: list[Key] = []
        self.index: dict[Key, int] = {}

    def code(self, value: Key) -> int:
        if (code := self.index.get(value)) is None:
            code = self.index[value] = len(self.values)
            self.values.append(value)
        return code

    def recode(self, codes: Numbers, values: Sequence[Key]) -> Codes:
        """Our codes for codes into another list. -1 stays, and unused values are left out."""
        table = np.full(len(values) + 1, -1, np.int32)
        used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:])
        table[used] = [self.code(values[each]) for each in used.tolist()]
        return table[codes]


def spread(values: Iterable[int], codes: Numbers, missing: int = -1) -> Ints:
    """`values[code]` for each code, and `missing` for -1."""
    table: Ints = np.array([*values, missing], np.int64)
    return table[codes]


def flagged(flags: Iterable[object], codes: Numbers) -> Mask:
    """Whether `flags[code]` is true for each code; false for -1."""
    table: Mask = np.array([*map(bool, flags), False])
    return table[codes]


def groups(*keys: Numbers) -> tuple[Ints, Ints]:
    """A group number for each entry with equal keys, and one entry of each group."""
    combined, size = np.zeros(len(keys[0]), np.int64), 1
    if not len(combined):
        return combined, combined
    for key in keys:
        low, span = int(key.min()), int(key.max()) - int(key.min()) + 1
        if span * size >= 2**62:
            key, low, span = np.unique(key, return_inverse=True)[1], 0, len(key)
            combined, size = np.unique(combined, return_inverse=True)[1], len(key)
        combined, size = combined * span + (key.astype(np.int64) - low), size * span
    if size <= 4 * len(combined) + 1024:
        used = np.bincount(combined) > 0
        group = (np.cumsum(used) - 1)[combined]
    else:
        group = np.unique(combined, return_inverse=True)[1]
    member = np.empty(int(group.max()) + 1, np.int64)
    member[group[::-1]] = np.arange(len(group))[::-1]
    return group, member


def sums(group: Numbers, values: Numbers, size: int) -> Ints:
    total = np.zeros(size, np.int64)
    np.add.at(total, group, values.astype(np.int64, copy=False))
    return total


def least(group: Numbers, values: Numbers, size: int) -> Ints:
    found = np.full(size, NEVER)
    np.minimum.at(found, group, values.astype(np.int64, copy=False))
    return found


def greatest(group: Numbers, values: Numbers, size: int, empty: int = -NEVER) -> Ints:
    found = np.full(size, empty, np.int64)
    np.maximum.at(found, group, values.astype(np.int64, copy=False))
    return found


def changes(*keys: Numbers) -> Mask:
    """Which entries differ from the one before in some key. The first does."""
    differs = np.zeros(len(keys[0]), np.bool_)
    differs[:1] = True
    for key in keys:
        differs[1:] |= key[1:] != key[:-1]
    return differs


def latest_before(group: Numbers, time: Ints, asked_group: Numbers, asked_time: Ints) -> Ints:
    """For each asked pair, the entry of its group with the greatest time not after it, or -1."""
    if not len(group) or not len(asked_group):
        return np.full(len(asked_group), -1, np.int64)
    all_groups = np.concatenate([group, asked_group]).astype(np.int64)
    order = np.lexsort((np.concatenate([time, asked_time]), all_groups))
    asked = order >= len(group)
    seen = np.maximum.accumulate(np.where(asked, -1, np.arange(len(order))))[asked]
    entry = order[seen]
    found = np.empty(len(asked_group), np.int64)
    valid = (seen >= 0) & (all_groups[entry] == all_groups[order[asked]])
    found[order[asked] - len(group)] = np.where(valid, entry, -1)
    return found


def next_time(group: Numbers, time: Ints, asked_group: Numbers, asked_time: Ints) -> Ints:
    """For each asked pair, the least time in its group that is not before it, or `NEVER`."""
    return np.append(time, NEVER)[latest_before(group, -time, asked_group, -asked_time)]


def covered(group: Numbers, start: Ints, end: Ints, size: int) -> Ints:
    """The length of the union of each group's intervals."""
    if not len(group):
        return np.zeros(size, np.int64)
    order = np.lexsort((start, group))
    group, start, end = group[order], start[order], end[order]
    # Groups are laid end to end, so that one running maximum serves them all.
    first = np.flatnonzero(changes(group))
    lengths = np.maximum.reduceat(end, first) - start[first]
    shift = np.repeat(
        np.cumsum(lengths) - lengths - start[first], np.diff(first, append=len(group))
    )
    start, end = start + shift, end + shift
    reached = np.concatenate([start[:1], np.maximum.accumulate(end)[:-1]])
    return sums(group, np.maximum(end - np.maximum(start, reached), 0), size)
