"""Chrome trace JSON (`.trace.json`, `perfetto_trace.json`) to a Trace."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxinspect._formats.files import check_json
from jaxinspect._formats.hlo.syntax import STRING
from jaxinspect._formats.proto.wire import Malformed, Truncated
from jaxinspect._formats.text import decode, head_text, unlogged
from jaxinspect._formats.trace.xspace_events import parse_integers
from jaxinspect._model.trace import (
    LONGEST_PS,
    Codes,
    Contents,
    Events,
    Header,
    Ints,
    Lane,
    Mask,
    Plane,
    Stat,
)

JSON_START = (
    r'\{\s*"(?:traceEvents|displayTimeUnit|metadata|otherData|schemaVersion)"'
    r'|\[\s*\{\s*"(?:ph|name|pid|tid|ts|args|cat|dur)"'
)
_PLANE = re.compile(r"/(?:host:CPU|device:[A-Z]+:\d{1,9})")
_EVENT_LIMITS = (1_000_000, 5_000_000)
_LONGEST_US = LONGEST_PS / 1e6
_UNUSED_ARGS = frozenset({"_src"})


@dataclass(eq=False)
class _Column:
    """One arg: the events that have it, and a code for each one's value."""

    rows: "array[int]"
    codes: "array[int]"
    values: dict[str, int]


@dataclass(eq=False)
class JsonEvents(Events):
    rows: Ints
    """Each event's number in the file."""
    columns: Mapping[str, _Column]

    def take(self, which: Ints | Mask) -> "JsonEvents":
        arrays = ("lane", "name", "start_ps", "duration_ps", "rows")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})

    def prefetch(self, *stats: str) -> None:
        """All args were read with the file."""

    def integers(self, stat: str) -> tuple[Ints, Mask]:
        return parse_integers(*self.texts(stat))

    def texts(self, stat: str) -> tuple[Codes, list[str]]:
        column = self.columns.get(stat)
        if column is None:
            return np.full(len(self), -1, np.int32), []
        rows, codes = np.frombuffer(column.rows, np.int32), np.frombuffer(column.codes, np.int32)
        at = np.minimum(np.searchsorted(rows, self.rows), len(rows) - 1)
        return np.where(rows[at] == self.rows, codes[at], np.int32(-1)), list(column.values)


class JsonPlane(Plane):
    def __init__(self, name: str, events: JsonEvents) -> None:
        self.name, self._all = name, events

    @property
    def stats(self) -> Mapping[str, Stat]:
        return {}

    @property
    def event_names(self) -> list[str]:
        return self._all.names

    def has_stat(self, stat: str) -> bool:
        return bool((self._all.texts(stat)[0] >= 0).any())

    def select(self, keep: Callable[[str], bool]) -> JsonEvents:
        kept = np.array([keep(lane.name) for lane in self._all.lanes], np.bool_)
        return self._all if kept.all() else self._all.take(kept[self._all.lane])


class _Collector:
    """Takes each event from the JSON parser as it is read, so that none stays a Python object."""

    def __init__(self) -> None:
        self.threads: dict[tuple[str, str], int] = {}
        self.names: dict[str, int] = {}
        self.labels: dict[tuple[str, str | None], str] = {}
        self.thread, self.name = array("i"), array("i")
        self.start, self.duration = array("d"), array("d")
        self.columns: dict[str, _Column] = {}
        self.unended: dict[int, list[int]] = defaultdict(list)

    def __call__(self, event: dict[str, Any]) -> dict[str, Any] | None:
        phase = event.get("ph")
        if phase is None:
            return event
        pid, tid, args = str(event.get("pid")), str(event.get("tid")), event.get("args") or {}
        if phase == "M":
            if (kind := event.get("name")) in ("process_name", "thread_name"):
                self.labels[pid, tid if kind == "thread_name" else None] = str(args.get("name", ""))
        elif phase in ("X", "B", "E", "i", "I"):
            thread = self.threads.setdefault((pid, tid), len(self.threads))
            if phase != "E":
                self._add(event, thread, args)
            elif self.unended[thread]:
                row = self.unended[thread].pop()
                self.duration[row] = float(event["ts"]) - self.start[row]
        return None

    def _add(self, event: dict[str, Any], thread: int, args: dict[str, Any]) -> None:
        row = len(self.name)
        if event["ph"] == "B":
            self.unended[thread].append(row)
        self.thread.append(thread)
        self.name.append(self.names.setdefault(str(event.get("name", "")), len(self.names)))
        self.start.append(float(event["ts"]))
        self.duration.append(float(event.get("dur", 0)))
        for key, value in args.items():
            if key not in _UNUSED_ARGS:
                if (column := self.columns.get(key)) is None:
                    column = self.columns[key] = _Column(array("i"), array("i"), {})
                column.rows.append(row)
                column.codes.append(column.values.setdefault(str(value), len(column.values)))


def is_trace_json(head: bytes) -> bool:
    text = head_text(head)
    if '"nbformat"' in text or '"cell_type"' in text:
        return False
    marked = '"traceEvents"' in text or '"ph"' in text
    return marked and bool(re.search(JSON_START, _json_text(text)))


def _json_text(text: str) -> str:
    """Without what a log put on each line, if that keeps it from being JSON."""
    if "\x1b" not in text and re.search(JSON_START, text):
        return text
    return unlogged(text, r'\{[^{}]{0,400}?"(?:traceEvents|displayTimeUnit)"')


def read_json(data: bytes) -> Contents:
    check_json(data)
    found = _parse(_json_text(decode(data)))
    start, duration = (np.nan_to_num(np.array(each)) for each in (found.start, found.duration))
    origin = float(start.min()) if len(start) and 1e12 < start.min() < 1e16 else 0.0
    start_ps = np.rint(np.clip(start - origin, -_LONGEST_US, _LONGEST_US) * 1e6).astype(np.int64)
    duration_ps = np.rint(np.clip(duration, 0, _LONGEST_US) * 1e6).astype(np.int64)
    thread, name = np.array(found.thread, np.int32), np.array(found.name, np.int32)
    names = [_valid(each) for each in found.names]
    for column in found.columns.values():
        column.values = {_valid(value): code for value, code in column.values.items()}
    lanes: dict[str, dict[int, Lane]] = {
        match[0]: {}
        for (_, tid), label in found.labels.items()
        if tid is None and (match := _PLANE.search(label))
    }
    for (pid, tid), code in found.threads.items():
        if match := _PLANE.search(found.labels.get((pid, None), "")):
            lanes[match[0]][code] = Lane(code, _valid(found.labels.get((pid, tid), "")))
    if not lanes:
        raise Malformed(
            "it has no process named /host:CPU or /device:..., so it is not a trace by JAX or XLA"
        )
    planes: list[Plane] = []
    for plane, own in lanes.items():
        rows = np.flatnonzero(np.isin(thread, list(own)))
        used, codes = np.unique(name[rows], return_inverse=True)
        events = JsonEvents(
            lanes=list(own.values()),
            lane=np.searchsorted(list(own), thread[rows]).astype(np.int32),
            names=[names[each] for each in used.tolist()],
            name=codes.astype(np.int32),
            start_ps=start_ps[rows],
            duration_ps=duration_ps[rows],
            rows=rows,
            columns=found.columns,
        )
        planes.append(JsonPlane(plane, events))
    return Contents(Header("", round(origin * 1000) or None, notes=_notes(len(name))), planes)


def _valid(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file can then be written with."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _parse(text: str, *, retry: bool = True) -> _Collector:
    found, start = _Collector(), re.search(JSON_START, text)
    try:
        json.JSONDecoder(object_hook=found, strict=False).raw_decode(
            text, start.start() if start else 0
        )
    except json.JSONDecodeError as error:
        if re.match(r",?\s*[\]}]", text[error.pos : error.pos + 200]):
            tidy = re.sub(rf"({STRING})|,(?=\s*[\]}}])", r"\1", text)  # Trailing commas.
            if retry and tidy != text:
                return _parse(tidy, retry=False)
        if error.msg.startswith("Unterminated") or not text[error.pos + 32 :].strip():
            raise Truncated(f"the JSON ends early, on line {error.lineno}") from error
        raise Malformed(f"line {error.lineno}, column {error.colno}: {error.msg}") from error
    except RecursionError as error:
        raise Malformed("the JSON is nested too deeply to be a trace") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise Malformed(f"event {len(found.name):,} has no valid ts, dur or args") from error
    return found


def _notes(count: int) -> tuple[str, ...]:
    return tuple(
        f"The JSON trace has {count:,} events, which is the profiler's limit for JSON, so it was "
        "probably cut and its counts and times are too low. Load the .xplane.pb beside it, which "
        "has no such limit, or raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS."
        for limit in _EVENT_LIMITS
        if abs(count - limit) <= limit // 1000
    )
