"""A thread for replays. The capture's hooks belong to the user's thread, and do not see it."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from jaxinspect._capture.compiles.compile_log import log
from jaxinspect._capture.jax_private.jaxprs import replay_settings

T = TypeVar("T")


def in_private(work: Callable[[], T], cancelled: threading.Event) -> T:
    settings = replay_settings()

    def run() -> T:
        log.thread.muted = True
        with settings:
            return work()

    with ThreadPoolExecutor(1, "jaxinspect") as pool:
        try:
            return pool.submit(run).result()
        finally:
            cancelled.set()
