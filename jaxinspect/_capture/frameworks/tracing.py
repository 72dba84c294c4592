"""Tracing whatever `lower()` is given: a function, any library's `jit` of one, or a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from jaxinspect._capture.frameworks.all_frameworks import imported
from jaxinspect._capture.frameworks.framework import UsersCall


class Traceable:
    """It keeps the function that JAX traced alive, and with that JAX's record of the call."""

    def __init__(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._call = UsersCall(function, tuple(args), dict(kwargs))
        self._kept: list[Any] = []

    @property
    def name(self) -> str:
        function = self._call.function
        return str(getattr(function, "__name__", type(function).__name__))

    def trace(self) -> Any:
        """A `jax.stages.Traced`. An error in the user's function reaches them unchanged."""
        __tracebackhide__ = True
        for framework in imported():
            if (found := framework.trace(self._call)) is not None:
                self._kept.append(found)
                return found.traced
        function, args, kwargs = self._call
        is_jitted = hasattr(function, "trace") and hasattr(function, "lower")
        return (function if is_jitted else jax.jit(function)).trace(*args, **kwargs)
