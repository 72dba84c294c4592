"""Short names for kernels, whose own can run to thousands of characters."""

import re
from functools import lru_cache

_SHORT_NAME = 64


@lru_cache(maxsize=4096)
def short_name(name: str) -> str:
    """A kernel's name without its namespaces, template arguments and parameters."""
    name = name.removesuffix(".kd")
    if tile := re.match(r"(Cijk_\w+?_\w+?_[A-Z0-9]+)_.*?(MT\d+x\d+x\d+)", name):
        return f"{tile[1]}\N{HORIZONTAL ELLIPSIS}{tile[2]}"
    bare = _unmangled(name) or _without_brackets(name.replace("(anonymous namespace)", ""))
    short = re.split(r"::|\s", bare.strip())[-1] or name
    # These launchers are templates, whose argument is what tells one kernel from another.
    if short in ("EigenMetaKernel", "Kernel", "Kernel2", "kernel", "kentry", "device_kernel"):
        inner = re.search(r"scalar_(\w+)_op|Tensor(?!Assign|Map|Eval)(\w+)Op", name)
        inner = inner or re.search(r"[:<, ](\w+Kernel)<", name.partition("<")[2])
        inner = inner or re.search(r"<(?:\w+::)*(\w+)", name)
        short += f"<{inner[inner.lastindex or 0]}>" if inner else ""
    if len(short) <= _SHORT_NAME:
        return short
    return f"{short[: _SHORT_NAME - 21]}\N{HORIZONTAL ELLIPSIS}{short[-20:]}"


def _without_brackets(name: str) -> str:
    kept, depth = [], 0
    for piece in re.split(r"([<>()\[\]])", name):
        if piece in ("<", "(", "["):
            depth += 1
        elif piece in (">", ")", "]"):
            depth = max(depth - 1, 0)
        elif not depth:
            kept.append(piece)
    return "".join(kept).removesuffix(" const")


def _unmangled(name: str) -> str:
    """The last part of an Itanium C++ name: `_ZN5aiter8fmha_fwdE` is `aiter::fmha_fwd`."""
    start = re.match(r"_ZN?L?", name)
    at, last = start.end() if start else len(name), ""
    while length := re.compile(r"L?(\d{1,4})").match(name, at):
        at = length.end() + int(length[1])
        last = name[length.end() : at]
        if not name.startswith("_ZN"):
            break
    return last
