"""What our own compilations share: a time limit, and a folder that may run out of room."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from jaxinspect._capture.threads import TIMED_OUT, in_thread
from jaxinspect._errors import Error

T = TypeVar("T")

COMPILE_SECONDS = 20 * 60
"""For one program."""
_FULL_BYTES = 1 << 16


def too_long() -> str:
    return f"the compiler was given up on after {COMPILE_SECONDS / 60:g} minutes"


def within_limit(compile_it: Callable[[], T]) -> T:
    """For a compilation in this process. The wait for it can be interrupted."""
    if (result := in_thread(compile_it, COMPILE_SECONDS)) is TIMED_OUT:
        raise Error(f"{too_long().capitalize()}.")
    return result


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="jaxinspect-", ignore_cleanup_errors=True) as name:
            yield Path(name)
    except OSError as error:
        raise _no_room(error.strerror or str(error)) from None


def check_written(folder: Path) -> None:
    """XLA only logs that a dump failed, and leaves its files empty or cut."""
    sizes = [path.stat().st_size for path in folder.rglob("module_*optimizations.*")]
    if 0 in sizes or shutil.disk_usage(folder).free < _FULL_BYTES:
        raise _no_room("there is no room for XLA's dump")


def _no_room(cause: str) -> Error:
    return Error(
        f"The temporary folder cannot be written: {cause}. Free some space, or set TMPDIR to "
        "another folder."
    )
