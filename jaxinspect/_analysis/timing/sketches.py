"""What an op's events say of it, for a trace that has no HLO.

A TPU's events hold the instruction's text, its source lines and XLA's count of its work. A GPU's
hold only JAX's name for it.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from jaxinspect._analysis.hlo.opcodes import CONTAINERS
from jaxinspect._formats.hlo.statement import read_statement
from jaxinspect._formats.limits import MAX_NESTING
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Computation, Frame, Instruction
from jaxinspect._model.trace import Events

_TEXTS = ("long_name", "hlo_category", "tf_op", "name", "source", "source_stack")
_COUNTS = ("model_flops", "flops", "bytes_accessed")
_PLACE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?")


@dataclass(frozen=True)
class Sketch:
    instruction: Instruction | None
    op_name: str
    frame: Frame | None
    """The user's line."""
    flops: int | None
    bytes_accessed: int | None


def sketches(events: Events) -> list[Sketch]:
    """One for each event."""
    events.prefetch(*_TEXTS, *_COUNTS)
    texts = {stat: _texts(events, stat) for stat in _TEXTS}
    counts = {stat: _counts(events, stat) for stat in _COUNTS}
    return [
        _sketch(
            events.names[name],
            {stat: column[at] for stat, column in texts.items()},
            {stat: column[at] for stat, column in counts.items()},
        )
        for at, name in enumerate(events.name.tolist())
    ]


def _texts(events: Events, stat: str) -> list[str]:
    codes, values = events.texts(stat)
    return [values[code] if code >= 0 else "" for code in codes.tolist()]


def _counts(events: Events, stat: str) -> list[int | None]:
    values, present = events.integers(stat)
    pairs = zip(values.tolist(), present.tolist(), strict=True)
    return [value if has and value >= 0 else None for value, has in pairs]


def _sketch(event_name: str, texts: dict[str, str], counts: dict[str, int | None]) -> Sketch:
    op = read_statement(texts["long_name"] or event_name)
    flops = counts["flops"] if counts["model_flops"] is None else counts["model_flops"]
    size = counts["bytes_accessed"]
    if op and op.opcode in CONTAINERS:
        flops = size = None  # The ops inside have events of their own.
    elif op and op.opcode == "custom-call":
        flops, size = flops or None, size or None  # XLA writes 0 for a kernel that states none.
    elif op and op.opcode in ("fusion", "async-start"):
        _add_inner(op, texts["hlo_category"])
    # A GPU's `tf_op` is only the word `XlaModule:`.
    op_name = texts["name"] or (texts["tf_op"].rstrip(":") if op else "")
    return Sketch(op, op_name, _line(texts["source"], texts["source_stack"]), flops, size)


def _add_inner(op: Instruction, category: str) -> None:
    """Put inside an op what it wraps: an `all-gather` in a fusion of the category `all-gather
    fusion`, and an `all-to-all` in the `async-start` named `all-to-all-start.2`."""
    if op.opcode == "fusion":
        kind = category.removesuffix(" fusion").replace("all-reduce-scatter", "reduce-scatter")
        op.attributes["fusion_kind"] = "kCustom"
    else:
        kind = op.name.partition(".")[0].replace("_", "-").removesuffix("-start")
    started = op.opcode == "async-start" and len(op.shape.elements) > 1
    inner = Instruction(op.name, kind, op.shape.elements[1] if started else op.shape)
    inner.operands = op.operands
    op.called = [Computation(op.name, [inner], inner)]


@lru_cache(maxsize=4096)
def _line(innermost: str, stack: str) -> Frame | None:
    """The stack has a `file:line:column` on each line. Versions of XLA differ in its order."""
    frame, lines = None, (stack or innermost).splitlines()[: 4 * MAX_NESTING]
    innermost_first = f"{stack}:".startswith(f"{innermost}:") or not innermost
    for text in reversed(lines) if innermost_first else lines:
        if place := _PLACE.fullmatch(text):
            frame = Frame(place[1], int(place[2]), caller=frame)
    return user_frame(frame)
