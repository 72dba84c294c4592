"""A walk over real arrays that also takes each branch, and each turn of a loop, by itself."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxinspect._capture.jax_private.jaxprs import scan_sizes
from jaxinspect._capture.replay.interpreter import Interpreter, Position, V


class Stepper(Interpreter[V]):
    @abstractmethod
    def array_of(self, value: V) -> Any: ...

    @abstractmethod
    def rows(self, value: V) -> Callable[[int], V]:
        """What `scan` gives each turn."""

    @abstractmethod
    def stacked(self, rows: Sequence[V], aval: Any) -> V:
        """What `scan` makes of each turn's result."""

    @abstractmethod
    def merged(self, going: Any, new: V, old: V) -> V:
        """Under `vmap`, the members of a batch whose `while` has ended keep their old state."""

    def equation(self, equation: Any, inputs: Sequence[V], position: Position) -> list[V]:
        name = equation.primitive.name
        if name == "cond":
            branches = equation.params["branches"]
            chosen = min(max(int(self.array_of(inputs[0])), 0), len(branches) - 1)
            return self.call(branches[chosen], inputs[1:], position)
        if name in ("scan", "while"):
            return self.loop(equation, inputs, position)
        return super().equation(equation, inputs, position)

    def loop(self, equation: Any, inputs: Sequence[V], position: Position) -> list[V]:
        step = self._scan if equation.primitive.name == "scan" else self._while
        return step(equation, list(inputs), position)

    def turn(self, body: Any, inputs: Sequence[V], position: Position) -> list[V]:
        return self.call(body, inputs, position)

    def goes_on(self, condition: Any, inputs: Sequence[V], position: Position) -> V:
        return self.call(condition, inputs, position)[0]

    def _scan(self, equation: Any, inputs: list[V], position: Position) -> list[V]:
        params, (fixed, carried) = equation.params, scan_sizes(equation)
        state = inputs[fixed : fixed + carried]
        readers = list(map(self.rows, inputs[fixed + carried :]))
        order = range(params["length"])[:: -1 if params["reverse"] else 1]
        rows = []
        for index in order:
            arguments = [*inputs[:fixed], *state, *(read(index) for read in readers)]
            outputs = self.turn(params["jaxpr"], arguments, position.in_iteration(index))
            state = outputs[:carried]
            rows.append(outputs[carried:])
        rows = rows[:: order.step]
        stacked = [
            self.stacked([row[column] for row in rows], variable.aval)
            for column, variable in enumerate(equation.outvars[carried:])
        ]
        return [*state, *stacked]

    def _while(self, equation: Any, inputs: list[V], position: Position) -> list[V]:
        params = equation.params
        split, start = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        state, index = inputs[start:], 0
        while True:
            tested = self.goes_on(params["cond_jaxpr"], [*inputs[:split], *state], position)
            going = np.asarray(self.array_of(tested))
            if not going.any():
                return state
            arguments = [*inputs[split:start], *state]
            new = self.turn(params["body_jaxpr"], arguments, position.in_iteration(index))
            if not going.all():
                new = [self.merged(going, *pair) for pair in zip(new, state, strict=True)]
            state, index = new, index + 1
