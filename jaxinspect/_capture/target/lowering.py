"""Tracing and lowering for a device that is not here, where JAX would ask the one that is."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxinspect._capture.frameworks.naming import share_names
from jaxinspect._capture.frameworks.tracing import Traceable
from jaxinspect._capture.jax_private.jaxprs import all_jaxprs, opened
from jaxinspect._capture.jax_private.lowerings import Lowering, lowering_of
from jaxinspect._capture.jax_private.names import Slot
from jaxinspect._capture.jax_private.other_platforms import (
    cudnn_answers,
    lowering_backend_slot,
    needs_devices_slot,
    on_abstract_device,
    relowering,
)
from jaxinspect._capture.patches import Patches
from jaxinspect._capture.programs import jaxpr_facts
from jaxinspect._capture.target.devices import CUDNN_VERSION, Device
from jaxinspect._errors import Error

PARTITIONED_IN_PYTHON = (
    "It has cuDNN attention, or another op that Python code splits among devices "
    "(custom_partitioning), which needs the real devices. Call that op inside jax.shard_map, or "
    "compile for one device with its share of the batch."
)
_CUDNN_ATTENTION = "dot_product_attention"
_CUDNN_ATTENTION_FROM = (8, 0)


@contextmanager
def _replaced(*replacements: tuple[Slot, Callable[..., Any]]) -> Iterator[None]:
    patches = Patches()
    try:
        for slot, function in replacements:
            patches.wrap(slot, lambda _, function=function: function)  # type: ignore[misc]
        yield
    finally:
        patches.undo()


@contextmanager
def _with_cudnn(device: Device) -> Iterator[None]:
    """Answer, for the target, what JAX's cuDNN attention asks about the library and the GPU."""
    with _replaced(*cudnn_answers(CUDNN_VERSION, device.capability)):
        yield


def lowered_for(device: Device, traceable: Traceable) -> Lowering:
    """An error in the user's function reaches them unchanged."""
    __tracebackhide__ = True
    with ExitStack() as stack:
        # JAX caches traces. Pretending only after a failure keeps ours from the user's next call.
        try:
            traced = traceable.trace()
        except RuntimeError as error:
            if device.platform != "cuda" or "cudnn" not in str(error).lower():
                raise
            traced = None
        if traced is None:
            stack.enter_context(_with_cudnn(device))
            traced = traceable.trace()

        def lower() -> Lowering:
            try:
                lowered = traced.lower(lowering_platforms=(device.platform,))
                return lowering_of(lowered, traced)
            except RuntimeError as error:
                if "AbstractDevice" not in str(error):
                    raise
            with on_abstract_device(device.kind, device.platform):
                again = traceable.trace()
                lowered = again.lower(lowering_platforms=(device.platform,))
            return lowering_of(lowered, again)

        return _without_devices(traced.jaxpr, device, lower)


def lowered_again(device: Device, lowering: Lowering) -> Lowering:
    """A program that was lowered for the device here."""
    if lowering.jaxpr is None:
        raise NotLowered(
            "JAX no longer has its jaxpr. Lower it inside the capture, or keep the jitted function "
            "in a variable."
        )
    again = _without_devices(lowering.jaxpr, device, relowering(lowering, device.platform))
    share_names(lowering, again)
    return again


class NotLowered(Error):
    """For a reason of ours or of the target's, and not a fault in the user's function."""


def _without_devices(jaxpr: Any, device: Device, lower: Callable[[], Lowering]) -> Lowering:
    """JAX refuses to lower some primitives without their devices, though it could."""
    names = {
        equation.primitive.name for each in all_jaxprs(jaxpr) for equation in opened(each)[0].eqns
    }
    attention = any(name.startswith(_CUDNN_ATTENTION) for name in names)
    if attention and device.capability < _CUDNN_ATTENTION_FROM:
        raise NotLowered(
            f"cuDNN attention needs an Ampere GPU or a newer one, which {device.name} is not. "
            'Use implementation="xla".'
        )
    needs_no_devices = (needs_devices_slot(), lambda jaxpr: False)
    if callbacks := jaxpr_facts.callback_sites(jaxpr):
        try:
            with _replaced(needs_no_devices, (lowering_backend_slot(), lambda *a, **k: None)):
                return lower()
        except Exception as error:
            raise NotLowered(
                f"It has host callbacks, which JAX cannot lower for {device.name} without the "
                f"device: {', '.join(callbacks[:5])}. Leave them out to get a verdict."
            ) from error
    try:
        return lower()
    except ValueError as error:
        if "require devices" not in str(error):
            raise
    try:  # The mesh is abstract. Inside shard_map, nothing is left to partition.
        with _replaced(needs_no_devices):
            return lower()
    except AssertionError as error:
        raise NotLowered(PARTITIONED_IN_PYTHON) from error
