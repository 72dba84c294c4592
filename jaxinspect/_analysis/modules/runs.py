"""How often each op runs in one call of its program."""

from collections.abc import Mapping

from jaxinspect._analysis.hlo.cost import trip_count
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._model.hlo import Computation, Instruction


def runs_per_call(static: Static, measured: Mapping[str, float]) -> dict[Instruction, float | None]:
    """A loop's trips are those that the HLO states, else the `measured` ones, else unknown. Without
    a measurement, a conditional takes its costliest branch."""
    found: dict[Instruction, float | None] = {}

    def seen(body: Computation) -> float | None:
        return max(
            (measured[e.name] for e in body.instructions if e.name in measured), default=None
        )

    def enter(body: Computation, runs: float | None) -> None:
        for op in body.instructions:
            found[op] = runs
            if op.opcode == "while" and op.called:
                trips = trip_count(op)
                stated = None if runs is None or trips is None else runs * trips
                enter(op.called[0], seen(op.called[0]) if stated is None else stated)
            elif op.opcode == "conditional" and op.called:
                counts = list(map(seen, op.called))
                costliest = max(op.called, key=lambda each: _flops(static, each))
                for branch, count in zip(op.called, counts, strict=True):
                    enter(
                        branch, (count or 0) if any(counts) else runs if branch is costliest else 0
                    )
            elif op.opcode in ("call", "async-start") and op.called:
                enter(op.called[0], runs)

    if static.module is not None:
        enter(static.module.entry, 1.0)
    return found


def _flops(static: Static, body: Computation) -> int:
    return sum(static.costs.flops(each) or 0 for each in body.instructions)
