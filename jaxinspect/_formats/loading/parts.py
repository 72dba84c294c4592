"""The chosen files, each read and put with those of its kind."""

from collections.abc import Callable
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.format import ONE_HOST, Format
from jaxinspect._formats.hlo.dump import dump_file, read_dump
from jaxinspect._formats.loading.diagnosis import explained
from jaxinspect._formats.loading.folders import host_name
from jaxinspect._formats.loading.merge import Merger
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._model.recording import ProgramRecord, Recording

Progress = Callable[[float, str], None]
"""Takes the share that is done, from 0 to 1, and the name of the file being read."""


def read_all(
    formats: dict[Path, Format | None], given: list[Path], notes: list[str], report: Progress
) -> tuple[Recording, list[ProgramRecord]]:
    """What the hosts ran, and the programs of files that hold only HLO.

    A bad file that was found in a folder is left out with a note, unless all are bad.
    """
    host_files = [path for path, known in formats.items() if known and known.kind in ONE_HOST]
    merger = Merger() if len(host_files) > 1 else None
    recording, compiled, failures = Recording(), list[ProgramRecord](), list[str]()
    profiles: list[Recording] = []
    for done, (path, known) in enumerate(formats.items()):

        def step(share: float, done: int = done, name: str = path.name) -> None:
            report((done + share) / len(formats), name)

        step(0)
        try:
            with explained(path):
                part = known.read(path) if known else _read_dump(path, given, step)
        except Error as error:
            failures.append(str(error))
            if path in given or len(failures) == len(formats):
                raise
            continue
        if path not in host_files:
            compiled += part.programs
            notes += part.notes
            if known and known.kind == "memory":
                profiles.append(part)
        elif merger:
            merger.add(part, _host_of(part, path))
        else:
            recording = part
        del part  # Or its trace would stay in memory while the next is read.
    notes += (f"Left out: {failure}" for failure in failures)
    recording = merger.recording() if merger else recording
    for profile in profiles:
        if recording.arrays:
            raise Error(
                "Two of these files list the arrays that were alive, and they would be counted "
                "twice. Load a memory profile alone, or with a trace or a dump."
            )
        recording.arrays, recording.device_memory = profile.arrays, profile.device_memory
    return recording, compiled


def _read_dump(folder: Path, given: list[Path], progress: Callable[[float], None]) -> Recording:
    chosen = [path for path in given if path.parent == folder and dump_file(path.name)]
    part = read_dump(chosen if chosen and folder not in given else folder.iterdir(), progress)
    if not part.programs:
        advice = part.notes[0] if part.notes else "Dump again with --xla_dump_hlo_as_text."
        raise Error(f"{folder} has no HLO module that can be read. {advice}")
    return part


def _host_of(part: Recording, path: Path) -> str:
    recorded = (read_trace(raw).header.host for raw in part.traces[:1])
    return part.environment.get("host") or next(recorded, "") or host_name(path)
