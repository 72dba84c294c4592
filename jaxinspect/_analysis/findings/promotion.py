"""`dtype-promotion`: a narrow float that met a wider one, and made the work after it wide."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.findings.finding import (
    Finding,
    compiled_programs,
    is_backward,
    line_text,
    own_line,
    time_of,
)
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Computation, Instruction
from jaxinspect._model.shape import dtype_bits
from jaxinspect._units import size

_LEAST_BYTES = 64 << 10
_PRODUCTS = frozenset({"dot", "convolution"})
_BINARY = frozenset({"add", "subtract", "multiply", "divide", "maximum", "minimum", *_PRODUCTS})
_VIEWS = frozenset({"broadcast", "reshape", "transpose"})
_CAST_FIRST = re.compile(r"(astype|asarray|float(32|64)|convert_element_type)\(.*\)\s*[-+*/@]")
"""Frames differ by the column where an expression starts, so `x.astype(t) * w` has only one."""
_NUMPY = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}


class _Promotion(NamedTuple):
    line: Line
    narrow: Instruction
    on_the_left: bool
    wide: str
    products: list[Instruction]
    """The matmuls and convolutions that run wide because of it."""


def _float_bits(op: Instruction) -> int:
    return dtype_bits(op.shape.dtype) if op.shape.dtype.startswith(("f", "bf")) else 0


def _before_promotion(operand: Instruction, user: Instruction) -> Instruction:
    """A cast that the user wrote is an expression of its own, and so has another frame."""
    op = operand
    while op.opcode in _VIEWS:
        op = op.operands[0]
    widens = op.opcode == "convert" and _float_bits(op.operands[0]) < _float_bits(op)
    silent = widens and user_frame(op.frame) is user_frame(user.frame)
    return op.operands[0] if silent else operand


def _promotions_in(computation: Computation, *, is_entry: bool) -> Iterator[_Promotion]:
    users = defaultdict(list)
    for op in computation.instructions:
        for operand in op.operands:
            users[operand].append(op)
    reached: set[Instruction] = set()
    for op in computation.instructions:
        if op.opcode not in _BINARY or op in reached or is_backward(op.op_name):
            continue
        narrow, wide = sorted((_before_promotion(e, op) for e in op.operands), key=_float_bits)
        if not 0 < _float_bits(narrow) < _float_bits(wide) or (line := own_line(op)) is None:
            continue
        if narrow.shape.count * _float_bits(wide) // 8 < _LEAST_BYTES:
            continue
        # Follow it for as long as it stays wide and does not shrink to a sum.
        spread, pending = {op: None}, [op]
        while pending:
            for user in users[pending.pop()]:
                keeps = user.shape.dtype == wide.shape.dtype and user.opcode != "reduce"
                if user not in spread and (keeps or user is computation.root):
                    spread[user] = None
                    pending.append(user)
        products = [each for each in spread if each.opcode in _PRODUCTS]
        root = computation.root
        returned = is_entry and root in spread and root.shape.size_bytes >= _LEAST_BYTES
        if products or (returned and any(e.shape.dtype == wide.shape.dtype for e in _ends(root))):
            reached.update(spread)
            left = narrow is _before_promotion(op.operands[0], op)
            yield _Promotion(line, narrow, left, wide.shape.dtype, products)


def _ends(root: Instruction) -> list[Instruction]:
    return root.operands if root.opcode == "tuple" else [root]


def _promotions(static: Static) -> list[_Promotion]:
    module = static.unoptimized
    if module is None or len({_float_bits(op) for op in module.instructions()} - {0}) < 2:
        return []
    return [
        promotion
        for each in module.computations
        for promotion in _promotions_in(each, is_entry=each is module.entry)
    ]


def dtype_promotion(context: Context) -> Iterator[Finding]:
    for program in compiled_programs(context):
        static = program.static
        for line, narrow, on_the_left, wide, products in static.remember(_promotions):
            if on_the_left and _CAST_FIRST.search(context.source_line(*line) or ""):
                continue
            lines = {line, *filter(None, map(own_line, products))}
            ops = [op for op in static.ops if not op.called or op.opcode == "fusion"]
            ops = [op for op in ops if not lines.isdisjoint(static.line_shares(op))]
            was = narrow.shape.dtype
            extra = narrow.shape.count * dtype_bits(wide) // 8 - narrow.shape.size_bytes
            effect = "the result stays that wide"
            if products:
                effect = f"the matmul at {line_text(context, own_line(products[0]))} runs in {wide}"
            yield Finding(
                program=program,
                op=ops[0].name if ops else None,
                line=line,
                message=f"`{narrow.shape.text()}` meets an {wide} value here and is silently "
                f"promoted to {wide}, so {effect}.",
                fix=f"Cast the other operand with `.astype(jnp.{_NUMPY.get(was, was)})`, or give "
                "the layer that dtype. A Python number keeps an array's type; NumPy's do not.",
                evidence=f"The array grows by {size(extra)}. Matmuls and convolutions in {wide} "
                f"after it: {len(products)}.",
                cost_us=time_of(context, program, ops),
                cost_bytes=extra,
            )
