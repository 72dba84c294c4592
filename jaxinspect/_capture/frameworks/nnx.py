"""Flax NNX. Its `jit` splits each model into a graph and a flat state, and returns them too."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax

from jaxinspect._capture.frameworks.framework import Framework, Step, Traced, UsersCall

_JIT_MODULE = "flax.nnx.transforms.compilation"
_BOOKKEEPING = ("_pytree__", "_object__", "_length")


class Nnx(Framework):
    name, package = "nnx", "flax.nnx"
    jit, remat = "nnx.jit", "nnx.remat"

    def trace(self, call: UsersCall) -> Traced | None:
        function, args, kwargs = call
        if isinstance(function, self.library.Module):
            function, args = _calling(type(function).__name__), (function, *args)
        if type(function).__module__ != _JIT_MODULE:
            if hasattr(function, "trace") or not any(map(self._is_object, self._nodes(call))):
                return None
            function = self.library.jit(function)
        return Traced(function.trace(*args, **kwargs).traced, function)

    def _is_object(self, value: Any) -> bool:
        return isinstance(value, self.library.Module | self.library.Optimizer)

    def _nodes(self, call: UsersCall) -> list[Any]:
        return jax.tree.leaves(tuple(call), is_leaf=self._is_object)

    def made(self, function: Any) -> bool:
        return type(function).__module__ == _JIT_MODULE

    def users_call(self, call: UsersCall) -> UsersCall:
        return call._replace(function=call.function.f)

    def result_path(self, path: str, argument_at: Callable[[int, str], str | None]) -> str:
        """It returns the arguments, the keyword arguments and then the function's own result."""
        if match := re.fullmatch(r"result\[0\]\[(\d+)\](\.states.*)", path):
            return argument_at(int(match[1]), match[2]) or path
        return re.sub(r"^result\[2\]", "result", path)

    def is_layer(self, kind: type) -> bool:
        return issubclass(kind, self.library.Module)

    def is_container(self, kind: type) -> bool:
        return self.is_layer(kind) or kind.__module__.startswith(self.package)

    def children(self, value: Any) -> Iterable[Step] | None:
        nnx = self.library
        if type(value).__name__ == "NodeStates":
            return [("", nnx.merge(value.graphdef, *value.states))]
        if type(value).__name__ == "TreeState" and value.graphdef is not None:
            return [("", nnx.merge(value.graphdef, value.state))]
        if isinstance(value, nnx.Variable):
            return [("", leaf) for leaf in jax.tree.leaves(value)]
        if not isinstance(value, nnx.Object):
            return None
        found = [(str(name), child) for name, child in vars(value).items()]
        keyed = isinstance(value, Mapping)
        return [
            (f"[{name}]" if name.isdecimal() else f"[{name!r}]" if keyed else f".{name}", child)
            for name, child in found
            if not name.startswith(_BOOKKEEPING)
        ]

    def is_trainable(self, holder: Any) -> bool:
        nnx = self.library
        return isinstance(holder, nnx.Param) or not isinstance(holder, nnx.Variable)


def _calling(name: str) -> Any:
    def call(model: Any, *args: Any, **kwargs: Any) -> Any:
        return model(*args, **kwargs)

    call.__name__ = call.__qualname__ = name
    return call
