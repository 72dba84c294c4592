"""`resharding`: arrays that the compiler had to move between devices.

An all-reduce or a reduce-scatter finishes a sum that was split on purpose, as the gradients of data
parallelism are, so neither counts.
"""

from collections import defaultdict
from collections.abc import Iterator

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.findings.finding import Finding, compiled_programs, listed, time_of
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.hlo.opcodes import collective, payload_bytes, wrapped
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.hlo import Instruction
from jaxinspect._units import counted, size

_MOVES = frozenset({"all-gather", "all-to-all", "collective-permute", "collective-broadcast"})
_WRITTEN = ("shard_map", "pmap(", "/all_gather", "/all_to_all", "/ppermute", "/pbroadcast")
_LEAST_BYTES = 4 << 10


def _inserted(static: Static) -> list[Instruction]:
    return [
        op
        for op in static.ops
        if collective(op) in _MOVES
        and not any(word in f"/{wrapped(op).op_name or op.op_name}" for word in _WRITTEN)
    ]


def resharding(context: Context) -> Iterator[Finding]:
    for program in compiled_programs(context):
        by_line: dict[Line | None, list[Instruction]] = defaultdict(list)
        for op in program.static.remember(_inserted):
            by_line[context.location(program, op)].append(op)
        for line, ops in by_line.items():
            started = [op for op in ops if not op.opcode.endswith(("-done", "-update"))]
            moved = sum(map(payload_bytes, started))
            if moved < _LEAST_BYTES:
                continue
            kinds = dict.fromkeys(collective(op) or "" for op in started)
            yield Finding(
                program=program,
                op=started[0].name,
                line=line,
                message=f"XLA inserted {listed(kinds)} to move {size(moved)} between devices, "
                "because an array is not sharded as this line needs it.",
                fix="Unless the move is part of your plan, as gathering sharded weights is, give "
                "the operands and the result shardings that agree, and keep whole the axis that "
                "the operation works along.",
                evidence=f"{counted(len(started), 'collective')} that the code does not ask for: "
                f"{listed(op.name for op in started)}.",
                cost_us=time_of(context, program, ops),
                cost_bytes=moved,
            )
