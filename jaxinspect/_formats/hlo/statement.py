"""One instruction's text, without its module: how a TPU's trace names an op."""

import re

from jaxinspect._formats.hlo.syntax import (
    COMMENT,
    closing,
    read_shape,
    split_commas,
    split_options,
)
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._model.hlo import Instruction

_HEAD = re.compile(r"%?([\w.\-]+) = (?=\(|\w+\[)")
_ARRAY_SHAPE = re.compile(r"\w+\[[^\]]*\](?:\{[^{}]*\})?")
_OPCODE = re.compile(r" ([a-z][\w\-]*)\(")


def read_statement(text: str) -> Instruction | None:
    """`%b = f32[8] sine(f32[8] %a)`, or None for other text. Its operands are parameters with
    their names and shapes, and it calls nothing."""
    head = _HEAD.match(text)
    if head is None:
        return None
    try:
        array = _ARRAY_SHAPE.match(text, head.end())
        shape_end = array.end() if array else closing(text, head.end())
        opcode = _OPCODE.match(text, shape_end)
        if opcode is None:
            return None
        instruction = Instruction(head[1], opcode[1], read_shape(text[head.end() : shape_end]))
    except Malformed:
        return None
    try:
        end = closing(text, opcode.end() - 1)
        parts = split_commas(COMMENT.sub("", text[opcode.end() : end - 1]))
        instruction.operands = [
            Instruction(name.removeprefix("%"), "parameter", read_shape(shape))
            for shape, _, name in (part.rpartition(" ") for part in parts)
        ]
    except Malformed:  # The profiler cuts a long text short.
        return instruction
    instruction.raw = text[end:]
    if target := split_options(text[end:]).get("custom_call_target"):
        instruction.attributes["custom_call_target"] = target.strip('"')
    return instruction
