"""A custom call, and what can be said about it."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jaxinspect._formats.hlo.syntax import split_commas, unquote
from jaxinspect._model.hlo import Instruction
from jaxinspect._model.shape import Shape

_TYPED = r"\s*:\s*\w+$"
_ARRAY = r"(?s)array<\w+:?(.*)>|dense<\[?(.*?)\]?>.*"
_DEEPEST = 8


@dataclass
class Description:
    library: str | None = None
    routine: str | None = None
    description: str | None = None
    dtype: str | None = None
    sizes: dict[str, int] = field(default_factory=dict)
    batch: int | None = None
    looped: bool | None = None
    """Whether a batch runs as a loop of single calls. None if there is no batch, or unknown."""
    config: dict[str, Any] = field(default_factory=dict)
    workspace_bytes: int | None = None
    flops: int | None = None
    estimated: bool = False
    """The routine iterates, so its count is the customary one and not exact."""


@dataclass
class Call:
    instruction: Instruction
    platform: str | None

    @property
    def target(self) -> str:
        return self.instruction.attributes.get("custom_call_target", "")

    @property
    def operands(self) -> list[Shape]:
        return [leaf for each in self.instruction.operands for _, leaf in each.shape.leaves()]

    @property
    def results(self) -> list[Shape]:
        return [leaf for _, leaf in self.instruction.shape.leaves()]

    @property
    def scratch_bytes(self) -> int | None:
        """XLA gives a library its workspace as a last result, a vector of bytes."""
        results = self.results
        if len(results) > 1 and results[-1].dtype in ("s8", "u8") and len(results[-1].dims) == 1:
            return results[-1].size_bytes
        return None

    @cached_property
    def config(self) -> dict[str, Any]:
        """The backend config, whether JSON or an MLIR dictionary. Empty if it is opaque."""
        text = self.instruction.attributes.get("backend_config", "").strip()
        if not text.startswith("{"):
            return {}
        try:
            found = json.loads(text)
        except (ValueError, RecursionError):
            found = mlir_value(text)
        if not isinstance(found, dict):
            return {}
        # XLA:GPU wraps an FFI call's dictionary in its own JSON.
        for key in ("custom_call_backend_config", "custom_call_config"):
            if isinstance(inner := found.get(key), dict) and "attributes" in inner:
                unwrapped = mlir_value(str(inner["attributes"]))
                return unwrapped if isinstance(unwrapped, dict) else {}
        return found


def mlir_value(text: str, depth: int = 0) -> Any:
    """An MLIR attribute as a Python value. What isn't understood stays text."""
    text = text.strip()
    if depth > _DEEPEST or not text:
        return text
    if text[0] == "{" and text[-1] == "}":
        pairs = (part.partition("=") for part in _entries(text[1:-1]))
        return {key.strip(' "'): mlir_value(value or "true", depth + 1) for key, _, value in pairs}
    if text[0] == "[" and text[-1] == "]":
        return [mlir_value(part, depth + 1) for part in split_commas(text[1:-1])]
    if text[0] == '"':
        hexadecimal = re.sub(r"\\(\\|[0-9A-Fa-f]{2})", _as_c_escape, text)
        return unquote(hexadecimal[: hexadecimal.rindex('"') + 1]).decode("latin-1")
    if match := re.fullmatch(_ARRAY, text):
        return [mlir_value(part, depth + 1) for part in split_commas(match[1] or match[2] or "")]
    bare = re.sub(_TYPED, "", text) if len(text) < 100 else text
    if bare in ("true", "false"):
        return bare == "true"
    for kind in (int, float):
        try:
            return kind(bare)
        except ValueError:
            continue
    return text


def _as_c_escape(match: re.Match[str]) -> str:
    return match[0] if match[1] == "\\" else f"\\x{match[1]}"


def _entries(text: str) -> list[str]:
    """Split at commas, but not at those inside `array<...>`."""
    entries: list[list[str]] = []
    unclosed = 0
    for part in split_commas(text):
        if unclosed > 0:
            entries[-1].append(part)
        else:
            entries.append([part])
        if '"' not in part:
            unclosed = max(unclosed + part.count("<") - part.count(">") + part.count("->"), 0)
    return [", ".join(parts) for parts in entries]
