"""`remat`: values of the forward pass, kept for the backward one, fill most of the peak."""

from collections import Counter
from collections.abc import Iterator

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.findings.finding import (
    Finding,
    compiled_programs,
    is_backward,
    line_text,
    loops_around,
)
from jaxinspect._analysis.hlo.attribution import Line
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.memory.by_line import buffer_line
from jaxinspect._analysis.memory.peak import Buffer
from jaxinspect._units import counted, percent, size

_LEAST_BYTES = 4 << 20
_LARGE_BYTES = 64 << 20
_SHARES = (0.85, 0.5)
"""Of the peak, for a small and for a large amount. Every model saves some."""
_ROOMY = 0.25
"""A program that needs less of its target's memory is better off without recomputing."""


def _saved(static: Static) -> list[Buffer]:
    memory = static.memory
    if memory is None or memory.peak_bytes < _LEAST_BYTES:
        return []
    names = [static.op_name(op) for op in memory.schedule]
    if any("rematted_computation" in name for name in names):
        return []
    first = next((step for step, name in enumerate(names) if is_backward(name)), None)
    if first is None:
        return []
    # A loop's state passes through several values in one place. The earliest is the one made.
    made: dict[tuple[int, int], list[Buffer]] = {}
    for buffer in memory.buffers:
        made.setdefault((buffer.allocation, buffer.offset), []).append(buffer)
    found = []
    for buffer in memory.buffers:
        if not buffer.at_peak or buffer.space != "device" or buffer.kind != "temp":
            continue
        earliest = buffer
        for other in sorted(made[buffer.allocation, buffer.offset], key=lambda b: -b.start):
            carried = "parameter" in (earliest.instruction.opcode, earliest.producer.opcode)
            if carried and other.start < earliest.start and other.shape == earliest.shape:
                earliest = other
        name = static.op_name(earliest.producer)
        if "jvp(" in name and not is_backward(name) and buffer.end >= first:
            found.append(earliest)
    return found


def remat(context: Context) -> Iterator[Finding]:
    for program in compiled_programs(context):
        static, target = program.static, program.record.target
        saved = static.remember(_saved)
        if not saved or static.memory is None:
            continue
        total, peak = sum(each.size for each in saved), static.memory.peak_bytes
        largest = max(saved, key=lambda each: each.size)
        # Recomputing a single block brings all its values back at once, and gains nothing.
        layered = largest.size * 3 <= total or any(loops_around(static, largest.producer))
        roomy = target and target.capacity_bytes and peak < _ROOMY * target.capacity_bytes
        least = max(_LEAST_BYTES, _SHARES[total >= _LARGE_BYTES] * peak)
        if total < least or roomy or not layered:
            continue
        lines = Counter[Line | None]()
        for buffer in saved:
            lines[buffer_line(static, buffer)] += buffer.size
        top = lines.most_common(3)
        yield Finding(
            program=program,
            op=largest.producer.name,
            line=top[0][0],
            message=f"Activations saved for the backward pass take {size(total)}, "
            f"{percent(total / peak)} of the peak of `{program.code.name}`.",
            fix="If memory is short, recompute them. Wrap each layer or block, or a `scan`'s body, "
            "in `jax.checkpoint` (`nn.remat` in Flax), at the cost of a second forward pass:\n"
            "x = jax.checkpoint(block)(params, x)",
            evidence=f"{counted(len(saved), 'array')} at the peak of {size(peak)}: "
            + ", ".join(f"{size(count)} from {line_text(context, line)}" for line, count in top)
            + ".",
            cost_bytes=total,
        )
