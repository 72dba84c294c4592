"""A profiler trace, as NumPy columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Stat = str | int | float

HOST_PLANE = "/host:CPU"
LONGEST_PS = 2**60
"""Thirteen days. Times are clipped to it, so that sums of a few cannot overflow."""


class Lane(NamedTuple):
    """A host thread or a device stream."""

    id: int
    name: str


@dataclass(eq=False)
class Events(ABC):
    """The events of one plane. Every array has one entry an event."""

    lanes: list[Lane]
    lane: Codes
    """Index into `lanes`."""
    names: list[str]
    name: Codes
    """Index into `names`."""
    start_ps: Ints
    """Counted from the start of the profiler session."""
    duration_ps: Ints

    def __len__(self) -> int:
        return len(self.name)

    @property
    def end_ps(self) -> Ints:
        return self.start_ps + self.duration_ps

    def named(self, test: Callable[[str], object]) -> Mask:
        """Which events have a name that passes the test."""
        return np.array([bool(test(name)) for name in self.names], np.bool_)[self.name]

    @abstractmethod
    def take(self, which: Ints | Mask) -> "Events":
        """Some of the events. Reading their stats skips the others."""

    @abstractmethod
    def prefetch(self, *stats: str) -> None:
        """Say which stats will be read, so that one pass finds them all."""

    @abstractmethod
    def integers(self, stat: str) -> tuple[Ints, Mask]:
        """A numeric stat of each event (uint64 wraps around) or 0, and which events have it."""

    @abstractmethod
    def texts(self, stat: str) -> tuple[Codes, list[str]]:
        """A text stat of each event, as an index into the list, or -1."""


class Plane(ABC):
    """The host or one device. Its events are decoded when they are first asked for."""

    name: str

    @property
    @abstractmethod
    def stats(self) -> Mapping[str, Stat]: ...

    @property
    @abstractmethod
    def event_names(self) -> list[str]:
        """The names that events may have, known without decoding any."""

    @abstractmethod
    def has_stat(self, stat: str) -> bool:
        """Whether events may have this stat, known without decoding any."""

    @abstractmethod
    def select(self, keep: Callable[[str], bool]) -> Events:
        """The events of the lanes whose name passes the test."""

    @cached_property
    def events(self) -> Events:
        return self.select(lambda _: True)

    @cached_property
    def parts(self) -> dict[str, Events]:
        """Selections of events that are kept, with the stats that were found in them."""
        return {}

    def part(self, prefix: str) -> Events:
        """The events of the lanes whose name starts so."""
        if prefix not in self.parts:
            self.parts[prefix] = self.select(lambda name: name.startswith(prefix))
        return self.parts[prefix]

    def edges(self) -> dict[int, int]:
        """The parent of each scope, if this plane holds a tree of scope ranges."""
        return {}


class EmbeddedModule(NamedTuple):
    name: str
    program_id: int
    hlo_proto: bytes
    """An HloProto."""


class Header(NamedTuple):
    host: str = ""
    epoch_ns: int | None = None
    """Wall-clock time of the session's start."""
    warnings: tuple[str, ...] = ()
    """The profiler's own."""
    notes: tuple[str, ...] = ()
    """The reader's."""


@dataclass(eq=False)
class Contents:
    header: Header
    planes: list[Plane]
    modules: Callable[[], Iterable[EmbeddedModule]] = tuple
    damage: list[str] = field(default_factory=list)
    """Grows as events are decoded."""


class Trace:
    """What one host recorded in one profiler session."""

    def __init__(
        self,
        read: Callable[[], Contents],
        host: str,
        ids: Mapping[int, int],
        aliases: Mapping[tuple[int, str], int],
        *,
        stored: bool,
    ) -> None:
        self.host = host
        self.ids, self.aliases = ids, aliases
        """As in `RawTrace`."""
        self._read, self._stored = read, stored
        self._contents: Contents | None = None
        self._header: Header | None = None
        self._damage: list[list[str]] = []

    @property
    def contents(self) -> Contents:
        if self._contents is None:
            self._contents = self._read()
            self._header = self._contents.header
            self._damage = [*filter(None, self._damage), self._contents.damage]
        return self._contents

    @property
    def header(self) -> Header:
        if self._header is None:
            header = self.contents.header
            self.release()
            return header
        return self._header

    @property
    def damage(self) -> str | None:
        """The first fault among the events that have been decoded so far."""
        return next((found[0] for found in self._damage if found), None)

    @property
    def epoch_ns(self) -> int | None:
        return self.header.epoch_ns

    @property
    def planes(self) -> list[Plane]:
        return self.contents.planes

    def plane(self, name: str) -> Plane | None:
        return next((plane for plane in self.planes if plane.name == name), None)

    def release(self) -> None:
        """Free the bytes and columns of a trace that can be read again from disk."""
        if self._stored:
            self._contents = None


def visit(traces: Iterable[Trace]) -> Iterator[tuple[int, Trace]]:
    """Each trace with its index, released afterwards, so that only one is in memory."""
    for index, trace in enumerate(traces):
        try:
            yield index, trace
        finally:
            trace.release()


@dataclass(eq=False)
class RawTrace:
    """A trace as it was recorded, which is how it is saved."""

    format: str
    """`xspace` or `json`."""
    source: bytes | Callable[[], bytes] = field(repr=False)
    """The bytes, or a function that reads them from disk."""
    host: str = ""
    ids: dict[int, int] = field(default_factory=dict)
    """The recording's program id for each of this trace's that differs. Set by merging."""
    aliases: dict[tuple[int, str], int] = field(default_factory=dict)
    """This trace's program id for events that carry another id, by that and their module's name."""
    trace: Trace | None = field(default=None, init=False, repr=False)
    """Kept by `read_trace`, so that its callers share one decoding."""

    @property
    def data(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source()
