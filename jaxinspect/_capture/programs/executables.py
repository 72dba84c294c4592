"""What we know about each of XLA's executables, for as long as it lives."""

import itertools
import re
import weakref
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from jaxinspect._capture.jax_private.backends import clients
from jaxinspect._capture.jax_private.lowerings import Lowering, cached_lowerings, lowered_name
from jaxinspect._capture.jax_private.names import Moved
from jaxinspect._capture.notes import Notes
from jaxinspect._capture.programs import extract
from jaxinspect._model.code import Code

_serials = itertools.count(2**38)
"""Far above the ids of XLA's CPU and GPU, which each count from 0 and so can collide."""


@dataclass(eq=False)
class Facts:
    serial: int = field(default_factory=lambda: next(_serials))
    """Its `program_id` in recordings."""
    module_name: str | None = None
    trace_id: int | None = None
    """Its id in XLA's `Catalogue`, once that has been asked."""
    cache: str | None = None
    """What the persistent cache did; None if we did not see the compilation."""
    computation: "weakref.ref[Any] | None" = None
    code: Code | None = None


_facts: weakref.WeakValueDictionary[int, Facts] = weakref.WeakValueDictionary()


def facts(executable: Any) -> Facts:
    """An executable takes no weak reference, but it can own an object that does."""
    found = _facts.get(id(executable))
    if found is None:
        found = _facts[id(executable)] = Facts()
        executable.keep_alive(found)
    return found


def compiled(executable: Any, lowering: Lowering | None, cache: str) -> None:
    known = facts(executable)
    known.cache = cache
    known.computation = weakref.ref(lowering.computation) if lowering else None


def live() -> list[Any]:
    """Newest first."""
    return [each for client in clients() for each in client.live_executables()]


def module_name(executable: Any) -> str:
    """Empty if it cannot be read. Its program is then reported as not found."""
    known = facts(executable)
    if known.module_name is None:
        with suppress(Exception):
            known.module_name = str(executable.hlo_modules()[0].name)
    return known.module_name or ""


def named(names: Collection[str]) -> dict[str, list[Any]]:
    """The live executables with each of these module names, newest first.

    Behind a plugin, reading a name copies the whole module. So an executable is passed over if
    JAX's own name for it rules it out.
    """
    candidates, hints = live(), {}
    if any(facts(each).module_name is None for each in candidates):
        with suppress(Moved):
            hints = {id(each.executable): each.name for each in cached_lowerings()}
    likely = {_letters(lowered_name(name)) for name in names}
    found: dict[str, list[Any]] = defaultdict(list)
    for executable in candidates:
        hint = hints.get(id(executable))
        if (hint is None or _letters(hint) in likely) and module_name(executable) in names:
            found[module_name(executable)].append(executable)
    return found


def _letters(name: str) -> str:
    """What is left of a function's name however JAX and XLA replace its other characters."""
    return re.sub(r"[^A-Za-z0-9]", "", name)


def was_loaded(executable: Any) -> bool | None:
    """Whether it is a CPU executable that another process compiled. None if we did not see."""
    cache = facts(executable).cache
    if executable.client.platform != "cpu":
        return False
    return None if cache is None else cache == "hit"


def lowering_for(executable: Any) -> Lowering | None:
    reference = facts(executable).computation
    computation = reference() if reference else None
    for each in cached_lowerings():
        if each.computation is computation or each.executable is executable:
            return each
    return None if computation is None else Lowering(None, computation)


def code_of(executable: Any, lowering: Lowering | None = None) -> Code:
    known = facts(executable)
    if known.code is None:
        notes = Notes()
        if lowering is None:
            with notes.attempt("its jaxpr and StableHLO are missing"):
                lowering = lowering_for(executable)
        code = extract.from_executable(executable, lowering, known.cache, notes)
        code.program_id = known.serial
        if notes.lines:
            return code  # What failed may work next time.
        known.code, known.module_name = code, code.module_name
    return known.code
