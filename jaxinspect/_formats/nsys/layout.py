"""Where an nsys-jax archive keeps what.

    nvtx_gpu_proj_trace/trace.parquet       each NVTX range, with the time of its work on the GPU
    report_nvtx_pushpop_trace.parquet       the same ranges on the host (`.csv.xz` in older ones)
    {thread,system,device}-metadata.parquet names of threads, the host, and the GPUs
    dump/*.xz                               XLA's dump, as protos
    sources/PATH                            each source file that the HLO names

`nsys-jax-combine` joins the archives of several processes. A file that differs between them
becomes a folder of that name, with a file for each process.
"""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

_TRACE = "nvtx_gpu_proj_trace/trace.parquet"
_READ = re.compile(
    rf"(?:^|/)(?:sources/|{_TRACE}|report_nvtx_pushpop_trace|(?:thread|system|device)-metadata)"
)


def is_read(member: str) -> bool:
    """Whether a path in an archive is one of those above, apart from the dump's."""
    return bool(_READ.search(member))


def is_nsys_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(_TRACE in name for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        return False


def traces_in(folder: Path) -> list[Path]:
    """The trace of each process, if the folder is an unpacked archive."""
    path = folder / _TRACE
    if path.is_dir():
        return [each for each in path.iterdir() if each.is_file() and each.name[0] != "."]
    return [path] if path.is_file() else []


def is_trace(path: Path) -> bool:
    return path.match(_TRACE) or path.parent.match(_TRACE)


@dataclass(frozen=True)
class Process:
    """One process's files in an unpacked archive."""

    trace: Path

    @property
    def _name(self) -> str | None:
        """What its files are called in a combined archive."""
        return None if self.trace.match(_TRACE) else self.trace.name

    @property
    def _root(self) -> Path:
        return self.trace.parents[2 if self._name else 1]

    def file(self, name: str) -> Path | None:
        path = self._root / name
        if self._name and path.is_dir():
            path /= self._name
        return path if path.is_file() else None

    def dump(self) -> dict[str, Path]:
        """By the name that XLA gave each file."""
        names = (path.name for path in self._root.glob("dump/*"))
        return {name: path for name in names if (path := self.file(f"dump/{name}"))}

    def sources(self) -> dict[str, Path]:
        """By the path that each had in the profiled run. Links are not followed."""
        folder, found = self._root.resolve() / "sources", {}
        for path in folder.rglob("*"):
            if path.is_file() and path.resolve() == path:
                original = path.parent if path.name == self._name else path
                found[f"/{original.relative_to(folder).as_posix()}"] = path
        return found
