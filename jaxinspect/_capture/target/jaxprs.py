"""Keeping the jaxprs that a capture will lower again for its target.

JAX holds a jaxpr only for as long as its function. In `jax.jit(f).lower(x).compile()`, that may be
gone by the time the program is compiled.
"""

import sys
from collections import deque
from contextlib import suppress
from typing import Any

from jaxinspect._capture.jax_private.frames import read_frames
from jaxinspect._capture.jax_private.monitoring import STAGE_EVENTS, listener_lists
from jaxinspect._capture.patches import Patches

JAXPRS_KEPT = 64


def keep_jaxprs(patches: Patches) -> None:
    """Hold those that were lowered last, until `patches` is undone."""
    kept: deque[Any] = deque(maxlen=JAXPRS_KEPT)
    listeners = listener_lists()[1]

    def stage_ended(event: str, start: float, end: float, **details: Any) -> None:
        if STAGE_EVENTS.get(event) == "lower":
            with suppress(Exception):  # The program's own note will say that its jaxpr is gone.
                kept.append(read_frames(sys._getframe(1)).jaxpr)

    patches.on_undo(lambda: listeners.remove(stage_ended) if stage_ended in listeners else None)
    listeners.append(stage_ended)
