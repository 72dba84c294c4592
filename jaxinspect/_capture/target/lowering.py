"""Tracing and lowering for a device that is not here, where JAX would ask the one that is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxinspect._capture import internals
from jaxinspect._capture.internals import Lowering, Slot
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

    def parsed(capability: str) -> tuple[int, ...]:
        return tuple(map(int, capability.split(".")))

    module = internals.find("cudnn.fused_attention_stablehlo")
    major, minor = CUDNN_VERSION
    answers: dict[str, Callable[..., Any]] = {
        "check_cudnn_version": lambda: major * 10_000 + minor * 100,
        "check_compute_capability": lambda least: device.capability >= parsed(least),
        "is_cuda_compute_capability_equal": lambda other: device.capability == parsed(other),
    }
    with _replaced(*(((module, name), answer) for name, answer in answers.items())):
        yield


def lowered_for(
    device: Device, jitted: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Lowering:
    """An error in the user's function reaches them unchanged."""
    __tracebackhide__ = True
    with ExitStack() as stack:
        # JAX caches traces. Pretending only after a failure keeps ours from the user's next call.
        try:
            traced = jitted.trace(*args, **kwargs)
        except RuntimeError as error:
            if device.platform != "cuda" or "cudnn" not in str(error).lower():
                raise
            traced = None
        if traced is None:
            stack.enter_context(_with_cudnn(device))
            traced = jitted.trace(*args, **kwargs)

        def lower() -> Lowering:
            try:
                lowered = traced.lower(lowering_platforms=(device.platform,))
                return internals.lowering_of(lowered, traced.jaxpr)
            except RuntimeError as error:
                if "AbstractDevice" not in str(error):
                    raise
            with internals.on_abstract_device(device.kind, device.platform):
                again = jitted.trace(*args, **kwargs)
                lowered = again.lower(lowering_platforms=(device.platform,))
            return internals.lowering_of(lowered, again.jaxpr)

        return _without_devices(traced.jaxpr, device, lower)


def lowered_again(device: Device, lowering: Lowering) -> Lowering:
    """A program that was lowered for the device here."""
    if lowering.jaxpr is None:
        raise NotLowered(
            "JAX no longer has its jaxpr. Lower it inside the capture, or keep the jitted function "
            "in a variable."
        )
    return _without_devices(lowering.jaxpr, device, internals.relowering(lowering, device.platform))


class NotLowered(Error):
    """For a reason of ours or of the target's, and not a fault in the user's function."""


def _without_devices(jaxpr: Any, device: Device, lower: Callable[[], Lowering]) -> Lowering:
    """JAX refuses to lower some primitives without their devices, though it could."""
    names = {
        equation.primitive.name
        for each in internals.all_jaxprs(jaxpr)
        for equation in internals.opened(each)[0].eqns
    }
    attention = any(name.startswith(_CUDNN_ATTENTION) for name in names)
    if attention and device.capability < _CUDNN_ATTENTION_FROM:
        raise NotLowered(
            f"cuDNN attention needs an Ampere GPU or a newer one, which {device.name} is not. "
            'Use implementation="xla".'
        )
    needs_no_devices = (internals.needs_devices_slot(), lambda jaxpr: False)
    if callbacks := jaxpr_facts.callback_sites(jaxpr):
        try:
            with _replaced(
                needs_no_devices, (internals.lowering_backend_slot(), lambda *a, **k: None)
            ):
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
