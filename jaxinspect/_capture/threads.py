"""Work that may take long inside XLA, where Python cannot interrupt it, on a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")
TIMED_OUT: Any = object()


def in_thread(work: Callable[[], T], seconds: float | None = None) -> T:
    """The result, or `TIMED_OUT`. After that or an interrupt, the thread is left to itself."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, name="jaxinspect", daemon=True).start()
    return result.result() if wait([result], seconds).done else TIMED_OUT
