"""The arrays inside a partitioned module, in the shapes that the user gave them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from operator import mul

from jaxinspect._analysis.custom_calls.call import Call
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.hlo.opcodes import CONTAINERS, collective
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.sharding.boundary import Laid, boundary_of
from jaxinspect._analysis.sharding.spread import Spread, spreads_of
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.shape import Shape
from jaxinspect._model.sharding import Axes, Sharding, extent

LARGE_BYTES = 1 << 20
_MOST = 300

Dims = tuple[int, ...]


def large_intermediates(static: Static) -> list[tuple[Laid, int]]:
    """Each with its copies, the largest shards first. Alike ones of one line are listed once."""
    boundary, spreads = static.remember(boundary_of), static.remember(spreads_of)
    if boundary is None or spreads is None:
        return []
    results, devices = {each.op for each in boundary.results}, boundary.mesh.devices
    found: dict[object, tuple[Laid, int]] = {}
    for op in static.ops:
        if op in results or op.shape.size_bytes * devices < LARGE_BYTES:
            continue
        for shape, spread in _made_by(op, spreads.facts(op)):
            copies = spreads.copies(spread)
            if copies and shape.size_bytes * devices // copies >= LARGE_BYTES:
                laid = intermediate(static, op, spread, shape)
                key = _line(static, op), laid.shard, laid.sharding, copies
                found.setdefault(key, (laid, copies))
    return sorted(found.values(), key=lambda each: -each[0].shard.size_bytes)[:_MOST]


def _made_by(op: Instruction, facts: list[Spread]) -> Iterator[tuple[Shape, Spread]]:
    if op.opcode in (*CONTAINERS, "opt-barrier") or op.opcode.endswith(("-start", "-update")):
        return
    if collective(op) == "all-to-all":  # Its shape is XLA's own, with a dimension for the devices.
        return
    shapes = [shape for _, shape in op.shape.leaves()]
    if op.opcode in ("custom-call", "fusion") and Call(op, None).scratch_bytes is not None:
        shapes.pop()
    yield from zip(shapes, facts, strict=False)


def intermediate(static: Static, op: Instruction, spread: Spread, shape: Shape) -> Laid:
    """XLA flattens and splits dimensions. If `op`'s line has the same array in another shape, this
    is in that shape."""
    spreads = static.remember(spreads_of)
    assert spreads is not None
    laid = spreads.laid(spread, shape)._replace(op=op)
    if laid.sharding is None or laid.whole is None:
        return laid
    written = static.remember(_written_shapes).get((_line(static, op), laid.whole.count), {})
    for dims in () if laid.whole.dims in written else written:
        if sharding := _regrouped(laid.sharding, laid.whole.dims, dims):
            return laid._replace(shard=Shape(shape.dtype, sharding.shard(dims)), sharding=sharding)
    return laid


def _line(static: Static, op: Instruction) -> Line | None:
    frame = static.location(op)
    return (frame.file, frame.line) if frame else None


def _written_shapes(static: Static) -> dict[tuple[Line | None, int], dict[Dims, None]]:
    """What each line makes and takes, by the number of elements."""
    found: dict[tuple[Line | None, int], dict[Dims, None]] = defaultdict(dict)
    for op in static.unoptimized.instructions() if static.unoptimized else ():
        if op.shape.dims and (frame := user_frame(op.frame)):
            for shape in (each.shape for each in (op, *op.operands) if each.shape.dims):
                found[(frame.file, frame.line), shape.count][shape.dims] = None
    return dict(found)


def _regrouped(sharding: Sharding, old: Dims, new: Dims) -> Sharding | None:
    """The same sharding after a reshape that only joins dimensions, or only splits them."""
    old_edges, new_edges = (set(accumulate(dims, mul, initial=1)) for dims in (old, new))
    if not (old_edges <= new_edges or new_edges <= old_edges):
        return None
    dims: list[Axes] = [() for _ in new]
    for dim, axes in enumerate(sharding.dims):
        above = math.prod(old[:dim])
        for axis in axes:
            for at, size in enumerate(new):
                if math.prod(new[:at]) * extent(dims[at]) == above:
                    if size % (extent(dims[at]) * axis.size) == 0:
                        dims[at] += (axis,)
                        break
            else:
                return None
            above *= axis.size
    return Sharding(sharding.mesh, tuple(dims), sharding.unreduced)
