"""How each table is built.

A builder imports its module when it is called. From a file to the op table, importing all of them
would take longer than the work.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from jaxinspect._analysis.tables.columns import COLUMNS
from jaxinspect._analysis.tables.row import Row

if TYPE_CHECKING:
    from jaxinspect._analysis.analysis import Analysis

Builder = Callable[["Analysis"], list[Row]]
BUILDERS: dict[str, Builder] = {}


def _table(build: Builder) -> Builder:
    BUILDERS[build.__name__] = build
    return build


@_table
def programs(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.programs import program_rows

    return program_rows(analysis)


@_table
def arguments(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.programs import argument_rows

    return argument_rows(analysis)


@_table
def ops(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.ops import op_rows

    return op_rows(analysis)


@_table
def lines(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.lines import line_rows

    return line_rows(analysis, analysis.host)


@_table
def buffers(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.memory.tables import buffer_rows

    return buffer_rows(analysis)


@_table
def arrays(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.memory.tables import array_rows

    return array_rows(analysis)


@_table
def hosts(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.hosts import host_rows

    return host_rows(analysis.timing)


@_table
def steps(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.steps import step_rows

    return step_rows(analysis.traces, analysis.timing, analysis.programs)


@_table
def kernels(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.kernels import kernel_rows

    return kernel_rows(analysis.timing, analysis.programs)


@_table
def collectives(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.collectives import collective_rows

    return collective_rows(analysis.timing, analysis.programs, analysis.label)


@_table
def custom_calls(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.custom_calls.table import custom_call_rows

    return custom_call_rows(analysis.timing, analysis.programs, analysis.label)


@_table
def callbacks(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.callbacks import callback_rows

    return callback_rows(analysis)


@_table
def compiles(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.compiles import compile_rows

    return compile_rows(analysis)


@_table
def passes(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables.compiles import pass_rows

    return pass_rows(analysis)


@_table
def findings(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.findings.table import finding_rows

    return finding_rows(analysis, analysis.failures)


@_table
def roofline(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.tables import roofline

    return roofline.roofline(analysis.timing, analysis.programs).ops


@_table
def devices(analysis: "Analysis") -> list[Row]:
    from jaxinspect._analysis.memory.devices import target_device_rows
    from jaxinspect._analysis.tables.devices import device_rows

    rows = {row["device"]: row for row in device_rows(analysis.timing)}
    for label, usage in analysis.device_usage.items():
        row = rows.setdefault(label, {"device": label})
        row["kind"] = row.get("kind") or usage.kind
        row["capacity_bytes"] = usage.capacity_bytes or row.get("capacity_bytes")
        for name in ("start_bytes", "peak_bytes", "end_bytes", "estimated"):
            row[name] = getattr(usage, name)
    targets = target_device_rows(analysis)
    return [dict.fromkeys(COLUMNS["devices"]) | row for row in (*rows.values(), *targets)]
