"""Running single equations and whole jaxprs with XLA.

Each gets a function object of its own. JAX's caches hold those weakly, so the compilations go when
the evaluator does.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxinspect._capture.jax_private.backends import is_key
from jaxinspect._capture.jax_private.jaxprs import (
    CALLBACK_PRIMITIVES,
    all_jaxprs,
    bind_equation,
    evaluate_jaxpr,
    has_outer_effects,
    nested_jaxprs,
    opened,
)

Evaluate = Callable[[Sequence[Any]], Sequence[Any]]


class Evaluator:
    def __init__(self) -> None:
        self._functions: dict[Hashable, Evaluate] = {}
        self._by_identity: dict[int, tuple[Any, Any]] = {}
        self._slice = jax.jit(lambda array, index: array[index])
        self._stack = jax.jit(lambda arrays: jnp.stack(arrays))

    def _once(self, thing: Any, make: Callable[[], Any]) -> Any:
        if id(thing) not in self._by_identity:
            self._by_identity[id(thing)] = thing, make()
        return self._by_identity[id(thing)][1]

    def equation(self, equation: Any) -> Evaluate:
        """Equations that are alike share one function, as the layers of a model do."""

        def make() -> Evaluate:
            function = jax.jit(lambda args: bind_equation(equation, args))
            try:
                key = (equation.primitive, tuple(equation.params.items()))
                return self._functions.setdefault(key, function)
            except (TypeError, ValueError):  # A parameter is an array.
                return function

        return self._once(equation, make)  # type: ignore[no-any-return]

    def jaxpr(self, jaxpr: Any) -> Evaluate | None:
        """None if running it could have an effect."""

        def make() -> Evaluate | None:
            if any(map(acts, opened(jaxpr)[0].eqns)):
                return None
            return jax.jit(lambda args: evaluate_jaxpr(jaxpr, args))

        return self._once(jaxpr, make)  # type: ignore[no-any-return]

    def rows(self, array: Any) -> Callable[[int], Any]:
        if _suits_numpy(array):
            return np.asarray(array).__getitem__
        return lambda index: self._slice(array, index)

    def stacked(self, rows: Sequence[Any], aval: Any) -> Any:
        if not rows:
            return jnp.zeros(aval.shape, aval.dtype)
        return np.stack(rows) if _suits_numpy(rows[0]) else self._stack(list(rows))


def _suits_numpy(array: Any) -> bool:
    if not isinstance(array, jax.Array):
        return True
    return not is_key(array.dtype) and len(array.sharding.device_set) == 1


def acts(equation: Any) -> bool:
    """A pure callback has no effect in JAX's eyes, but its Python function must not run again."""
    nested = (each for top in nested_jaxprs(equation) for each in all_jaxprs(top))
    inside = (inner for each in nested for inner in opened(each)[0].eqns)
    return has_outer_effects(equation) or any(map(is_callback, [equation, *inside]))


def is_callback(equation: Any) -> bool:
    return equation.primitive.name in CALLBACK_PRIMITIVES
