"""Flax Linen. Its layers name their own scopes, and its parameters are plain dicts."""

import jax

from jaxinspect._capture.frameworks.framework import Framework, Traced, UsersCall


class Linen(Framework):
    name, package = "linen", "flax.linen"
    remat = "nn.remat"

    def trace(self, call: UsersCall) -> Traced | None:
        """A module stands for its `apply`."""
        if not isinstance(call.function, self.library.Module):
            return None
        jitted = jax.jit(call.function.apply)
        return Traced(jitted.trace(*call.args, **call.kwargs), jitted)
