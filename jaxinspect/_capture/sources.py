"""The text and the label of each source file that a live capture mentions."""

import linecache
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from jaxinspect._capture.notes import Notes
from jaxinspect._capture.stack import Place
from jaxinspect._model.frames import MACHINERY, USER, origin
from jaxinspect._model.recording import Source

LARGEST_BYTES = 2 << 20
_DEFINITION = re.compile(r"^\s*@|\b(def|lambda|class)\b")


def running_shell() -> Any:
    module = sys.modules.get("IPython")
    return getattr(module, "get_ipython", lambda: None)()


def label(file: str) -> str:
    number = _cell_number(file, running_shell())
    return file if number is None else f"Cell {number}"


def collect(
    files: Iterable[str | None],
    libraries: Iterable[str | None],
    definitions: Sequence[Place],
    notes: Notes,
) -> dict[str, Source]:
    """The user's `files`, and the `libraries` that a figure names for want of a user's line.

    `definitions` are where the programs' functions start, which tells if a text is out of date.
    """
    wanted = {file for file in files if file and origin(file) == USER}
    wanted |= {file for file in libraries if file and origin(file) != MACHINERY}
    shell, found = running_shell(), {}
    for file in sorted(wanted):
        starts = [line for name, line in definitions if name == file and line]
        if (lines := _lines(file, starts)) is None:
            notes.add(f"{file} has changed since it was imported, so its text is not shown.")
        text = "".join(lines) if lines and sum(map(len, lines)) <= LARGEST_BYTES else None
        if (number := _cell_number(file, shell)) is not None:
            text = _as_typed(shell, number, lines or []) or text
        found[file] = Source(label(file), text)
    return found


def _cell_number(file: str, shell: Any) -> int | None:
    if shell is None:
        return None
    numbers: dict[str, int] | None = getattr(shell.compile, "_filename_map", None)
    return _number_in_history(file, shell) if numbers is None else numbers.get(file)


def _number_in_history(file: str, shell: Any) -> int | None:
    """IPython 7, which Colab has, keeps a cell's text under its file name, but not its number."""
    if file not in getattr(linecache, "_ipython_cache", ()):
        return None
    lines = "".join(linecache.getlines(file)).rstrip("\n").splitlines()
    history = shell.history_manager.input_hist_parsed
    latest_first = range(len(history) - 1, 0, -1)
    return next((number for number in latest_first if history[number].splitlines() == lines), None)


def _lines(file: str, starts: Sequence[int]) -> list[str] | None:
    """After an edit, the code that ran is the file's if it was reloaded, and else the cached."""
    cached = linecache.getlines(file)
    linecache.checkcache(file)
    for lines in (linecache.getlines(file), cached):
        if all(n <= len(lines) and _DEFINITION.search(lines[n - 1]) for n in starts):
            return lines
    return None if cached else []


def _as_typed(shell: Any, number: int, lines: list[str]) -> str | None:
    """Python saw the cell with its magics turned into calls. Show it as it was typed."""
    history = shell.history_manager.input_hist_raw
    for raw in history[max(number - 1, 0) : number + 2]:
        typed = raw.lstrip("\n").rstrip().splitlines()
        seen = "".join(lines).rstrip().splitlines()
        if len(typed) == len(seen) and all(
            ours == theirs or "get_ipython()" in theirs
            for ours, theirs in zip(typed, seen, strict=True)
        ):
            return "\n".join(typed) + "\n"
    return None
