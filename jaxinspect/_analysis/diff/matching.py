"""Which programs, ops and lines of two reports are the same, though names and numbers moved."""

import difflib
import os
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.hlo.attribution import PLUMBING, Line, fused
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.row import Row
from jaxinspect._model.recording import Source

T = TypeVar("T")
Pair = tuple[T | None, T | None]
Key = Callable[[T], Hashable | None]


def paired(before: Sequence[T], after: Sequence[T], keys: Iterable[Key[T]]) -> list[Pair[T]]:
    """Pair by the first key that fits, in order within a key. A key of None fits nothing."""
    pairs: list[Pair[T]] = []
    for key in keys:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for position, item in enumerate(before):
            waiting[key(item)].append(position)
        waiting.pop(None, None)
        taken, left = set(), []
        for item in after:
            if queue := waiting.get(key(item)):
                taken.add(queue[0])
                pairs.append((before[queue.popleft()], item))
            else:
                left.append(item)
        before, after = [item for at, item in enumerate(before) if at not in taken], left
    return [*pairs, *((item, None) for item in before), *((None, item) for item in after)]


def match_programs(before: Analysis, after: Analysis) -> list[Pair[Program]]:
    signatures: dict[Program, str | None] = {}
    for side in (before, after):
        rows = {row["program"]: row["signature"] for row in side.table("programs")}
        signatures |= {program: rows[program.key] for program in side.programs}

    def name(program: Program) -> Hashable:
        return program.code.name, program.record.target

    keys: list[Key[Program]] = [
        lambda program: (name(program), signatures[program]),
        lambda program: None if program.code.eager else name(program),
    ]
    return paired(before.programs, after.programs, keys)


def describe_ops(analysis: Analysis, program: Program, rows: Iterable[Row]) -> list[Row]:
    """A program's rows of the ops table in the order of the schedule, with what identifies them."""
    static = program.static
    order = {op.name: position for position, op in enumerate(static.ops)}
    described = []
    for row in sorted(rows, key=lambda row: order.get(row["op"], len(order))):
        op = static.by_name.get(row["op"])
        inside = fused(op) if op and op.opcode == "fusion" else ()
        line = analysis.location(program, op) if op else None
        extra = {
            "inside": tuple(sorted(each.opcode for each in inside if each.opcode not in PLUMBING)),
            "source": analysis.source_line(*line) if line else None,
            "stack": (row["jax_op"] or "").partition("/")[2],
            "at": line,
        }
        described.append(row | extra)
    return described


def match_ops(before: Sequence[Row], after: Sequence[Row]) -> list[Pair[Row]]:
    def by(*columns: str, needs: str = "opcode") -> Key[Row]:
        return lambda row: tuple(row[each] for each in columns) if row[needs] else None

    keys = [
        by("opcode", "shape", "stack", "inside", "source"),
        by("opcode", "stack", "source", needs="source"),
        by("opcode", "shape", "stack", "inside"),
        by("opcode", "stack", needs="stack"),
        by("shape", "stack", needs="stack"),
        by("opcode", "shape", "inside"),
        by("op", "opcode", "stack", needs="op"),
    ]
    return paired(before, after, keys)


def moved_lines(before: Analysis, after: Analysis, ops: Iterable[Pair[Row]]) -> dict[Line, Line]:
    """Where each old line is now: by the text of the sources, and without text by the ops.

    A line with neither keeps its number, unless another line of its file is seen to move.
    """
    moves: dict[Line, Line] = {}
    votes = Counter((a["at"], b["at"]) for a, b in ops if a and b and a["at"] and b["at"])
    linked = {old[0]: new[0] for (old, new), _ in reversed(votes.most_common())}
    new_sources = {file: each for file, each in after.recording.sources.items() if each.text}
    for file, source in before.recording.sources.items():
        if (
            source.text
            and (other := linked.get(file) or _likest(file, source, new_sources)) in new_sources
        ):
            assert other is not None
            aligned = _aligned(_lines(source), _lines(new_sources[other]))
            moves |= {(file, old): (other, new) for old, new in aligned.items()}
    compared, taken = {file for file, _ in moves}, set(moves.values())
    for (old, new), _ in votes.most_common():
        if old[0] not in compared and old not in moves and new not in taken:
            moves[old] = new
            taken.add(new)
    shifted = {old[0] for old, new in moves.items() if old[1] != new[1]}
    for old in (row["at"] for row in before.table("lines")):
        if old and old not in moves and old[0] not in shifted:
            new = linked.get(old[0], old[0]), old[1]
            if new not in taken and None in (before.source_line(*old), after.source_line(*new)):
                moves[old] = new
                taken.add(new)
    return moves


def _lines(source: Source) -> list[str]:
    return [line.strip() for line in (source.text or "").split("\n")]


def _likest(own_file: str, source: Source, candidates: dict[str, Source]) -> str | None:
    """A cell gets a new number each time that it runs, so its text has to find it."""
    ours = set(_lines(source)) - {""}

    def likeness(file: str) -> tuple[float, bool, int]:
        other = candidates[file]
        theirs = set(_lines(other))
        same_name = os.path.basename(other.label) == os.path.basename(source.label)
        shared = len(ours & theirs) / max(len(ours), 1)
        score = shared + (same_name and not source.label.startswith("Cell "))
        return score, file == own_file, -len(theirs - ours)

    best = max(candidates, key=likeness, default=None)
    return best if best is not None and likeness(best)[0] >= 0.4 else None


def _aligned(old: list[str], new: list[str]) -> dict[int, int]:
    """Unchanged lines, then lines that moved past others, then lines that were edited in place."""
    blocks = difflib.SequenceMatcher(None, old, new).get_opcodes()
    moves: dict[int, int] = {}
    for kind, first, end, new_first, _ in blocks:
        if kind == "equal":
            moves |= {at: at - first + new_first for at in range(first, end)}
    taken = set(moves.values())
    free = {text: at for at, text in enumerate(new) if at not in taken and text}
    moves |= {at: free.pop(text) for at, text in enumerate(old) if at not in moves and text in free}
    taken = set(moves.values())
    for kind, first, end, new_first, new_end in blocks:
        if kind != "replace" or (end - first) * (new_end - new_first) > 400:
            continue
        for at in (each for each in range(first, end) if each not in moves):
            options = {new[each]: each for each in range(new_first, new_end) if each not in taken}
            if close := difflib.get_close_matches(old[at], options, n=1, cutoff=0.5):
                moves[at] = options[close[0]]
                taken.add(moves[at])
    return {was + 1: now + 1 for was, now in moves.items()}
