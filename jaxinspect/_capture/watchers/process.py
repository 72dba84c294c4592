"""How much the process grows during a capture, and how many executables JAX keeps."""

import psutil

from jaxinspect._capture.programs import executables
from jaxinspect._capture.watchers import barrier
from jaxinspect._model.events import ProcessGrowth


class ProcessWatch:
    def __init__(self) -> None:
        self._start: tuple[int, int] | None = None
        self._end_bytes: int | None = None

    def start(self) -> None:
        self._start = psutil.Process().memory_info().rss, _executables()

    def before_the_trace_is_read(self, trace_bytes: int) -> None:
        """From here on, the memory that we take ourselves would count."""
        self._end_bytes = psutil.Process().memory_info().rss - trace_bytes

    def finish(self) -> ProcessGrowth | None:
        """Call it once the capture has let go of the executables that it held."""
        if self._start is None or self._end_bytes is None:
            return None
        return ProcessGrowth(self._start[0], self._end_bytes, self._start[1], _executables())


def _executables() -> int:
    return len(executables.live()) - barrier.program_count()
