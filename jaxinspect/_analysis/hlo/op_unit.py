"""Which of a device's units does an op's arithmetic, and so which peak it is held against."""

from jaxinspect._analysis.custom_calls.call import Call
from jaxinspect._analysis.custom_calls.describe import describe
from jaxinspect._analysis.custom_calls.solvers import solver_name
from jaxinspect._analysis.hlo.attribution import fused
from jaxinspect._analysis.hlo.opcodes import PRODUCTS
from jaxinspect._formats.hlo.to_text import options
from jaxinspect._model.hlo import Instruction

_DOUBLE = ("f64", "c128")


def unit_of(instruction: Instruction) -> str:
    """One of `chips.UNITS`."""
    if instruction.opcode == "custom-call":
        dtype = describe(instruction).dtype
        return _matrix_unit(dtype, instruction) if dtype else "vector"
    inside = list(fused(instruction)) if instruction.opcode == "fusion" else [instruction]
    for each in inside:
        if each.opcode == "custom-call":  # XLA fuses a GEMM with the slices that it reads.
            return unit_of(each)
        if each.opcode in PRODUCTS and each.operands:
            return _matrix_unit(each.operands[0].shape.dtype, each)
    return "vector-f64" if any(each.shape.dtype in _DOUBLE for each in inside) else "vector"


def _matrix_unit(dtype: str, product: Instruction) -> str:
    if dtype in _DOUBLE:
        return "f64"
    if dtype in ("f32", "c64"):
        return "f32-highest" if _keeps_all_bits(product) else "f32"
    if dtype in ("f16", "bf16"):
        return "f16"
    if dtype[1:] in ("16", "32", "64"):
        return "vector"
    return "f8" if dtype.startswith("f") else "8-bit"


def _keeps_all_bits(product: Instruction) -> bool:
    """Whether float32 operands are multiplied as they are. Solvers never round theirs."""
    given = options(product)
    asked = f"{given.get('operand_precision')} {given.get('algorithm')}"
    if product.opcode == "custom-call":
        call = Call(product, None)
        if solver_name(call):
            return True
        asked += str(call.config.get("gemm_backend_config", call.config).get("precision_config"))
    return "highest" in asked.lower() or "dot_f32_f32_f32" in asked.lower()
