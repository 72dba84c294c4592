"""Finding an instruction among the equations whose layers the capture inferred."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from jaxinspect._model.frames import call_stack
from jaxinspect._model.hlo import Frame, Instruction
from jaxinspect._model.layers import LayerSite, LayerUse, Progress

_Kind = tuple[str | None, bool | None]
"""A primitive, and whether it is of the backward pass. None stands for any."""
_Layers = dict[tuple[int, int], dict[str, None]]
"""By progress."""


@dataclass(eq=False)
class _Stacks:
    """The call stacks that end in the same frames."""

    uses: list[LayerUse] = field(default_factory=list)
    callers: dict[tuple[str, int], "_Stacks"] = field(default_factory=dict)

    @cached_property
    def by_kind(self) -> dict[_Kind, _Layers]:
        found: dict[_Kind, _Layers] = defaultdict(lambda: defaultdict(dict))
        for use in self.uses:
            for kind in _kinds(use.primitive, use.backward):
                found[kind][use.reached, use.returned][use.layer] = None
        return found


def _kinds(primitive: str, backward: bool) -> list[_Kind]:
    """From the best match to the worst."""
    return [(primitive, backward), (None, backward), (primitive, None), (None, None)]


class Sites:
    def __init__(self, sites: Sequence[LayerSite]) -> None:
        self._all = _Stacks()
        self._by_frame: dict[Frame | None, list[_Stacks]] = {}
        self._nearest: dict[object, list[str]] = {}
        self._turns: Counter[object] = Counter()
        for site in sites:
            stacks = self._all
            stacks.uses += site.uses
            for frame in zip(site.files, site.lines, strict=False):
                stacks = stacks.callers.setdefault(frame, _Stacks())
                stacks.uses += site.uses

    def layer_of(self, op: Instruction, progress: Progress, *, backward: bool) -> str | None:
        """Of the equations with its call stack, that which is as far through the model.

        Where several are, as for the gradients of parallel heads, they take turns.
        """
        stacks = self._stacks(op.frame)
        primitive = op.op_name.partition(";")[0].rpartition("/")[2]
        key = stacks[0], primitive, backward, progress
        if key not in self._nearest:
            kinds = _kinds(primitive, backward)
            if kinds[0] not in stacks[-1].by_kind and "checkpoint/" in op.op_name:
                stacks = [*stacks, self._all]
            self._nearest[key] = _nearest(stacks, kinds, progress)
        if len(layers := self._nearest[key]) < 2:
            return layers[0] if layers else None
        self._turns[key, op.opcode] += 1
        return layers[self._turns[key, op.opcode] % len(layers)]

    def _stacks(self, innermost: Frame | None) -> list[_Stacks]:
        """Those that share the most frames come first.

        JAX 0.7 gives an instruction the callers of the first that came from its line, and one in a
        checkpointed function no more than that function's call.
        """
        if innermost not in self._by_frame:
            found = [self._all]
            for frame in reversed(call_stack(innermost)):
                if (frame.file, frame.line) not in found[-1].callers:
                    break
                found.append(found[-1].callers[frame.file, frame.line])
            self._by_frame[innermost] = found[:0:-1] or found
        return self._by_frame[innermost]


def _nearest(stacks: list[_Stacks], kinds: list[_Kind], progress: Progress) -> list[str]:
    reached, returned, *_ = progress
    for each in stacks:
        if exact := each.by_kind.get(kinds[0], {}).get((reached, returned)):
            return list(exact)
    layers = next(filter(None, map(stacks[0].by_kind.get, kinds)), {})
    distances = {at: abs(at[0] - reached) + abs(at[1] - returned) for at in layers}
    least = min(distances.values(), default=0)
    return list(
        {name: None for at, far in distances.items() if far == least for name in layers[at]}
    )
