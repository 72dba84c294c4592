"""The files of a zip or tar archive, written below one folder and within the limits."""

import os
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from jaxinspect._errors import Error
from jaxinspect._formats import limits
from jaxinspect._formats.files import (
    HEAD_BYTES,
    ZIP_METHODS,
    chunk_sizes,
    is_compressed,
    opened,
    plausible_bytes,
    read_head,
)
from jaxinspect._formats.loading.sniff import is_archive
from jaxinspect._units import size

Wanted = Callable[[str, bytes], bool]
"""Whether a member is worth unpacking, from its path in the archive and its first bytes."""

_CHUNK_BYTES = 2**20
_UNPACK_IT = "Unpack it yourself, and load the file or folder that you need."


class _Member(NamedTuple):
    name: str
    modified: float
    size: int
    """As stated. Neither reader gives more than that."""
    content: IO[bytes]


class ExpansionLimit:
    """What one archive, with the archives inside it, may expand to."""

    def __init__(self, archive: Path) -> None:
        self._archive = archive
        self._bytes = min(plausible_bytes(archive.stat().st_size), limits.MAX_ARCHIVE_BYTES)
        self._members = limits.MAX_ARCHIVE_MEMBERS

    def take_bytes(self, count: int) -> None:
        self._bytes -= count
        if self._bytes < 0:
            raise Error(
                f"{self._archive} expands to more than {limits.MAX_COMPRESSION_RATIO} times its "
                f"size or to more than {size(limits.MAX_ARCHIVE_BYTES)}, which is over the limit. "
                f"{_UNPACK_IT}"
            )

    def take_members(self, count: int) -> None:
        self._members -= count
        if self._members < 0:
            raise Error(
                f"{self._archive} holds more than {limits.MAX_ARCHIVE_MEMBERS:,} files, which is "
                f"over the limit. {_UNPACK_IT}"
            )


def extract(archive: Path, limit: ExpansionLimit, wanted: Wanted, stack: ExitStack) -> Path:
    """Returns a new temporary folder, which closing `stack` removes.

    Only regular files are written: a link in the archive is never made, and so never followed.
    """
    with _written(archive):
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxinspect-")))
    with _explained(archive):
        read = _zip_members if read_head(archive).startswith(b"PK") else _tar_members
        for member in read(archive, limit):
            _write(archive, root, member, limit, wanted)
    return root


def _write(
    archive: Path, root: Path, member: _Member, limit: ExpansionLimit, wanted: Wanted
) -> None:
    parts = [part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or ".." in parts or "__MACOSX" in parts or len(parts) > limits.MAX_NESTING:
        return
    target = root.joinpath(*parts)
    chunk = member.content.read(HEAD_BYTES)
    if not target.is_relative_to(root) or not wanted("/".join(parts), chunk):
        return
    limit.take_bytes(member.size)
    with _written(archive):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(b"")
    while chunk:
        with _written(archive), target.open("ab") as file:
            file.write(chunk)
        chunk = member.content.read(_CHUNK_BYTES)
    with suppress(OverflowError, OSError):  # The newest of several runs is told by this.
        os.utime(target, (member.modified, member.modified))
    for count in _expansion(target):
        limit.take_bytes(count)


def _expansion(member: Path) -> Iterator[int]:
    """What a compressed member holds counts for its archive, or the two ratios would multiply."""
    with suppress(Error):  # Loading it will say what is wrong.
        if is_compressed(member) and not is_archive(read_head(member)):
            yield from (count for count, _ in chunk_sizes(member))


def _zip_members(path: Path, limit: ExpansionLimit) -> Iterator[_Member]:
    if is_compressed(path):
        raise Error(f"{path} is a zip archive that was compressed once more. {_UNPACK_IT}")
    with zipfile.ZipFile(path) as archive:
        limit.take_members(len(archive.infolist()))
        for info in archive.infolist():
            if info.flag_bits & 1:
                raise Error(f"{path} needs a password. {_UNPACK_IT}")
            if info.compress_type not in ZIP_METHODS:
                raise Error(f"{path} is a zip archive that does not use deflate. {_UNPACK_IT}")
            if not info.is_dir():
                modified = time.mktime((*info.date_time, 0, 0, -1))
                with archive.open(info) as content:
                    yield _Member(info.filename, modified, info.file_size, content)


class _Metered:
    """A tar file's stream. `tarfile` keeps a header in memory, however long that claims to be."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file = path, file
        self._whole, self._left = ExpansionLimit(path), limits.MAX_TAR_HEADER_BYTES

    def expect(self, member_bytes: int, header_bytes: int) -> None:
        """A member is decompressed even if it is passed over, and the next header after it."""
        self._whole.take_bytes(member_bytes + header_bytes)
        self._left = member_bytes + limits.MAX_TAR_HEADER_BYTES

    def read(self, count: int) -> bytes:
        self._left -= len(data := self._file.read(count))
        if self._left < 0:
            raise Error(
                f"{self._path} has a header of more than {size(limits.MAX_TAR_HEADER_BYTES)}, "
                f"which is over the limit. {_UNPACK_IT}"
            )
        return data


def _tar_members(path: Path, limit: ExpansionLimit) -> Iterator[_Member]:
    with opened(path) as file:
        stream: Any = _Metered(path, file)
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for info in archive:
                limit.take_members(1)
                stream.expect(info.size, info.offset_data - info.offset)
                if info.isfile() and (content := archive.extractfile(info)):
                    yield _Member(info.name, info.mtime, info.size, content)


@contextmanager
def _explained(archive: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except NotImplementedError as error:
        raise Error(
            f"{archive} is an archive that Python cannot read ({error}). {_UNPACK_IT}"
        ) from error
    except Exception as error:  # The readers of archives have many kinds of error for damage.
        raise Error(
            f"{archive} is a truncated or damaged archive ({error}). Copy it again."
        ) from error


@contextmanager
def _written(archive: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(
            f"{archive} cannot be unpacked in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room for it, or unpack it yourself and load the folder."
        ) from error
