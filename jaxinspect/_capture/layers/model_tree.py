"""The layers that a program's arguments form, and the layer that holds each argument."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from jaxinspect._capture.frameworks.naming import Names
from jaxinspect._model.code import Argument
from jaxinspect._model.layers import Keys, array_keys, inside_model, may_be_parameter


@dataclass
class ModelTree:
    owners: dict[int, Keys] = field(default_factory=dict)
    """By the argument's number."""
    classes: dict[Keys, tuple[str, ...]] = field(default_factory=dict)
    """As in `Names`. Empty if the parameters are a plain pytree."""


def model_tree(arguments: Sequence[Argument], names: Names, read: Collection[int]) -> ModelTree:
    """`read` are the arguments that the model reads, which an optimizer's state is not."""
    keys = {number: array_keys(arguments[number].path) for number in read}
    held = {number: _layers_on(each, names) for number, each in keys.items()}
    if roots := {layers[0] for layers in held.values() if layers}:
        return _of_objects(roots, held, names)
    own = {n: each for n, each in keys.items() if may_be_parameter(each, arguments[n].shape)}
    several = len({each[0] for each in own.values()}) > 1
    return ModelTree(
        {n: _owner(each if several else inside_model(each)) for n, each in own.items()}
    )


def _layers_on(keys: Keys, names: Names) -> list[Keys]:
    return [keys[:length] for length in range(len(keys)) if keys[:length] in names.classes]


def _of_objects(roots: set[Keys], held: dict[int, list[Keys]], names: Names) -> ModelTree:
    """One model is the root. Several, such as a generator and its critic, keep their names."""

    def path(layer: Keys) -> Keys | None:
        root = next((each for each in roots if layer[: len(each)] == each), None)
        return None if root is None else layer[len(root) if len(roots) == 1 else 0 :]

    classes = {
        own: kinds for each, kinds in names.classes.items() if (own := path(each)) is not None
    }
    return ModelTree({n: path(layers[-1]) or () for n, layers in held.items() if layers}, classes)


def _owner(keys: Keys) -> Keys:
    """In a plain list of weights, each weight is a layer."""
    return keys if len(keys) == 2 and keys[1].isdecimal() and not keys[0].isdecimal() else keys[:-1]
