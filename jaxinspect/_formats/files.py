"""Reading a file, compressed or not, within the limits."""

import importlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jaxinspect._errors import Error
from jaxinspect._formats import limits
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._units import size

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"BZh": "bz2"}
"""The module that reads each. It is imported on use, since Python can be built without it."""
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""Python expands a zip's bzip2 and LZMA members with no bound, whatever size they state."""
HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**20
_UNMEASURED_BYTES = 256 * _CHUNK_BYTES


def compression(head: bytes) -> str | None:
    return next((name for mark, name in _COMPRESSIONS.items() if head.startswith(mark)), None)


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return compression(file.read(8)) is not None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's content, decompressed. A failure to read it becomes an `Error`."""
    with _opened(path) as (content, _):
        yield content


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The content, and the file that it comes from."""
    damage: type[Exception] = zlib.error
    try:
        with path.open("rb") as file:
            name = compression(file.read(8))
            file.seek(0)
            if name is None:
                yield file, file
            else:
                module = importlib.import_module(name)
                damage = getattr(module, "LZMAError", damage)
                with module.open(file) as content:
                    yield content, file
    except ImportError as error:
        raise Error(
            f"{path} is compressed, and this Python was built without {error.name}. "
            "Decompress it yourself and load the result."
        ) from error
    except EOFError as error:
        raise Error(
            f"{path} is truncated: its compressed data ends early. Copy or record it again."
        ) from error
    except (damage, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise Error(
                f"{path} cannot be read: {error.strerror}. Check its permissions."
            ) from error
        raise Error(
            f"{path} is damaged: it cannot be decompressed ({error}). Copy or record it again."
        ) from error


def read_head(path: Path) -> bytes:
    """Enough of the content to tell its format."""
    with opened(path) as file:
        return file.read(HEAD_BYTES)


def plausible_bytes(stored: int) -> int:
    """The most that compressed data of this size may expand to."""
    return max(stored * limits.MAX_COMPRESSION_RATIO, limits.RATIO_FLOOR_BYTES)


def read_file(path: Path, *, text: bool = False, limit: int | None = None) -> bytes:
    """A large compressed file is measured before it is kept, so a refusal takes little memory."""
    limit = limit or (limits.MAX_TEXT_BYTES if text else limits.MAX_FILE_BYTES)
    with opened(path) as file:
        stored = path.stat().st_size
        _check_size(path, stored, stored, limit)
        if not is_compressed(path):
            return path.read_bytes()  # The open file's buffer would cost a copy of it all.
        content = io.BytesIO()
        while chunk := file.read(_CHUNK_BYTES):
            content.write(chunk)
            _check_size(path, content.tell(), stored, limit)
            if content.tell() == _UNMEASURED_BYTES:
                _measure(path, limit)
        return content.getvalue()


def _measure(path: Path, limit: int) -> None:
    """The ratio is that of the part read so far, or a bomb would be expanded halfway first."""
    count = 0
    for chunk_bytes, stored in chunk_sizes(path):
        if (count := count + chunk_bytes) > _UNMEASURED_BYTES:
            _check_size(path, count, stored, limit)


def chunk_sizes(path: Path) -> Iterator[tuple[int, int]]:
    """Decompresses the file without keeping it: each chunk's size, and the bytes read so far."""
    with _opened(path) as (content, file):
        while chunk := content.read(_CHUNK_BYTES):
            yield len(chunk), file.tell()


def _check_size(path: Path, count: int, stored: int, limit: int) -> None:
    if count > limit:
        raise Error(
            f"{path} holds more than {size(limit)}, the limit for a file of its kind. "
            "Record fewer steps, or give the hosts' files one by one."
        )
    if count > plausible_bytes(stored):
        raise Error(
            f"{path} expands to more than {limits.MAX_COMPRESSION_RATIO} times its size, which is "
            "over the limit and unlike any trace. If you trust it, decompress it yourself and load "
            "the result."
        )


def check_json(data: bytes) -> None:
    """An empty list is 3 bytes in a file and 64 once parsed, so the file's size is no bound."""
    containers = data.count(b"[") + data.count(b"{")
    if containers > max(len(data) // limits.JSON_BYTES_PER_CONTAINER, limits.JSON_FLOOR):
        raise Malformed(
            f"it has a list or object in every {limits.JSON_BYTES_PER_CONTAINER} bytes, "
            f"{containers:,} in all, which is over the limit and unlike any trace or report"
        )
