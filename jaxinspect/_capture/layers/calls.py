"""Dividing the forward pass into the calls that made it, and naming the layer of each call.

Equations come in the order in which Python ran, each with its call stack. Take this model:

    def __call__(self, x):          # Model
        for block in self.blocks:
            x = block(x)
    def __call__(self, x):          # Block
        return x + self.down(gelu(self.up(x)))

All equations under `block(x)` have the same outer frame. Where the position in `Block.__call__`
jumps back, from the `+` to `self.up`, a new call has begun. One of that call's equations reads
`blocks[1].up.kernel`, and the `Block` on that path is `blocks/1`. So that is the layer of the whole
call, and of its `gelu` and `+`, which read no parameter. The calls inside it are divided likewise.
"""

import itertools
from collections.abc import Iterator, Sequence
from types import CodeType

from jaxinspect._capture.layers.equations import Chain, Equation
from jaxinspect._capture.layers.model_tree import ModelTree
from jaxinspect._capture.stack import span_at, user_line
from jaxinspect._model.frames import USER, origin
from jaxinspect._model.layers import Keys, Layer, common_prefix

Call = list[Equation]


class CallTree:
    def __init__(self, tree: ModelTree, *, name_functions: bool) -> None:
        self.layers: dict[Keys, Layer] = {}
        self._tree = tree
        self._name_functions = name_functions and not tree.classes

    def assign(self, equations: Sequence[Equation]) -> None:
        self._divide(equations, 0, (), ())

    def _owner(self, equation: Equation) -> Keys | None:
        """The layer whose state it reads."""
        owners = (
            self._tree.owners.get(e.argument) for e in equation.inputs if e.argument is not None
        )
        return next((each for each in owners if each is not None), None)

    def _divide(self, equations: Sequence[Equation], depth: int, parent: Keys, label: Keys) -> None:
        """The equations share `depth` calls. `label` is `parent`, or a function in it."""
        for code, run in itertools.groupby(equations, lambda each: _code_at(each.chain, depth)):
            if code is None:
                self._place(list(run), parent, label)
                continue
            calls = list(_calls(list(run), depth))
            found = self._objects(calls, code, parent) if self._tree.classes else None
            for call, layer in found or ((e, self._plain(e, code, depth, parent)) for e in calls):
                name = (
                    layer if layer != parent else self._function(call, code, depth, parent, label)
                )
                if name != label:
                    self._note(name, code, call[0].chain[:depth])
                for _, step in itertools.groupby(call, lambda each: each.chain[depth]):
                    self._divide(list(step), depth + 1, layer, name)

    def _place(self, equations: Call, parent: Keys, label: Keys) -> None:
        for each in equations:
            owner = self._owner(each)
            each.layer = owner if owner is not None and _is_inside(owner, parent) else label

    def _objects(self, calls: list[Call], code: CodeType, parent: Keys) -> list[tuple[Call, Keys]]:
        """The instance that each call is a method of."""
        kind, classes = _class_of(code), self._tree.classes

        def instance(equation: Equation) -> Keys | None:
            owner = self._owner(equation) or ()
            below = range(len(parent) + 1, len(owner) + 1) if _is_inside(owner, parent) else ()
            return next((owner[:n] for n in below if kind in classes.get(owner[:n], ())), None)

        pieces: list[tuple[Call, Keys | None]] = []
        for call in calls:
            pieces.append(([], None))
            for each in call:
                own, current = instance(each) if kind else None, pieces[-1][1]
                if own is not None and current is not None and own != current:
                    pieces.append(([], own))  # A layer of one equation makes no jump.
                pieces[-1] = pieces[-1][0], own or pieces[-1][1]
                pieces[-1][0].append(each)
        known = [layer for _, layer in pieces if layer is not None]
        last = known[0] if known else self._only_child(parent, kind)
        return [(call, last := layer or last) for call, layer in pieces]

    def _only_child(self, parent: Keys, kind: str | None) -> Keys:
        """For a layer with no state, such as a dropout."""
        classes = self._tree.classes
        if kind is None or kind in classes.get(parent, ()):
            return parent
        alike = [each for each in classes if kind in classes[each] and _is_inside(each, parent)]
        return alike[0] if len(alike) == 1 else parent

    def _plain(self, call: Call, code: CodeType, depth: int, parent: Keys) -> Keys:
        """What the parameters that a call reads have in common."""
        if self._tree.classes:
            return parent
        owners = []
        for each in call:
            if (owner := self._owner(each)) is not None and owner[: len(parent)] == parent:
                inner = sum(c.co_name == "__call__" for c, _ in each.chain[depth + 1 :])
                owners.append(_ancestor(owner, inner if code.co_name == "__call__" else 0))
        shared = common_prefix(owners)
        return shared if _is_inside(shared, parent) else parent

    def _function(self, call: Call, code: CodeType, depth: int, parent: Keys, label: Keys) -> Keys:
        """One of the user's functions is a layer too, unless it only leads to other layers."""
        named = depth and code.co_name.isidentifier() and origin(code.co_filename) == USER
        if not self._name_functions or not named:
            return label
        if any(_is_inside(self._owner(each) or (), parent) for each in call):
            return label
        name = _class_of(code) if code.co_name == "__call__" else code.co_name
        return label if label[-1:] == (name,) else (*label, name or code.co_name)

    def _note(self, layer: Keys, code: CodeType, callers: Chain) -> None:
        if layer not in self.layers:
            kind = self._tree.classes.get(layer, (_class_of(code) or code.co_name,))[0]
            frames = ((c.co_filename, span_at(c, at)[0]) for c, at in reversed(callers))
            own = kind if (callers and kind.isidentifier()) or self._tree.classes else None
            self.layers[layer] = Layer("/".join(layer), own, *user_line(frames))


def _calls(run: Call, depth: int) -> Iterator[Call]:
    """Separate calls of one function from one place, and the turns of a loop inside one."""
    start = 0
    for at in range(1, len(run)):
        if run[at].chain[depth][1] < run[at - 1].chain[depth][1]:
            yield run[start:at]
            start = at
    yield run[start:]


def _code_at(chain: Chain, depth: int) -> CodeType | None:
    return chain[depth][0] if depth < len(chain) else None


def _class_of(code: CodeType) -> str | None:
    *_, owner, _ = "", *code.co_qualname.split(".")
    return owner if owner.isidentifier() else None


def _is_inside(path: Keys, parent: Keys) -> bool:
    return len(path) > len(parent) and path[: len(parent)] == parent


def _ancestor(path: Keys, levels: int) -> Keys:
    """`blocks`, `1` is one level."""
    for _ in range(levels):
        path = path[: -2 if path and path[-1].isdecimal() else -1]
    return path
