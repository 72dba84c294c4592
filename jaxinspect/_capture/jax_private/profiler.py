"""XLA's profiler session."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from jaxinspect._capture.jax_private.names import JAX_VERSION, Slot, find, slot_of


def profiler_session_slot() -> Slot:
    return slot_of("lib", "_profiler.ProfilerSession")


@contextmanager
def without_tensorflow_hook() -> Iterator[None]:
    """Older profilers import TensorFlow to set a flag in it, and log an error if it is missing."""
    names = ("tensorflow", "tensorflow.python.profiler.trace")
    if JAX_VERSION >= (0, 10) or any(name in sys.modules for name in names):
        yield
        return
    try:
        sys.modules.update({name: ModuleType(name) for name in names})
        yield
    finally:
        for name in names:
            sys.modules.pop(name, None)


def profiler_is_busy() -> bool:
    return bool(find("lib", "_profiler.TraceMe.is_enabled")())
