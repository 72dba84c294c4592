"""Which turn of an unrolled Python loop each op came from.

A Python loop leaves no trace in the HLO but ops that repeat. Take

    def model(x, weights):
        x = jnp.exp(x)        # line 2
        for w in weights:     # five of them
            x = x @ w         # line 4
            x = jnp.sort(x)   # line 5

1. Ops with the same call stack, kind and shape are copies. Copies that follow one another in the
   data flow are a series: here the five products, and the five sorts.
2. The length that covers the most ops is the number of turns, 5, and the n-th op of each series
   is in turn n. A series of 10 has two ops in each turn.
3. The lines of `model` whose ops are in series, 4 and 5, are the loop's body. If that is a single
   line that calls a function, the search goes on inside that function.
4. An op of the body that is in no series, such as a copy that XLA added, joins a neighbour.

This is an inference: `jax.named_scope` is exact.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import NamedTuple

from jaxinspect._analysis.hlo.dataflow import DataFlow
from jaxinspect._analysis.hlo.op_descriptions import title
from jaxinspect._analysis.hlo.origins import Origins, Stack
from jaxinspect._model.hlo import Instruction

_FEWEST_TURNS = 3
_BODY_SHARE = 1 / 3
"""A line is in the loop's body if this share of its ops are in series."""
_CALL_SHARE = 0.9
"""A line only calls a function if more than this share of its ops come from inside it."""

Numbers = dict[Instruction, int]


class Turn(NamedTuple):
    number: int
    """From 0, in the order of the data flow."""
    turns: int
    depth: int
    """The position, among the op's calls, of the function that holds the loop's body."""
    whole_function: bool
    """All of that function's ops are in the loop, so a turn can be named after it."""


def loop_turns(
    flow: DataFlow, origins: Origins, calls: Mapping[Instruction, Stack]
) -> dict[Instruction, Turn]:
    """`calls` has the ops of one pass, producers first, each with the functions that it is in."""
    found: dict[Instruction, Turn] = {}
    position = {op: at for at, op in enumerate(calls)}
    distances = _distances(flow, calls)
    likeness = {op: (origins.stack(op), title(op), op.shape.text()) for op in calls}
    pending = [(list(calls), 0)]
    while pending:
        ops, depth = pending.pop()
        turns, numbers = _number_series(_grouped(ops, likeness.__getitem__), distances)
        if not turns:
            continue
        lines = _grouped(ops, {op: calls[op][depth] for op in ops}.__getitem__)
        body = [own for own in lines if _share(own, numbers) >= _BODY_SHARE]
        deeper = {op for op in ops if len(calls[op]) > depth + 1}
        only_a_call = len(body) == 1 and _share(body[0], deeper) > _CALL_SHARE
        if not body or only_a_call or _are_several_loops(flow, numbers):
            pending += (([op for op in own if op in deeper], depth + 1) for own in lines)
            continue
        inside = sorted((op for own in body for op in own), key=position.__getitem__)
        _number_the_rest(flow, inside, numbers)
        found |= {op: Turn(numbers[op], turns, depth, len(body) == len(lines)) for op in inside}
    return found


def _grouped(
    ops: Iterable[Instruction], key: Callable[[Instruction], Hashable]
) -> list[list[Instruction]]:
    groups = defaultdict(list)
    for op in ops:
        groups[key(op)].append(op)
    return list(groups.values())


def _share(ops: list[Instruction], among: Container[Instruction]) -> float:
    return sum(op in among for op in ops) / len(ops)


def _distances(flow: DataFlow, ops: Iterable[Instruction]) -> Numbers:
    """The length of the longest chain of these ops that leads to each."""
    distances: Numbers = {}
    for op in ops:
        distances[op] = max((distances.get(each, 0) + 1 for each in flow.producers[op]), default=0)
    return distances


def _number_series(copies: list[list[Instruction]], distances: Numbers) -> tuple[int, Numbers]:
    """The number of turns, or 0, and the turn of each op whose series fits that number."""
    series = [
        sorted(alike, key=distances.__getitem__)
        for alike in copies
        if len(alike) >= _FEWEST_TURNS and len({distances[op] for op in alike}) == len(alike)
    ]
    lengths = Counter(len(ops) for ops in series)
    turns = max(lengths, key=lambda length: length * lengths[length], default=0)
    fitting = [ops for ops in series if len(ops) % turns == 0]
    return turns, {op: at * turns // len(ops) for ops in fitting for at, op in enumerate(ops)}


def _are_several_loops(flow: DataFlow, numbers: Numbers) -> bool:
    """Within one loop, no result flows back to a much earlier turn."""
    return any(
        numbers.get(producer, 0) > number + 1
        for op, number in numbers.items()
        for producer in flow.producers[op]
    )


def _number_the_rest(flow: DataFlow, body: list[Instruction], numbers: Numbers) -> None:
    """An op joins the first turn that uses it, or else the last turn that it uses."""
    for op in reversed(body):
        if users := [numbers[user] for user in flow.users[op] if user in numbers]:
            numbers.setdefault(op, min(users))
    for op in body:
        numbers.setdefault(op, max((numbers.get(e, 0) for e in flow.producers[op]), default=0))
