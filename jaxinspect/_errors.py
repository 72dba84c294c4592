"""The errors that users see."""

from collections.abc import Callable

unexpected_listeners: list[Callable[[Exception], None]] = []
"""Empty in the product. The tests listen, and fail."""


class Error(Exception):
    """Something that jaxinspect cannot do. The message names the cause and the next step."""

    __module__ = "jaxinspect"


def describe(error: BaseException, limit: int = 300) -> str:
    """One line for a note: the error's type and the start of its message."""
    first = next(iter(str(error).strip().splitlines()), "")[:limit]
    return f"{type(error).__name__}: {first}" if first else type(error).__name__


def tolerate(error: Exception) -> None:
    """Call this where an unexpected exception becomes a note, so that it cannot hide in tests."""
    for listener in unexpected_listeners:
        listener(error)
