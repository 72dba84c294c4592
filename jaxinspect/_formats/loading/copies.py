"""Files that hold what another one does, so that nothing is counted twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.files import read_file, read_head


def copies(paths: Iterable[Path]) -> set[Path]:
    """Those whose content, once decompressed, is that of a file with a shorter name.

    Only files that start alike are read to their end.
    """
    ordered = sorted(paths, key=lambda path: len(path.name))
    return {
        copy
        for start_alike in _alike(ordered, read_head)
        for _, *others in _alike(start_alike, read_file)
        for copy in others
    }


def _alike(paths: list[Path], read: Callable[[Path], bytes]) -> list[list[Path]]:
    groups: dict[int, list[Path]] = defaultdict(list)
    for path in paths if len(paths) > 1 else ():
        try:
            groups[hash(read(path))].append(path)
        except Error:
            continue  # Loading it will say what is wrong.
    return list(groups.values())
