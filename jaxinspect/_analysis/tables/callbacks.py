"""The `callbacks` table."""

from typing import TypedDict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.callbacks import host_callbacks
from jaxinspect._analysis.tables.declaration import DeclaredTable
from jaxinspect._analysis.tables.row import by_time


class CallbackRow(TypedDict):
    """One row for each place at which a program calls Python on the host."""

    program: str
    op: str
    kind: str | None
    """`pure`, `io`, `debug_print` or `debug_callback`."""
    function: str | None
    """The Python function's name."""
    ordered: bool | None
    """Whether its calls must keep their order."""
    calls: int | None
    """How often it ran, on one device."""
    time_us: float | None
    """Summed over calls and devices."""
    to_host_bytes: int
    """What one call sends to the host."""
    from_host_bytes: int
    """What one call gets back."""
    file: str | None
    line: int | None


def _rows(context: Context) -> list[CallbackRow]:
    rows: list[CallbackRow] = []
    for program in context.programs:
        times = context.timing.op_times(program)
        for found in program.static.remember(host_callbacks):
            measured = [times[op.name] for op in found.ops if op.name in times]
            rows.append(
                {
                    "program": program.key,
                    "op": found.ops[0].name,
                    "kind": None if found.callback.kind == "unknown" else found.callback.kind,
                    "function": found.callback.function,
                    "ordered": found.callback.ordered,
                    "calls": measured[0].calls if measured else None,
                    "time_us": sum(each.time_us for each in measured) if measured else None,
                    "to_host_bytes": found.to_host_bytes,
                    "from_host_bytes": found.from_host_bytes,
                    **context.place(context.location(program, found.ops[0])),
                }
            )
    return by_time(rows)


CALLBACKS = DeclaredTable("callbacks", CallbackRow, _rows, in_viewer="overview")
