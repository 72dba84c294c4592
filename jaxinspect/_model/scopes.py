"""The user's name scopes in JAX's name stack, and the pass of autodiff that an op belongs to."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Phase = Literal["forward", "backward"]
Path = tuple[str, ...]
"""Names, from the outermost inwards."""

_TOKEN = re.compile(r"(\w*)\(|\)|/|[^()/]+")
_TRANSFORMS = frozenset({"jvp", "transpose", "vmap", "pmap", "remat", "shard_map", "shmap"})
_CALLS = frozenset({"jit", "pjit"})
_JITTED = re.compile(r"\bp?jit\([^()]*\)")
_MACHINERY = re.compile(
    r"while|body|cond|body_pred|closed_call|core_call|checkpoint|remat2?|shard_map|shmap_body"
    r"|branch_\d+_fun|custom_[jv]{2}p_call\w*|custom_lin|p?jit"
    r"|dynamic_(?:update_)?index_in_dim"
)


class Scope(NamedTuple):
    path: Path
    phase: Phase | None


def scope_of(op_name: str) -> Scope:
    """`jit(f)/transpose(jvp(Model))/Dense_0/dot_general` is `Model/Dense_0`, going backward."""
    return _scope(name_stack(op_name))


def in_named_scope(op_name: str) -> bool:
    return bool(named_path(name_stack(op_name)))


def name_stack(op_name: str) -> str:
    """Without the primitive at its end."""
    return op_name.partition(";")[0].rpartition("/")[0]


@lru_cache(maxsize=4096)
def named_path(stack: str) -> Path:
    """The scopes whose names someone chose. Jitted functions and einsums bring their own."""
    path = _scope(_JITTED.sub("jit", stack)).path
    return tuple(name for name in path if name != "recomputed" and "->" not in name)


@lru_cache(maxsize=4096)
def _scope(stack: str) -> Scope:
    names: list[str] = []
    seen: set[str] = set()
    opened: list[str] = []
    name = ""
    for match in _TOKEN.finditer(stack + "/"):
        token = match[0]
        if match[1] in _TRANSFORMS or match[1] in _CALLS:
            opened.append(match[1])
            seen.add(match[1])
        elif token == ")" and opened and (opener := opened.pop()):
            # The outermost call is the program itself, and older JAX puts `main` inside it.
            # Private functions, such as `_where`, are JAX's own.
            outermost = match.start() < (stack + "/").index("/")
            if opener in _CALLS and (outermost or name == "main" or name.startswith("_")):
                name = ""
        elif token == "/":
            if name and not _MACHINERY.fullmatch(name):
                names.append("recomputed" if name == "rematted_computation" else name)
            name = ""
        else:
            name += token
            if token.endswith("("):
                opened.append("")
    phase: Phase | None = "forward" if "jvp" in seen else None
    return Scope(_without_echo(names), "backward" if "transpose" in seen else phase)


def _without_echo(names: list[str]) -> Path:
    """The backward pass of a checkpoint or a custom derivative repeats the scopes around it."""
    for length in range(min(len(names) // 2, 32), 0, -1):
        if names[:length] == names[length : 2 * length]:
            return tuple(names[length:])
    return tuple(names)
