"""Which name scopes are the same layer, repeated. Every view folds layers by this definition."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from jaxinspect._analysis.hlo.scopes import Path

_FEWEST_COPIES = 3
_DIGITS = "0123456789"
_SEPARATORS = "_./[- "


class Level(NamedTuple):
    """One step of a path."""

    name: str
    layer: str | None = None
    """If it is one of several copies, the name that they share."""
    copies: int = 1

    @property
    def folded(self) -> str:
        return self.name if self.layer is None else f"{self.layer} ×{self.copies}"


class Layers:
    """The repeated layers among the scopes of one program.

    Scopes are copies of one layer if they have the same parent, their names differ only in a
    number at the end, and there are at least three of them. The number may be written as in
    `layer0`, `layer_0`, `layers[0]` or `blocks/0`.

    Among `blocks/0/up` to `blocks/11/up`, the path `blocks/7/up` folds to `blocks ×12`, `up`.
    The copies of a layer count as one parent, so layers inside layers fold too.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._repeated: dict[tuple[Path, str], Level] = {}
        """By the folded path of the parent, and the name."""
        self._levels: dict[Path, tuple[Level, ...]] = {}
        pending: list[tuple[Path, list[Path]]] = [((), [_names(path) for path in set(paths)])]
        while pending:
            parent, inside = pending.pop()
            depth = len(parent)
            deeper = [names for names in inside if len(names) > depth]
            for level in _repeated({names[depth] for names in deeper}):
                self._repeated[parent, level.name] = level
            children = defaultdict(list)
            for names in deeper:
                children[*parent, self._level(parent, names[depth]).folded].append(names)
            pending += children.items()

    def levels(self, path: Path) -> tuple[Level, ...]:
        if path not in self._levels:
            found: list[Level] = []
            for name in _names(path):
                found.append(self._level(tuple(each.folded for each in found), name))
            self._levels[path] = tuple(found)
        return self._levels[path]

    def folded(self, path: Path) -> Path:
        return tuple(level.folded for level in self.levels(path))

    def _level(self, parent: Path, name: str) -> Level:
        return self._repeated.get((parent, name)) or Level(name)


def _names(path: Path) -> Path:
    """The index into a list belongs to the list's name: `blocks`, `0` is `blocks/0`."""
    names: list[str] = []
    for name in path:
        if name.isdecimal() and names and _without_number(names[-1]) is None:
            names[-1] += f"/{name}"
        else:
            names.append(name)
    return tuple(names)


def _without_number(name: str) -> str | None:
    """None if the name does not end in a number, and `#` if that is all that it has."""
    numbered = name.removesuffix("]")
    stem = numbered.rstrip(_DIGITS)
    return None if stem == numbered else stem.rstrip(_SEPARATORS) or "#"


def _repeated(siblings: set[str]) -> list[Level]:
    copies_of = defaultdict(list)
    for name in siblings:
        if layer := _without_number(name):
            copies_of[layer].append(name)
    for layer, copies in copies_of.items():
        # Haiku counts `linear`, `linear_1`, `linear_2`.
        if layer in siblings and f"{layer}_1" in copies and f"{layer}_0" not in copies:
            copies.append(layer)
    return [
        Level(name, layer, len(copies))
        for layer, copies in copies_of.items()
        if len(copies) >= _FEWEST_COPIES
        for name in copies
    ]
