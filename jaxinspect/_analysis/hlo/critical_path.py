"""The chain of dependent ops with the most time."""

from collections.abc import Mapping
from typing import NamedTuple

from jaxinspect._analysis.hlo.attribution import CONTROL_FLOW, unfused_computations
from jaxinspect._analysis.hlo.dataflow import DataFlow
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.hlo import Computation, Instruction


class CriticalPath(NamedTuple):
    ops: list[Instruction]
    """Of the entry computation, in order."""
    time_us: float
    nested: list[Instruction]
    """The critical paths of the loops, branches and calls on the way."""


def critical_path(static: Static, times_us: Mapping[str, float]) -> CriticalPath:
    """`times_us` is by op name. A loop's time includes that of its body."""
    if static.module is None or not times_us:
        return CriticalPath([], 0, [])
    unvisited = dict(static.remember(_flows))
    ops = _longest_chain(unvisited.pop(static.module.entry), times_us)
    found = list(ops)
    for op in found:
        for called in op.called if op.opcode in CONTROL_FLOW else ():
            if flow := unvisited.pop(called, None):
                found += _longest_chain(flow, times_us)
    return CriticalPath(ops, sum(times_us.get(op.name, 0) for op in ops), found[len(ops) :])


def _flows(static: Static) -> dict[Computation, DataFlow]:
    assert static.module is not None
    return {each: DataFlow(each) for each in unfused_computations(static.module)}


def _longest_chain(flow: DataFlow, times_us: Mapping[str, float]) -> list[Instruction]:
    finish_us: dict[Instruction, float] = {}
    """When each op would end, if it started as soon as its producers had ended."""
    for op in flow.ops:
        start_us = max(map(finish_us.__getitem__, flow.producers[op]), default=0)
        finish_us[op] = start_us + times_us.get(op.name, 0)
    chain, candidates = [], flow.ops
    while candidates and finish_us[last := max(candidates, key=finish_us.__getitem__)]:
        chain.append(last)
        candidates = flow.producers[last]
    return chain[::-1]
