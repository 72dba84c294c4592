"""The type of a table's row."""

from typing import Any

Row = dict[str, Any]
"""Values are None, bool, int, float or str, so that a row is JSON and CSV as it is."""


def by_time(rows: list[Row], column: str = "time_us") -> list[Row]:
    """Longest first, unknown last, and otherwise in the given order."""
    return sorted(rows, key=lambda row: 1.0 if row[column] is None else -row[column])
