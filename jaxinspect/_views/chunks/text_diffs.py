"""Differences between two texts of IR."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

_CONTEXT = 2
_NUMBERING = re.compile(r"(?<=[a-z_])(?:\.(?:\d+|clone))+|(?<=%)\d+")


def unnumbered(line: str) -> str:
    """A line without the numbers that XLA and MLIR give to names, which any edit shifts."""
    return _NUMBERING.sub("", line)


def patch(before: Sequence[str], after: Sequence[str], *, renumbered: bool = False) -> list[str]:
    """A unified diff. A line that starts with `@` stands for a stretch without changes."""
    old, new = ([*map(unnumbered, side)] if renumbered else side for side in (before, after))
    lines: list[str] = []
    at_old = at_new = 0
    for same_old, same_new in [*sorted(_matches(old, new)), (len(old), len(new))]:
        lines += (f"-{line}" for line in before[at_old:same_old])
        lines += (f"+{line}" for line in after[at_new:same_new])
        lines += (f" {line}" for line in after[same_new : same_new + 1])
        at_old, at_new = same_old + 1, same_new + 1
    return list(_folded(lines)) if any(line[0] != " " for line in lines) else []


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Patience diff. `difflib` takes minutes for modules of many thousand lines."""
    pending = [(0, len(old), 0, len(new))]
    while pending:
        a, a_end, b, b_end = pending.pop()
        while a < a_end and b < b_end and old[a] == new[b]:
            yield a, b
            a, b = a + 1, b + 1
        while a < a_end and b < b_end and old[a_end - 1] == new[b_end - 1]:
            a_end, b_end = a_end - 1, b_end - 1
            yield a_end, b_end
        anchors = [(a + i, b + j) for i, j in _anchors(old[a:a_end], new[b:b_end])]
        for i, j in anchors:
            yield i, j
            pending.append((a, i, b, j))
            a, b = i + 1, j + 1
        if anchors:
            pending.append((a, a_end, b, b_end))


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Lines in the same order on both sides: unique ones, or else the n-th copies of a line."""
    if not old or not new:
        return []
    old_counts, new_counts = Counter(old), Counter(new)
    unique = {line for line, n in old_counts.items() if n == 1 == new_counts[line]}
    positions = {key: j for j, key in enumerate(_numbered(new))}
    pairs = [
        (i, positions[key])
        for i, key in enumerate(_numbered(old))
        if key in positions and (not unique or old[i] in unique)
    ]
    ends: list[int] = []
    tails: list[int] = []
    previous = []
    for at, (_, j) in enumerate(pairs):
        length = bisect_left(ends, j)
        previous.append(tails[length - 1] if length else -1)
        ends[length : length + 1], tails[length : length + 1] = [j], [at]
    longest, at = [], tails[-1] if tails else -1
    while at >= 0:
        longest.append(pairs[at])
        at = previous[at]
    return longest[::-1]


def _numbered(lines: Sequence[str]) -> Iterator[Hashable]:
    seen: Counter[str] = Counter()
    for line in lines:
        seen[line] += 1
        yield line, seen[line]


def _folded(lines: list[str]) -> Iterator[str]:
    changed = [at for at, line in enumerate(lines) if line[0] != " "]
    kept = sorted({near for at in changed for near in range(at - _CONTEXT, at + _CONTEXT + 1)})
    last = -1
    for at in [*(each for each in kept if 0 <= each < len(lines)), len(lines)]:
        if at - last > 2:
            yield f"@{at - last - 1:,} unchanged lines"
        elif at - last == 2:
            yield lines[at - 1]
        yield from lines[at : at + 1]
        last = at
