"""What lowering decided: arguments, results, effects, constants and host callbacks."""

import functools
import inspect
from collections import deque
from typing import Any

from jaxinspect._capture import describe
from jaxinspect._capture.frameworks.naming import Names, names_of
from jaxinspect._capture.jax_private.jaxprs import (
    CALLBACK_PRIMITIVES,
    all_jaxprs,
    made_by_cond,
    opened,
    python_frames,
)
from jaxinspect._capture.jax_private.lowerings import Lowering, Operand
from jaxinspect._capture.jax_private.names import JAX_SOURCE
from jaxinspect._capture.sources import label
from jaxinspect._capture.stack import Place, user_line
from jaxinspect._model.code import Argument, BatchedCond, Callback, Constant, SourceLine

_KINDS = {
    "pure_callback_lowering": "pure",
    "io_callback_lowering": "io",
    "debug_callback_lowering": "debug_callback",
}


def _argument(operand: Operand, tokens: int, names: Names) -> Argument:
    return Argument(
        path=names.of(operand.path),
        shape=describe.shape_text(operand.aval),
        size_bytes=describe.size_bytes(operand.aval, operand.sharding),
        sharding=describe.sharding_text(operand.sharding),
        donated=operand.donated,
        parameter=None if operand.place is None else operand.place + tokens,
    )


def arguments(lowering: Lowering) -> list[Argument]:
    names = names_of(lowering)
    return [_argument(each, len(lowering.effects[0]), names) for each in lowering.inputs()]


def results(lowering: Lowering) -> list[Argument]:
    names = names_of(lowering)
    return [_argument(each, len(lowering.effects[0]), names) for each in lowering.outputs()]


def effects(lowering: Lowering) -> list[str]:
    ordered, unordered = lowering.effects
    return [*(f"{each} (ordered)" for each in ordered), *map(str, unordered)]


def constants(jaxpr: Any) -> list[Constant]:
    """The arrays that were closed over, largest first, each with the first line that uses it."""
    found: dict[int, Constant] = {}
    for closed in all_jaxprs(jaxpr):
        inner, values = opened(closed)
        known = dict(zip(map(id, inner.constvars), values, strict=False))
        for equation in inner.eqns:
            for variable in equation.invars:
                value = getattr(variable, "val", known.get(id(variable)))
                if value is None or id(value) in found or not getattr(variable.aval, "shape", ()):
                    continue
                place = user_line(python_frames(equation.source_info))
                size = describe.size_bytes(variable.aval) or 0
                found[id(value)] = Constant(describe.shape_text(variable.aval), size, *place)
    return sorted(found.values(), key=lambda constant: -constant.size_bytes)


def batched_conds(jaxpr: Any) -> list[BatchedCond]:
    """JAX stops the gradient of each branch's operands, runs the branch in line, and selects."""
    found: dict[Place, dict[Place, None]] = {}
    for closed in all_jaxprs(jaxpr):
        cond, masking = None, False
        for equation in opened(closed)[0].eqns:
            name = equation.primitive.name
            if name in ("stop_gradient", "select_n") or cond is not None:
                frames = list(python_frames(equation.source_info))
                if name == "stop_gradient" and made_by_cond(frames):
                    cond, masking = user_line(frames), True
                elif name == "select_n" and made_by_cond(frames):
                    cond, masking = cond if masking else None, False
                elif cond is not None and not made_by_cond(frames):
                    found.setdefault(cond, {})[user_line(frames)] = None
    return [
        BatchedCond(file, line, [SourceLine(f, n) for f, n in branches if f and n])
        for (file, line), branches in found.items()
        if file and line
    ]


def callbacks(lowering: Lowering) -> list[Callback]:
    return [_callback(each) for each in lowering.host_callbacks]


def callback_sites(jaxpr: Any) -> list[str]:
    """Such as `debug_print at Cell 3:7`."""
    found = []
    for closed in all_jaxprs(jaxpr):
        for equation in opened(closed)[0].eqns:
            if (name := equation.primitive.name) in CALLBACK_PRIMITIVES:
                file, line = user_line(python_frames(equation.source_info))
                given = equation.params.get("callback")
                function = _callback(given).function if given else None
                place = f" at {label(file)}:{line}" if file else ""
                found.append(f"{name}{f' of {function}' if function else ''}{place}")
    return list(dict.fromkeys(found))


def _callback(wrapper: Any) -> Callback:
    """JAX hides the user's function under a few closures, whose names tell the kind."""
    kind, ordered = "unknown", False
    seen, queue = set(), deque([wrapper])
    while queue:
        current = queue.popleft()
        if id(current) in seen:
            continue
        seen.add(id(current))
        if hasattr(current, "callback_func"):
            return Callback(kind, _name(current.callback_func), ordered)
        name = _name(current)
        if "_format_print_callback" in name:
            return Callback("debug_print", "jax.debug.print", ordered)
        if not inspect.isfunction(current) or not _is_jax(current):
            return Callback(kind, name, ordered)
        kind = _KINDS.get(current.__qualname__.partition(".")[0], kind)
        inside = inspect.getclosurevars(current).nonlocals
        ordered = ordered or "callback_without_token" in inside
        queue.extend(v for key, v in inside.items() if "callback" in key and callable(v))
    return Callback(kind, None, ordered)


def _is_jax(function: Any) -> bool:
    return bool(function.__code__.co_filename.startswith(JAX_SOURCE))


def _name(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))
