"""Several hosts' recordings as one."""

from collections import Counter
from dataclasses import replace

from jaxinspect._formats.hlo.codes import share_module
from jaxinspect._formats.hlo.fingerprint import fingerprint
from jaxinspect._formats.trace.spool import Spool
from jaxinspect._model.recording import ProgramRecord, Recording


class Merger:
    """Takes one part at a time, and keeps one copy of the programs that they share.

    What only a live capture knows (compilations, host time, NaNs) is the first host's.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[str, Recording]] = []
        self._programs: dict[tuple[bytes, bool, int], ProgramRecord] = {}
        self._ids: set[int] = set()
        self._spool = Spool()

    def add(self, part: Recording, host: str) -> None:
        seen: Counter[tuple[bytes, bool]] = Counter()
        ids: dict[int, int] = {}
        for record in part.programs:
            own = record.code.program_id
            kind = fingerprint(record.code), own is None
            seen[kind] += 1
            merged = self._programs.get((*kind, seen[kind]))
            if merged is None:
                merged = self._programs[(*kind, seen[kind])] = self._admit(record)
            merged.traced |= record.traced
            if own is not None and merged.code.program_id is not None:
                ids[own] = merged.code.program_id
        traces = [
            replace(self._spool.keep(raw), ids=_composed(raw.ids, ids)) for raw in part.traces
        ]
        self._parts.append((host, replace(part, programs=[], traces=traces)))

    def _admit(self, record: ProgramRecord) -> ProgramRecord:
        """Program ids are unique only within a process."""
        code = record.code
        if code.program_id in self._ids:
            free = next(n for n in range(2**40 + len(self._ids), 2**41) if n not in self._ids)
            code = share_module(code, replace(code, program_id=free))
        if code.program_id is not None:
            self._ids.add(code.program_id)
        return replace(record, code=code)

    def recording(self) -> Recording:
        if not self._parts:
            return Recording()
        hosts = _distinct(self._parts)
        parts = [part for _, part in self._parts]
        merged = replace(
            parts[0],
            programs=list(self._programs.values()),
            traces=[],
            sources={k: v for part in reversed(parts) for k, v in part.sources.items()},
            notes=[],
            arrays=[],
            device_memory=[],
            wall_us=max((p.wall_us for p in parts if p.wall_us is not None), default=None),
            error=next((part.error for part in parts if part.error), None),
        )
        common = set.intersection(*(set(part.notes) for part in parts))
        for host, part in zip(hosts, parts, strict=True):
            for raw in part.traces:
                raw.host = raw.host or host
            merged.traces += part.traces
            merged.notes += (note if note in common else f"{host}: {note}" for note in part.notes)
            merged.arrays += (replace(a, device=_on(host, a.device)) for a in part.arrays)
            merged.device_memory += (
                replace(m, device=_on(host, m.device)) for m in part.device_memory
            )
        merged.notes = list(dict.fromkeys(merged.notes))
        if parts[0].wall_us is not None:
            merged.notes.append(
                f"Compilations and host time are those of {hosts[0]}. "
                "Load another host's report alone to see its own."
            )
        expected = parts[0].environment.get("processes", "")
        if expected.isdecimal() and len({raw.host for raw in merged.traces}) < int(expected):
            merged.notes.append(
                f"The job had {expected} processes, and not all their reports are here."
            )
        indices = [index for part in parts if (index := part.environment.get("process"))]
        if len(set(indices)) < len(indices):
            merged.notes.append(
                "Some of these have the same process index, so they are of different runs, whose "
                "times are added up here. Load one run's files alone."
            )
        return merged


def _on(host: str, device: str) -> str:
    return device if "/" in device else f"{host}/{device}"


def _composed(first: dict[int, int], second: dict[int, int]) -> dict[int, int]:
    through = second | {own: second.get(middle, middle) for own, middle in first.items()}
    return {own: merged for own, merged in through.items() if own != merged}


def _distinct(parts: list[tuple[str, Recording]]) -> list[str]:
    """Processes of one machine share its name, so each gets its process index or position."""
    counts = Counter(host for host, _ in parts)
    names = [
        host if counts[host] == 1 else f"{host}#{part.environment.get('process', position)}"
        for position, (host, part) in enumerate(parts)
    ]
    repeated = len(set(names)) < len(names)
    return [f"{host}#{n}" for n, (host, _) in enumerate(parts)] if repeated else names
