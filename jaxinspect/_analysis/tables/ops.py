"""The `ops` table."""

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row, by_time
from jaxinspect._analysis.timing.sketches import Sketch
from jaxinspect._model.hlo import Instruction

_UNTIMED: Row = {"calls": None, "time_us": None, "self_us": None}
_UNDESCRIBED: Row = dict.fromkeys(
    ("opcode", "shape", "jax_op", "file", "line", "flops", "bytes_accessed")
)


def op_rows(context: Context) -> list[Row]:
    return by_time([row for program in context.programs for row in _rows(context, program)])


def _describe(static: Static, op: Instruction) -> Row:
    frame = static.location(op)
    return {
        "op": op.name,
        "opcode": op.opcode,
        "shape": op.shape.text(),
        "jax_op": op.op_name or (static.op_name(op) if op.opcode == "fusion" else "") or None,
        "file": frame.file if frame else None,
        "line": frame.line if frame else None,
        "flops": static.costs.flops(op),
        "bytes_accessed": static.costs.bytes_accessed(op),
    }


def _sketched(sketch: Sketch | None) -> Row:
    if sketch is None:
        return {}
    op, frame = sketch.instruction, sketch.frame
    return {
        "opcode": op.opcode if op else None,
        "shape": op.shape.text() if op else None,
        "jax_op": sketch.op_name or None,
        "file": frame.file if frame else None,
        "line": frame.line if frame else None,
        "flops": sketch.flops,
        "bytes_accessed": sketch.bytes_accessed,
    }


def _described(static: Static) -> dict[str, Row]:
    return {op.name: _describe(static, op) for op in static.ops}


def _rows(context: Context, program: Program) -> list[Row]:
    static, times = program.static, context.timing.op_times(program)
    described = static.remember(_described)
    sketches = context.timing.sketches(program)
    others = [
        _describe(static, static.by_name[name])
        if name in static.by_name
        else {"op": name, **_sketched(sketches.get(name))}
        for name in times
        if name not in described
    ]
    unlocated = context.place(*(context.caller(program) or (None, None)))
    rows = []
    for known in (*described.values(), *others):
        row = {"program": program.key, **_UNDESCRIBED, **known, **_UNTIMED}
        if time := times.get(row["op"]):
            row["calls"], row["time_us"], row["self_us"] = time.calls, time.time_us, time.self_us
        if row["file"] is None:
            row |= unlocated
        else:
            row["file"] = context.label(row["file"])
        rows.append(row)
    return rows
