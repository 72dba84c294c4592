"""The viewer's data, as named chunks: `report`, `table/ops`, `graph/0`.

A chunk that fails says so itself, and the other views still work.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._analysis.program_keys import Program
from jaxinspect._errors import Error, describe
from jaxinspect._views.chunks import (
    compile_data,
    diff_data,
    memory_data,
    python_time_data,
    report_data,
    timeline_data,
)
from jaxinspect._views.chunks.encoding import Value, encode
from jaxinspect._views.chunks.program_chunks import (
    STATIC_PARTS,
    parts_of,
    smallest_size,
    static_chunk,
)
from jaxinspect._views.subject import Subject

_WHOLE: dict[str, Callable[[Analysis], Value]] = {
    "report": report_data.report,
    "sources": report_data.sources,
    "host": python_time_data.host,
    "peaks": report_data.peaks,
    "compiles": compile_data.compiles,
    "cell-memory": memory_data.cell_memory,
    "timeline": timeline_data.timeline,
    **{f"table/{name}": partial(report_data.table, name=name) for name in report_data.TABLES},
}
_PASSES: dict[str, Callable[[Analysis, Program], Value]] = {
    "passes": compile_data.passes,
    "history": compile_data.history,
}

_BY_USE = """report table/hosts table/steps table/collectives lowering compiles
    table/lines sources host
    table/ops origins table/custom_calls table/kernels peaks
    memory cell-memory graph sizes passes history hlo stablehlo jaxpr timeline unoptimized pass"""
"""The order in which chunks get a place in a notebook."""

_EAGER_IN_NOTEBOOK = 10
"""Only the slowest eager programs are stored with their memory, graph and IR."""

_lock = threading.RLock()
"""JupyterLab's requests can arrive on a thread of their own while a cell runs."""


def chunk(subject: Subject, name: str) -> bytes | None:
    """None if there is no such chunk."""
    with _lock:
        try:
            if isinstance(subject, Comparison):
                value = diff_data.chunk(subject, name)
                return None if value is None else encode(value)
            return _of_report(subject, name)
        except Exception as error:
            message = str(error) if isinstance(error, Error) else describe(error)
            return encode({"$error": message})


def _of_report(analysis: Analysis, name: str) -> bytes | None:
    if name in _WHOLE:
        return encode(_WHOLE[name](analysis))
    part, *path = name.split("/")
    numbers = [int(each) for each in path if each.isascii() and each.isdigit()]
    if not numbers or len(numbers) != len(path) or numbers[0] >= len(analysis.programs):
        return None
    program = analysis.programs[numbers[0]]
    if part == "pass" and len(numbers) == 2 and numbers[1] in compile_data.with_diffs(program):
        return encode(compile_data.pass_diff(program, numbers[1]), lasting=True)
    if len(numbers) > 1 or part not in parts_of(program):
        return None
    if part in STATIC_PARTS:
        return static_chunk(program.static, part, analysis.label)
    return encode(_PASSES[part](analysis, program))


def _names(analysis: Analysis, programs: list[Program]) -> Iterator[tuple[str, int]]:
    parts = {program: parts_of(program) for program in programs}
    for kind in _BY_USE.split():
        if kind == "timeline":
            yield kind, timeline_data.smallest_size(analysis)
        elif kind in _WHOLE:
            yield kind, 0
        for program in programs:
            if kind in parts[program]:
                yield f"{kind}/{program.index}", smallest_size(program.static, kind)
            for position in compile_data.with_diffs(program) if kind == "pass" else ():
                yield f"pass/{program.index}/{position}", 1000


def names_to_embed(subject: Subject) -> list[tuple[str, int]]:
    """The most useful first, each with a size below which it is not worth trying."""
    if isinstance(subject, Comparison):
        return [(name, 0) for name in diff_data.names(subject)]
    by_key = {program.key: program for program in subject.programs}
    slowest = [by_key[row["program"]] for row in subject.table("programs")]
    eager = [program for program in slowest if program.code.eager][:_EAGER_IN_NOTEBOOK]
    return list(_names(subject, [each for each in slowest if not each.code.eager] + eager))


def all_chunks(subject: Subject) -> dict[str, bytes]:
    if isinstance(subject, Comparison):
        names = diff_data.names(subject)
    else:
        names = [name for name, _ in _names(subject, subject.programs)]
    return {name: data for name in names if (data := chunk(subject, name)) is not None}


def held_bytes(subject: Subject) -> int:
    """The size of the traces and IR that a subject keeps in memory."""
    if isinstance(subject, Comparison):
        return held_bytes(subject.before) + held_bytes(subject.after)
    held: list[object] = [trace.source for trace in subject.recording.traces]
    for record in subject.recording.programs:
        held += [*vars(record.code).values(), *(run.hlo_after for run in record.passes)]
    return sum(len(each) for each in held if isinstance(each, bytes | str))
