"""Waiting for the work that was dispatched, also for work whose result nobody kept."""

import threading
from collections.abc import Sequence
from typing import Any

from jaxinspect._capture.jax_private.backends import clients
from jaxinspect._capture.jax_private.compiling import compile_options, compile_privately

MODULE_NAME = "jaxinspect_barrier"
_MODULE = (
    "module @{name} attributes {{mhlo.num_replicas = {count} : i32}} "
    "{{ func.func public @main() {{ return }} }}"
)

_empty_programs: dict[tuple[Any, ...], Any] = {}


def _run_empty_program(devices: Sequence[Any]) -> None:
    """A device runs programs in order, so when an empty one is done, all before it are."""
    key = tuple(devices)
    if key not in _empty_programs:
        module = _MODULE.format(name=MODULE_NAME, count=len(devices))
        options = compile_options(devices, replicas=True)
        _empty_programs[key] = compile_privately(module, devices, options)
    _empty_programs[key].execute_sharded([], with_tokens=True).consume_token().block_until_ready()


def wait_for_devices() -> None:
    """The first call compiles the empty programs, in about 10 ms each, outside JAX's caches."""
    for client in clients():
        devices = client.local_devices()
        for device in devices:
            _run_empty_program([device])
        if client.platform == "cpu" and len(devices) > 1:
            _run_empty_program(devices)  # The CPU queues programs of several devices apart.


def devices_are_idle() -> bool:
    """Whether all that was dispatched ends within a moment."""
    waiter = threading.Thread(target=wait_for_devices, name="jaxinspect", daemon=True)
    waiter.start()
    waiter.join(0.02)
    return not waiter.is_alive()


def forget() -> None:
    _empty_programs.clear()
