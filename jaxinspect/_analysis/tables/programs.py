"""The `programs` and `arguments` tables."""

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.memory.verdict import verdict
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row, by_time
from jaxinspect._model.code import Argument

_ARGUMENTS_SHOWN = 6
_SUMS = ("argument_bytes", "output_bytes", "temp_bytes", "alias_bytes")


def program_rows(context: Context) -> list[Row]:
    return by_time([_program_row(context, program) for program in context.programs])


def _program_row(context: Context, program: Program) -> Row:
    code, static, target = program.code, program.static, program.record.target
    time = context.timing.program_time(program)
    row = {
        "program": program.key,
        "name": code.name,
        "platform": code.platform,
        "signature": static.remember(_signature),
        "devices": code.devices or (static.module.partitions if static.module else None),
        "eager": code.eager,
        "compiled_here": program.record.compiled_here,
        "calls": time.calls if time else None,
        "time_us": time.time_us if time else None,
        "flops": _flops(context, program),
        **static.remember(memory_columns),
        "target": target.name if target else None,
        "capacity_bytes": target.capacity_bytes if target else None,
    }
    return row | {"verdict": verdict(row["total_bytes"], target) if target else None}


def _flops(context: Context, program: Program) -> int | None:
    static, time = program.static, context.timing.program_time(program)
    if static.module is None:
        return _sketched_flops(context, program, time.calls) if time and time.calls else None
    if not time or not time.calls or not static.remember(_has_control_flow):
        return static.remember(_static_flops)
    ops = context.timing.op_times(program)
    return static.costs.program_flops({name: op.calls / time.calls for name, op in ops.items()})


def _sketched_flops(context: Context, program: Program, calls: int) -> int | None:
    times, sketches = context.timing.op_times(program), context.timing.sketches(program)
    counts = [
        sketch.flops * times[name].calls
        for name, sketch in sketches.items()
        if sketch.flops is not None and name in times
    ]
    return sum(counts) // calls if counts else None


def _static_flops(static: Static) -> int | None:
    return static.costs.program_flops()


def _has_control_flow(static: Static) -> bool:
    return any(op.opcode in ("while", "conditional") for op in static.ops)


def memory_columns(static: Static) -> Row:
    """From the buffer assignment; failing that, from XLA's sums, which leave out constants."""
    memory, stats = static.memory, static.code.memory
    row = {name: getattr(memory or stats, name, None) for name in _SUMS}
    total = None
    if memory is not None:
        total = memory.total_bytes
    elif stats is not None:
        total = stats.argument_bytes + stats.output_bytes + stats.temp_bytes - stats.alias_bytes
    return {"total_bytes": total, "peak_bytes": memory.peak_bytes if memory else None, **row}


def arguments_of(static: Static) -> list[Argument]:
    """Without a lowering, the parameters' metadata still has their paths."""
    if static.code.arguments or static.code.stablehlo or static.module is None:
        return static.code.arguments
    donated = {alias.parameter for alias in static.module.aliases}
    return [
        Argument(
            path=each.op_name.replace("\\'", "'") or each.name,
            shape=each.shape.text(),
            size_bytes=each.shape.size_bytes,
            sharding=each.attributes.get("sharding"),
            donated=number in donated,
            parameter=number,
        )
        for number, each in enumerate(static.module.entry.parameters)
    ]


def _signature(static: Static) -> str | None:
    """The arguments' types, with each pytree as one entry."""
    if static.module is None and not static.code.arguments:
        return None
    groups: dict[str, list[Argument]] = {}
    for argument in arguments_of(static):
        root = argument.path.replace(".", "[").partition("[")[0]
        groups.setdefault(argument.path if root == "args" else root, []).append(argument)
    parts = [
        ", ".join(each.shape for each in group)
        if len(group) <= 3
        else f"{root}: {len(group)} arrays"
        for root, group in groups.items()
    ]
    if len(parts) > _ARGUMENTS_SHOWN:
        parts[_ARGUMENTS_SHOWN - 1 :] = [f"and {len(parts) - _ARGUMENTS_SHOWN + 1} more"]
    return f"({', '.join(parts)})"


def argument_rows(context: Context) -> list[Row]:
    return [
        {"program": program.key, **row}
        for program in context.programs
        for row in program.static.remember(static_argument_rows)
    ]


def static_argument_rows(static: Static) -> list[Row]:
    results = {each.parameter: each.path for each in static.code.results}
    aliased = {}
    tupled = static.module and any(each.shape.is_tuple for each in static.module.entry.parameters)
    for alias in static.module.aliases if static.module else ():
        number = (alias.parameter_index or (0,))[0] if tupled else alias.parameter
        output = (alias.output_index or (0,))[0]
        aliased[number] = results.get(output, f"result[{output}]")
    return [
        {
            "path": each.path,
            "shape": each.shape,
            "size_bytes": each.size_bytes,
            "sharding": each.sharding,
            "used": each.parameter is not None,
            "donated": each.donated,
            "aliased_to": None if each.parameter is None else aliased.get(each.parameter),
        }
        for each in arguments_of(static)
    ]
