"""Looking up JAX's private names. Any of them may move, so each is looked up when it is needed.

Callers run inside `Notes.attempt`, which turns `Moved` into a note on the report.
"""

import functools
import os
import pkgutil
from pathlib import Path
from typing import Any

import jax

JAX_SOURCE = os.path.join(os.path.dirname(jax.__file__), "")


OUR_SOURCE = os.path.join(Path(__file__).parents[2], "")


JAX_VERSION: tuple[int, ...] = jax.__version_info__


Slot = tuple[Any, str]
"""An object and the name of one of its attributes."""


class Moved(Exception):
    """This version of JAX lacks a private name that we rely on."""


def find(module: str, path: str = "") -> Any:
    """`find("core", "trace_ctx")` is `jax._src.core.trace_ctx`."""
    name = f"jax._src.{module}:{path}"
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise lacks(name.replace(":", ".").rstrip(".")) from error


def lacks(what: str) -> Moved:
    return Moved(f"JAX {jax.__version__} has no {what}")


def slot_of(module: str, path: str) -> Slot:
    find(module, path)
    owner, _, name = path.rpartition(".")
    return find(module, owner), name


@functools.cache
def hide_our_frames() -> None:
    """Keep our frames out of source locations and of the tracebacks that JAX filters."""
    find("source_info_util", "register_exclusion")(OUR_SOURCE)
    find("traceback_util", "register_exclusion")(OUR_SOURCE)
