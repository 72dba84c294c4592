"""One process of an nsys-jax archive to a Recording."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from jaxinspect._errors import Error
from jaxinspect._formats.files import read_file
from jaxinspect._formats.hlo.codes import bare_code, module_of
from jaxinspect._formats.hlo.dump import dump_file, read_named
from jaxinspect._formats.nsys import machine
from jaxinspect._formats.nsys.layout import Process
from jaxinspect._formats.nsys.planes import gpu_planes, host_plane
from jaxinspect._formats.nsys.ranges import read_host, read_projected
from jaxinspect._formats.nsys.work import GpuWork
from jaxinspect._formats.text import decode
from jaxinspect._formats.trace.xspace_writer import encode_space
from jaxinspect._model.frames import MACHINERY, origin
from jaxinspect._model.recording import ProgramRecord, Recording, Source
from jaxinspect._model.trace import RawTrace, Stat

T = TypeVar("T")

_NO_KERNELS = (
    "An nsys-jax archive has each op's time from its first kernel to its last, but not the kernels "
    "themselves, nor copies outside programs. For those, open its .nsys-rep in Nsight Systems."
)
_UNNAMED_THREADS = (
    "The archive does not say which thread drives which GPU, so the GPUs are numbered in the order "
    "of their threads."
)


def read_process(trace: Path) -> Recording:
    process, notes = Process(trace), [_NO_KERNELS]

    def optional(what: str, path: Path | None, read: Callable[[Path], T]) -> T | None:
        try:
            return read(path) if path else None
        except Error as error:
            notes.append(f"The archive's {what} could not be read: {error}")
            return None

    work = GpuWork(ranges := read_projected(trace))
    dump = process.dump()
    programs = _programs(work.programs(), dump, notes)
    modules = {p.code.program_id or 0: m for p in programs if (m := module_of(p.code))}
    ops = work.ops(modules)

    threads = optional(
        "names of threads",
        process.file("thread-metadata.parquet"),
        lambda path: machine.read_threads(path, ranges.main_thread),
    ) or machine.Threads(names={ranges.main_thread: "main"})
    gpus = threads.gpus or work.guess_gpus()
    if gpus and not threads.gpus:
        notes.append(_UNNAMED_THREADS)
    target = next((path for name, path in dump.items() if "gpu_target_config" in name), None)
    stats: dict[str, Stat] = (
        optional("description of the GPU", target, machine.read_target)
        or optional("list of GPUs", process.file("device-metadata.parquet"), machine.read_device)
        or {}
    )
    planes = list(gpu_planes(work, ops, gpus, stats))

    on_host = process.file("report_nvtx_pushpop_trace.parquet")
    on_host = on_host or process.file("report_nvtx_pushpop_trace.csv.xz")
    if host_ranges := optional("events of the host", on_host, read_host):
        planes.append(host_plane(host_ranges, threads.names, ranges.id[ops & ranges.hosts_ids]))

    system = process.file("system-metadata.parquet")
    host = optional("name of the host", system, machine.read_host_name) or ""
    environment = {"host": host, "process": threads.process}
    return Recording(
        programs=programs,
        traces=[RawTrace("xspace", encode_space(planes, host))],
        sources={
            file: Source(file, optional("source", path, _text))
            for file, path in process.sources().items()
            if origin(file) != MACHINERY
        },
        notes=notes,
        environment={key: value for key, value in environment.items() if value},
    )


def _programs(ran: dict[int, str], dump: dict[str, Path], notes: list[str]) -> list[ProgramRecord]:
    """The dump numbers each module by its id. A combined one also has other processes' modules."""
    own = {
        name: path
        for name, path in dump.items()
        if (match := dump_file(name)) and ran.get(int(match[1]), "").split(".")[0] == match[2]
    }
    dumped = read_named(own if ran else dump, lambda share: None)
    notes += dumped.notes
    for record in dumped.programs:
        record.traced, record.code.platform = True, "cuda"
    by_id = {record.code.program_id: record for record in dumped.programs}
    return [
        by_id.get(number) or ProgramRecord(bare_code(name, number, "cuda"))
        for number, name in ran.items()
    ] or dumped.programs


def _text(path: Path) -> str:
    return decode(read_file(path, text=True)).replace("\r\n", "\n")
