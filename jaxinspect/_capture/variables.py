"""A frame's variables, read without changing anything that the user can see."""

import inspect
import sys
from types import FrameType
from typing import Any


def locals_of(frame: FrameType) -> dict[str, Any]:
    """Empty for a function that may hold the result of `locals()`, before Python 3.13.

    There `f_locals` is that very dict, and reading it fills it in again. It also stays with the
    frame, where it would hold arrays that the user deletes, so we empty it if nobody else has it.
    """
    code = frame.f_code
    if sys.version_info >= (3, 13) or not code.co_flags & inspect.CO_OPTIMIZED:
        return dict(frame.f_locals)
    if not {"locals", "vars", "f_locals"}.isdisjoint(code.co_names):
        return {}
    snapshot = frame.f_locals
    names = dict(snapshot)
    if sys.getrefcount(snapshot) <= 3:  # The frame, the variable above, and this call.
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
    return names


def names_in(frame: FrameType) -> dict[str, Any]:
    """Locals first."""
    names = locals_of(frame)
    return names | {name: value for name, value in frame.f_globals.items() if name not in names}
