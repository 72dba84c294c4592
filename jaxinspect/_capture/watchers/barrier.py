"""Waiting for the work that was dispatched, also for work whose result nobody kept."""

import functools
from collections.abc import Sequence
from typing import Any

from jaxinspect._capture.jax_private.backends import clients
from jaxinspect._capture.jax_private.compiling import compile_options, compile_privately
from jaxinspect._capture.threads import TIMED_OUT, in_thread

MODULE_NAME = "jaxinspect_barrier"
_MODULE = (
    "module @{name} attributes {{mhlo.num_replicas = {count} : i32}} "
    "{{ func.func public @main() {{ return }} }}"
)

_empty_programs: dict[tuple[Any, ...], Any] = {}


def _start_empty_program(devices: Sequence[Any]) -> Any:
    """A thread's programs run in order, so when an empty one is done, all before it are."""
    key = tuple(devices)
    if key not in _empty_programs:
        module = _MODULE.format(name=MODULE_NAME, count=len(devices))
        options = compile_options(devices, replicas=True)
        _empty_programs[key] = compile_privately(module, devices, options)
    return _empty_programs[key].execute_sharded([], with_tokens=True).consume_token()


def marks() -> list[Any]:
    """Tokens that are ready once all is done that this thread has dispatched so far.

    The first call compiles the empty programs, in about 10 ms each, outside JAX's caches.
    """
    tokens: list[Any] = []
    for client in clients():
        devices = client.local_devices()
        tokens += (_start_empty_program([device]) for device in devices)
        if client.platform == "cpu" and len(devices) > 1:  # It queues these apart.
            tokens.append(_start_empty_program(devices))
    return tokens


def wait_for(tokens: Sequence[Any]) -> None:
    for token in tokens:
        token.block_until_ready()


def wait_for_devices() -> None:
    wait_for(marks())


def wait_at_most(seconds: float | None) -> bool:
    """Whether the devices became idle. Unlike a wait inside XLA, this one can be interrupted."""
    return in_thread(functools.partial(wait_for, marks()), seconds) is not TIMED_OUT


def program_count() -> int:
    return len(_empty_programs)


def forget() -> None:
    _empty_programs.clear()
