"""Which programs, ops and lines of two reports are the same, though names and numbers moved."""

import difflib
import os
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.noise import op_times
from jaxinspect._analysis.diff.verdict import Compared
from jaxinspect._analysis.hlo.attribution import PLUMBING, Line, fused
from jaxinspect._analysis.program_keys import Program
from jaxinspect._analysis.tables.lines import LINES
from jaxinspect._analysis.tables.ops import OPS, OpRow
from jaxinspect._analysis.tables.programs import PROGRAMS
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
        rows = {row["program"]: row["signature"] for row in PROGRAMS.rows(side)}
        signatures |= {program: rows[program.key] for program in side.programs}

    def name(program: Program) -> Hashable:
        return program.code.name, program.record.target

    keys: list[Key[Program]] = [
        lambda program: (name(program), signatures[program]),
        lambda program: None if program.code.eager else name(program),
    ]
    return paired(before.programs, after.programs, keys)


def either(pair: Pair[T]) -> T:
    """The one that names a row: the new one, unless it was removed."""
    found = pair[1] or pair[0]
    assert found is not None
    return found


@dataclass(frozen=True)
class ComparedOp(Compared):
    """An op, with what identifies it when XLA has given it another number."""

    row: OpRow
    stack: str
    """Its name stack, without the function's name."""
    inside: tuple[str, ...]
    """The opcodes in it, if it is a fusion."""
    at: Line | None
    source: str | None


def compared_ops(analysis: Analysis) -> dict[Program, list[ComparedOp]]:
    """Each program's ops, in the order of its schedule."""
    rows = defaultdict(list)
    for row in OPS.rows(analysis):
        rows[row["program"]].append(row)
    return {each: list(_ops_of(analysis, each, rows[each.key])) for each in analysis.programs}


def _ops_of(analysis: Analysis, program: Program, rows: list[OpRow]) -> Iterator[ComparedOp]:
    static, times = program.static, analysis.remember(op_times)[program]
    order = {op.name: position for position, op in enumerate(static.ops)}
    for row in sorted(rows, key=lambda row: order.get(row["op"], len(order))):
        op = static.by_name.get(row["op"])
        inside = fused(op) if op and op.opcode == "fusion" else ()
        line = analysis.location(program, op) if op else None
        source = analysis.source_line(*line) if line else None
        yield ComparedOp(
            time=times.get(row["op"]),
            watched=(row["shape"], source),
            row=row,
            stack=(row["jax_op"] or "").partition("/")[2],
            inside=tuple(sorted(each.opcode for each in inside if each.opcode not in PLUMBING)),
            at=line,
            source=source,
        )


def match_ops(before: Sequence[ComparedOp], after: Sequence[ComparedOp]) -> list[Pair[ComparedOp]]:
    def known(first: str | None, *others: Hashable) -> Hashable | None:
        """A key that fits nothing unless its first part is known."""
        return (first, *others) if first else None

    keys: list[Key[ComparedOp]] = [
        lambda op: known(op.row["opcode"], op.row["shape"], op.stack, op.inside, op.source),
        lambda op: known(op.source, op.row["opcode"], op.stack),
        lambda op: known(op.row["opcode"], op.row["shape"], op.stack, op.inside),
        lambda op: known(op.stack, op.row["opcode"]),
        lambda op: known(op.stack, op.row["shape"]),
        lambda op: known(op.row["opcode"], op.row["shape"], op.inside),
        lambda op: known(op.row["op"], op.row["opcode"], op.stack),
    ]
    return paired(before, after, keys)


def moved_lines(
    before: Analysis, after: Analysis, ops: Iterable[Pair[ComparedOp]]
) -> dict[Line, Line]:
    """Where each old line is now: by the text of the sources, and without text by the ops.

    A line with neither keeps its number, unless another line of its file is seen to move.
    """
    moves: dict[Line, Line] = {}
    votes = Counter((a.at, b.at) for a, b in ops if a and b and a.at and b.at)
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
    for old in filter(None, (row["at"] for row in LINES.rows(before))):
        if old not in moves and old[0] not in shifted:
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
