"""Telling whether two programs are the same."""

import hashlib

from jaxinspect._formats.hlo.codes import module_of
from jaxinspect._model.code import Code


def fingerprint(code: Code) -> bytes:
    """Equal for the same program in two processes, and for its text and its proto."""
    module = module_of(code)
    # Text leaves out get-tuple-elements, and the names of what an async op wraps.
    inside = (
        {c for i in module.instructions() if i.opcode == "async-start" for c in i.called}
        if module
        else ()
    )
    ops = sorted(
        f"{each.name} {each.opcode} {each.shape.text()}"
        for computation in (module.computations if module else ())
        if computation not in inside
        for each in computation.instructions
        if each.opcode != "get-tuple-element"
    )
    return hashlib.sha256("\n".join([code.module_name, *ops]).encode(errors="replace")).digest()
