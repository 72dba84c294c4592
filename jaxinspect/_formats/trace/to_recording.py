"""A loaded trace to a Recording: its programs, with the HLO that it embeds."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from jaxinspect._formats.files import read_file
from jaxinspect._formats.format import Format
from jaxinspect._formats.hlo.codes import bare_code, code_from_proto
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._formats.trace.aliases import aliases, fitting, unclear_note
from jaxinspect._formats.trace.planes import cpu_plane, device_planes, is_gpu_execution
from jaxinspect._formats.trace.program_names import ProgramName, own_id
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._formats.trace.trace_json import is_trace_json
from jaxinspect._formats.trace.what_ran import ops_run, programs_run
from jaxinspect._formats.trace.xspace import is_xspace
from jaxinspect._model.code import Code
from jaxinspect._model.recording import ProgramRecord, Recording
from jaxinspect._model.trace import HOST_PLANE, EmbeddedModule, RawTrace, Trace

_CHECK_ALL_BYTES = 2**20
"""A trace up to this size is decoded whole at once, so that damage is found by loading. In a larger
one, damage among the host's events gets a note once they are needed."""


def trace_recording(raw: RawTrace) -> Recording:
    trace = read_trace(raw)
    for plane in trace.planes:
        if plane.name != "/host:metadata":
            _ = plane.stats
        if plane.name == HOST_PLANE and len(raw.data) <= _CHECK_ALL_BYTES:
            plane.events.prefetch("correlation_id", "step_num")
    recording = Recording(traces=[raw])
    ran = programs_run(trace)
    if trace.damage:
        raise Malformed(trace.damage)
    platform = _platform(trace)
    modules = list(trace.contents.modules())
    if platform == "cpu":
        _find_aliases(recording, ran, modules)
    ran = list(dict.fromkeys(name._replace(id=own_id(trace, name)) for name in ran))
    wanted = {name.module if name.id is None else name.id for name in ran}
    codes: dict[int | str, list[Code]] = defaultdict(list)
    # The trace embeds every live module. Those that didn't run matter only if nothing is timed.
    for embedded in modules:
        key = embedded.name if embedded.name in wanted else embedded.program_id
        if key in wanted or not ran:
            try:
                code = code_from_proto(embedded.hlo_proto, 1, platform)
            except Malformed as error:
                recording.notes.append(f"The trace's HLO of {embedded.name} is damaged: {error}.")
            else:
                code.program_id = embedded.program_id
                codes[key].append(code)
    for name in ran:
        found = codes[name.module if name.id is None else name.id]
        known = len(found) == 1 or (found and name.id is not None)
        code = found[0] if known else bare_code(name.module, name.id, platform)
        recording.programs.append(ProgramRecord(code))
    if not ran:
        recording.programs = [ProgramRecord(found[0]) for _, found in sorted(codes.items())]
    return recording


def _find_aliases(
    recording: Recording, ran: list[ProgramName], modules: list[EmbeddedModule]
) -> None:
    """Once one program lacks the id of its module, another's may fit only by chance."""
    embedded = {ProgramName(each.program_id, each.name) for each in modules}
    doubtful = {name.module for name in ran if name.id is not None and name not in embedded}
    if not doubtful and len({name.id for name in ran}) == len(ran):
        return
    (raw,) = recording.traces
    traced = {name.module for name in ran}
    codes: dict[str, list[Code]] = defaultdict(list)
    for each in modules:
        if each.name in traced:
            with suppress(Malformed):
                codes[each.name].append(code := code_from_proto(each.hlo_proto, 1, "cpu"))
                code.program_id = each.program_id
    ops, ids = ops_run(read_trace(raw)), {}
    for name in ran:
        named = ops.get(name, set())
        # Eager code's one-op programs have many namesakes, and are rarely slow enough to be cached.
        if name.id is not None and len(named) < 2 and name.module not in doubtful:
            ids[name] = name.id
        elif len(fit := fitting(named, codes[name.module])) == 1 and fit[0].program_id is not None:
            ids[name] = fit[0].program_id
        elif fit:
            recording.notes.append(unclear_note(name))
    raw.aliases.update(aliases(ran, ids, [each.program_id for each in modules]))
    recording.notes = list(dict.fromkeys(recording.notes))


def _platform(trace: Trace) -> str | None:
    """Of the trace's programs. None if it has both a CPU's and an accelerator's."""
    planes = list(device_planes(trace))
    if not planes:
        host = trace.plane(HOST_PLANE)
        return None if host and any(map(is_gpu_execution, host.event_names)) else "cpu"
    if cpu_plane(trace):
        return None
    platform, _, plane = planes[0]
    if platform == "tpu":
        return "tpu"
    host = trace.plane(HOST_PLANE)
    if vendor := plane.stats.get("device_vendor"):
        return "rocm" if vendor == "AMD" else "cuda"
    return "rocm" if host and any(name.startswith("hip") for name in host.event_names) else "cuda"


def _read_xspace(path: Path) -> Recording:
    return trace_recording(RawTrace("xspace", read_file(path)))


def _read_json(path: Path) -> Recording:
    return trace_recording(RawTrace("json", read_file(path, text=True)))


XSPACE = Format("xspace", is_xspace, _read_xspace)
TRACE_JSON = Format("json", is_trace_json, _read_json)
