"""What Python did on each line."""

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.tables.row import Row
from jaxinspect._views.chunks.encoding import Value, columns
from jaxinspect._views.summary.cells import shorten

_OWN = {
    "dispatch": "dispatching",
    "flatten": "flattening pytrees",
    "transfer": "transferring",
    "python": "in its own code",
}
"""The time that neither the device nor the compiler accounts for."""
_ACTIVITIES = {"trace": "tracing", "compile": "compiling", "wait": "waiting for a value", **_OWN}

_LISTED = 4
_NOTABLE_SHARE = 0.2
_NOTABLE_US = 5000
"""Less than this is a handful of samples."""


def _activities(analysis: Analysis, names: dict[str, str]) -> list[Row]:
    rows = [
        {"file": row["file"], "line": row["line"], "activity": name, "time_us": time}
        | {"source": row["source"] and shorten(row["source"], 200)}
        for row in analysis.table("lines")
        for kind, name in names.items()
        if (time := round(row[f"host_{kind}_us"] or 0, 1))
    ]
    return sorted(rows, key=lambda row: -row["time_us"])


def host(analysis: Analysis) -> Value:
    rows = columns(_activities(analysis, _ACTIVITIES))
    return {"rows": {key: values for key, values in rows.items() if key != "source"}}


def slow_lines(analysis: Analysis) -> list[Row]:
    """The lines to blame, if Python itself took a good part of the wall time."""
    rows = _activities(analysis, _OWN)
    total = sum(row["time_us"] for row in rows)
    if analysis.recording.disturbed:
        return []
    if total < max(_NOTABLE_US, _NOTABLE_SHARE * (analysis.recording.wall_us or 0)):
        return []
    return [row for row in rows[:_LISTED] if row["time_us"] > total / 20]
