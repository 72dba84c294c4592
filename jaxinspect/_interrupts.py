"""Ending a capture although Ctrl-C or a SIGTERM may come at any moment."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Terminated(KeyboardInterrupt):
    """The process got a SIGTERM."""


def again_if_interrupted(action: Callable[[], T]) -> T:
    """For short work that keeps what was measured. A second interrupt does stop it."""
    try:
        return action()
    except KeyboardInterrupt:
        return action()


class LastWords:
    """Lets a SIGTERM write the report first. The process then dies of it, as it would have.

    Nothing is installed if the program handles SIGTERM itself, or off the main thread.
    """

    def __init__(self, write_report: Callable[[BaseException], object]) -> None:
        self.ending = False
        """The report is being made already, so a SIGTERM only has to hurry that up."""
        self._write_report = write_report
        self._process = os.getpid()
        self._signalled = False
        on_main = threading.current_thread() is threading.main_thread()
        if on_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._handle)

    def _handle(self, number: int, frame: Any) -> None:
        self._signalled = True
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if os.getpid() != self._process:  # A forked worker, which inherited this handler.
            self.close()
        if self.ending:
            raise Terminated
        try:
            self._write_report(Terminated("the process got a SIGTERM"))
        finally:
            self.close()

    def close(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._handle:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self._signalled:
            with suppress(Exception):
                sys.stdout.flush()
            signal.raise_signal(signal.SIGTERM)
