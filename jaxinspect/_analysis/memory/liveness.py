"""When each value is alive, by the rules of XLA's own live ranges.

The buffer assignment lists every position that defines a value, a loop's carried values included.
All other positions only pass a value on, so one walk over the schedule finds every use.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from jaxinspect._analysis.hlo.attribution import PLUMBING
from jaxinspect._model.hlo import Allocation, BufferAssignment, Computation, Instruction, Module
from jaxinspect._model.shape import Shape, ShapeIndex

_PASSES_ON = frozenset(
    {
        "bitcast",
        "add-dependency",
        "domain",
        "opt-barrier",
        "copy",
        "all-reduce-done",
        "async-update",
    }
)
_TAKES_ELEMENT = {
    "copy-done": 0,
    "async-done": 1,
    "all-gather-done": 1,
    "collective-permute-done": 1,
}


@dataclass(slots=True, eq=False)
class Value:
    instruction: Instruction
    index: ShapeIndex
    allocation: Allocation
    offset: int
    size: int
    start: int = -1
    """Negative for a value outside the schedule, such as one inside a reducer."""
    end: int = -1
    last_use: Instruction | None = None
    carries: "Value | None" = None
    """For a loop's state or a branch's result: the value that is written into it."""
    is_output: bool = False


Tree = tuple[Value | None, tuple["Tree", ...]]
"""The value at a position, and those of its tuple elements."""

_NOTHING: Tree = (None, ())


def _values(tree: Tree) -> Iterator[Value]:
    pending = [tree]
    while pending:
        value, elements = pending.pop()
        if value is not None:
            yield value
        pending += elements


def _element(tree: Tree, position: int) -> Tree:
    return tree[1][position] if position < len(tree[1]) else _NOTHING


def _extend(tree: Tree, step: int, user: Instruction | None = None) -> None:
    value = tree[0]
    if value is not None:
        if step > value.end:
            value.end = step
        if user is not None:
            value.last_use = user
    for element in tree[1]:
        _extend(element, step, user)


def _link(tree: Tree, source: Tree, *defined_by: Instruction) -> None:
    value = tree[0]
    if value is not None and value.instruction in defined_by and value is not source[0]:
        value.carries = value.carries or source[0]
    for ours, theirs in zip(tree[1], source[1], strict=False):
        _link(ours, theirs, *defined_by)


class Liveness:
    def __init__(self, module: Module, assignment: BufferAssignment) -> None:
        self.schedule: list[Instruction] = []
        """Flattened: a loop's condition and body, and each branch, come once before their op."""
        self.values: list[Value] = []
        by_name = {each.name: each for each in module.unfused()}
        self._defined: dict[Instruction, dict[ShapeIndex, Value]] = {}
        for allocation in assignment.allocations:
            for placed in allocation.placements:
                if (instruction := by_name.get(placed.op)) is not None:
                    value = Value(instruction, placed.index, allocation, placed.offset, placed.size)
                    self._defined.setdefault(instruction, {})[placed.index] = value
        self._trees: dict[Instruction, Tree] = {}
        self._steps: dict[Instruction, int] = {}
        self._started_by: dict[Instruction, list[Value]] = {}
        for value in _values(self._walk(module.entry, [])):
            value.is_output = True
        self._follow_heap_traces(assignment, by_name)
        for value in self.values:
            value.end = min(value.end, len(self.schedule) - 1)

    def _walk(self, computation: Computation, arguments: list[Tree]) -> Tree:
        if computation.root in self._trees:
            return self._trees[computation.root]
        first = len(self.schedule)
        for instruction in computation.instructions:
            operands = [self._trees.get(each, _NOTHING) for each in instruction.operands]
            given = self._passed_on(instruction, operands, arguments)
            step = self._steps[instruction] = len(self.schedule)
            self.schedule.append(instruction)
            tree = given
            if defined := self._defined.get(instruction):
                for value in defined.values():
                    value.start = first if instruction.opcode == "parameter" else step
                self.values += defined.values()
                tree = _overlay(instruction.shape, (), defined, given)
            self._trees[instruction] = tree
            _extend(tree, step)
            self._use(instruction, operands, step)
        result = self._trees.get(computation.root, _NOTHING)
        _extend(result, len(self.schedule))
        return result

    def _passed_on(self, op: Instruction, operands: list[Tree], arguments: list[Tree]) -> Tree:
        opcode = op.opcode
        if opcode == "parameter":
            number = op.attributes.get("parameter_number", 0)
            return arguments[number] if number < len(arguments) else _NOTHING
        if opcode == "tuple":
            return None, tuple(operands)
        if opcode == "call" and op.called:
            return self._walk(op.called[0], operands)
        if opcode == "async-start" and op.called:
            before = len(self.values)
            result = self._walk(op.called[0], operands)
            self._started_by[op] = self.values[before:]
            return None, ((None, tuple(operands)), result)
        if not operands:
            return _NOTHING
        if opcode == "get-tuple-element":
            return _element(operands[0], op.attributes.get("tuple_index", 0))
        if opcode == "while":
            for computation in reversed(op.called):
                self._walk(computation, operands)
            return operands[0]
        if opcode == "conditional":
            pairs = zip(op.called, operands[1:], strict=False)
            return next(iter([self._walk(branch, [given]) for branch, given in pairs]), _NOTHING)
        if opcode in _PASSES_ON:
            return operands[0]
        if opcode in _TAKES_ELEMENT:
            return _element(operands[0], _TAKES_ELEMENT[opcode])
        if opcode == "copy-start":
            return None, (_NOTHING, operands[0])
        if opcode in ("all-gather-start", "collective-permute-start", "send"):
            several = op.shape.is_tuple and op.shape.elements[0].is_tuple and len(operands) > 1
            return None, ((None, tuple(operands)) if several else operands[0],)
        if opcode == "recv-done":
            return None, (_element(operands[0], 0),)
        return _NOTHING

    def _use(self, op: Instruction, operands: list[Tree], step: int) -> None:
        opcode = op.opcode
        if opcode == "get-tuple-element" and operands:
            _extend((operands[0][0], ()), step)
        elif opcode == "while" and operands and op.called:
            # The initial state is needed only until the body begins.
            state = op.called[0].parameters
            _extend(operands[0], self._steps[state[0]] if state else step)
            written = self._trees.get(op.called[0].root, _NOTHING)
            for holder in (op, *(each for called in op.called for each in called.parameters)):
                _link(self._trees[holder], written, holder)
        elif opcode != "call":
            user = None if opcode in PLUMBING or opcode == "conditional" else op
            for tree in operands:
                _extend(tree, step, user)
            for branch in op.called if opcode == "conditional" else ():
                _link(self._trees[op], self._trees.get(branch.root, _NOTHING), op)
            if opcode == "async-done":
                self._end_async(op, step)

    def _end_async(self, done: Instruction, step: int) -> None:
        start = done
        while start not in self._started_by and start.operands:
            start = start.operands[0]
        for value in self._started_by.get(start, ()):
            value.end = max(value.end, step)

    def _follow_heap_traces(
        self, assignment: BufferAssignment, by_name: Mapping[str, Instruction]
    ) -> None:
        """A trace shows how long XLA held a value, also through ops whose rules we do not know."""
        for trace in assignment.heap_traces:
            now = -1
            for event in trace:
                instruction = by_name.get(event.op)
                value = self._defined.get(instruction, {}).get(event.index) if instruction else None
                if value is None or value.start < 0:
                    continue
                if event.kind != "free":
                    now = max(now, value.start)
                elif value.end < now:
                    value.end = now


def _overlay(
    shape: Shape, index: ShapeIndex, defined: dict[ShapeIndex, Value], given: Tree
) -> Tree:
    elements = tuple(
        _overlay(element, (*index, position), defined, _element(given, position))
        for position, element in enumerate(shape.elements)
    )
    return defined.get(index) or given[0], elements
