"""What the rows of all tables share."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

Row = dict[str, Any]
"""A row whose columns are not declared: one that a user gets, or one made up for a chunk."""
AnyRow = Mapping[str, Any]
"""Either that or a declared row, for code that reads columns by a name which it is given."""

_Timed = TypeVar("_Timed", bound=AnyRow)


def by_time(rows: Iterable[_Timed]) -> list[_Timed]:
    """By `time_us`: longest first, unknown last, and otherwise in the given order."""
    return sorted(rows, key=lambda row: 1.0 if row["time_us"] is None else -row["time_us"])
