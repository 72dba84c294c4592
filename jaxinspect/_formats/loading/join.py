"""A trace's programs, completed with HLO from other files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.hlo.assignment_text import read_assignment_file, read_assignment_text
from jaxinspect._formats.hlo.codes import module_of, share_module
from jaxinspect._formats.hlo.fingerprint import fingerprint
from jaxinspect._formats.trace.program_names import recording_id
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._formats.trace.what_ran import ops_run
from jaxinspect._model.recording import ProgramRecord, Recording
from jaxinspect._model.trace import visit
from jaxinspect._units import counted


def join(recording: Recording, compiled: list[ProgramRecord]) -> None:
    """A module is a traced program's if it has its name and all the ops that the trace names.

    Ids decide only between several that fit, since the dump may be from another process.
    """
    ran: dict[int | str, set[str]] = {}
    for _, trace in visit([read_trace(raw) for raw in recording.traces]):
        for name, ops in ops_run(trace).items():
            number = recording_id(trace, name)
            ran.setdefault(name.module if number is None else number, set()).update(ops)
    used: set[ProgramRecord] = set()
    for index, record in enumerate(recording.programs):
        code = record.code
        named = [each for each in compiled if each.code.module_name == code.module_name]
        if module_of(code):
            fitting = [each for each in named if fingerprint(each.code) == fingerprint(code)]
        else:
            ops = ran.get(code.module_name if code.program_id is None else code.program_id, set())
            fitting = [each for each in named if ops <= _names(each)]
        same_id = [each for each in fitting if each.code.program_id == code.program_id]
        fitting = same_id if same_id and code.program_id is not None else fitting
        if len({fingerprint(each.code) for each in fitting}) == 1:
            used.add(fitting[0])
            recording.programs[index] = _completed(record, fitting[0])
        elif named and not module_of(code):
            cause = (
                "several modules of that name fit its ops. Give only the right one's files"
                if fitting
                else "no module of that name has all its ops. Dump and trace the same run"
            )
            recording.notes.append(f"{code.name} is not joined to its HLO: {cause}.")
    if recording.programs and compiled and not used:
        recording.notes.append("None of the given HLO modules is a program that ran in the trace.")
    recording.programs += [each for each in compiled if each not in used]


def _names(record: ProgramRecord) -> set[str]:
    module = module_of(record.code)
    return {each.name for each in module.instructions()} if module else set()


def _completed(traced: ProgramRecord, compiled: ProgramRecord) -> ProgramRecord:
    own, other = traced.code, compiled.code
    assigned = own.assignment_proto or own.assignment_text
    # An assignment proto names instructions by the ids of its own module proto.
    main = own if own.hlo_proto and (assigned or not other.assignment_proto) else other
    code = replace(
        own,
        platform=own.platform or other.platform,
        devices=own.devices or other.devices,
        hlo_proto=main.hlo_proto,
        hlo_text=own.hlo_text or other.hlo_text,
        assignment_proto=main.assignment_proto,
        assignment_text=own.assignment_text or other.assignment_text,
        unoptimized_proto=own.unoptimized_proto or other.unoptimized_proto,
        unoptimized_text=own.unoptimized_text or other.unoptimized_text,
    )
    source = traced if traced.passes else compiled
    return replace(
        traced,
        code=share_module(main, code),
        passes=source.passes,
        hlo_before_passes=source.hlo_before_passes,
    )


def attach_assignment(path: Path, compiled: list[ProgramRecord]) -> None:
    """Give a `*-buffer-assignment.txt` to the module that has all the ops which it names."""
    text = read_assignment_file(path)
    named = {p.op for each in read_assignment_text(text).allocations for p in each.placements}
    for record in compiled:
        module = module_of(record.code)
        if module and module.scheduled and named <= {each.name for each in module.instructions()}:
            record.code.assignment_text = text
            return
    raise Error(
        f"{path} is a buffer assignment, which needs its module. Give it together with the "
        "*after_optimizations.txt beside it, or load the whole dump folder."
    )


def missing_hlo_notes(recording: Recording) -> Iterator[str]:
    """What is still missing after joining, and where to get it."""
    codes = [record.code for record in recording.programs]
    if recording.traces and not codes:
        yield (
            "The trace has no XLA program, so there are no ops or source lines. If JAX did run, "
            "call block_until_ready() on its results before the trace stops."
        )
    if bare := [code for code in codes if not (code.hlo_proto or code.hlo_text)]:
        remedy = "Give an --xla_dump_to folder of the same run with the trace."
        if any(raw.format == "json" for raw in recording.traces):
            unnumbered = any(code.program_id is None for code in bare)
            merged = ", and counts programs of one name as one" * unnumbered
            remedy = (
                f"A JSON trace holds none{merged}. Load the .xplane.pb in its place, or give an "
                "--xla_dump_to folder of the same run with it."
            )
        names = ", ".join(code.name for code in bare[:3])
        # A TPU's events describe their ops.
        on_tpu = all(code.platform == "tpu" for code in bare)
        lacking = "memory, graph or IR" if on_tpu else "shapes, source lines or memory"
        yield (
            f"There is no HLO for {counted(len(bare), 'program')} ({names}), so no {lacking}. "
            f"{remedy}"
        )
