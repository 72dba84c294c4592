"""A raw trace to a Trace."""

from collections.abc import Callable

from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._formats.trace.trace_json import read_json
from jaxinspect._formats.trace.xspace import read_xspace
from jaxinspect._model.trace import (
    Contents,
    RawTrace,
    Trace,
)

_READERS: dict[str, Callable[[bytes], Contents]] = {"xspace": read_xspace, "json": read_json}
"""By `RawTrace.format`, which saved reports hold."""


def read_trace(raw: RawTrace) -> Trace:
    """Decodes nothing yet. All calls for one RawTrace give the same object."""
    if raw.trace is None:
        if raw.format not in _READERS:
            raise Malformed(f"the trace format {raw.format!r} is unknown")
        read, source = _READERS[raw.format], raw.source
        raw.trace = Trace(
            lambda: read(source if isinstance(source, bytes) else source()),
            raw.host,
            raw.ids,
            raw.aliases,
            stored=not isinstance(source, bytes),
        )
    return raw.trace
