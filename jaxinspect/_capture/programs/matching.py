"""Which executable each program of the trace is, in the same way on every platform.

Events name their program by an id and a module name, and the `Catalogue` says which executable has
those. Where it cannot (`_formats/trace/aliases.py` has the usual reason), we go by the executables
that were seen to run, and then by the ops that the events name.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jaxinspect._capture.jax_private.backends import clients
from jaxinspect._capture.jax_private.monitoring import persistent_cache_is_on
from jaxinspect._capture.programs import executables
from jaxinspect._capture.programs.catalogue import Catalogue
from jaxinspect._formats.trace.aliases import fitting
from jaxinspect._formats.trace.planes import cpu_op_events, cpu_plane
from jaxinspect._formats.trace.program_names import ProgramName, program_names
from jaxinspect._formats.trace.reading import read_trace
from jaxinspect._formats.trace.what_ran import numbered_programs, ops_run
from jaxinspect._model.trace import RawTrace


@dataclass
class Matches:
    names: list[ProgramName]
    """The programs of the traces, in order of first use."""
    found: dict[ProgramName, Any] = field(default_factory=dict)
    unclear: dict[ProgramName, list[Any]] = field(default_factory=dict)
    """The executables that each could be."""


def ids_may_be_foreign() -> bool:
    """Whether the code's programs may come from the CPU's persistent cache."""
    return persistent_cache_is_on() and all(client.platform == "cpu" for client in clients())


def match(traces: Sequence[RawTrace], ran: Sequence[Any], catalogue: Catalogue) -> Matches:
    """`ran` are the executables that were seen to run, in order of first use."""
    return _Matcher(traces, ran, catalogue).run()


class _Matcher:
    def __init__(self, traces: Sequence[RawTrace], ran: Sequence[Any], catalogue: Catalogue):
        self._traces, self._ran, self._catalogue = traces, ran, catalogue
        self._cached = persistent_cache_is_on()
        self._on_cpu: dict[ProgramName, set[bool]] = defaultdict(set)
        """For each name: whether its events are on the CPU. Both, if two platforms share it."""
        for raw in traces:
            plane = cpu_plane(read_trace(raw))
            unseen = set(program_names(cpu_op_events(plane))[1]) if plane else set()
            for name in numbered_programs(raw):
                self._on_cpu[name].add(name in unseen)
                unseen.discard(name)
        self._matches = Matches(list(self._on_cpu))

    def run(self) -> Matches:
        self._by_known_ids()
        left = [name for name in self._matches.names if name not in self._matches.found]
        modules = {name: name.module or self._catalogue.name_with(name.id or 0) for name in left}
        namesakes = executables.named(set(modules.values())) if left else {}
        for module in dict.fromkeys(modules.values()):
            self._among([name for name in left if modules[name] == module], namesakes[module])
        return self._matches

    def _by_known_ids(self) -> None:
        """The executables that an earlier capture has looked up need no catalogue."""
        wanted: dict[int | None, list[ProgramName]] = defaultdict(list)
        for name in filter(self._id_decides, self._matches.names):
            wanted[name.id].append(name)
        for executable in executables.live():
            known = executables.facts(executable)
            for name in wanted.get(known.trace_id, ()):
                if name.module in (known.module_name, "") and self._is_on(name, executable):
                    self._matches.found[name] = executable

    def _among(self, names: list[ProgramName], namesakes: list[Any]) -> None:
        """Match the programs that have one module name."""
        found = self._matches.found
        for name in filter(self._id_decides, names):
            for executable in namesakes:
                if self._is_on(name, executable) and self._has_id(name, executable):
                    found[name] = executable
        names = [name for name in names if name not in found]
        free = {id(each): each for each in namesakes if not _is_among(each, found.values())}
        seen = [each for each in self._ran if id(each) in free]
        pairs = list(zip(names, seen, strict=False))
        if len(names) == len(seen) and all(self._could_be(*each) for each in pairs):
            found.update(pairs)
            return
        for name in names:
            # One with a known id that was not seen to run is more likely a namesake of a deleted
            # program than a program from another process.
            options = [
                each
                for each in free.values()
                if self._could_be(name, each)
                if self._cached or _is_among(each, seen) or not self._has_other_id(name, each)
            ]
            self._choose(name, [each for each in options if _is_among(each, seen)] or options)

    def _choose(self, name: ProgramName, options: list[Any]) -> None:
        own = [e for e in options if self._has_id(name, e) and not executables.was_loaded(e)]
        if len(self._on_cpu[name]) > 1:
            fit = options if len(options) > 1 else []
        elif own and not any(map(executables.was_loaded, options)):
            fit = own[:1]
        else:
            codes = {executables.code_of(each): each for each in options}
            fit = [codes[code] for code in fitting(self._ops[name], codes)]
        if len(fit) == 1:
            self._matches.found[name] = fit[0]
        elif fit:
            self._matches.unclear[name] = options

    @cached_property
    def _ops(self) -> dict[ProgramName, set[str]]:
        ops: dict[ProgramName, set[str]] = defaultdict(set)
        for raw in self._traces:
            for name, found in ops_run(read_trace(raw)).items():
                ops[name] |= found
        return ops

    def _id_decides(self, name: ProgramName) -> bool:
        return self._on_cpu[name] == {False} or (self._on_cpu[name] == {True} and not self._cached)

    def _is_on(self, name: ProgramName, executable: Any) -> bool:
        return (executable.client.platform == "cpu") in self._on_cpu[name]

    def _has_id(self, name: ProgramName, executable: Any) -> bool:
        return self._catalogue.id_of(executable) == name.id

    def _has_other_id(self, name: ProgramName, executable: Any) -> bool:
        return self._catalogue.id_of(executable) not in (None, name.id)

    def _could_be(self, name: ProgramName, executable: Any) -> bool:
        foreign = executables.was_loaded(executable) is not False
        fits = foreign or not self._has_other_id(name, executable)
        return fits and self._is_on(name, executable)


def _is_among(executable: Any, others: Any) -> bool:
    return any(executable is other for other in others)
