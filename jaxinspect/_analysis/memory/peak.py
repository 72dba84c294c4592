"""The buffers of one program, and the bytes alive at each step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jaxinspect._analysis.memory.liveness import Liveness, Value
from jaxinspect._model.code import Code
from jaxinspect._model.hlo import Allocation, BufferAssignment, Instruction, Module
from jaxinspect._model.shape import Shape, ShapeIndex
from jaxinspect._model.trace import Ints

_HOST_SPACE = 5
_TPU_SPACES = {1: "vmem", 2: "sflag", 3: "cmem", 4: "smem"}


@dataclass(slots=True, eq=False)
class Buffer:
    instruction: Instruction
    index: ShapeIndex
    shape: Shape
    size: int
    kind: str
    space: str
    allocation: int
    offset: int
    start: int
    end: int
    producer: Instruction
    """The op whose line it gets: for a loop's state, the op in the body that writes it."""
    last_use: Instruction | None
    donated: bool = False
    path: str | None = None
    """The pytree path of an argument or a result."""
    at_peak: bool = False


@dataclass(eq=False)
class Memory:
    schedule: list[Instruction]
    buffers: list[Buffer]
    segments: Ints
    """Rows of (buffer, first step, last step). Where buffers share bytes, only one is listed at
    each step, so the sizes of a step's device segments add up to its `live_bytes`."""
    live_bytes: Ints
    allocations: list[Allocation]
    total_bytes: int
    argument_bytes: int
    output_bytes: int
    temp_bytes: int
    alias_bytes: int

    @property
    def peak_step(self) -> int:
        return int(self.live_bytes.argmax())

    @property
    def peak_bytes(self) -> int:
        return int(self.live_bytes.max())


def analyse(code: Code, module: Module, assignment: BufferAssignment) -> Memory:
    liveness = Liveness(module, assignment)
    steps = len(liveness.schedule)
    spaces = {each: _space(each.color, code) for each in assignment.allocations}
    buffers = _buffers(code, module, liveness, spaces)
    segments = np.array(list(_segments(buffers)), dtype=np.int64).reshape(-1, 3)
    sizes = np.array([each.size * (each.space == "device") for each in buffers], dtype=np.int64)
    changes = np.zeros(steps + 1, dtype=np.int64)
    np.add.at(changes, segments[:, 1], sizes[segments[:, 0]])
    np.subtract.at(changes, segments[:, 2] + 1, sizes[segments[:, 0]])
    live_bytes = changes[:steps].cumsum()
    peak = live_bytes.argmax()
    for position in segments[(segments[:, 1] <= peak) & (peak <= segments[:, 2]), 0]:
        buffers[position].at_peak = True

    on_device = [each for each in assignment.allocations if spaces[each] == "device"]
    arguments = [each for each in on_device if each.parameter is not None]
    scratch = [each for each in on_device if each.parameter is None and not each.live_out]
    return Memory(
        liveness.schedule,
        buffers,
        segments,
        live_bytes,
        assignment.allocations,
        total_bytes=sum(each.size for each in on_device),
        argument_bytes=sum(each.size for each in arguments),
        output_bytes=sum(each.size for each in on_device if each.live_out),
        temp_bytes=sum(each.size for each in scratch if not (each.constant or each.thread_local)),
        alias_bytes=sum(each.size for each in arguments if each.live_out),
    )


def _space(color: int, code: Code) -> str:
    """A GPU's other colours are pools in the same memory; a TPU's are memories on the chip."""
    if color == _HOST_SPACE:
        return "host"
    return (
        _TPU_SPACES.get(color, f"space {color}") if color and code.platform == "tpu" else "device"
    )


def _buffers(
    code: Code, module: Module, liveness: Liveness, spaces: dict[Allocation, str]
) -> list[Buffer]:
    last = len(liveness.schedule) - 1
    parameters = module.entry.parameters
    numbers = {parameter: number for number, parameter in enumerate(parameters)}
    tupled = len(parameters) == 1 and parameters[0].shape.is_tuple
    paths = {each.parameter: each.path for each in code.arguments}
    donated = {(alias.parameter, alias.parameter_index) for alias in module.aliases}
    buffers = []
    for value in liveness.values:
        if value.allocation.thread_local:
            continue
        op = value.instruction
        buffer = Buffer(
            op,
            value.index,
            _shape_at(op.shape, value.index),
            value.size,
            "output" if value.is_output else "temp",
            spaces[value.allocation],
            value.allocation.index,
            value.offset,
            value.start,
            value.end,
            _producer(value),
            value.last_use,
        )
        if op in numbers:
            buffer.kind, buffer.start, buffer.end = "argument", 0, last
            buffer.donated = (numbers[op], value.index) in donated
            number = (value.index or (-1,))[0] if tupled else numbers[op]
            buffer.path = paths.get(number) or op.op_name.replace("\\'", "'") or None
        elif op.opcode == "constant" and value.allocation.constant:
            buffer.kind, buffer.start, buffer.end = "constant", 0, last
        buffers.append(buffer)
    return buffers


def _shape_at(shape: Shape, index: ShapeIndex) -> Shape:
    try:
        return shape.at(index)
    except IndexError:  # The assignment is of another module.
        return shape


def _producer(value: Value) -> Instruction:
    seen = {value}
    while value.carries is not None and value.carries not in seen:
        seen.add(value := value.carries)
    return value.instruction


def _segments(buffers: Sequence[Buffer]) -> Iterator[tuple[int, int, int]]:
    """XLA lets values that are alive together overlap only if they begin at the same byte."""
    slots: dict[tuple[int, int], list[int]] = defaultdict(list)
    for position, buffer in enumerate(buffers):
        slots[buffer.allocation, buffer.offset].append(position)

    def claim(position: int) -> tuple[int, bool, int, int]:
        buffer = buffers[position]
        return buffer.size, buffer.kind == "argument", buffer.start, position

    for positions in slots.values():
        if len(positions) == 1:
            yield positions[0], buffers[positions[0]].start, buffers[positions[0]].end
            continue
        events = [(buffers[each].start, True, each) for each in positions]
        events += [(buffers[each].end + 1, False, each) for each in positions]
        alive: set[int] = set()
        owner, since = None, 0
        for step, begins, position in sorted(events):
            (alive.add if begins else alive.discard)(position)
            if (best := max(alive, key=claim, default=None)) != owner:
                if owner is not None and step > since:
                    yield owner, since, step - 1
                owner, since = best, step
