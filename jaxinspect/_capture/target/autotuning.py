"""Where a real GPU's autotuner would choose otherwise than XLA does without one.

With no device to time them on, XLA gives each matrix product to Triton, which converts operands
as it reads them. On a device cuBLAS wins the large products, and needs the converted operands in
memory: 4 GB more, for a float32 activation times the bfloat16 weights of a large vocabulary.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from jaxinspect._capture.jax_private.compiling import option_values
from jaxinspect._capture.jax_private.lowerings import Lowering
from jaxinspect._capture.jax_private.names import JAX_VERSION
from jaxinspect._capture.target.devices import Device
from jaxinspect._capture.target.process import Result, compile_in_child
from jaxinspect._formats.hlo.from_proto import read_module
from jaxinspect._model.hlo import Instruction

_WAYS_TO_CUBLAS: tuple[dict[str, str | bool], ...] = (
    {
        "xla_gpu_experimental_autotune_backends": (
            "CUBLASLT_FISSION,CUBLASLT,NATIVE_EMITTER,BLOCK_LEVEL_EMITTER,CUDNN"
        )
    },
    {"xla_gpu_enable_triton_gemm": False},
)
"""The most faithful first. The first takes Triton's fusions apart again, as
the autotuner does, but older compilers lack it. The second never forms them."""

_NEGLIGIBLE_BYTES = 16 << 20
_NO_BUFFER = ("parameter", "bitcast", "constant", "broadcast", "iota")


def compile_as_if_tuned(device: Device, lowerings: Sequence[Lowering]) -> list[Result]:
    """Where cuBLAS would need more memory, compile once more with it and keep the larger."""
    results = compile_in_child(device, lowerings)
    doubtful = [
        at
        for at, result in enumerate(results)
        if device.platform == "cuda" and not _user_chose(lowerings[at]) and _spares_memory(result)
    ]
    for options in _WAYS_TO_CUBLAS[1:] if JAX_VERSION < (0, 10) else _WAYS_TO_CUBLAS:
        if not doubtful:
            break
        again = compile_in_child(device, [lowerings[at] for at in doubtful], **options)
        second = dict(zip(doubtful, again, strict=True))
        doubtful = [at for at, result in second.items() if result.error is not None]
        for at, result in second.items():
            if result.error is None and result.temp_bytes > results[at].temp_bytes:
                results[at] = replace(result, cublas=True)
    return results


def _user_chose(lowering: Lowering) -> bool:
    given = option_values(lowering, {})["overrides"]
    return any(options.keys() & given for options in _WAYS_TO_CUBLAS)


def _spares_memory(result: Result) -> bool:
    """Whether a fusion has a product that cuBLAS would win, and spares it a large array."""
    if result.code is None or result.code.hlo_proto is None:
        return False
    for fusion in read_module(result.code.hlo_proto).unfused():
        if fusion.opcode != "fusion":
            continue
        inside = _inside(fusion)
        if any(each.opcode == "dot" and _cublas_wins(each) for each in inside):
            made = [each for each in inside if each.opcode not in _NO_BUFFER]
            spared = sum(each.shape.size_bytes for each in made) - fusion.shape.size_bytes
            if spared > _NEGLIGIBLE_BYTES:
                return True
    return False


def _inside(fusion: Instruction) -> list[Instruction]:
    found = []
    for each in fusion.called[0].instructions:
        found += _inside(each) if each.opcode == "fusion" else [each]
    return found


def _cublas_wins(dot: Instruction) -> bool:
    """The limits are fitted to an H100's choices. Triton wins where a short side, such as a head
    of attention, leaves the product bound by memory, unless the sums are very long."""
    axes, (left, right) = dot.attributes["dot"], (each.shape for each in dot.operands[:2])
    inner = math.prod(left.dims[axis] for axis in axes.lhs_contracting)
    batch = math.prod(left.dims[axis] for axis in axes.lhs_batch)
    shortest = min(inner, *(each.count // max(inner * batch, 1) for each in (left, right)))
    return shortest > 256 or (shortest >= 128 and inner * shortest >= 1 << 20)
