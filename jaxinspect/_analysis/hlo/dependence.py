"""Whether one instruction uses another's result."""

from collections.abc import Iterator

from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.shape import ShapeIndex

Part = tuple[Instruction, ShapeIndex]
"""An instruction's result, or one element of it."""

_DEEPEST_INDEX = 32


def depends_on(static: Static, user: Instruction, source: Instruction) -> bool:
    pending = list(_sources(static, user, ()))
    seen = set(pending)
    while pending:
        instruction, index = pending.pop()
        if instruction is source:
            return True
        for part in _sources(static, instruction, index):
            if part not in seen:
                seen.add(part)
                pending.append(part)
    return False


def _sources(static: Static, op: Instruction, index: ShapeIndex) -> Iterator[Part]:
    opcode, operands = op.opcode, op.operands
    if opcode == "get-tuple-element" and operands:
        yield operands[0], (op.attributes.get("tuple_index", 0), *index)[:_DEEPEST_INDEX]
    elif opcode == "tuple" and index and index[0] < len(operands):
        yield operands[index[0]], index[1:]
    elif opcode == "parameter":
        yield from _arguments(static, op, index)
    elif opcode in ("while", "opt-barrier") and operands:
        yield operands[0], index
        yield from ((body.root, index) for body in op.called[:1])
        yield from ((condition.root, ()) for condition in op.called[1:])
    elif opcode in ("call", "conditional") and index:
        yield from ((called.root, index) for called in op.called)
        yield from ((choice, ()) for choice in operands[: opcode == "conditional"])
    else:
        yield from ((operand, ()) for operand in operands)
        yield from ((called.root, ()) for called in op.called)


def _arguments(static: Static, parameter: Instruction, index: ShapeIndex) -> Iterator[Part]:
    computation = static.attribution.parent[parameter]
    caller = static.attribution.caller.get(computation)
    if caller is None:
        return
    number = parameter.attributes.get("parameter_number", 0)
    if caller.opcode == "while":
        yield caller.called[0].root, index
    elif caller.opcode == "conditional":
        number = caller.called.index(computation) + 1
    elif caller.opcode not in ("call", "fusion", "async-start"):
        return  # A reducer or a comparator, which several ops may share.
    yield from ((operand, index) for operand in caller.operands[number : number + 1])
