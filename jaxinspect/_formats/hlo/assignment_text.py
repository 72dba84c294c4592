"""A dump's `*-buffer-assignment.txt` to the model."""

import re
from pathlib import Path

from jaxinspect._formats.files import read_file
from jaxinspect._formats.hlo.checks import check_assignment
from jaxinspect._formats.hlo.syntax import numbers
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._formats.text import decode, head_text
from jaxinspect._model.hlo import Allocation, BufferAssignment, Module, Placement

_START = "BufferAssignment:"
_ALLOCATION = re.compile(r"allocation (\d{1,9}):(?: 0x\w+,)? size (\d{1,19})(.*)")
_VALUE = re.compile(
    r"value: <\d+ ([\w.\-]++)(?: ?\{([\d,]*)\})?[^>]*> \(size=(\d{1,19}),offset=(\d{1,19})\)"
)


def is_assignment_text(head: bytes) -> bool:
    return head_text(head).lstrip().startswith(_START)


def read_assignment_file(path: Path) -> str:
    """The part of the file that matters, checked."""
    text = decode(read_file(path, text=True)).replace("\r\n", "\n").partition("\nUsed values:")[0]
    read_assignment_text(text)
    return text


def read_assignment_text(text: str, module: Module | None = None) -> BufferAssignment:
    """It has no heap traces. Values of instructions that `module` lacks are left out."""
    names = None if module is None else {each.name for each in module.unfused()}
    allocations: list[Allocation] = []
    for line in text.partition("\nUsed values:")[0].splitlines():
        line = line.strip()
        if match := _ALLOCATION.match(line):
            flags = re.sub(r"\|[^|]*\|", "", match[3])
            parameter = re.search(r", parameter (\d{1,9})", flags)
            color = re.search(r", color (\d{1,9})", flags)
            allocations.append(
                Allocation(
                    index=int(match[1]),
                    size=int(match[2]),
                    parameter=int(parameter[1]) if parameter else None,
                    live_out="maybe-live-out" in flags,
                    constant=", constant" in flags,
                    thread_local="thread-local" in flags,
                    color=int(color[1]) if color else 0,
                )
            )
        elif allocations and (match := _VALUE.match(line)) and (names is None or match[1] in names):
            placement = Placement(match[1], numbers(match[2] or ""), int(match[4]), int(match[3]))
            allocations[-1].placements.append(placement)
    if not allocations and _START not in text:
        raise Malformed("the buffer assignment lists no allocations")
    return check_assignment(BufferAssignment(allocations))
