"""What Python did on each line."""

from typing import Literal, TypedDict

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.tables.lines import LINES
from jaxinspect._views.chunks.encoding import Value, columns
from jaxinspect._views.summary.cells import shorten

_Column = Literal[
    "host_trace_us",
    "host_compile_us",
    "host_wait_us",
    "host_dispatch_us",
    "host_flatten_us",
    "host_transfer_us",
    "host_python_us",
]
_OWN: dict[_Column, str] = {
    "host_dispatch_us": "dispatching",
    "host_flatten_us": "flattening pytrees",
    "host_transfer_us": "transferring",
    "host_python_us": "in its own code",
}
"""The time that neither the device nor the compiler accounts for."""
_ACTIVITIES: dict[_Column, str] = {
    "host_trace_us": "tracing",
    "host_compile_us": "compiling",
    "host_wait_us": "waiting for a value",
    **_OWN,
}

_LISTED = 4
_NOTABLE_SHARE = 0.2
_NOTABLE_US = 5000
"""Less than this is a handful of samples."""


class Activity(TypedDict):
    file: str | None
    line: int | None
    activity: str
    time_us: float
    source: str | None


def _activities(analysis: Analysis, names: dict[_Column, str]) -> list[Activity]:
    rows = [
        Activity(
            file=row["file"],
            line=row["line"],
            activity=name,
            time_us=time,
            source=row["source"] and shorten(row["source"], 200),
        )
        for row in LINES.rows(analysis)
        for column, name in names.items()
        if (time := round(row[column] or 0, 1))
    ]
    return sorted(rows, key=lambda row: -row["time_us"])


def host(analysis: Analysis) -> Value:
    rows = columns(_activities(analysis, _ACTIVITIES))
    return {"rows": {key: values for key, values in rows.items() if key != "source"}}


def slow_lines(analysis: Analysis) -> list[Activity]:
    """The lines to blame, if Python itself took a good part of the wall time."""
    rows = _activities(analysis, _OWN)
    total = sum(row["time_us"] for row in rows)
    if analysis.recording.disturbed:
        return []
    if total < max(_NOTABLE_US, _NOTABLE_SHARE * (analysis.summary.wall_us or 0)):
        return []
    return [row for row in rows[:_LISTED] if row["time_us"] > total / 20]
