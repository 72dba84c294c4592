"""Who holds each live array: a variable and a path, a function's closure, or `Out[n]`.

The search reads containers and attributes directly, and never runs the user's code.
"""

import functools
import re
import sys
import time
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from jaxinspect._capture import describe
from jaxinspect._capture.jax_private.dispatch import plain_function
from jaxinspect._capture.jax_private.jaxprs import opened
from jaxinspect._capture.jax_private.lowerings import cached_lowerings
from jaxinspect._capture.jax_private.names import JAX_SOURCE
from jaxinspect._capture.watchers.array_census import Entry
from jaxinspect._model.events import LiveArray

_HISTORY = re.compile(r"_+|_i+|_i?\d+|_[iod]h|In|Out|exit|quit|get_ipython|__\w+__|@py_\w+")
_LEAVES = (
    str,
    bytes,
    int,
    float,
    complex,
    type(None),
    type,
    types.ModuleType,
    np.ndarray,
    np.generic,
)
_FOREIGN = ("jaxinspect", "IPython", "ipykernel", "_pytest", "pandas", "matplotlib", "logging")
_ITEMS_READ = 100_000
_SECONDS = (0.008, 0.5)
"""How long to search while only small arrays are left, and while large ones are."""
_SMALL_BYTES = 1 << 20

Named = tuple[str, Any]


def live_arrays(entries: Mapping[int, Entry], names: Mapping[str, Any]) -> list[LiveArray]:
    search = _Search(entries)
    search.walk((name, value) for name, value in names.items() if not _HISTORY.fullmatch(name))
    if isinstance(outputs := names.get("Out"), dict):
        search.walk((f"Out[{number}]", value) for number, value in outputs.items())
    search.walk(_embedded_constants())
    search.walk(_last_traceback())
    rows = []
    for entry in entries.values():
        if entry.size and (array := entry.reference()) is not None:
            shape, holder = describe.shape_text(array), search.found.get(entry)
            for device in entry.devices:
                name = describe.device_name(device)
                rows.append(LiveArray(holder, shape, entry.size, name, entry.new))
    return sorted(rows, key=lambda row: (-row.size_bytes, row.holder or "~", row.device))


class _Search:
    def __init__(self, entries: Mapping[int, Entry]) -> None:
        self.found: dict[Entry, str] = {}
        self._entries = entries
        self._left = sum(entry.size for entry in entries.values())
        self._seen: dict[int, Any] = {}

    def walk(self, roots: Iterable[Named]) -> None:
        """Breadth first, so that the shortest path wins, and closures after all else."""
        began = time.perf_counter()
        queue, functions = deque(roots if self._left else ()), deque[Named]()
        while self._left and (queue or functions):
            if time.perf_counter() - began > _SECONDS[self._left > _SMALL_BYTES]:
                return
            path, value = (queue or functions).popleft()
            if issubclass(type(value), _LEAVES) or id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            if (entry := self._entries.get(id(value))) is not None:
                if (entry := entry.owner or entry) not in self.found:
                    self.found[entry] = path
                    self._left -= entry.size
                continue
            with suppress(Exception):  # Such as a dict that another thread changes.
                is_function = type(value).__name__ in ("function", "PjitFunction", "partial")
                (functions if is_function else queue).extend(_children(path, value))


def _children(path: str, value: Any) -> Iterator[Named]:
    kind = type(value)
    if issubclass(kind, dict):
        for key, item in list(dict.items(value))[:_ITEMS_READ]:
            if not issubclass(type(item), _LEAVES):
                yield f"{path}[{key!r}]" if type(key) in (str, int) else f"{path}[…]", item
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        yield from (
            (f"{path}.{name}", item) for name, item in zip(value._fields, value, strict=True)
        )
    elif issubclass(kind, list | tuple | deque):
        for position, item in zip(range(_ITEMS_READ), value, strict=False):
            if not issubclass(type(item), _LEAVES):
                yield f"{path}[{position}]", item
    elif kind is types.FunctionType:
        if not value.__code__.co_filename.startswith(JAX_SOURCE):
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with suppress(ValueError):
                    yield f"{path} (closure) {name}", cell.cell_contents
            yield f"{path} (defaults)", (value.__defaults__, value.__kwdefaults__)
        yield path, vars(value).get("__wrapped__")
    elif kind is functools.partial:
        yield from ((path, value.func), (f"{path}.args", value.args))
        yield f"{path}.keywords", value.keywords
    elif kind is types.MethodType:
        yield f"{path}.__self__", value.__self__
    elif kind.__name__ == "PjitFunction":
        yield path, plain_function(value)
    elif not kind.__module__.startswith(_FOREIGN):
        yield from _attributes(path, value)


def _attributes(path: str, value: Any) -> Iterator[Named]:
    found = {}
    with suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        for name in vars(base).get("__slots__", ()):
            with suppress(AttributeError, KeyError):
                found[name] = vars(base)[name].__get__(value)
    wrapper = type(value).__module__.startswith("jax.") or type(value).__name__ == "FrozenDict"
    for name, item in found.items():
        if not name.startswith("__"):
            yield path if wrapper and name.startswith("_") else f"{path}.{name}", item


def _embedded_constants() -> Iterator[Named]:
    """JAX's caches keep what a jitted function closed over, also after its name is deleted."""
    for lowering in cached_lowerings():
        if lowering.jaxpr is not None:
            for constant in opened(lowering.jaxpr)[1]:
                yield f"{lowering.name} (closure, in JAX's cache)", constant


def _last_traceback() -> Iterator[Named]:
    traceback = getattr(sys, "last_traceback", None)
    while traceback is not None:
        frame = traceback.tb_frame
        if frame.f_locals is not frame.f_globals:
            for name, value in frame.f_locals.items():
                yield f"{name} in {frame.f_code.co_name}() (the last traceback)", value
        traceback = traceback.tb_next


def names_in(frame: types.FrameType) -> dict[str, Any]:
    """A frame's variables, locals first."""
    local = frame.f_locals
    names = dict(local)
    code = frame.f_code
    if type(local) is dict and code.co_flags & 1:
        # Before Python 3.13 a function's `f_locals` is a snapshot that the frame keeps, which
        # would hold arrays after the user deletes them.
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            local.pop(name, None)
    return names | {name: value for name, value in frame.f_globals.items() if name not in names}
