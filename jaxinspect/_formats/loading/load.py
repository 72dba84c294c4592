"""Files, folders and archives to one Recording."""

import os
from collections.abc import Iterable
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.loading.archives import Unpacker
from jaxinspect._formats.loading.choose import choose, existing, worth_unpacking
from jaxinspect._formats.loading.diagnosis import WHAT_OPENS, explained
from jaxinspect._formats.loading.join import attach_assignment, join, missing_hlo_notes
from jaxinspect._formats.loading.parts import Progress, read_all
from jaxinspect._model.recording import Recording


def load(paths: Iterable[str | os.PathLike[str]], progress: Progress | None = None) -> Recording:
    """Raises `Error`, with one message, for anything that cannot be opened."""
    given = [existing(path) for path in paths]
    if not given:
        raise Error(f"Give at least one file or folder to load. {WHAT_OPENS}")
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
    formats, assignments = choose(given, unpacker, notes)
    recording, compiled = read_all(formats, given, notes, report)
    for path in assignments:
        with explained(path):
            attach_assignment(path, compiled)
    if compiled:
        join(recording, compiled)
    if not any(known and known.kind == "saved" for known in formats.values()):
        recording.title = ", ".join(path.resolve().name for path in given[:3])
        recording.title += f" and {len(given) - 3} more" * (len(given) > 3)
        notes += missing_hlo_notes(recording)
    recording.notes += notes
    report(1.0, "")
    return recording
