"""What host callbacks returned in the real call, so that a replay need not call them again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxinspect._capture.jax_private.dispatch import callback_slots
from jaxinspect._capture.patches import Patches

_Arrays = list[np.ndarray[Any, Any]]


class CallbackTape:
    def __init__(self) -> None:
        self._on = False
        self._calls: dict[Any, list[tuple[_Arrays, _Arrays]]] = defaultdict(list)
        self._played: dict[Any, _Arrays] = {}

    def install(self, patches: Patches) -> None:
        for slot in callback_slots():
            patches.wrap(slot, self._wrap)

    def _wrap(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, callback: Any, **params: Any) -> Any:
            __tracebackhide__ = True
            results = original(*args, callback=callback, **params)
            if self._on:
                copies = [np.array(each) for each in args], [np.array(each) for each in results]
                self._calls[_key(callback)].append(copies)
            return results

        return call

    def start(self) -> None:
        self._on = True

    def clear(self) -> None:
        self._on, self._calls, self._played = False, defaultdict(list), {}

    def play(self, callback: Any, args: Sequence[Any], avals: Sequence[Any]) -> _Arrays:
        """XLA may reorder, merge or drop pure callbacks, so a call is found by its arguments."""
        calls = self._calls[_key(callback)]
        if calls:
            alike = (n for n, (seen, _) in enumerate(calls) if all(map(_close, seen, args)))
            self._played[_key(callback)] = calls.pop(next(alike, 0))[1]
        zeros = [np.zeros(aval.shape, aval.dtype) for aval in avals]
        results = self._played.get(_key(callback), zeros)
        return [np.asarray(each, aval.dtype) for each, aval in zip(results, avals, strict=True)]


def _key(callback: Any) -> int:
    return id(callback.callback_func)


def _close(seen: Any, now: Any) -> bool:
    if seen.shape != np.shape(now):
        return False
    wide = [np.asarray(each).astype(np.complex128) for each in (seen, now)]
    return bool(np.allclose(wide[0], wide[1], rtol=1e-3, equal_nan=True))
