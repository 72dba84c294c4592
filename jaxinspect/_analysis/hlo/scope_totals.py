"""The time and the work of each name scope, with all that is inside it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jaxinspect._analysis.hlo.attribution import CONTROL_FLOW
from jaxinspect._analysis.hlo.layers import Layers
from jaxinspect._analysis.hlo.origins import op_scopes
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.ops import OpRow
from jaxinspect._model.scopes import Path, Scope, scope_of

Place = tuple[str | None, Scope]
"""A program's key, or None for all eager programs, and a scope in it."""


@dataclass
class ScopeTotal:
    parent: int | None
    """Its position in the tree. A scope without a parent is a whole program."""
    name: str | None
    """None for the one that holds all eager programs."""
    time_us: float | None = None
    """The ops' self time, over all calls and devices."""
    flops: int | None = None
    """Of one call of each op, so a loop counts for one turn."""

    def add(self, time_us: float | None, flops: int | None) -> None:
        if time_us is not None:
            self.time_us = (self.time_us or 0) + time_us
        if flops is not None:
            self.flops = (self.flops or 0) + flops


class ScopeTree:
    """Each program, its passes, and the scopes inside those."""

    def __init__(self, ops: Sequence[OpRow], places: Sequence[Place], paths: Mapping[Place, Path]):
        self.scopes: list[ScopeTotal] = []
        """Parents first."""
        self._positions: dict[tuple[int | None, str | None], int] = {}
        innermost = {place: self._insert(place, path) for place, path in paths.items()}
        self.of_op = [innermost[place] for place in places]
        """For each op, the position of its innermost scope."""
        for op, position in zip(ops, self.of_op, strict=True):
            # A loop's FLOPs are those of its body, whose ops are counted themselves.
            flops = None if op["opcode"] in CONTROL_FLOW else op["flops"]
            self.scopes[position].add(op["self_us"], flops)
        for scope in reversed(self.scopes):
            if scope.parent is not None:
                self.scopes[scope.parent].add(scope.time_us, scope.flops)

    def _insert(self, place: Place, path: Path) -> int:
        program, scope = place
        position = self._child(None, program)
        for name in (scope.phase, *path) if scope.phase else path:
            position = self._child(position, name)
        return position

    def _child(self, parent: int | None, name: str | None) -> int:
        if (parent, name) not in self._positions:
            self._positions[parent, name] = len(self.scopes)
            self.scopes.append(ScopeTotal(parent, name))
        return self._positions[parent, name]


def scope_trees(programs: Sequence[Program], ops: Sequence[OpRow]) -> tuple[ScopeTree, ScopeTree]:
    """The tree with each layer by itself, and the tree with repeated layers added up."""
    places = _places(programs, ops)
    distinct = dict.fromkeys(places)
    paths = defaultdict(list)
    for program, scope in distinct:
        paths[program].append(scope.path)
    layers = {program: Layers(own) for program, own in paths.items()}
    apart, folded = {}, {}
    for place in distinct:
        program, scope = place
        apart[place] = tuple(level.name for level in layers[program].levels(scope.path))
        folded[place] = layers[program].folded(scope.path)
    return ScopeTree(ops, places, apart), ScopeTree(ops, places, folded)


def _places(programs: Sequence[Program], ops: Sequence[OpRow]) -> list[Place]:
    """An op that the HLO lacks has the scope that the trace gave it."""
    owners = {each.key: None if each.code.eager else each.key for each in programs}
    scopes = {each.key: each.static.remember(op_scopes) for each in programs}
    return [
        (owners[op["program"]], scopes[op["program"]].get(op["op"]) or scope_of(op["jax_op"] or ""))
        for op in ops
    ]
