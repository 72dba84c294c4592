"""The `buffers` and `arrays` tables, and the bytes of each line at a peak."""

from collections import Counter
from dataclasses import asdict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.memory.peak import Buffer
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row


def buffer_line(static: Static, buffer: Buffer) -> Line | None:
    """An argument has a path instead: no line of the program made it."""
    frame = None if buffer.kind == "argument" else static.location(buffer.producer)
    return (frame.file, frame.line) if frame else None


def _static_rows(static: Static) -> list[Row]:
    buffers = static.memory.buffers if static.memory else []
    rows = []
    for buffer in sorted(buffers, key=lambda each: -each.size):
        file, line = buffer_line(static, buffer) or (None, None)
        rows.append(
            {
                "op": buffer.instruction.name,
                "index": f"{{{','.join(map(str, buffer.index))}}}",
                "shape": buffer.shape.text(),
                "size_bytes": buffer.size,
                "kind": buffer.kind,
                "donated": buffer.donated,
                "space": buffer.space,
                "start": buffer.start,
                "end": buffer.end,
                "at_peak": buffer.at_peak,
                "allocation": buffer.allocation,
                "offset": buffer.offset,
                "file": file,
                "line": line,
                "path": buffer.path,
                "last_use": buffer.last_use.name if buffer.last_use else None,
            }
        )
    return rows


def buffer_rows(context: Context) -> list[Row]:
    rows = []
    for program in context.programs:
        caller = context.caller(program) or (None, None)
        for row in program.static.remember(_static_rows):
            own = row["file"] or row["kind"] == "argument"
            place = context.place(*((row["file"], row["line"]) if own else caller))
            rows.append({"program": program.key, **row, **place})
    return rows


def _static_peak_by_line(static: Static) -> Counter[Line | None]:
    sizes: Counter[Line | None] = Counter()
    for buffer in static.memory.buffers if static.memory else ():
        if buffer.at_peak and buffer.space == "device" and buffer.kind != "argument":
            sizes[buffer_line(static, buffer)] += buffer.size
    return sizes


def peak_by_line(context: Context, program: Program) -> dict[Line | None, int]:
    sizes = program.static.remember(_static_peak_by_line)
    caller = context.caller(program)
    return {caller: sizes.total()} if caller else sizes


def array_rows(context: Context) -> list[Row]:
    return [asdict(array) for array in context.recording.arrays]
