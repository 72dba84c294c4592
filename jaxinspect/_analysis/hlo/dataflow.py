"""Which ops of one computation feed which, seen through the instructions that do no work."""

from collections.abc import Callable

from jaxinspect._analysis.hlo.attribution import PLUMBING
from jaxinspect._model.hlo import Computation, Instruction


def is_plumbing(op: Instruction) -> bool:
    """Parameters do no work either, but the data flow starts from them."""
    return op.opcode in PLUMBING and op.opcode != "parameter"


class DataFlow:
    """A control dependency counts like an operand."""

    def __init__(
        self, computation: Computation, skipped: Callable[[Instruction], bool] = is_plumbing
    ) -> None:
        self.ops: list[Instruction] = []
        """Producers first."""
        self.producers: dict[Instruction, list[Instruction]] = {}
        self.users: dict[Instruction, list[Instruction]] = {}
        stands_for: dict[Instruction, list[Instruction]] = {}
        for op in computation.instructions:
            sources = (each for read in _inputs(op) for each in stands_for.get(read, ()))
            producers = list(dict.fromkeys(sources))
            if skipped(op):
                stands_for[op] = producers
                continue
            stands_for[op] = [op]
            self.ops.append(op)
            self.producers[op], self.users[op] = producers, []
            for producer in producers:
                self.users[producer].append(op)


def _inputs(op: Instruction) -> list[Instruction]:
    """An element of a tuple comes from that element's producer alone."""
    element = op.attributes.get("tuple_index")
    if element is not None and op.operands and op.operands[0].opcode == "tuple":
        return op.operands[0].operands[element : element + 1]
    return op.operands + op.control_predecessors
