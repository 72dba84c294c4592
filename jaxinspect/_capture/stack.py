"""The user's line in a live Python stack."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, TracebackType

from jaxinspect._model.frames import LIBRARY, USER, origin

Place = tuple[str | None, int | None]


def user_line(frames: Iterable[tuple[str, int]]) -> Place:
    """Of (file, line) pairs, innermost first: the user's own, and failing that a library's."""
    fallback: Place = (None, None)
    for file, line in frames:
        kind = origin(file)
        if kind == USER:
            return file, line
        if kind == LIBRARY and fallback[0] is None:
            fallback = file, line
    return fallback


def outwards(frame: FrameType | None) -> Iterator[tuple[str, int]]:
    while frame is not None:
        yield frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno
        frame = frame.f_back


@functools.lru_cache(maxsize=8192)
def span_at(code: CodeType, instruction: int) -> tuple[int, int, int | None, int | None]:
    """The first and last line of the expression that an instruction evaluates, and its columns."""
    spans = itertools.islice(code.co_positions(), instruction // 2, None)
    first, last, start, end = next(spans, (None, None, None, None))
    return first or code.co_firstlineno, last or first or code.co_firstlineno, start, end


def raised_at(traceback: TracebackType | None) -> list[tuple[str, int]]:
    frames = []
    while traceback is not None:
        frames.append((traceback.tb_frame.f_code.co_filename, traceback.tb_lineno))
        traceback = traceback.tb_next
    return frames[::-1]
