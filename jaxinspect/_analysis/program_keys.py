"""The programs of a recording, each under its key."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from jaxinspect._analysis.hlo.static import Static, static_of
from jaxinspect._model.code import Code
from jaxinspect._model.recording import ProgramRecord


@dataclass(frozen=True, eq=False)
class Program:
    key: str
    """The function's name, with `#1`, `#2` in order of first use where names repeat."""
    index: int
    record: ProgramRecord
    static: Static

    @property
    def code(self) -> Code:
        return self.record.code


def keyed(records: Sequence[ProgramRecord]) -> list[Program]:
    totals = Counter(record.code.name for record in records)
    seen: Counter[str] = Counter()
    programs = []
    for index, record in enumerate(records):
        name = record.code.name
        seen[name] += 1
        key = name if totals[name] == 1 else f"{name}#{seen[name]}"
        programs.append(Program(key, index, record, static_of(record.code)))
    return programs
