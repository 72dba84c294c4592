"""A recording's fields as JSON, and back, with each value checked against its declared type.

Bytes and long texts go into blobs, which the JSON names by number. JSON has no NaN or infinity, so
a float field spells them as `"nan"`, `"inf"` and `"-inf"`.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any

from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._formats.trace.spool import Spool
from jaxinspect._model.trace import RawTrace

_INLINE_CHARACTERS = 4096
_NOT_FINITE = ("nan", "inf", "-inf")


@dataclasses.dataclass
class _Alias:
    carried: int
    module_name: str
    program_id: int


def encode(value: Any, blobs: list[Callable[[], bytes]]) -> Any:
    """Each blob is added as a function, so that only one trace at a time need be in memory."""

    def blob(read: Callable[[], bytes]) -> dict[str, int]:
        blobs.append(read)
        return {"blob": len(blobs) - 1}

    if isinstance(value, RawTrace):
        return {
            "format": value.format,
            "data": blob(lambda: value.data),
            "host": value.host,
            "ids": [list(pair) for pair in value.ids.items()],
            "aliases": [encode(_Alias(*key, own), blobs) for key, own in value.aliases.items()],
        }
    if dataclasses.is_dataclass(value):
        return {f.name: encode(getattr(value, f.name), blobs) for f in dataclasses.fields(value)}
    if isinstance(value, bytes):
        return blob(lambda: value)
    if isinstance(value, str) and len(value) > _INLINE_CHARACTERS:
        return blob(lambda: value.encode(errors="replace"))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, list):
        return [encode(item, blobs) for item in value]
    if isinstance(value, dict):
        return {key: encode(item, blobs) for key, item in value.items()}
    return value


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _float(value: Any, where: str) -> float:
    """A time must be finite, and small enough to add up. Any other float can be anything."""
    if type(value) is float or value in _NOT_FINITE or _is_integer(value):
        number = float(value)
        if abs(number) < 2**63 or not where.endswith("_us"):
            return number
    raise Malformed(f"{where} has a value of the wrong type")


def _is_integer(value: Any) -> bool:
    return type(value) is int and abs(value) < 2**64


class Decoder:
    def __init__(self, read_blob: Callable[[int], bytes]) -> None:
        self._read_blob = read_blob
        self._spool: Spool | None = None

    def decode(self, kind: Any, value: Any, where: str) -> Any:
        """`where` names the field for a message, such as `recording.programs.code.name`."""
        container, inner = typing.get_origin(kind), typing.get_args(kind)
        if container in (types.UnionType, typing.Union):
            return None if value is None else self.decode(inner[0], value, where)
        if kind is bytes:
            return self._blob(value, where)
        if kind is str and isinstance(value, dict):
            return self._blob(value, where).decode(errors="replace")
        if kind is float:
            return _float(value, where)
        if _is_integer(value) if kind is int else type(value) is kind:
            return value
        if container is list and isinstance(value, list):
            if inner[0] is RawTrace and len(value) > 1:
                self._spool = Spool()
            return [self.decode(inner[0], item, where) for item in value]
        if container is dict and isinstance(value, dict):
            return {key: self.decode(inner[1], item, where) for key, item in value.items()}
        if kind is RawTrace and isinstance(value, dict):
            return self._trace(value)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
            known = _field_types(kind).items()
            given = {k: self.decode(t, value[k], f"{where}.{k}") for k, t in known if k in value}
            try:
                return kind(**given)
            except TypeError:
                raise Malformed(f"{where} lacks a field") from None
        raise Malformed(f"{where} has a value of the wrong type")

    def _blob(self, value: Any, where: str) -> bytes:
        if not isinstance(value, dict) or type(value.get("blob")) is not int:
            raise Malformed(f"{where} does not name a blob")
        return self._read_blob(value["blob"])

    def _trace(self, value: dict[str, Any]) -> RawTrace:
        aliases = self.decode(list[_Alias], value.get("aliases", []), "a trace's aliases")
        raw = RawTrace(
            self.decode(str, value["format"], "a trace's format"),
            self._blob(value["data"], "a trace's data"),
            self.decode(str, value["host"], "a trace's host"),
            dict(self.decode(list[list[int]], value["ids"], "a trace's ids")),
            {(each.carried, each.module_name): each.program_id for each in aliases},
        )
        _ = read_trace(raw).planes  # Damage is reported now, with the file's name.
        return self._spool.keep(raw) if self._spool else raw
