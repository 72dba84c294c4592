"""The ops of kernels in CUDA graphs that were built before the trace began.

Such kernels name only their command buffer. A fusion's kernel bears the fusion's name, but XLA
reuses it for identical fusions, and a library's kernel says nothing about its op. So we line the
kernels of one launch up with the program's schedule. Here `a`, `b` and `c` are fusions, `b` is
identical to `a`, and the `gemm`s are calls of cuBLAS:

    the schedule    a    gemm.1    b    c    gemm.2
    the kernels     a    sgemm     a    c    sgemm

1. A kernel that fits only one op gets it. That is `c`, which now divides both rows into gaps.
2. The other kernels with a fusion's name are placed by their order within a gap. Before `c` there
   are two kernels named `a`, and two ops that they fit, so the first is `a` and the second is `b`.
3. That makes the gaps narrower for the library's kernels. The only library call between `a` and `b`
   is `gemm.1`, and the only one after `c` is `gemm.2`.

What steps 2 and 3 place is marked as guessed. A library call may launch several kernels, so a gap
with the kernels `x y x y` and two calls gives one `x y` to each. Where the order does not settle
it, as with three kernels for two calls, the kernels get no op and a note says so.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from jaxinspect._analysis.hlo.opcodes import CONTAINERS, collective, is_copy
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.timing.arrays import changes
from jaxinspect._analysis.timing.readings import Readings
from jaxinspect._analysis.timing.runs import Kind, ProgramOp
from jaxinspect._formats.hlo.to_text import options
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.trace import Codes, Events, Ints, Mask
from jaxinspect._units import counted

Match = tuple[Instruction | None, bool]
"""A kernel's op, and whether that is a guess."""

_REMEDY = (
    "For exact ops, start the trace before the function's first call, or turn graphs off with "
    "XLA_FLAGS=--xla_gpu_enable_command_buffer= (empty)."
)


def assign_graphs(
    readings: Readings,
    events: Events,
    program_index: Codes,
    correlation: Ints,
    kind: Codes,
    in_graph: Mask,
    op_index: Codes,
    guessed: Mask,
) -> None:
    """Fill in `op_index` and `guessed`. Events are sorted by program, launch and node."""
    node, has_node = events.integers("cuda_graph_node_id")
    for index in np.unique(program_index[in_graph]).tolist():
        own = np.flatnonzero(in_graph & (program_index == index))
        launches = changes(correlation[own]) | ((correlation[own] < 0) & ~has_node[own])
        if (correlation[own] < 0).any() and has_node[own].any():
            launches |= np.append(True, np.diff(node[own]) <= 0) | changes(node[own] >> 32)
        graphs: dict[bytes, list[Ints]] = defaultdict(list)
        for launch in np.split(own, np.flatnonzero(launches)[1:]):
            graphs[events.name[launch].tobytes()].append(launch)
        parts = [np.flatnonzero(~in_graph & (program_index == index))]
        parts += (alike[0] for alike in graphs.values())
        names = (events.names[n] for part in parts for n in np.unique(events.name[part]).tolist())
        matcher = _Matcher(readings.programs[index], Counter(names))
        for alike in graphs.values():
            kernels = [(events.names[events.name[at]], int(kind[at])) for at in alike[0].tolist()]
            found = matcher.match(kernels, ordered=len(kernels) > 1)
            indices = [
                readings.program_ops.code(ProgramOp(index, op.name)) if op else -1
                for op, _ in found
            ]
            op_index[np.stack(alike)], guessed[np.stack(alike)] = (
                indices,
                [guess for _, guess in found],
            )
        readings.notes += _notes(readings.programs[index], events, own, op_index, guessed)


def _notes(
    program: Program, events: Events, own: Ints, op_index: Codes, guessed: Mask
) -> list[str]:
    head = f"{program.key} ran as a CUDA graph, whose kernels the trace does not link to ops."
    if program.static.module is None:
        return [f"{head} Load its HLO (a dump folder) with the trace to link them. {_REMEDY}"]
    notes = []
    if guessed[own].any():
        notes.append(
            f"{head} Some were placed by their order, and are marked as guessed in the kernels "
            f"table. {_REMEDY}"
        )
    if lost := sorted({events.names[n] for n in events.name[own[op_index[own] < 0]].tolist()}):
        shown = ", ".join(name[:60] for name in lost[:3])
        notes.append(
            f"{head} Left unassigned, for fitting several ops or none: "
            f"{counted(len(lost), 'kernel')} ({shown}). See the kernels table. {_REMEDY}"
        )
    return notes


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name.removesuffix(".kd"))


def _fingerprint(instruction: Instruction) -> Hashable:
    """Equal for fusions that can share a kernel."""
    if instruction.opcode != "fusion":
        return instruction
    inside = instruction.called[0].instructions
    place = {each: number for number, each in enumerate(inside)}
    return tuple(
        (
            each.opcode,
            each.shape,
            tuple(place.get(operand) for operand in each.operands),
            each.attributes.get("literal"),
            each.attributes.get("dimensions"),
            tuple(item for item in options(each).items() if item[0] != "frontend_attributes"),
        )
        for each in inside
    )


class _Matcher:
    def __init__(self, program: Program, kernels: Counter[str]) -> None:
        """`kernels` counts the graphs that have each kernel. All outside graphs count as one."""
        self.kernels = kernels
        self.ops = [each for each in program.static.ops if each.opcode not in CONTAINERS]
        self.place = {each: number for number, each in enumerate(self.ops)}
        seen = {_plain(name) for name in kernels}
        self.named: dict[str, list[Instruction]] = defaultdict(list)
        for each in self.ops:
            self.named[_plain(each.name)].append(each)
        self.nameless = [each for each in self.ops if _plain(each.name) not in seen]
        """Ops with no kernel of their own name: only they can have borrowed another's."""
        self.twins: dict[Hashable, list[Instruction]] = defaultdict(list)
        for each in self.nameless:
            self.twins[_fingerprint(each)].append(each)
        self._fits: dict[tuple[str, int], tuple[Instruction, ...]] = {}

    def fits(self, name: str, kind: int) -> tuple[Instruction, ...]:
        """The ops that a kernel could be of, in the order of the schedule."""
        if (name, kind) not in self._fits:
            if found := self.named.get(_plain(name)):
                found = found + self.twins.get(_fingerprint(found[0]), [])
            else:
                found = [each for each in self.nameless if _launches(each, kind)]
            self._fits[name, kind] = tuple(sorted(found, key=self.place.__getitem__))
        return self._fits[name, kind]

    def sharers(self, name: str, kind: int, count: int) -> tuple[Instruction, ...]:
        """A kernel that a graph has more often than it fits also serves its op's namesakes."""
        found = self.fits(name, kind)
        if count > len(found) and _plain(name) in self.named:
            stem = found[0].name.partition(".")[0]
            alike = {*found, *(e for e in self.nameless if e.name.partition(".")[0] == stem)}
            if len(alike) == count:
                return tuple(sorted(alike, key=self.place.__getitem__))
        return found

    def match(self, kernels: Sequence[tuple[str, int]], *, ordered: bool) -> list[Match]:
        widened = {each: self.sharers(*each, count) for each, count in Counter(kernels).items()}
        fits = [widened[kernel] for kernel in kernels]
        by_name = [_plain(name) in self.named for name, _ in kernels]
        found: list[Match] = [
            (ops[0], not named) if len(ops) == 1 else (None, False)
            for ops, named in zip(fits, by_name, strict=True)
        ]
        if not ordered:
            return found
        # Named kernels first: once placed, they narrow the gaps for the library kernels.
        for wanted in (True, False):
            anchors = [
                (at, self.place[op]) for at, (op, _) in enumerate(found) if op and by_name[at]
            ]
            edges = [(-1, -1), *anchors, (len(kernels), len(self.ops))]
            for (left, low), (right, high) in zip(edges, edges[1:], strict=False):  # noqa: RUF007
                alike: dict[tuple[Instruction, ...], list[int]] = defaultdict(list)
                for at in range(left + 1, right):
                    if found[at][0] is None and by_name[at] == wanted:
                        alike[fits[at]].append(at)
                for ops, places in alike.items():
                    window = [each for each in ops if low < self.place[each] < high]
                    elsewhere = self.kernels[kernels[places[0]][0]] > 1
                    if wanted and elsewhere and (left < 0) != (right == len(kernels)):
                        # The graph begins or ends here, and the farther ops ran outside it.
                        window = window[-len(places) :] if left < 0 else window[: len(places)]
                    names = [kernels[at][0] for at in places]
                    for at, op in zip(places, _share(names, window, wanted), strict=False):
                        found[at] = op, True
        return found


def _launches(instruction: Instruction, kind: int) -> bool:
    """Whether an op could launch a kernel of this kind that is not named after it."""
    if instruction.opcode.endswith("-done"):
        return False
    if collective(instruction):
        return kind == Kind.COLLECTIVE and not instruction.opcode.startswith("async")
    if kind == Kind.COPY:
        root = instruction.called[0].root if instruction.opcode == "fusion" else instruction
        while root.opcode == "bitcast" and root.operands:
            root = root.operands[0]
        return is_copy(root) or root.opcode in ("dynamic-update-slice", "dynamic-slice", "slice")
    library = instruction.opcode == "custom-call" or (
        instruction.attributes.get("fusion_kind") == "kCustom"
    )
    return kind == Kind.COMPUTE and library


def _share(kernels: list[str], ops: list[Instruction], one_each: bool) -> list[Instruction]:
    """An op for each kernel of a gap, or nothing if the order doesn't settle it."""
    if len(kernels) == len(ops):
        return ops
    if one_each or not ops or len(kernels) % len(ops):
        return []
    each = len(kernels) // len(ops)
    rounds = Counter(tuple(kernels[at : at + each]) for at in range(0, len(kernels), each))
    return [op for op in ops for _ in range(each)] if len(rounds) == 1 else []
