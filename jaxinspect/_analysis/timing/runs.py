"""What was measured, whatever the platform. Times are on one clock for all traces."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from jaxinspect._analysis.timing.arrays import Columns
from jaxinspect._model.trace import Codes, Ints, Mask


class Kind(IntEnum):
    COMPUTE = 0
    COLLECTIVE = 1
    COPY = 2


class Device(NamedTuple):
    host: str
    platform: str
    """`cpu`, `gpu` or `tpu`."""
    ordinal: int

    @property
    def label(self) -> str:
        """Such as `gpu:0`, after the host's name where a recording has several hosts."""
        return f"{self.host}/" * bool(self.host) + f"{self.platform}:{self.ordinal}"


class ProgramOp(NamedTuple):
    """An op of a program."""

    program: int
    """Index into the programs."""
    op: str


class Track(NamedTuple):
    """A lane that ops ran on: a host thread for the CPU, a stream for a GPU."""

    device: int
    name: str
    id: int = 0


@dataclass(eq=False)
class Calls(Columns):
    """One entry for each call of a program on a device."""

    program_index: Codes
    """Index into the report's programs."""
    device: Codes
    """Index into `Timing.devices`."""
    start_ps: Ints
    end_ps: Ints


@dataclass(eq=False)
class OpRuns(Columns):
    """One entry for each execution of an op on a device."""

    op_index: Codes
    """Index into `Timing.program_ops`."""
    device: Codes
    call: Codes
    """Index into `Timing.calls`."""
    start_ps: Ints
    end_ps: Ints
    time_ps: Ints
    """Less than end minus start if the op is several kernels with gaps between them."""
    self_ps: Ints
    """Without the ops nested in it."""


@dataclass(eq=False)
class Work(Columns):
    """One entry for each span on a device: a GPU's kernel or copy, a CPU's or TPU's op."""

    track: Codes
    """Index into `Timing.tracks`."""
    device: Codes
    name: Codes
    """Index into `Timing.texts`."""
    kind: Codes
    start_ps: Ints
    end_ps: Ints
    program_index: Codes
    """Index into the report's programs, or -1 if unknown."""
    op_index: Codes
    """Index into `Timing.program_ops`, or -1 if unknown."""
    busy: Mask
    """False for a loop or call around other spans."""
    launch: Codes
    """A kernel's `kernel_details`, as an index into `Timing.texts`; -1 for all else."""
    guessed: Mask
    """The trace did not name the op, and the kernel's name alone did not either."""
    trace: Codes
    correlation: Ints
    """Shared with the host event that launched it, or -1."""
