"""The sums of one program's memory."""

from typing import NamedTuple

from jaxinspect._analysis.hlo.static import Static


class MemoryTotals(NamedTuple):
    """On one device, as in the `programs` table."""

    total_bytes: int | None = None
    peak_bytes: int | None = None
    argument_bytes: int | None = None
    output_bytes: int | None = None
    temp_bytes: int | None = None
    alias_bytes: int | None = None


def memory_totals(static: Static) -> MemoryTotals:
    """From the buffer assignment; failing that, from XLA's sums, which leave out constants."""
    memory = static.memory
    if (sums := memory or static.code.memory) is None:
        return MemoryTotals()
    added_up = sums.argument_bytes + sums.output_bytes + sums.temp_bytes - sums.alias_bytes
    return MemoryTotals(
        total_bytes=memory.total_bytes if memory else added_up,
        peak_bytes=memory.peak_bytes if memory else None,
        argument_bytes=sums.argument_bytes,
        output_bytes=sums.output_bytes,
        temp_bytes=sums.temp_bytes,
        alias_bytes=sums.alias_bytes,
    )
