"""The time that XLA spent trying out kernels. It is compile time, and in no program's figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxinspect._analysis.timing.arrays import PS_PER_US, Columns, covered
from jaxinspect._formats.trace.autotuning import is_autotuning_pass
from jaxinspect._model.trace import HOST_PLANE, Codes, Ints, Trace
from jaxinspect._units import duration


@dataclass(eq=False)
class Trials(Columns):
    """One entry for each kernel or copy that a GPU ran for the compiler."""

    device: Codes
    name: Codes
    """Index into `Timing.texts`."""
    start_ps: Ints
    end_ps: Ints

    @property
    def device_us(self) -> float:
        devices = int(self.device.max(initial=-1)) + 1
        return int(covered(self.device, self.start_ps, self.end_ps, devices).sum()) / PS_PER_US


def passes_us(trace: Trace) -> float:
    """The host's time in the passes that build, run and compare trials; 0 if it was not traced."""
    plane = trace.plane(HOST_PLANE)
    if plane is None or not any(map(is_autotuning_pass, plane.event_names)):
        return 0.0
    passes = plane.events.take(plane.events.named(is_autotuning_pass))
    together = np.zeros(len(passes), np.int64)
    return int(covered(together, passes.start_ps, passes.end_ps, 1)[0]) / PS_PER_US


def autotuning_notes(trials: Trials, host_us: dict[str, float]) -> Iterator[str]:
    """`host_us` has the `passes_us` of each host whose GPUs ran trials."""
    if not host_us:
        return
    on_gpus, longest = duration(trials.device_us), max(host_us.values())
    if not longest:
        took = f"ran for {on_gpus} on the GPU"
    elif len(host_us) == 1:
        took = f"took {duration(longest)}, of which its trials ran for {on_gpus} on the GPU"
    else:
        took = f"took up to {duration(longest)} a host, and its trials ran for {on_gpus} in all"
    yield (
        f"Autotuning, in which XLA tries out kernels, {took}. That is compile time, and is left "
        "out of the times of programs, ops and devices."
    )
