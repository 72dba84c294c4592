"""Instructions with their origins, for the Graph view, the flame graph and the side panel."""

from collections.abc import Iterator

from jaxinspect._analysis.context import Label
from jaxinspect._analysis.hlo import op_descriptions
from jaxinspect._analysis.hlo.attribution import CONTROL_FLOW, Attribution
from jaxinspect._analysis.hlo.scopes import in_named_scope, scope_of
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.tables.programs import arguments_of, static_argument_rows
from jaxinspect._analysis.tables.row import Row
from jaxinspect._model.frames import USER, call_stack, origin
from jaxinspect._model.hlo import Computation, Frame, Instruction, Module
from jaxinspect._views.chunks.encoding import Value, columns
from jaxinspect._views.summary.cells import shorten

_OPENABLE = CONTROL_FLOW | {"fusion"}
_LONGEST_SHAPE = 200

Stack = tuple[tuple[str, int, str, bool], ...]


class _Origins:
    def __init__(self, attribution: Attribution, label: Label) -> None:
        self._attribution, self._label = attribution, label
        self._frames: dict[Frame | None, Row] = {}

    def of(self, instruction: Instruction) -> Row:
        witness = self._attribution.witness(instruction) or instruction
        if witness.frame not in self._frames:
            own = self._attribution.own_frame(witness)
            self._frames[witness.frame] = {
                "file": self._label(own.file) if own else None,
                "line": own.line if own else None,
                "stack": self._stack(witness.frame),
            }
        named = instruction if "/" in instruction.op_name else witness
        scope = scope_of(named.op_name)
        scoped = {"scope": scope.path, "phase": scope.phase, "named": in_named_scope(named.op_name)}
        return self._frames[witness.frame] | scoped

    def _stack(self, frame: Frame | None) -> Stack:
        """The user's frames, and the innermost one. Around a loop, JAX lists the stack twice."""
        frames = call_stack(frame)
        kept: list[tuple[str, int, str, bool]] = []
        for each in frames:
            if (user := origin(each.file) == USER) or each is frames[-1]:
                entry = (self._label(each.file), each.line, each.function, user)
                if entry in kept:
                    del kept[kept.index(entry) :]
                kept.append(entry)
        return tuple(kept)


def origins(static: Static, label: Label) -> Value:
    found = _Origins(static.attribution, label)
    rows = []
    for op in static.ops:
        shares = static.line_shares(op)
        split = tuple((label(at[0]), at[1], round(share, 5)) for at, share in shares.items() if at)
        row = found.of(op)
        own = len(split) == 1 and split[0][:2] == (row.pop("file"), row.pop("line"))
        kept = {key: row[key] for key in ("stack", "scope", "phase")}
        rows.append({"op": op.name, **kept, "shares": () if own else split})
    return {"rows": columns(rows)}


def optimized(static: Static, label: Label) -> Value:
    assert static.module is not None
    return _module(static, static.module, _Origins(static.attribution, label))


def unoptimized(static: Static, label: Label) -> Value:
    module = static.unoptimized
    if module is None:
        return {"$error": "The unoptimized module could not be read."}
    return _module(static, module, _Origins(Attribution(module), label))


def _reachable(module: Module) -> Iterator[Computation]:
    """Without reducers and comparators, which the graph does not open."""
    found, seen = [module.entry], {module.entry}
    for computation in found:
        yield computation
        for instruction in computation.instructions:
            for called in instruction.called if instruction.opcode in _OPENABLE else ():
                if called not in seen:
                    seen.add(called)
                    found.append(called)


def _is_filler(op: Instruction) -> bool:
    """A constant in another shape. Unless it is an op of its own, it is folded like a constant."""
    return op.opcode == "broadcast" and all(each.opcode == "constant" for each in op.operands)


def _module(static: Static, module: Module, found: _Origins) -> Value:
    computations = {each: number for number, each in enumerate(_reachable(module))}
    instructions = [op for computation in computations for op in computation.instructions]
    index = {op: position for position, op in enumerate(instructions)}
    paths, roles = _arguments(static, module)
    own = set(static.unfused)
    rows = []
    for computation, number in computations.items():
        for op in computation.instructions:
            shape, called = op.shape, op.called if op.opcode in _OPENABLE else ()
            rows.append(
                {
                    "name": op.name,
                    "opcode": op.opcode,
                    "kind": "plumbing"
                    if _is_filler(op) and op not in own
                    else op_descriptions.kind(op),
                    "shape": shorten(shape.text(), _LONGEST_SHAPE),
                    "layout": shape.layout.text() if shape.layout else "",
                    "bytes": shape.size_bytes,
                    "computation": number,
                    "operands": tuple(index[op] - index[each] for each in op.operands),
                    "control": tuple(index[op] - index[each] for each in op.control_predecessors),
                    "called": tuple(computations[each] for each in called),
                    "element": op.attributes.get("tuple_index"),
                    "title": paths.get(op) or op_descriptions.title(op),
                    "words": op_descriptions.sentence(op),
                    "sharding": op.attributes.get("sharding"),
                    "role": roles.get(op),
                    **found.of(op),
                }
            )
            if op in paths:
                rows[-1] |= {"file": None, "line": None, "stack": (), "scope": (), "phase": None}
    return {"rows": columns(rows), "entry": 0}


def _arguments(
    static: Static, module: Module
) -> tuple[dict[Instruction, str], dict[Instruction, str]]:
    """The path of each parameter, and what parameters and results have to do with each other."""
    parameters, root = module.entry.parameters, module.entry.root
    paths, roles, donors = {}, {}, {}
    for argument, row in zip(
        arguments_of(static), static.remember(static_argument_rows), strict=True
    ):
        if argument.parameter is not None and argument.parameter < len(parameters):
            paths[parameters[argument.parameter]] = argument.path
            if row["aliased_to"]:
                roles[parameters[argument.parameter]] = f"Donated: {row['aliased_to']} reuses it."
                donors[row["aliased_to"]] = argument.path
    names = {each.parameter: each.path for each in static.code.results}
    for position, op in enumerate(root.operands if root.opcode == "tuple" else [root]):
        while op.opcode == "bitcast":
            op = op.operands[0]
        name = names.get(position, f"result[{position}]")
        into = f", written into the donated {donors[name]}" if name in donors else ""
        roles.setdefault(op, f"Makes {name}{into}.")
    return paths, roles
