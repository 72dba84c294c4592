"""The `callbacks` table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.hlo.static import Static
from jaxinspect._analysis.tables.row import Row, by_time
from jaxinspect._model.code import Callback
from jaxinspect._model.hlo import Instruction

_TARGET = re.compile(r"xla_(ffi_)?(partitioned_)?python_[cg]pu_callback")
_INDEX = re.compile(r"index = (\d+)")
_KINDS = {
    "pure_callback": "pure",
    "io_callback": "io",
    "debug_callback": "debug_callback",
    "debug_print": "debug_print",
}


class CallbackSite(NamedTuple):
    ops: list[Instruction]
    """One custom call; on a TPU, the transfers to and from the host."""
    callback: Callback
    to_host_bytes: int
    from_host_bytes: int


def _primitive(op: Instruction) -> str:
    return op.op_name.rpartition("/")[2].partition("[")[0]


def sites(static: Static) -> list[CallbackSite]:
    return [*_custom_calls(static), *_transfers(static)]


def _custom_calls(static: Static) -> Iterator[CallbackSite]:
    known = static.code.callbacks
    for op in static.ops:
        if not _TARGET.fullmatch(op.attributes.get("custom_call_target", "")):
            continue
        index = _INDEX.search(op.attributes.get("backend_config", ""))
        callback = known[int(index[1])] if index and int(index[1]) < len(known) else None
        if callback is None or callback.kind == "unknown":
            ordered = any(each.shape.dtype == "token" for each in op.operands)
            function = callback.function if callback else None
            callback = Callback(_KINDS.get(_primitive(op), "unknown"), function, ordered)
        sent = sum(each.shape.size_bytes for each in op.operands)
        yield CallbackSite([op], callback, sent, op.shape.size_bytes)


def _transfers(static: Static) -> Iterator[CallbackSite]:
    groups: dict[object, list[Instruction]] = defaultdict(list)
    for op in static.ops:
        if op.opcode in ("send", "recv", "send-done", "recv-done") and _primitive(op) in _KINDS:
            groups[op.op_name, op.frame].append(op)
    for ops in groups.values():
        sent = sum(op.operands[0].shape.size_bytes for op in ops if op.opcode == "send")
        received = sum(op.shape.size_bytes for op in ops if op.opcode == "recv-done")
        yield CallbackSite(ops, Callback(_KINDS[_primitive(ops[0])], None), sent, received)


def callback_rows(context: Context) -> list[Row]:
    rows = []
    for program in context.programs:
        times = context.timing.op_times(program)
        for site in program.static.remember(sites):
            measured = [times[op.name] for op in site.ops if op.name in times]
            rows.append(
                {
                    "program": program.key,
                    "op": site.ops[0].name,
                    "kind": None if site.callback.kind == "unknown" else site.callback.kind,
                    "function": site.callback.function,
                    "ordered": site.callback.ordered,
                    "calls": measured[0].calls if measured else None,
                    "time_us": sum(each.time_us for each in measured) if measured else None,
                    "to_host_bytes": site.to_host_bytes,
                    "from_host_bytes": site.from_host_bytes,
                    **context.place(*(context.location(program, site.ops[0]) or (None, None))),
                }
            )
    return by_time(rows)
