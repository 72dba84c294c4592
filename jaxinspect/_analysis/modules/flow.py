"""A module as one flat list of the instructions that compute, each with those that it reads.

Fusions, calls, tuples and loops are looked through. A loop's body and each branch appear once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from jaxinspect._model.hlo import Computation, Instruction, Module

_HANDS_ON = frozenset({"opt-barrier", "bitcast", "copy-done", "all-gather-done", "all-reduce-done"})
_ONE_FOR_EACH = frozenset(
    {"all-gather", "all-reduce", "all-reduce-start", "reduce-scatter", "all-gather-start"}
)
"""XLA combines these over many arrays, which have nothing to do with each other."""


@dataclass(eq=False, slots=True)
class Node:
    instruction: Instruction
    inputs: list["Node"]
    within: tuple[Instruction, ...]
    """The loops, calls and the fusion around it, outermost first."""


_Value = Node | list["_Value"]


@dataclass
class Flow:
    parameters: list[Node] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    """Inputs come first."""


def flow_of(module: Module) -> Flow:
    flow = Flow()

    def parameter(instruction: Instruction) -> _Value:
        made = [Node(instruction, [], ()) for _ in instruction.shape.elements or (None,)]
        flow.parameters += made
        return list(made) if instruction.shape.elements else made[0]

    _walk(flow.nodes, module.entry, [parameter(each) for each in module.entry.parameters], ())
    return flow


def _walk(
    nodes: list[Node], body: Computation, given: list[_Value], within: tuple[Instruction, ...]
) -> _Value:
    known: dict[Instruction, _Value] = {}
    for op in body.instructions:
        opcode, operands = op.opcode, [known[each] for each in op.operands]
        if opcode == "parameter":
            known[op] = _element(given, op.attributes.get("parameter_number", 0))
        elif opcode in ("tuple", "constant"):
            known[op] = operands
        elif opcode == "get-tuple-element":
            known[op] = _element(operands[0], op.attributes["tuple_index"])
        elif opcode in ("fusion", "call", "while", "async-start") and op.called:
            known[op] = _walk(nodes, op.called[0], operands, (*within, op))
        elif opcode == "conditional" and op.called:
            for branch, operand in zip(op.called, operands[1:], strict=False):
                known[op] = _walk(nodes, branch, [operand], (*within, op))
        elif opcode in (*_HANDS_ON, "async-done") and operands:
            known[op] = operands[0]
        elif opcode in _ONE_FOR_EACH and len(operands) > 1:
            made = [Node(op, list(_leaves(each)), within) for each in operands]
            nodes += made
            known[op] = list(made)
        else:
            known[op] = node = Node(op, list(_leaves(operands)), within)
            nodes.append(node)
    return known.get(body.root, [])


def _element(value: _Value, index: int) -> _Value:
    if isinstance(value, Node):
        return value
    return value[index] if index < len(value) else []


def _leaves(value: _Value) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    else:
        for each in value:
            yield from _leaves(each)
