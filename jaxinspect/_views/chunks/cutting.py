"""Cutting a chunk to its top rows, when it is too large for a notebook."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxinspect._views.chunks.encoding import (
    Columns,
    Value,
    decode,
    encode,
    row_count,
    rows_of,
    take,
)

Table = Columns | list[Any]
Rank = Callable[[Any], tuple[float, ...]]

_SLACK = 0.9
"""Rows differ in size, so each try aims a little below the room."""


@dataclass(frozen=True)
class Cut:
    """`Cut("slowest", {"rows": "ops"})` keeps "the slowest 2,000 of 26,000 ops"."""

    which: str
    tables: Mapping[str, str]
    """The keys of the chunk that get shorter, each with the noun for its rows."""
    rank: Rank | None = None
    """Rows of a high rank are kept. Without it, the first rows are."""

    def to_fit(self, whole: bytes, room: int) -> bytes | None:
        """None if not even one row fits."""
        value = decode(whole)
        ranked = {key: rows for key in self.tables if (rows := self._ranked(value.get(key, [])))}
        if not ranked:
            return None
        share, size = 1.0, len(whole)
        while True:
            share *= min(1, room / size) * _SLACK
            kept = {key: rows[: int(len(rows) * share) or 1] for key, rows in ranked.items()}
            data = encode(self._shortened(value, kept, ranked))
            if (size := len(data)) <= room:
                return data
            if all(len(rows) <= 1 for rows in kept.values()):
                return None

    def _ranked(self, table: Table) -> Sequence[int]:
        if self.rank is None:
            return range(len(table) if isinstance(table, list) else row_count(table))
        ranks = [self.rank(row) for row in (table if isinstance(table, list) else rows_of(table))]
        return sorted(range(len(ranks)), key=ranks.__getitem__, reverse=True)

    def _shortened(
        self, value: Value, kept: Mapping[str, Sequence[int]], ranked: Mapping[str, Sequence[int]]
    ) -> Value:
        counts = (f"{len(kept[key]):,} of {len(ranked[key]):,} {self.tables[key]}" for key in kept)
        tables = {key: _only(value[key], sorted(rows)) for key, rows in kept.items()}
        return {"$cut": f"the {self.which} {' and '.join(counts)}", **value, **tables}


def most(*columns: str) -> Rank:
    """Ranks rows by the first of these columns, and where that is equal or unknown by the next."""
    return lambda row: tuple(row.get(column) or 0 for column in columns)


def _only(table: Table, positions: list[int]) -> Table:
    return [table[at] for at in positions] if isinstance(table, list) else take(table, positions)
