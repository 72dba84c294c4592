"""The saved report: a zip of one JSON manifest and the blobs that it names.

The manifest spells out the dataclasses of `_model`, so their field names are the file format
(`docs/saved-reports.md`). A new field needs a default. Any other change needs a new `VERSION` and
an entry in `_MIGRATIONS`.
"""

import dataclasses
import io
import json
import math
import types
import typing
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from jaxinspect._errors import Error
from jaxinspect._formats import limits
from jaxinspect._formats.files import is_compressed, read_file
from jaxinspect._formats.proto.wire import Malformed, Truncated
from jaxinspect._formats.trace.spool import Spool
from jaxinspect._formats.trace.traces import read_trace
from jaxinspect._model.recording import Recording
from jaxinspect._model.trace import RawTrace
from jaxinspect._units import size

VERSION = 1
MANIFEST = "jaxinspect.json"
_INLINE_CHARACTERS = 4096

_MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}
"""For each earlier version: from its `recording` to the next version's."""


def is_saved(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") and head[30:].startswith(MANIFEST.encode())


def write(recording: Recording, stream: BinaryIO) -> None:
    blobs: list[Callable[[], bytes]] = []
    manifest = {"format": "jaxinspect", "version": VERSION, "recording": _encode(recording, blobs)}
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False))
        for number, blob in enumerate(blobs):
            archive.writestr(f"blobs/{number}", blob())


@dataclasses.dataclass
class _Alias:
    carried: int
    module_name: str
    program_id: int


def _encode(value: Any, blobs: list[Callable[[], bytes]]) -> Any:
    def blob(read: Callable[[], bytes]) -> dict[str, int]:
        blobs.append(read)
        return {"blob": len(blobs) - 1}

    if isinstance(value, RawTrace):
        ids = [list(pair) for pair in value.ids.items()]
        return {
            "format": value.format,
            "data": blob(lambda: value.data),
            "host": value.host,
            "ids": ids,
            "aliases": [_encode(_Alias(*key, own), blobs) for key, own in value.aliases.items()],
        }
    if dataclasses.is_dataclass(value):
        return {f.name: _encode(getattr(value, f.name), blobs) for f in dataclasses.fields(value)}
    if isinstance(value, bytes):
        return blob(lambda: value)
    if isinstance(value, str) and len(value) > _INLINE_CHARACTERS:
        return blob(lambda: value.encode(errors="replace"))
    if isinstance(value, list):
        return [_encode(item, blobs) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item, blobs) for key, item in value.items()}
    return value


def read(path: Path) -> Recording:
    try:
        archive = zipfile.ZipFile(io.BytesIO(read_file(path)) if is_compressed(path) else path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise Truncated("the end of the saved report is missing") from error
    try:
        with archive:
            reader = _Reader(path, archive)
            data = _migrated(path, json.loads(reader.entry(MANIFEST)))
            recording: Recording = reader.decode(Recording, data, "recording")
    except Malformed:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, KeyError) as error:
        raise Malformed(f"the saved report cannot be unpacked ({error})") from error
    numbers = [each.program for each in recording.compilations] + [
        each.program for each in recording.nans
    ]
    if any(each is not None and not 0 <= each < len(recording.programs) for each in numbers):
        raise Malformed("it refers to a program that it does not hold")
    return recording


def _migrated(path: Path, manifest: Any) -> Any:
    version = manifest.get("version") if isinstance(manifest, dict) else None
    if type(version) is not int or version < 1:
        raise Malformed("its manifest has no format version")
    if version > VERSION:
        raise Error(
            f"{path} was saved by a newer jaxinspect: it has format version {version}, and this "
            f"release reads up to {VERSION}. Upgrade jaxinspect to open it."
        )
    data = manifest["recording"]
    for step in range(version, VERSION):
        data = _MIGRATIONS[step](data)
    return data


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


class _Reader:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._archive = path, archive
        self._left = max(
            path.stat().st_size * limits.MAX_COMPRESSION_RATIO, 16 * limits.RATIO_FLOOR_BYTES
        )
        self._spool: Spool | None = None

    def entry(self, name: str) -> bytes:
        stated = self._archive.getinfo(name).file_size
        self._left -= stated
        if stated > limits.MAX_FILE_BYTES or self._left < 0:
            raise Error(
                f"{self._path} expands to more than {limits.MAX_COMPRESSION_RATIO} times its size, "
                f"or has a part of over {size(limits.MAX_FILE_BYTES)}, which is past the limit and "
                "unlike any saved report. Save it again."
            )
        with self._archive.open(name) as stream:
            return stream.read(stated + 1)

    def _blob(self, value: Any, where: str) -> bytes:
        if not isinstance(value, dict) or type(value.get("blob")) is not int:
            raise Malformed(f"{where} does not name a blob")
        return self.entry(f"blobs/{value['blob']}")

    def decode(self, kind: Any, value: Any, where: str) -> Any:
        container, inner = typing.get_origin(kind), typing.get_args(kind)
        if container in (types.UnionType, typing.Union):
            return None if value is None else self.decode(inner[0], value, where)
        if kind is bytes:
            return self._blob(value, where)
        if kind is str and isinstance(value, dict):
            return self._blob(value, where).decode(errors="replace")
        if (
            kind is float
            and type(value) in (int, float)
            and abs(value) < 2**63
            and math.isfinite(value)
        ):
            return float(value)
        if type(value) is kind and kind is not float and (kind is not int or abs(value) < 2**64):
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
