"""The executables that a capture compiled or ran, in order of first use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

from jaxinspect import _units
from jaxinspect._capture.jax_private.jaxprs import traced_code
from jaxinspect._capture.jax_private.lowerings import Lowering, cached_lowerings
from jaxinspect._capture.notes import Notes
from jaxinspect._capture.programs import executables, extract, matching
from jaxinspect._capture.programs.catalogue import Catalogue
from jaxinspect._capture.watchers import barrier
from jaxinspect._formats.hlo.codes import bare_code, function_name
from jaxinspect._formats.trace.aliases import aliases, unclear_note
from jaxinspect._formats.trace.program_names import ProgramName
from jaxinspect._model.code import Code
from jaxinspect._model.trace import RawTrace

LOWERINGS_HELD = 16
PROGRAMS_KEPT = 2000


@dataclass(eq=False)
class UsedProgram:
    executable: Any
    lowering: Lowering | None = None
    compiled_here: bool = False
    ran: bool = False
    failed: bool = False
    in_trace: bool = False
    unclear: bool = False
    """The trace may have its events, but cannot be told from others'."""
    code: Code | None = None

    def read(self) -> Code:
        if self.code is None:
            self.code = executables.code_of(self.executable, self.lowering)
        return self.code


class UsedPrograms:
    def __init__(self, notes: Notes, *, keep_lowerings: bool) -> None:
        self.members: list[UsedProgram] = []
        self.strangers: list[Code] = []
        """The programs of the trace whose executables are unknown."""
        self._notes = notes
        self._keep = keep_lowerings
        self._by_id: dict[int, UsedProgram] = {}
        self._held: list[UsedProgram] = []
        self._at_start: list[Any] = []
        self._ran_in_trace: dict[int, Any] = {}

    def start(self) -> None:
        self._at_start = executables.live()  # One may run, and be deleted before we look.

    def member(self, executable: Any) -> UsedProgram:
        member = self._by_id.get(id(executable))
        if member is None:
            member = self._by_id.setdefault(id(executable), UsedProgram(executable))
            self.members.append(member)
        return member

    def compiled(self, executable: Any, lowering: Lowering | None) -> UsedProgram | None:
        """Reading is put off until the end, unless holding on would keep much memory alive."""
        if len(self.members) >= PROGRAMS_KEPT:
            self._notes.add(f"Only the first {PROGRAMS_KEPT:,} programs are listed.")
            return None
        member = self.member(executable)
        member.lowering, member.compiled_here = lowering, True
        if not self._keep:
            self._held.append(member)
            if lowering is not None and lowering.constants_bytes > 1 << 20:
                self._let_go(self._held.pop())
            elif len(self._held) > LOWERINGS_HELD:
                self._let_go(self._held.pop(0))
        return member

    def _let_go(self, member: UsedProgram) -> None:
        member.read()
        member.lowering = None

    def ran(self, executable: Any, *, in_trace: bool) -> UsedProgram:
        member = self.member(executable)
        member.ran = True
        if in_trace:
            self._ran_in_trace.setdefault(id(executable), executable)
        return member

    def add_traced(self, traces: Sequence[RawTrace], catalogue: Catalogue) -> None:
        """Add the programs of the trace, whose order of first use is the better known."""
        matches = matching.match(traces, list(self._ran_in_trace.values()), catalogue)
        found = [matches.found[name] for name in matches.names if name in matches.found]
        traced = [each for each in dict.fromkeys(map(self.member, found)) if not _is_barrier(each)]
        for member in traced:
            member.ran = member.in_trace = True
        self.strangers = []
        self._alias(traces, matches)
        followers: dict[UsedProgram | None, list[UsedProgram]] = {}
        previous = None
        for member in self.members:
            if member.in_trace:
                previous = member
            elif not _is_barrier(member):
                followers.setdefault(previous, []).append(member)
        ordered = followers.get(None, [])
        for member in traced:
            ordered += [member, *followers.get(member, [])]
        self.members = ordered

    def _alias(self, traces: Sequence[RawTrace], matches: matching.Matches) -> None:
        """Tell the traces which program of the recording each of their ids stands for."""
        ids = {name: executables.facts(each).serial for name, each in matches.found.items()}
        known = aliases(matches.names, ids, ())
        for raw in traces:
            raw.aliases.update(known)
        for name in matches.names:
            if name.id is not None and name not in ids and name.module != barrier.MODULE_NAME:
                own = known.get((name.id, name.module), name.id)
                self.strangers.append(bare_code(name.module, own, None))
        for name, options in matches.unclear.items():
            if name.module != barrier.MODULE_NAME:
                self._notes.add(_unclear_note(name))
            for member in filter(None, (self._by_id.get(id(each)) for each in options)):
                member.unclear = True
        if lost := len(matches.names) - len(ids) - len(matches.unclear):
            self._notes.add(
                f"{_units.counted(lost, 'program')} in the trace was deleted before it could be "
                "read, so it has only times."
            )

    def add_named(self, names: Iterable[str]) -> None:
        """A program that only passes its arguments on leaves no op in the trace."""
        missing = set(names) - {member.read().name for member in self.members}
        if missing:
            lowerings = [each for each in cached_lowerings() if each.executable]
            for name in sorted(missing):
                named = {id(e.executable): e.executable for e in lowerings if e.name == name}
                if len(named) == 1:
                    self.member(*named.values()).ran = True

    def traced_code(self) -> set[CodeType]:
        """The Python code that these programs were traced from. This reads every equation."""
        lowerings = (
            each.lowering or executables.lowering_for(each.executable) for each in self.members
        )
        own = (each for each in lowerings if each and each.jaxpr and not extract.is_eager(each))
        return {code for each in own for code in traced_code(each.jaxpr)}

    def release(self) -> None:
        for member in self.members:
            member.executable = member.lowering = None
        self._by_id, self._held, self._at_start, self._ran_in_trace = {}, [], [], {}


def _is_barrier(member: UsedProgram) -> bool:
    return executables.module_name(member.executable) == barrier.MODULE_NAME


def _unclear_note(name: ProgramName) -> str:
    if matching.ids_may_be_foreign():
        return unclear_note(name)
    return (
        f"{function_name(name.module)} has only times: several programs have that name, and the "
        "trace doesn't say which one ran. Give the function a name of its own."
    )
