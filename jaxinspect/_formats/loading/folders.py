"""Which files a folder stands for."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.files import read_head
from jaxinspect._formats.format import ONE_HOST
from jaxinspect._formats.hlo.dump import dump_file
from jaxinspect._formats.limits import MAX_FOLDER_DEPTH, MAX_FOLDER_FILES
from jaxinspect._formats.loading.copies import copies
from jaxinspect._formats.loading.diagnosis import WHAT_OPENS
from jaxinspect._formats.loading.sniff import FileKind, kind_of
from jaxinspect._formats.nsys import layout

_TRACES = ("xspace", "json", "trace")
_SAME_RUN_SECONDS = 60
"""Each process names its run's folder after its own clock, so one run can have several."""


def expand(folder: Path, notes: list[str]) -> list[Path]:
    """Its saved reports, or else the newest run's traces, any dump folders, and its HLO files.

    HLO files beside an XSpace are left alone: it has its own, and XProf unpacks them there.
    A folder without such traces can instead hold nsys-jax's archives, packed or not.
    """
    runs: dict[Path, list[Path]] = {}
    dumps, own, by_nsys = [], {}, list[Path]()
    for place, names in _walk(folder):
        if processes := layout.traces_in(place):
            by_nsys += processes
            continue
        if any(map(dump_file, names)):
            dumps.append(place)
        kinds = {place / n: _kind(place / n) for n in names if not dump_file(n)}
        if traces := without_repeats({p: k for p, k in kinds.items() if k in _TRACES}):
            runs[place] = traces
        by_nsys += (p for p, kind in kinds.items() if kind == "archive" and layout.is_nsys_zip(p))
        if place == folder:
            own = kinds
    if by_nsys and not runs:
        return sorted(by_nsys, key=lambda path: _naturally(str(path)))
    saved = [path for path, kind in own.items() if kind == "saved"]
    if saved and not (folder in runs or folder in dumps):
        return _by_host(saved)
    if folder in dumps and folder not in runs:
        dumps = [folder]
    found = _newest(runs, notes) if runs else []
    if not dumps and all(_kind(path) == "json" for path in found):
        found += (path for path, kind in own.items() if kind == "hlo")
    found += dumps
    if others := [path for path, kind in own.items() if kind in ("memory", "archive")]:
        if not found and len(others) > 1:
            raise Error(
                f"{folder} holds {len(others)} archives or memory profiles, and no trace. Name the "
                f"one to load, such as {others[0]}."
            )
        found = found or others
    if not found:
        raise Error(
            f"{folder} holds no trace, HLO or saved report. If the profiler wrote there, check "
            f"that jax.profiler.stop_trace() ran. {WHAT_OPENS}"
        )
    return found


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    looked_at = 0
    for root, below, names in os.walk(folder):
        place = Path(root)
        deep = len(place.relative_to(folder).parts) >= MAX_FOLDER_DEPTH
        deep = deep or bool(layout.traces_in(place))
        below[:] = [] if deep else sorted(name for name in below if not name.startswith("."))
        names = sorted(name for name in names if not name.startswith("."))
        looked_at += 1 + sum(not dump_file(name) for name in names)
        if looked_at > MAX_FOLDER_FILES:
            raise Error(
                f"{folder} holds more than {MAX_FOLDER_FILES:,} files, too many to search. "
                "Name the trace, or the folder that it is in."
            )
        yield place, names


def _kind(path: Path) -> FileKind:
    """A file that is named as a trace is one even if it is damaged, so that loading says so."""
    named: FileKind = "xspace" if path.name.endswith(".xplane.pb") else None
    try:
        return (kind_of(read_head(path)) or named) if path.is_file() else None
    except Error:
        return named or ("json" if path.name.endswith("trace.json.gz") else None)


def without_repeats(kinds: dict[Path, FileKind]) -> list[Path]:
    """Each file once, and each session once: the profiler writes one as an XSpace and again as
    JSON, twice with Perfetto's."""
    copied = copies(path for path, kind in kinds.items() if kind in ONE_HOST)
    traces = {path for path, kind in kinds.items() if kind in ("xspace", "json")} - copied
    xspaces = {
        (path.parent, host_name(path))
        for path, kind in kinds.items()
        if kind == "xspace" and path.stat().st_size > 0
    }

    def repeats(path: Path) -> bool:
        if kinds[path] != "json":
            return False
        if path.name.startswith("perfetto_trace."):
            return any(other.parent == path.parent and other != path for other in traces)
        return (path.parent, host_name(path)) in xspaces

    return [path for path in kinds if path not in copied and not repeats(path)]


def host_name(path: Path) -> str:
    name = re.sub(r"\.(?:gz|xz|bz2)$", "", path.name)
    for suffix in (".xplane.pb", ".trace.json", ".jaxinspect"):
        name = name.removesuffix(suffix)
    return name


def _started(run: Path, files: list[Path]) -> float:
    try:
        return datetime.strptime(run.name, "%Y_%m_%d_%H_%M_%S").timestamp()
    except (ValueError, OverflowError, OSError):
        return max(path.stat().st_mtime for path in files)


def _newest(runs: dict[Path, list[Path]], notes: list[str]) -> list[Path]:
    times = {run: _started(run, files) for run, files in runs.items()}
    newest, *older = sorted(runs, key=lambda run: (times[run], run.name), reverse=True)
    found, left = list(runs[newest]), len(older)
    for run in older:
        hosts = {host_name(path) for path in found}
        together = run.parent == newest.parent and run.name[:4].isdigit()
        if together and times[newest] - times[run] <= _SAME_RUN_SECONDS:
            if not hosts.isdisjoint(map(host_name, runs[run])):
                break
            found, left = found + runs[run], left - 1
    if left:
        notes.append(
            f"The folder holds {left + 1} runs. This is the newest, {newest.name}; "
            "to see another, load its own folder. Folders that are given together are merged."
        )
    return _by_host(found)


def _by_host(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: _naturally(host_name(path)))


def _naturally(name: str) -> str:
    """`node2` sorts before `node10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
