"""The `compiles` and `passes` tables, and the lines that made the most instructions."""

import re
from collections import Counter
from collections.abc import Iterator

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.attribution import PLUMBING, Line
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables import callbacks
from jaxinspect._analysis.tables.row import Row
from jaxinspect._analysis.timing.compile_phases import codegen_times
from jaxinspect._model.events import Compilation
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Frame, Module

_INSTRUCTION = re.compile(r"^\s+(?:ROOT )?%?[\w.\-]+ = ", re.MULTILINE)
_OPERATION = re.compile(
    r"^\s+(?:%[\w#:, %]+ = )?\"?(?:[a-z]+\.(?!return|func)\w+|call )", re.MULTILINE
)


def compile_rows(context: Context) -> list[Row]:
    """In order of time. Beside the public columns, rows hold what the Compile view draws."""
    events = zip(context.recording.compilations, codegen_times(context), strict=True)
    return [_row(context, *each) for each in events]


def _row(context: Context, event: Compilation, codegen_us: float | None) -> Row:
    program = None if event.program is None else context.programs[event.program]
    cache_reason = event.cache_reason
    sites = program.static.remember(callbacks.sites) if program else []
    if program and cache_reason and sites and (line := context.location(program, sites[0].ops[0])):
        cache_reason += f" ({context.label(line[0])}:{line[1]})"
    reasons = [event.reason, cache_reason and f"persistent cache miss: {cache_reason}"]
    return {
        "program": program.key if program else None,
        "name": event.name,
        "trace_us": event.trace_us,
        "lower_us": event.lower_us,
        "compile_us": event.compile_us,
        "cache": event.cache,
        "reason": "; ".join(filter(None, reasons)) or None,
        "error": event.error,
        **context.place(event.file, event.line),
        "start_us": event.start_us,
        "eager": event.eager,
        "recompile": event.reason,
        "recompile_kind": event.reason_kind,
        "cache_reason": cache_reason,
        "failed_stage": event.failed_stage,
        "passes_us": None if codegen_us is None else (event.compile_us or 0.0) - codegen_us,
        "codegen_us": codegen_us,
        **(program.static.remember(_sizes) if program else _NO_SIZES),
    }


_NO_SIZES: Row = dict.fromkeys(("equations", "operations", "instructions", "code_bytes"))


def _sizes(static: Static) -> Row:
    """The size of the IR after each stage."""
    code = static.code
    return {
        "equations": code.equations,
        "operations": len(_OPERATION.findall(code.stablehlo)) if code.stablehlo else None,
        "instructions": len(static.by_name) or None,
        "code_bytes": code.generated_bytes,
    }


def pass_rows(context: Context) -> list[Row]:
    return [row for program in context.programs for row in _passes(program)]


def _passes(program: Program) -> Iterator[Row]:
    first = program.record.hlo_before_passes
    count = len(_INSTRUCTION.findall(first)) if first else None
    for run in program.record.passes:
        before = count
        if run.hlo_after is not None:
            count = len(_INSTRUCTION.findall(run.hlo_after))
        elif run.changed:
            count = None
        yield {
            "program": program.key,
            "pipeline": run.pipeline,
            "name": run.name,
            "time_us": run.time_us,
            "changed": run.changed,
            "instructions_before": before,
            "instructions_after": count,
        }


def instructions_by_line(static: Static) -> Counter[Line | None]:
    """What each line gave XLA to compile: its ops in the unoptimized module, with calls inlined."""
    module = static.unoptimized or static.module
    return _count(module) if module else Counter()


def _count(module: Module) -> Counter[Line | None]:
    frames: dict[Frame | None, Line | None] = {}
    totals: dict[object, Counter[Line | None]] = {}
    for computation in module.computations:  # Callees come first.
        counts = totals[computation] = Counter()
        for op in computation.instructions:
            if op.frame not in frames:
                frame = user_frame(op.frame)
                frames[op.frame] = (frame.file, frame.line) if frame else None
            line = frames[op.frame]
            if op.opcode in ("call", "while", "conditional", "fusion"):
                for called in op.called:
                    for inner, count in totals.get(called, {}).items():
                        counts[inner or line] += count
            if op.opcode not in PLUMBING and op.opcode not in ("call", "fusion"):
                counts[line] += 1
    return totals[module.entry]
