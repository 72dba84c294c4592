"""Equinox. Its `filter_jit` passes JAX the arrays as flat lists, and all else as a static value."""

import copy
import re
import types
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxinspect._capture.frameworks.framework import Framework, Traced, UsersCall


class Equinox(Framework):
    name, package = "equinox", "equinox"
    jit, remat = "eqx.filter_jit", "eqx.filter_checkpoint"

    def trace(self, call: UsersCall) -> Traced | None:
        function = call.function
        if type(function).__name__ != "_JitWrapper":
            nodes = jax.tree.leaves(tuple(call), is_leaf=lambda each: self.is_layer(type(each)))
            if hasattr(function, "trace") or not any(self.is_layer(type(e)) for e in nodes):
                return None
        return self._trace_abstract(call)

    def _trace_abstract(self, call: UsersCall) -> Traced | None:
        """`filter_jit` takes a `ShapeDtypeStruct` for static, so an empty array stands in."""
        shapes: dict[int, tuple[Any, Any]] = {}

        def stand_in(leaf: Any) -> Any:
            if not isinstance(leaf, jax.ShapeDtypeStruct):
                return leaf
            empty = np.empty(0)
            shapes[id(empty)] = empty, leaf
            return empty

        function, args, kwargs = jax.tree.map(stand_in, tuple(call))
        is_jitted = type(function).__name__ == "_JitWrapper"
        wrapper = copy.copy(function) if is_jitted else self.library.filter_jit(function)
        jitted = wrapper._cached

        def trace(donated: Any, kept: Any, static: Any) -> Any:
            arrays = jax.tree.map(lambda e: shapes.get(id(e), (e, e))[1], (donated, kept))
            return jitted.trace(*arrays, static)

        object.__setattr__(wrapper, "_cached", types.SimpleNamespace(lower=trace))
        return Traced(wrapper.lower(*args, **kwargs).lowered, jitted)

    def made(self, function: Any) -> bool:
        code = getattr(function, "__code__", None)
        return code is not None and code.co_qualname == "_filter_jit_cache.<locals>.fun_wrapped"

    def users_call(self, call: UsersCall) -> UsersCall:
        donated, kept, static = call.args
        arrays = {**donated, **kept}

        def whole(part: str, others: Any, structure: Any) -> Any:
            pairs = zip(arrays[part], others, strict=True)
            return structure.unflatten([other if e is None else e for e, other in pairs])

        function, first, (rest, kwargs) = (
            whole(part, *each) for part, each in zip(("fun", "first", "rest"), static, strict=True)
        )
        return UsersCall(function, (first, *rest)[:-1], kwargs)

    def result_path(self, path: str, argument_at: Callable[[int, str], str | None]) -> str:
        """It returns a marker, and then the function's own result."""
        return (
            "(Equinox's marker)" if path == "result[0]" else re.sub(r"^result\[1\]", "result", path)
        )

    def is_layer(self, kind: type) -> bool:
        return issubclass(kind, self.library.Module)
