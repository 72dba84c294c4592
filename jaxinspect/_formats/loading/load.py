"""Files, folders and archives to one Recording."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.hlo.codes import module_of
from jaxinspect._formats.loading import sniff
from jaxinspect._formats.loading.archives import Unpacker
from jaxinspect._formats.loading.choose import choose, worth_unpacking
from jaxinspect._formats.loading.folders import HOSTS, dump_file, host_name
from jaxinspect._formats.loading.readers import Reader
from jaxinspect._formats.proto.wire import Malformed, Truncated
from jaxinspect._formats.trace.traces import read_trace
from jaxinspect._model.recording import ProgramRecord, Recording
from jaxinspect._units import counted

Progress = Callable[[float, str], None]
"""Takes the share that is done, from 0 to 1, and the name of the file being read."""


def _read_dump(folder: Path, given: list[Path], progress: Callable[[float], None]) -> Recording:
    from jaxinspect._formats.hlo.dump import read_dump

    chosen = [path for path in given if path.parent == folder and dump_file(path.name)]
    part = read_dump(chosen if chosen and folder not in given else folder.iterdir(), progress)
    if not part.programs:
        advice = part.notes[0] if part.notes else "Dump again with --xla_dump_hlo_as_text."
        raise Error(f"{folder} has no HLO module that can be read. {advice}")
    return part


def load(paths: Iterable[str | os.PathLike[str]], progress: Progress | None = None) -> Recording:
    """Raises `Error`, with one message, for anything that cannot be opened."""
    given = [_existing(path) for path in paths]
    if not given:
        raise Error(f"Give at least one file or folder to load. {sniff.FORMATS}")
    with Unpacker(worth_unpacking) as unpacker:
        try:
            recording = _load(given, unpacker, progress or (lambda share, name: None))
        except Error as error:
            raise Error(unpacker.named(str(error))) from None
    for notes in (recording.notes, *(record.code.notes for record in recording.programs)):
        notes[:] = map(unpacker.named, notes)
    return recording


def _load(given: list[Path], unpacker: Unpacker, report: Progress) -> Recording:
    notes: list[str] = []
    readers, assignments = choose(given, unpacker, notes)
    recording, compiled = _read_all(readers, given, notes, report)
    for path in assignments:
        with _explained(path):
            _attach_assignment(path, compiled)
    if compiled:
        from jaxinspect._formats.loading.join import join

        join(recording, compiled)
    if not any(reader and reader.kind == "saved" for reader in readers.values()):
        recording.title = ", ".join(path.resolve().name for path in given[:3])
        recording.title += f" and {len(given) - 3} more" * (len(given) > 3)
        notes += _missing_hlo(recording)
    recording.notes += notes
    report(1.0, "")
    return recording


def _read_all(
    readers: dict[Path, Reader | None], given: list[Path], notes: list[str], report: Progress
) -> tuple[Recording, list[ProgramRecord]]:
    """What the hosts ran, and the programs of files that hold only HLO.

    A bad file that was found in a folder is left out with a note, unless all are bad.
    """
    hosts = [path for path, reader in readers.items() if reader and reader.kind in HOSTS]
    merger = None
    if len(hosts) > 1:
        from jaxinspect._formats.loading.merge import Merger

        merger = Merger()
    recording, compiled, failures = Recording(), list[ProgramRecord](), list[str]()
    profiles: list[Recording] = []
    for done, (path, reader) in enumerate(readers.items()):

        def step(share: float, done: int = done, name: str = path.name) -> None:
            report((done + share) / len(readers), name)

        step(0)
        try:
            with _explained(path):
                part = reader.read(path) if reader else _read_dump(path, given, step)
        except Error as error:
            failures.append(str(error))
            if path in given or len(failures) == len(readers):
                raise
            continue
        if path not in hosts:
            compiled += part.programs
            notes += part.notes
            if reader and reader.kind == "memory":
                profiles.append(part)
        elif merger:
            merger.add(part, _host(part, path))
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


def _existing(given: str | os.PathLike[str]) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise Error(f"Expected the path of a file or folder, not a {type(given).__name__}.")
    if "://" in str(given):
        raise Error(f"{given} is a URL, and only local files are read. Download it first.")
    if "\n" in str(given) or "\0" in str(given):
        raise Error(
            "Expected a path, but this looks like a file's content. Write it to a file first."
        )
    path = Path(os.path.expanduser(given))
    if not os.path.exists(path):
        raise Error(f"{path} does not exist. Check the path; the current folder is {Path.cwd()}.")
    if not (path.is_dir() or path.is_file()):
        raise Error(f"{path} is not a regular file. Write its content to a file, and load that.")
    return path


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Truncated as error:
        raise Error(
            f"{path} is truncated: {error}. It may have been copied in part, or still being "
            "written. Copy or record it again."
        ) from None
    except Malformed as error:
        raise Error(
            f"{path} is damaged or of another kind: {error}. Copy or record it again."
        ) from None
    except OSError as error:
        raise Error(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


def _host(part: Recording, path: Path) -> str:
    recorded = (read_trace(raw).header.host for raw in part.traces[:1])
    return part.environment.get("host") or next(recorded, "") or host_name(path)


def _attach_assignment(path: Path, compiled: list[ProgramRecord]) -> None:
    from jaxinspect._formats.hlo.assignment_text import read_assignment_file, read_assignment_text

    text = read_assignment_file(path)
    named = {p.op for each in read_assignment_text(text).allocations for p in each.placements}
    for record in compiled:
        module = module_of(record.code)
        if module and module.scheduled and named <= {each.name for each in module.instructions()}:
            record.code.assignment_text = text
            return
    raise Error(
        f"{path} is a buffer assignment, which needs its module. Give it together with the "
        "*after_optimizations.txt beside it, or load the whole dump folder."
    )


def _missing_hlo(recording: Recording) -> Iterator[str]:
    codes = [record.code for record in recording.programs]
    if recording.traces and not codes:
        yield (
            "The trace has no XLA program, so there are no ops or source lines. If JAX did run, "
            "call block_until_ready() on its results before the trace stops."
        )
    if bare := [code for code in codes if not (code.hlo_proto or code.hlo_text)]:
        remedy = "Give an --xla_dump_to folder of the same run with the trace."
        if any(raw.format == "json" for raw in recording.traces):
            unnumbered = any(code.program_id is None for code in bare)
            merged = ", and counts programs of one name as one" * unnumbered
            remedy = (
                f"A JSON trace holds none{merged}. Load the .xplane.pb in its place, or give an "
                "--xla_dump_to folder of the same run with it."
            )
        names = ", ".join(code.name for code in bare[:3])
        # A TPU's events describe their ops.
        on_tpu = all(code.platform == "tpu" for code in bare)
        lacking = "memory, graph or IR" if on_tpu else "shapes, source lines or memory"
        yield (
            f"There is no HLO for {counted(len(bare), 'program')} ({names}), so no {lacking}. "
            f"{remedy}"
        )
