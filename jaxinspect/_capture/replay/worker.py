"""A thread for replays. The capture's hooks belong to the user's thread, and do not see it."""

import threading
from collections.abc import Callable
from typing import TypeVar

from jaxinspect._capture.compiles.compile_log import log
from jaxinspect._capture.jax_private.jaxprs import replay_settings
from jaxinspect._capture.threads import in_thread

T = TypeVar("T")


def in_private(work: Callable[[], T], cancelled: threading.Event) -> T:
    settings = replay_settings()

    def run() -> T:
        log.thread.muted = True
        with settings:
            return work()

    try:
        return in_thread(run)
    finally:
        cancelled.set()
