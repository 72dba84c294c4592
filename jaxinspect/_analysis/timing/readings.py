"""Where each platform's reader enters what it measured."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxinspect._analysis.hlo.opcodes import collective, is_container, is_copy
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.timing.arrays import (
    Interned,
    Numbers,
    flagged,
    greatest,
    groups,
    least,
    spread,
)
from jaxinspect._analysis.timing.runs import Calls, Device, Kind, OpRuns, ProgramOp, Track, Work
from jaxinspect._analysis.timing.sketches import Sketch, sketches
from jaxinspect._analysis.timing.trials import Trials
from jaxinspect._formats.trace.planes import host_launches
from jaxinspect._formats.trace.program_names import ProgramName, recording_id
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.trace import HOST_PLANE, Codes, Events, Ints, Mask, Stat, Trace


class Readings:
    def __init__(self, programs: Sequence[Program]) -> None:
        self.programs = programs
        self.devices = Interned[Device]()
        self.device_stats: dict[int, dict[str, Stat]] = {}
        self.program_ops = Interned[ProgramOp]()
        """The ops that have events. An `op_index` is a position in this list."""
        self.tracks = Interned[Track]()
        self.texts = Interned[str]()
        self.calls: list[Calls] = []
        self.runs: list[OpRuns] = []
        self.work: list[Work] = []
        self.sketches: dict[ProgramOp, Sketch] = {}
        """What the events say of the ops of programs without HLO."""
        self.trials: list[Trials] = []
        self.autotuning_us: dict[str, float] = {}
        """By host, for those whose GPUs ran trials: the time of the passes that ran them."""
        self.notes: list[str] = []
        self.strangers: set[str] = set()
        """Modules that have events but are not among the programs."""
        self.unassigned: set[int] = set()
        """Programs with kernels whose op is unknown."""
        self.silent_calls: dict[int, int] = defaultdict(int)
        """Calls of programs that have no ops."""
        self.gpu_host = False
        """Whether a host is seen to launch programs on a GPU."""
        self._launches: tuple[Trace, tuple[Ints, Ints]] | None = None
        self._instructions: list[Instruction | None] = []
        self._by_id: dict[int | None, int] = {}
        self._by_name: dict[str, list[Program]] = defaultdict(list)
        for program in programs:
            if program.record.traced:
                self._by_id.setdefault(program.code.program_id, program.index)
                self._by_name[program.code.module_name].append(program)

    def device(self, trace: Trace, platform: str, ordinal: int) -> int:
        return self.devices.code(Device(trace.host, platform, ordinal))

    def program_indices(self, trace: Trace, codes: Numbers, names: Sequence[ProgramName]) -> Codes:
        return spread((self._program(trace, name) for name in names), codes).astype(np.int32)

    def _program(self, trace: Trace, name: ProgramName) -> int:
        if (number := recording_id(trace, name)) is not None:
            found = self._by_id.get(number, -1)
        else:
            alike = self._by_name[name.module]
            alike = [each for each in alike if each.code.program_id is None] or alike
            found = alike[0].index if len(alike) == 1 else -1
        if found < 0:
            self.strangers.add(name.module or str(name.id))
        return found

    def op_indices(self, program_index: Codes, op: Numbers, op_names: Sequence[str]) -> Codes:
        """-1 where the program or the op is."""
        group, member = groups(program_index, op)
        pairs = zip(program_index[member].tolist(), op[member].tolist(), strict=True)
        indices = (
            self.program_ops.code(ProgramOp(p, op_names[o])) if min(p, o) >= 0 else -1
            for p, o in pairs
        )
        return spread(indices, group).astype(np.int32)

    @property
    def instructions(self) -> list[Instruction | None]:
        """Of each of `program_ops`; None without HLO."""
        for program_op in self.program_ops.values[len(self._instructions) :]:
            self._instructions.append(
                self.programs[program_op.program].static.by_name.get(program_op.op)
            )
        return self._instructions

    def sketch(self, events: Events, op_index: Codes) -> None:
        """Describe each op that has no HLO by one of its events."""
        program_ops = self.program_ops.values
        bare = [program.static.module is None for program in self.programs]
        new = flagged(
            (bare[each.program] and each not in self.sketches for each in program_ops), op_index
        )
        if new.any():
            own = np.flatnonzero(new)
            first = own[groups(op_index[own])[1]]
            named = (program_ops[code] for code in op_index[first].tolist())
            self.sketches.update(zip(named, sketches(events.take(first)), strict=True))

    @property
    def described(self) -> list[Instruction | None]:
        """Of each of `program_ops`: its instruction, or without HLO what its events spell out."""
        found = (self.sketches.get(each) for each in self.program_ops.values)
        pairs = zip(self.instructions, found, strict=True)
        return [each or (sketch.instruction if sketch else None) for each, sketch in pairs]

    def caller(self, program: int, instruction: Instruction) -> Instruction | None:
        """The loop, conditional or call that runs an instruction; None in the entry."""
        attribution = self.programs[program].static.attribution
        return attribution.caller.get(attribution.parent[instruction])

    def containers(self, op_index: Codes) -> Mask:
        pairs = zip(self.described, self.program_ops.values, strict=True)
        return flagged((is_container(each, named.op) for each, named in pairs), op_index)

    def kinds(self, op_index: Codes) -> Codes:
        def kind(instruction: Instruction | None, name: str) -> Kind:
            if collective(instruction, name):
                return Kind.COLLECTIVE
            return Kind.COPY if is_copy(instruction, name) else Kind.COMPUTE

        pairs = zip(self.described, self.program_ops.values, strict=True)
        return spread((kind(each, named.op) for each, named in pairs), op_index, 0).astype(np.int32)

    def launches(self, trace: Trace) -> tuple[Ints, Ints]:
        if self._launches is None or self._launches[0] is not trace:
            plane = trace.plane(HOST_PLANE)
            assert plane is not None
            self._launches = trace, host_launches(plane.events)
        return self._launches[1]

    def track_codes(self, device: Codes, events: Events) -> Codes:
        group, member = groups(device, events.lane)
        lanes = (events.lanes[each] for each in events.lane[member].tolist())
        pairs = zip(device[member].tolist(), lanes, strict=True)
        tracks = (self.tracks.code(Track(number, lane.name, lane.id)) for number, lane in pairs)
        return spread(tracks, group).astype(np.int32)

    def add_calls(
        self, call: Ints, program_index: Codes, device: Codes, start: Ints, end: Ints
    ) -> Codes:
        """Enter a call for each value of `call`, and return the numbers that they are given."""
        group, member = groups(call)
        before = sum(map(len, self.calls))
        bounds = least(group, start, len(member)), greatest(group, end, len(member))
        self.calls.append(Calls(program_index[member], device[member], *bounds))
        return (group + before).astype(np.int32)

    def add_ops(self, runs: OpRuns, track: Codes, busy: Mask, trace: int) -> None:
        """Enter executions that are each one span, as on a CPU or TPU."""
        self.runs.append(runs)
        self.add_spans(runs, track, busy, trace)

    def add_spans(self, runs: OpRuns, track: Codes, busy: Mask, trace: int) -> None:
        program_ops, none = self.program_ops.values, np.full(len(runs), -1, np.int32)
        self.work.append(
            Work(
                track=track,
                device=runs.device,
                name=self.texts.recode(runs.op_index, [each.op for each in program_ops]),
                kind=self.kinds(runs.op_index),
                start_ps=runs.start_ps,
                end_ps=runs.end_ps,
                program_index=spread((each.program for each in program_ops), runs.op_index).astype(
                    np.int32
                ),
                op_index=runs.op_index,
                busy=busy,
                launch=none,
                guessed=np.zeros(len(runs), np.bool_),
                trace=np.full(len(runs), trace, np.int32),
                correlation=none.astype(np.int64),
            )
        )
