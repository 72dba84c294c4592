"""Lines that XLA lost when it rewrote an op, found again in the unoptimized module.

XLA turns a `cumsum` into several smaller `reduce-window`s, and a matrix-vector product into a `dot`
of other shapes. These have no metadata, and would take the line of the op that reads them. Each is
matched with the unoptimized ops that do the same work. If those are on several lines, the lines
that made its operands decide, and then the name of its reducer, which XLA keeps on a CPU.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress

from jaxinspect._analysis.hlo.arithmetic import dot_flops, window
from jaxinspect._analysis.hlo.attribution import PLUMBING, UNKNOWN
from jaxinspect._analysis.hlo.relocate import Use, inlined, line_of
from jaxinspect._formats.hlo.to_text import options
from jaxinspect._model.hlo import Instruction, Module

_CLONE = re.compile(r"\.clone.*")
_SEARCH_LIMIT = 64


def restore(module: Module, read_unoptimized: Callable[[], Module | None]) -> None:
    """The unoptimized module is read only if a line was lost."""
    nameless = [op for op in _in_order(module) if op.frame is None and "/" not in op.op_name]
    lost = {op: work for op in nameless if (work := _work(op))}
    if not lost or (fresh := read_unoptimized()) is None:
        return
    originals: dict[Hashable, list[tuple[str, Use]]] = defaultdict(list)
    for name, use in inlined(fresh):
        if line_of(use.frame) and (work := _work(use.op)):
            originals[work].append((name, use))
    arguments = _fusion_arguments(module)
    found: dict[Instruction, tuple[str, Use]] = {}
    for op in nameless:
        if not (candidates := originals.get(lost.get(op))) and not (found and op.op_name):
            continue
        sources = list(_located_sources(op, arguments))
        earlier = (found[each] for each in sources if each in found and _continues(op, each))
        if original := next(earlier, None) or _chosen(op, sources, candidates or []):
            found[op] = original
            op.op_name, op.frame = original[0], original[1].frame
        elif candidates:
            op.frame = UNKNOWN


def _in_order(module: Module) -> Iterator[Instruction]:
    """Each fusion's instructions in its place, so that an op comes after those that it reads."""
    for op in module.unfused():
        if op.opcode == "fusion":
            yield from op.called[0].instructions
        else:
            yield op


def _work(op: Instruction) -> Hashable:
    """What XLA's rewriting keeps of an op. None for any other, which may borrow a line."""
    with suppress(LookupError):  # Shapes that XLA would refuse.
        if op.opcode == "dot":
            contracting = op.attributes["dot"].lhs_contracting
            return op.shape.count, dot_flops(op.operands[0].shape, op.shape, contracting)
        if op.opcode == "reduce-window":
            axes = window(options(op))
            # With a stride it is a part of a `reduce`, which reads it and has the right line.
            if all(stride == (1,) for stride in axes.get("stride", ())):
                backwards = any(low < high for low, high in axes.get("pad", ()))
                return op.called[0].root.opcode, backwards
    return None


def _continues(op: Instruction, source: Instruction) -> bool:
    """Whether both are parts of one `cumsum`: a smaller window, or the sum that joins the parts."""
    if op.opcode == "reduce-window":
        return _work(op) == _work(source) and op.shape.count < source.shape.count
    return op.opcode != "dot" and source.op_name.endswith(f"/{op.op_name}")


def _chosen(
    op: Instruction, sources: list[Instruction], candidates: list[tuple[str, Use]]
) -> tuple[str, Use] | None:
    lines = {line_of(each.frame) for each in sources}
    reducers = [_CLONE.sub("", each.name) for each in op.called]
    tests: list[Callable[[Use], bool]] = [
        lambda use: any(line_of(e.frame) in lines for e in _located_sources(use.written, {})),
        lambda use: [each.name for each in use.op.called] == reducers,
    ]
    for test in tests:
        candidates = [each for each in candidates if test(each[1])] or candidates
    return candidates[0] if len({line_of(use.frame) for _, use in candidates}) == 1 else None


def _fusion_arguments(module: Module) -> dict[Instruction, Instruction]:
    fusions = (op for op in module.unfused() if op.opcode == "fusion")
    pairs = (zip(op.called[0].parameters, op.operands, strict=False) for op in fusions)
    return {parameter: operand for each in pairs for parameter, operand in each}


def _located_sources(
    op: Instruction, arguments: Mapping[Instruction, Instruction]
) -> Iterator[Instruction]:
    """The nearest instructions with a line that `op` reads, also through fusions."""
    seen, pending = set[Instruction](), list(op.operands)
    while pending and len(seen) < _SEARCH_LIMIT:
        if (each := pending.pop(0)) in seen:
            continue
        seen.add(each)
        if each.opcode == "fusion":
            pending.append(each.called[0].root)
        elif each.opcode not in PLUMBING and line_of(each.frame):
            yield each
        else:
            pending += [arguments[each]] if each in arguments else each.operands
