"""What a chunk is: a named piece of the viewer's data, such as `table/ops` or `graph/0`."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto

from jaxinspect._errors import Error, describe, tolerate
from jaxinspect._views.chunks.cutting import Cut
from jaxinspect._views.chunks.encoding import Value, encode

lock = threading.RLock()
"""JupyterLab's requests can arrive on a thread of their own while a cell runs."""


class Priority(IntEnum):
    """The order in which chunks get a place in a notebook."""

    OVERVIEW = auto()
    SOURCE = auto()
    OPS = auto()
    MEMORY = auto()
    GRAPH = auto()
    COMPILE = auto()
    IR = auto()
    TIMELINE = auto()
    LAST = auto()


@dataclass(frozen=True)
class Chunk:
    name: str
    build: Callable[[], Value | bytes]
    """Gives its value, or that value already encoded."""
    priority: Priority
    cut: Cut | None
    """None if a part of it would be of no use, or would mislead."""
    least_bytes: int = 0
    """A low estimate of its size in a notebook, which saves building what could not fit."""

    def encoded(self) -> bytes:
        """A chunk that fails says so itself, and the other views still work."""
        with lock:
            try:
                built = self.build()
                return built if isinstance(built, bytes) else encode(built)
            except Exception as error:
                return failure(error)


def failure(error: Exception) -> bytes:
    if isinstance(error, Error):
        return encode({"$error": str(error)})
    tolerate(error)
    return encode({"$error": describe(error)})
