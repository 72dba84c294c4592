"""Which part of a training step each instruction is."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from jaxinspect._analysis.modules.flow import Node

Phase = Literal["forward", "backward", "recompute", "update"]


@lru_cache(maxsize=8192)
def stated_phase(op_name: str) -> Phase | None:
    """What JAX's name stack says. It says nothing outside a gradient."""
    name = op_name.partition(";")[0]
    if "rematted_computation" in name:
        return "recompute"
    return "backward" if "transpose(" in name else "forward" if "jvp(" in name else None


def phases_of(nodes: Sequence[Node]) -> dict[Node, Phase]:
    """Outside the gradient, what leads into it is forward, and so is a metric of its results.
    What follows the gradient is the update, and so is the optimizer's work on its own state."""
    stated = {node: stated_phase(node.instruction.op_name) for node in nodes}
    if "backward" not in stated.values():
        return dict.fromkeys(nodes, "forward")
    leads_to: dict[Node, Phase] = {}
    for node in reversed(nodes):
        if later := stated[node] or leads_to.get(node):
            leads_to.update(
                (each, later) for each in node.inputs if leads_to.get(each) != "forward"
            )
    found: dict[Node, Phase] = {}
    for node in nodes:
        before = {found.get(each) for each in node.inputs}
        after_gradient = not before.isdisjoint(("backward", "update"))
        if own := stated[node]:
            found[node] = own
        elif node in leads_to:
            unnamed = "/" not in node.instruction.op_name
            found[node] = "backward" if unnamed and "backward" in before else "forward"
        else:
            found[node] = "forward" if "forward" in before and not after_gradient else "update"
    return found
