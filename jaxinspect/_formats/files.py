"""Reading a file, compressed or not, within the limits."""

import importlib
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jaxinspect._errors import Error
from jaxinspect._formats import limits
from jaxinspect._units import size

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"BZh": "bz2"}
"""The module that reads each. It is imported on use, since Python can be built without it."""
HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**24


def compression(head: bytes) -> str | None:
    return next((name for mark, name in _COMPRESSIONS.items() if head.startswith(mark)), None)


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return compression(file.read(8)) is not None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's content, decompressed. A failure to read it becomes an `Error`."""
    damage: type[Exception] = zlib.error
    try:
        with path.open("rb") as file:
            name = compression(file.read(8))
            file.seek(0)
            if name is None:
                yield file
            else:
                module = importlib.import_module(name)
                damage = getattr(module, "LZMAError", damage)
                with module.open(file) as content:
                    yield content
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


def read_file(path: Path, *, text: bool = False) -> bytes:
    limit = limits.MAX_TEXT_BYTES if text else limits.MAX_FILE_BYTES
    too_large = Error(
        f"{path} holds more than {size(limit)}, the limit for a file of its kind. "
        "Record fewer steps, or give the hosts' files one by one."
    )
    with opened(path) as file:
        stored = path.stat().st_size
        if stored > limit:
            raise too_large
        if not is_compressed(path):
            return path.read_bytes()  # The open file's buffer would cost a copy of it all.
        content = io.BytesIO()
        while chunk := file.read(_CHUNK_BYTES):
            content.write(chunk)
            if content.tell() > limit:
                raise too_large
            if content.tell() > plausible_bytes(stored):
                raise Error(
                    f"{path} expands to more than {limits.MAX_COMPRESSION_RATIO} times its "
                    "size, which is over the limit and unlike any trace. If you trust it, "
                    "decompress it yourself and load the result."
                )
        return content.getvalue()
