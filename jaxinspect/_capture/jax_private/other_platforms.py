"""Lowering for a platform that is not here."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from jaxinspect._capture.jax_private.lowerings import Lowering, prunes_first
from jaxinspect._capture.jax_private.names import Slot, find, slot_of


def lowering_backend_slot() -> Slot:
    return slot_of("interpreters.mlir", "ModuleContext.get_backend")


def needs_devices_slot() -> Slot:
    return slot_of("dispatch", "jaxpr_has_prim_requiring_devices")


def cudnn_answers(
    version: tuple[int, int], capability: tuple[int, int]
) -> list[tuple[Slot, Callable[..., Any]]]:
    """Stand-ins for the functions by which cuDNN attention asks about the library and the GPU."""

    def parsed(text: str) -> tuple[int, ...]:
        return tuple(map(int, text.split(".")))

    answers: dict[str, Callable[..., Any]] = {
        "check_cudnn_version": lambda: version[0] * 10_000 + version[1] * 100,
        "check_compute_capability": lambda least: capability >= parsed(least),
        "is_cuda_compute_capability_equal": lambda other: capability == parsed(other),
    }
    module = "cudnn.fused_attention_stablehlo"
    return [(slot_of(module, name), answer) for name, answer in answers.items()]


def on_abstract_device(kind: str, platform: str) -> AbstractContextManager[None]:
    """Newer Pallas asks, while it is traced and lowered, which device it is for."""
    mesh = find("mesh")
    device = mesh.AbstractDevice(kind, None, platform)
    now = mesh.get_abstract_mesh()
    with_device = mesh.AbstractMesh(
        now.axis_sizes, now.axis_names, now.axis_types, abstract_device=device
    )
    return mesh.use_abstract_mesh(with_device)  # type: ignore[no-any-return]


def relowering(lowering: Lowering, platform: str) -> Callable[[], Lowering]:
    """A function that lowers the same jaxpr, shardings and donation for `platform`."""
    details = lowering.computation.compile_args
    operands, unspecified = lowering.jaxpr_inputs(), find("sharding_impls", "UNSPECIFIED")
    results = len(lowering.jaxpr.out_avals)

    def lower() -> Lowering:
        computation = find("interpreters.pxla", "lower_sharding_computation")(
            lowering.jaxpr,
            "jit",
            lowering.name,
            tuple(each.requested or unspecified for each in operands),
            tuple(details["out_shardings"][:results]),
            (None,) * len(operands),
            (None,) * results,
            tuple(each.donated for each in operands),
            **_which_are_kept(lowering),
            context_mesh=details["context_mesh"] or find("mesh", "empty_concrete_mesh"),
            compiler_options_kvs=lowering.computation._compiler_options_kvs,
            lowering_platforms=(platform,),
            lowering_parameters=find("interpreters.mlir", "LoweringParameters")(),
            pgle_profiler=None,
        )
        return Lowering(lowering.jaxpr, computation)

    return lower


def _which_are_kept(lowering: Lowering) -> dict[str, Any]:
    """How `lower_sharding_computation` is told about unused and mutable arguments."""
    hoisted, details = lowering.hoisted, lowering.computation.compile_args
    given = lowering.inputs()[hoisted:]
    if not prunes_first():
        return {"keep_unused": all(each.place is not None for each in given)}
    names = lowering.debug_info._replace(arg_names=tuple(each.path for each in given))
    avals, aliases, mutated = tuple(each.aval for each in given), None, details["mut"]
    if mutated is not None:
        places = tuple(None if each is None else each - hoisted for each in mutated.out_mut)
        mutated, written = mutated._replace(out_mut=places), {at: n for n, at in enumerate(places)}
        aliases = tuple(map(written.get, range(len(lowering.jaxpr.in_avals))))
    return {
        "all_args_info": details["all_args_info"]._replace(in_avals=avals, debug_info=names),
        "kept_var_idx": frozenset(n for n, each in enumerate(given) if each.place is not None),
        "inout_aliases": aliases,
        "mut": mutated,
    }
