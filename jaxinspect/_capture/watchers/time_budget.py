"""A cap on the time that optional bookkeeping takes from the user's program."""

import gc
import time
from types import TracebackType


class TimeBudget:
    """Grants `initial` seconds, and `share` of the time that passes. Spend it with `with`.

    Only the thread's CPU time is spent, and none if a full garbage collection came in between:
    one of those, or one wait for a core on a busy machine, would use it up for seconds.
    """

    def __init__(self, initial: float, share: float) -> None:
        self._share = share
        self._open_from = time.perf_counter() - initial / share
        self._began = 0.0
        self._collections = 0

    def available(self) -> bool:
        return time.perf_counter() >= self._open_from

    def __enter__(self) -> None:
        self._collections = _full_collections()
        self._began = time.thread_time()

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        spent = time.thread_time() - self._began
        if _full_collections() == self._collections:
            self._open_from += spent / self._share


def _full_collections() -> int:
    return int(gc.get_stats()[-1]["collections"])
