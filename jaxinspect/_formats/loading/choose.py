"""Which files the given paths stand for, and the reader of each."""

from collections.abc import Iterator
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.files import compression, read_head
from jaxinspect._formats.limits import MAX_ARCHIVE_DEPTH
from jaxinspect._formats.loading import sniff
from jaxinspect._formats.loading.archives import Unpacker
from jaxinspect._formats.loading.folders import dump_file, expand, without_repeats
from jaxinspect._formats.loading.readers import (
    NSYS,
    Reader,
    is_archive,
    kind_of,
    reader_in_long_log,
    reader_of,
)
from jaxinspect._formats.nsys import layout


def worth_unpacking(member: str, head: bytes) -> bool:
    """Not the checkpoints and the like that lie beside traces, nor Nsight Systems' own report."""
    name = member.rpartition("/")[2]
    if dump_file(name) or layout.is_read(member) or name.endswith((".xplane.pb", ".zip")):
        return True
    return bool(compression(head) or reader_of(head))


def _files(path: Path, unpacker: Unpacker, notes: list[str], depth: int = 0) -> Iterator[Path]:
    """The files and dump folders that a folder or an archive stands for."""
    if not path.is_dir():
        if depth >= MAX_ARCHIVE_DEPTH:
            raise Error(f"{path} lies in too many other archives. Unpack them yourself.")
        path, depth = unpacker.unpack(path), depth + 1
    for found in expand(path, kind_of, notes):
        packed = found.is_file() and not layout.is_trace(found) and is_archive(read_head(found))
        yield from _files(found, unpacker, notes, depth) if packed else [found]


def choose(
    given: list[Path], unpacker: Unpacker, notes: list[str]
) -> tuple[dict[Path, Reader | None], list[Path]]:
    """The reader of each file, None for a dump folder, and apart the buffer assignments."""
    readers: dict[Path, Reader | None] = {}
    assignments, refusals, seen = [], [], set()
    # A shell pattern gives a dump's files one by one, with those that only the dump explains.
    picked = [path for path in given if dump_file(path.name) and path.is_file()]
    dumps = {path.parent for path in picked if len(picked) > 1 and not reader_of(read_head(path))}
    for top in given:
        found = [top.parent if top.parent in dumps and dump_file(top.name) else top]
        holds_files = top.is_dir() or is_archive(read_head(top))
        for path in _files(top, unpacker, notes) if holds_files else found:
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            if path.is_dir():
                readers[path] = None
            elif holds_files and layout.is_trace(path):
                readers[path] = NSYS
            elif reader := reader_of(head := read_head(path)) or reader_in_long_log(path, head):
                readers[path] = reader
            elif sniff.is_assignment_text(head):
                assignments.append(path)
            elif path == top:
                raise Error(f"{path} {sniff.diagnose(head)}")
            else:
                refusals.append(f"{path} {sniff.diagnose(head)}")
    if refusals and not readers:
        raise Error(refusals[0])
    notes += (f"Left out: {refusal}" for refusal in refusals)
    kept = without_repeats(
        {path: reader.kind if reader else None for path, reader in readers.items()}
    )
    return {path: readers[path] for path in kept}, assignments
