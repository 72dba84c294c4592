"""Whether a program fits a device that it was compiled for."""

import math

from jaxinspect._model.events import Target
from jaxinspect._units import size

DEFAULT_FRACTION = 0.75
"""Of a GPU's memory, what JAX's allocator takes unless told otherwise."""
_LARGEST_FRACTION = 0.98
"""The driver and the libraries need the rest."""


def allocator_limit(target: Target) -> int | None:
    if target.capacity_bytes is None or target.platform == "tpu":
        return target.capacity_bytes
    return int(target.capacity_bytes * DEFAULT_FRACTION)


def verdict(total_bytes: int | None, target: Target) -> str | None:
    capacity, limit = target.capacity_bytes, allocator_limit(target)
    if target.refused:
        at_least = f"needs at least {size(target.refused_bytes)}: " * bool(target.refused_bytes)
        return f"{at_least}does not fit the device's {size(capacity)}, so XLA refuses to compile it"
    if target.failed:
        return _failure(target)
    if total_bytes is None or capacity is None or limit is None:
        return None
    needs = f"needs {size(total_bytes)}{' on each device' * (target.devices > 1)}"
    if total_bytes > capacity:
        over = size(total_bytes - capacity)
        return f"{needs}: does not fit, {over} over the device's {size(capacity)}"
    if target.platform == "tpu":
        return f"{needs}: fits the device's {size(capacity)}"
    if total_bytes <= limit:
        return f"{needs}: fits JAX's default {size(limit)} of the device's {size(capacity)}"
    share = total_bytes / capacity
    if share > _LARGEST_FRACTION:
        return (
            f"{needs}: over JAX's default {size(limit)}, and too close to the device's "
            f"{size(capacity)} to leave room for the driver"
        )
    # A margin for the program's neighbours, in steps that people type.
    fraction = 0.9 if share <= 0.88 else 0.95 if share <= 0.94 else math.ceil(share * 100) / 100
    setting = f"XLA_PYTHON_CLIENT_MEM_FRACTION={f'{fraction:g}'.lstrip('0')}"
    return f"{needs}: over JAX's default {size(limit)}, fits with {setting}"


def _failure(target: Target) -> str:
    array = target.too_large
    if array is None or target.capacity_bytes is None:
        return f"{'did not compile' if target.compiled else 'was not lowered'}: the notes say why"
    which = f"{array.shape} at {array.place}" if array.place else f"argument {array.shape}"
    room = size(target.capacity_bytes * target.devices)
    devices = f"the {target.devices} devices have" if target.devices > 1 else "the device has"
    return f"did not compile: its {which} takes {size(array.size_bytes)}, and {devices} {room}"
