"""The arrays that a program takes, and what becomes of each."""

from typing import NamedTuple

from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.code import Argument


class ArgumentUse(NamedTuple):
    """As in the `arguments` table."""

    path: str
    shape: str
    size_bytes: int | None
    sharding: str | None
    used: bool
    donated: bool
    aliased_to: str | None


def arguments_of(static: Static) -> list[Argument]:
    """Without a lowering, the parameters' metadata still has their paths."""
    if static.code.arguments or static.code.stablehlo or static.module is None:
        return static.code.arguments
    donated = {alias.parameter for alias in static.module.aliases}
    return [
        Argument(
            path=each.op_name.replace("\\'", "'") or each.name,
            shape=each.shape.text(),
            size_bytes=each.shape.size_bytes,
            sharding=each.attributes.get("sharding"),
            donated=number in donated,
            parameter=number,
        )
        for number, each in enumerate(static.module.entry.parameters)
    ]


def argument_uses(static: Static) -> list[ArgumentUse]:
    results = {each.parameter: each.path for each in static.code.results}
    aliased = {}
    tupled = static.module and any(each.shape.is_tuple for each in static.module.entry.parameters)
    for alias in static.module.aliases if static.module else ():
        number = (alias.parameter_index or (0,))[0] if tupled else alias.parameter
        output = (alias.output_index or (0,))[0]
        aliased[number] = results.get(output, f"result[{output}]")
    return [
        ArgumentUse(
            path=each.path,
            shape=each.shape,
            size_bytes=each.size_bytes,
            sharding=each.sharding,
            used=each.parameter is not None,
            donated=each.donated,
            aliased_to=None if each.parameter is None else aliased.get(each.parameter),
        )
        for each in arguments_of(static)
    ]
