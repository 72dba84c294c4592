"""An interpreter of jaxprs that keeps the blame for each non-finite element.

Calls and loop bodies are first tried whole, and opened only if something non-finite comes out.
"""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxinspect._capture import internals
from jaxinspect._capture.replay.evaluator import Evaluator, acts, is_callback
from jaxinspect._capture.replay.nans.blame import ELEMENTWISE, Evaluate, inherited
from jaxinspect._capture.replay.nans.origins import Origins, Site
from jaxinspect._capture.replay.nans.values import Value, given, non_finite
from jaxinspect._capture.replay.tape import CallbackTape
from jaxinspect._capture.stack import user_line
from jaxinspect._errors import Error

SECONDS = 300
"""For one replay."""
_SLOW_ITERATIONS = 4
"""After so many turns of a loop with a blamed state, the rest are tried whole."""

_CALLS = frozenset(
    {"jit", "pjit", "closed_call", "core_call", "eval_jaxpr", "remat2", "checkpoint"}
    | {"custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"}
)


class Replay:
    def __init__(self, origins: Origins, evaluator: Evaluator, tape: CallbackTape) -> None:
        self.cancelled = threading.Event()
        self._origins, self._evaluator, self._tape = origins, evaluator, tape
        self._deadline = time.monotonic() + SECONDS

    def run(self, closed: Any, arguments: Sequence[Value], site: Site) -> list[Value]:
        jaxpr, constants = internals.opened(closed)
        known = dict(zip(jaxpr.invars, arguments, strict=True))
        known |= zip(jaxpr.constvars, map(given, constants), strict=True)
        last_use = {id(v): n for n, eqn in enumerate(jaxpr.eqns) for v in eqn.invars}
        last_use |= {id(each): len(jaxpr.eqns) for each in jaxpr.outvars}
        forward: set[int] = set()

        def read(atom: Any) -> Value:
            if hasattr(atom, "val"):
                return given(np.asarray(atom.val, atom.aval.dtype))
            return known[atom]

        def leaves_forward_pass(atom: Any, value: Value) -> None:
            if id(atom) in forward:
                for origin in self._origins.of(value):
                    origin.reached_forward_result = True

        for number, equation in enumerate(jaxpr.eqns):
            inputs, own = list(map(read, equation.invars)), str(equation.source_info.name_stack)
            outputs = self._equation(equation, inputs, _site_of(equation, own, site))
            for atom, value in zip(equation.invars, inputs, strict=True):
                if "jvp(" not in own:
                    leaves_forward_pass(atom, value)
                if last_use[id(atom)] == number and not hasattr(atom, "val"):
                    known.pop(atom, None)
            for variable, value in zip(equation.outvars, outputs, strict=True):
                if "jvp(" in own and "transpose(" not in own and not site.scope:
                    forward.add(id(variable))
                if id(variable) in last_use:
                    known[variable] = value
                elif len(outputs) == 1:  # Such as the loss, which `grad` drops.
                    leaves_forward_pass(variable, value)
        results = list(map(read, jaxpr.outvars))
        for atom, value in zip(jaxpr.outvars, results, strict=True):
            leaves_forward_pass(atom, value)
        return results

    def _check_time(self) -> None:
        if self.cancelled.is_set() or time.monotonic() > self._deadline:
            raise Error(f"Replaying it took over {SECONDS} s. Try it on a smaller input.")

    def _equation(self, equation: Any, inputs: list[Value], site: Site) -> list[Value]:
        self._check_time()
        name, params = equation.primitive.name, equation.params
        if site.backward:
            for origin in self._origins.of(*inputs):
                origin.reached_backward_pass = True
        if name in _CALLS:
            outputs = self._call(next(internals.nested_jaxprs(equation)), inputs, site)
        elif name == "cond":
            branches = params["branches"]
            chosen = branches[min(max(int(inputs[0].array), 0), len(branches) - 1)]
            outputs = self._call(chosen, inputs[1:], site)
        elif name in ("scan", "while"):
            outputs = self._loop(equation, inputs, site)
        else:
            outputs = self._primitive(equation, inputs, site)
        if not site.backward:
            return outputs
        is_where = name == "select_n" or params.get("name") == "_where"
        # A gate counts only while the elements that it zeroed stay where they are.
        kept = inputs if name in ELEMENTWISE or name in _CALLS else ()
        gates = {np.shape(each.array): each.gate for each in kept if each.gate}
        return [
            replace(e, gate=site.place if is_where else e.gate or gates.get(np.shape(e.array)))
            for e in outputs
        ]

    def _primitive(self, equation: Any, inputs: list[Value], site: Site) -> list[Value]:
        name, arrays = equation.primitive.name, [each.array for each in inputs]
        if is_callback(equation):
            avals = [each.aval for each in equation.outvars]
            results = self._tape.play(equation.params["callback"], arrays, avals) if avals else []
            return self._blamed(name, inputs, results, None, site)
        if acts(equation):
            raise Error(f"Its `{name}` has a side effect, which a replay must not repeat.")
        evaluate = self._evaluator.equation(equation)
        outputs = self._blamed(name, inputs, evaluate(arrays), evaluate, site)
        if name == "select_n" and not site.backward:
            self._origins.note_select(site, inputs, outputs[0])
        elif site.backward and name in ELEMENTWISE and outputs[0].blame is not None:
            self._origins.note_gradient(inputs, outputs[0].blame)
        return outputs

    def _blamed(
        self,
        name: str,
        inputs: Sequence[Value],
        results: Sequence[Any],
        evaluate: Evaluate | None,
        site: Site,
    ) -> list[Value]:
        bad = list(map(non_finite, results))
        if all(mask is None for mask in bad):
            return list(map(Value, results))
        blames = inherited(name, inputs, results, bad, evaluate)
        for array, mask, blame in zip(results, bad, blames, strict=True):
            if mask is not None and blame is not None and (made := mask & (blame == 0)).any():
                blame[made] = self._origins.add(site, array, made, primitive=name, inputs=inputs)
        return list(map(Value, results, blames))

    def _if_finite(self, evaluate: Evaluate | None, inputs: Sequence[Value]) -> list[Value] | None:
        if evaluate is None or self._origins.of(*inputs):
            return None
        results = evaluate([each.array for each in inputs])
        finite = all(non_finite(each) is None for each in results)
        return list(map(Value, results)) if finite else None

    def _call(self, jaxpr: Any, inputs: Sequence[Value], site: Site) -> list[Value]:
        if (outputs := self._if_finite(self._evaluator.jaxpr(jaxpr), inputs)) is not None:
            return outputs
        return self.run(jaxpr, inputs, replace(site, in_jax=internals.is_jax_own(jaxpr)))

    def _loop(self, equation: Any, inputs: list[Value], site: Site) -> list[Value]:
        whole = None if acts(equation) else self._evaluator.equation(equation)
        if (outputs := self._if_finite(whole, inputs)) is not None:
            return outputs
        loop = self._scan if equation.primitive.name == "scan" else self._while
        return loop(equation, inputs, site)

    def _turn(self, body: Any, inputs: list[Value], site: Site, blamed_turns: int) -> list[Value]:
        evaluate = self._evaluator.jaxpr(body)
        self._check_time()
        if evaluate is not None and blamed_turns > _SLOW_ITERATIONS and self._origins.of(*inputs):
            results = evaluate([each.array for each in inputs])
            bad = list(map(non_finite, results))
            blames = inherited("loop", inputs, results, bad, evaluate)
            pairs = zip(bad, blames, strict=True)
            if all(blame is None or blame[mask].all() for mask, blame in pairs):
                return list(map(Value, results, blames))
        return self._call(body, inputs, site)

    def _scan(self, equation: Any, inputs: list[Value], site: Site) -> list[Value]:
        params, (fixed, carried) = equation.params, internals.scan_sizes(equation)
        state, scanned = inputs[fixed : fixed + carried], inputs[fixed + carried :]
        readers = [self._evaluator.rows(each.array) for each in scanned]
        order = range(params["length"])[:: -1 if params["reverse"] else 1]
        rows, blamed_turns = [], 0
        for index in order:
            row = [
                Value(read(index), _row(each.blame, index), each.gate)
                for read, each in zip(readers, scanned, strict=True)
            ]
            arguments = [*inputs[:fixed], *state, *row]
            blamed_turns += bool(self._origins.of(*arguments))
            outputs = self._turn(params["jaxpr"], arguments, site.in_iteration(index), blamed_turns)
            state = outputs[:carried]
            rows.append(outputs[carried:])
        rows = rows[:: order.step]
        stacked = [
            self._stacked([row[column] for row in rows], variable.aval)
            for column, variable in enumerate(equation.outvars[carried:])
        ]
        return [*state, *stacked]

    def _stacked(self, rows: Sequence[Value], aval: Any) -> Value:
        array = self._evaluator.stacked([each.array for each in rows], aval)
        if all(each.blame is None for each in rows):
            return Value(array)
        clean = np.zeros(aval.shape[1:], np.int32)
        return Value(array, np.stack([clean if r.blame is None else r.blame for r in rows]))

    def _while(self, equation: Any, inputs: list[Value], site: Site) -> list[Value]:
        params = equation.params
        split, start = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        state, index, blamed_turns = inputs[start:], 0, 0
        while True:
            tested = [Value(each.array) for each in (*inputs[:split], *state)]
            going = np.asarray(self._call(params["cond_jaxpr"], tested, site)[0].array)
            if not going.any():
                return state
            arguments = [*inputs[split:start], *state]
            blamed_turns += bool(self._origins.of(*arguments))
            new = self._turn(
                params["body_jaxpr"], arguments, site.in_iteration(index), blamed_turns
            )
            state = (
                new if going.all() else [_merged(going, *p) for p in zip(new, state, strict=True)]
            )
            index += 1


def _row(blame: Any, index: int) -> Any:
    return None if blame is None or not blame[index].any() else np.asarray(blame[index])


def _merged(going: Any, new: Value, old: Value) -> Value:
    """Under `vmap`, the members of a batch whose loop has ended keep their state."""
    taken = going.reshape(going.shape + (1,) * (np.ndim(new.array) - going.ndim))
    array = jax.lax.select(np.broadcast_to(taken, np.shape(new.array)), new.array, old.array)
    if new.blame is None and old.blame is None:
        return Value(array)
    blames = [0 if each.blame is None else each.blame for each in (new, old)]
    return Value(array, np.where(taken, blames[0], blames[1]).astype(np.int32))


def _site_of(equation: Any, scope: str, outer: Site) -> Site:
    place = outer.place
    if not outer.in_jax and (own := user_line(internals.python_frames(equation.source_info)))[0]:
        place = own
    return replace(outer, place=place, scope="/".join(filter(None, [outer.scope, scope])))
