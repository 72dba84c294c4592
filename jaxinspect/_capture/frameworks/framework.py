"""What we need to know about a library of models. A subclass overrides what its library changes."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

Step = tuple[str, Any]
"""How to get to a child, as Python (`.up`, `[1]`, `['w']`), and the child."""


class UsersCall(NamedTuple):
    """A call as the user wrote it."""

    function: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


class Traced(NamedTuple):
    traced: Any
    """A `jax.stages.Traced`."""
    jitted: Any
    """What has to stay alive for JAX to remember the call."""


class Framework:
    name: str
    package: str
    """Its methods are called only once the user has imported this."""
    jit = "jax.jit"
    remat = "jax.checkpoint"

    @property
    def library(self) -> Any:
        return sys.modules.get(self.package)

    def trace(self, call: UsersCall) -> Traced | None:
        """For `lower()`. None if this library has no part in the call."""
        return None

    def made(self, function: Any) -> bool:
        """Whether its own `jit` handed this function to JAX's."""
        return False

    def users_call(self, call: UsersCall) -> UsersCall:
        """From the call that its `jit` made of JAX's."""
        return call

    def result_path(self, path: str, argument_at: Callable[[int, str], str | None]) -> str:
        """JAX's name for a result of such a call, as the user would say it.

        `argument_at(n, rest)` is the user's name for what JAX calls the nth argument plus `rest`.
        """
        return path

    def is_layer(self, kind: type) -> bool:
        """Only for layers that are arguments, and so hold their own parameters."""
        return False

    def is_container(self, kind: type) -> bool:
        """Whether a pytree node of this type may hide layers or names from JAX."""
        return self.is_layer(kind)

    def children(self, value: Any) -> Iterable[Step] | None:
        """None to leave it to JAX's pytree registry."""
        return None

    def is_trainable(self, holder: Any) -> bool:
        """`holder` is what directly holds a floating-point array."""
        return True
