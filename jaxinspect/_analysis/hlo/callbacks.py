"""The places at which a program calls Python on the host."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from jaxinspect._analysis.hlo.static import Static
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


class HostCallback(NamedTuple):
    ops: list[Instruction]
    """One custom call; on a TPU, the transfers to and from the host."""
    callback: Callback
    to_host_bytes: int
    from_host_bytes: int


def _primitive(op: Instruction) -> str:
    return op.op_name.rpartition("/")[2].partition("[")[0]


def host_callbacks(static: Static) -> list[HostCallback]:
    return [*_custom_calls(static), *_transfers(static)]


def _custom_calls(static: Static) -> Iterator[HostCallback]:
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
        yield HostCallback([op], callback, sent, op.shape.size_bytes)


def _transfers(static: Static) -> Iterator[HostCallback]:
    groups: dict[object, list[Instruction]] = defaultdict(list)
    for op in static.ops:
        if op.opcode in ("send", "recv", "send-done", "recv-done") and _primitive(op) in _KINDS:
            groups[op.op_name, op.frame].append(op)
    for ops in groups.values():
        sent = sum(op.operands[0].shape.size_bytes for op in ops if op.opcode == "send")
        received = sum(op.shape.size_bytes for op in ops if op.opcode == "recv-done")
        yield HostCallback(ops, Callback(_KINDS[_primitive(ops[0])], None), sent, received)
