"""What a trace lacks, why, and what to do about it."""

from collections.abc import Iterator, Sequence

from jaxinspect._analysis.timing.dropped import DEFAULT_LIMIT, sign_of_dropping
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._model.trace import Trace, visit
from jaxinspect._units import counted

_NO_KERNELS = (
    "The trace has no GPU kernels, so there are no GPU times. If the GPU did run, the profiler "
    "could not use CUPTI (rocprofiler on AMD): install it (pip install nvidia-cuda-cupti-cu12) "
    "or add it to LD_LIBRARY_PATH, and if it is forbidden, run with profiling privileges "
    "(the driver option NVreg_RestrictProfilingToAdminUsers=0)."
)
_MORE_EVENTS = (
    "Trace fewer steps, or record with jax.profiler.trace and raise gpu_max_activity_api_events "
    "and gpu_max_callback_api_events in ProfileOptions.advanced_configuration."
)
_GPU_PLATFORMS = ("cuda", "rocm")


def damage_notes(traces: Sequence[Trace]) -> Iterator[str]:
    for trace in traces:
        if trace.damage:
            yield (
                f"The trace{f' of {trace.host}' * bool(trace.host)} is damaged: {trace.damage}. "
                "Steps and the timeline may lack events. Copy or record it again."
            )


def _says_dropped(warning: str) -> bool:
    return any(word in warning.lower() for word in ("dropped", "too many", "buffer full"))


def dropped_notes(traces: Sequence[Trace]) -> Iterator[str]:
    """One note, for the first trace that lacks events without its profiler's warning."""
    for _, trace in visit(traces):
        warned = any(map(_says_dropped, trace.header.warnings))
        if not warned and (sign := sign_of_dropping(trace)):
            yield (
                f"The trace{f' of {trace.host}' * bool(trace.host)} lacks GPU events: {sign}. "
                "Times and counts are too low. If it was stopped while the GPU was at work, call "
                "block_until_ready() first. If not, the profiler dropped events, as it does past "
                f"{DEFAULT_LIMIT:,}. {_MORE_EVENTS}"
            )
            return


def trace_notes(readings: Readings, traces: Sequence[Trace]) -> Iterator[str]:
    for trace in traces:
        where = f" on {trace.host}" if trace.host else ""
        for warning in trace.header.warnings[:10]:
            text = " ".join(warning.split())[:500].rstrip(".")
            remedy = f" Times and counts are too low. {_MORE_EVENTS}" * _says_dropped(text)
            yield f"The profiler reported{where}: {text}.{remedy}"
        yield from trace.header.notes
    devices = readings.devices.values
    gpu_programs = (
        p.record.traced and p.code.platform in _GPU_PLATFORMS for p in readings.programs
    )
    expected = readings.gpu_host or any(gpu_programs)
    busy = {devices[track.device].platform for track in readings.tracks.values}
    busy.update("gpu" for _ in readings.trials)
    if not busy and any(device.platform == "gpu" for device in devices):
        expected = True
    if traces and expected and "gpu" not in busy:
        yield _NO_KERNELS
    if strangers := sorted(readings.strangers):
        yield (
            f"The trace has events of {counted(len(strangers), 'program')} that could not be "
            f"identified ({', '.join(strangers[:5])}). Their ops are left out."
        )
