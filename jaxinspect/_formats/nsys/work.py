"""What the projected ranges say ran on the GPUs: ops of programs, and trials of the autotuner."""

from collections.abc import Mapping

import numpy as np

from jaxinspect._formats.nsys.ranges import Label, Projected
from jaxinspect._model.hlo import Instruction, Module
from jaxinspect._model.trace import Ints, Mask

_CONTROL_FLOW = ("while", "conditional", "call")


class GpuWork:
    def __init__(self, ranges: Projected) -> None:
        self.ranges = ranges
        modules = ranges.of_kind("XlaModule")
        unnumbered = np.array([each.program_id is None for each in ranges.labels])[ranges.label]
        tuning = ranges.of_kind("XlaAutotuner") | (modules & unnumbered)
        in_trial = ranges.ancestor(tuning, outermost=False) >= 0
        self.trials: Mask = tuning & ~in_trial
        self.thunks: Mask = ranges.of_kind("Thunk") & ~in_trial
        """A thunk is XLA's word for what runs one op."""
        # The kernels of a CUDA graph repeat the ranges in which the graph was built.
        self.call: Ints = ranges.ancestor(modules, outermost=True)
        """The row of each range's execution of a module; -1 if that began before the profile."""

    def programs(self) -> dict[int, str]:
        """The name of each module that ran, by its id, in order of first use."""
        calls = np.unique(self.call[self.thunks & (self.call >= 0)])
        codes = self.ranges.label[calls[np.argsort(self.ranges.start_ps[calls], kind="stable")]]
        labels = (self.ranges.labels[code] for code in dict.fromkeys(codes.tolist()))
        return {each.program_id or 0: each.values.get("hlo_module", "") for each in labels}

    def ops(self, modules: Mapping[int, Module]) -> Mask:
        """The thunks, without those that only hold others, such as a loop or a CUDA graph.

        Newer Nsight Systems nests ranges by their time on the GPU, so a thunk can also lie inside
        one that ran beside it on another stream. The HLO tells the two cases apart.
        """
        ranges = self.ranges
        around = ranges.ancestor(self.thunks, outermost=False)
        inner = np.flatnonzero(self.thunks & (around >= 0))
        outer = around[inner]
        call = np.where(self.call[inner] >= 0, self.call[inner], inner)
        triples, which = np.unique(ranges.label[[call, outer, inner]], axis=1, return_inverse=True)
        named = {n: {each.name: each for each in m.unfused()} for n, m in modules.items()}
        holds = []
        for codes in triples.T.tolist():
            module, parent, child = (ranges.labels[code] for code in codes)
            instructions = {} if module.program_id is None else named.get(module.program_id, {})
            holds.append(_holds(instructions.get(op_of(parent)), op_of(child)))
        kept = self.thunks.copy()
        kept[outer[np.array(holds, np.bool_)[which.ravel()]]] = False
        return kept

    def collectives(self) -> Mask:
        """The thunks that called NCCL."""
        callers = self.ranges.ancestor(self.thunks, outermost=False)[self.ranges.of_kind("nccl")]
        found = np.zeros(len(self.thunks), np.bool_)
        found[callers[callers >= 0]] = True
        return found

    def guess_gpus(self) -> dict[int, int]:
        """For an archive that does not name its threads. XLA starts a thread for each GPU, in their
        order, and runs a program of several GPUs on those."""
        ranges = self.ranges
        calls = np.unique(self.call[self.thunks & (self.call >= 0)])
        calls = calls[ranges.thread[calls] != ranges.main_thread]
        label, thread = np.unique([ranges.label[calls], ranges.thread[calls]], axis=1)
        launchers = np.unique(thread[np.bincount(label)[label] > 1])
        return {each: ordinal for ordinal, each in enumerate(launchers.tolist())}


def op_of(label: Label) -> str:
    return label.values.get("hlo_op") or label.values.get("hlo_module") or label.kind


def _holds(parent: Instruction | None, child: str) -> bool:
    if parent is None or parent.name == child or parent.opcode in _CONTROL_FLOW:
        return True
    return any(each.name == child for called in parent.called for each in called.instructions)
