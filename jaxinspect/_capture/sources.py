"""The text and the label of each source file that a live capture mentions."""

import functools
import linecache
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

import psutil

from jaxinspect._capture.notes import Notes
from jaxinspect._model.frames import MACHINERY, USER, origin
from jaxinspect._model.recording import Source

LARGEST_BYTES = 2 << 20
CodeThatRan = Callable[[], set[CodeType]]


def running_shell() -> Any:
    module = sys.modules.get("IPython")
    return getattr(module, "get_ipython", lambda: None)()


def label(file: str) -> str:
    number = _cell_number(file, running_shell())
    return file if number is None else f"Cell {number}"


def collect(
    files: Iterable[str | None],
    libraries: Iterable[str | None],
    code_that_ran: CodeThatRan,
    notes: Notes,
) -> dict[str, Source]:
    """The user's `files`, and the `libraries` that a figure names for want of a user's line.

    `code_that_ran` is asked only if a file has been written since the process began.
    """
    wanted = {file for file in files if file and origin(file) == USER}
    wanted |= {file for file in libraries if file and origin(file) != MACHINERY}
    shell, found, code_that_ran = running_shell(), {}, functools.cache(code_that_ran)
    for file in sorted(wanted):
        if (lines := _lines(file, code_that_ran)) is None:
            notes.add(
                f"{file} has changed since it was imported, so its text is not shown, and line "
                "numbers are those of the old text. Reload it, and jit its functions again."
            )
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


def _lines(file: str, code_that_ran: CodeThatRan) -> list[str] | None:
    """After an edit, the code that ran is the file's if it was reloaded, and else the cached."""
    try:
        written = os.stat(file).st_mtime
    except (OSError, ValueError):
        written = 0.0
    cached = linecache.getlines(file)
    if written < psutil.Process().create_time() - 1:
        return cached
    ran = [each for each in code_that_ran() if each.co_filename == file]
    entry = linecache.cache.pop(file, None)
    if _is_text_of(now := linecache.getlines(file), file, ran):
        return now
    if entry is None or not _is_text_of(cached, file, ran):
        return None
    linecache.cache[file] = entry
    return cached


def _is_text_of(lines: list[str], file: str, ran: list[CodeType]) -> bool:
    """An import hook, such as pytest's or jaxtyping's, rewrites code but keeps its lines."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pending = [compile("".join(lines), file, "exec", dont_inherit=True)]
    except (SyntaxError, ValueError):
        return not ran
    compiled: list[CodeType] = []
    while pending:
        compiled.append(code := pending.pop())
        pending += (each for each in code.co_consts if isinstance(each, CodeType))
    if not _was_rewritten(file):
        return all(each in compiled for each in ran)
    starts = {(each.co_qualname, each.co_firstlineno) for each in compiled}
    return all((each.co_qualname, each.co_firstlineno) in starts for each in ran)


def _was_rewritten(file: str) -> bool:
    modules = (vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType)
    loaders = [each.get("__loader__") for each in modules if each.get("__file__") == file]
    return any(each is not None and type(each) is not SourceFileLoader for each in loaders)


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
