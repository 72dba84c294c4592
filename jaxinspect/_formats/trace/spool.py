"""Traces kept on disk, so that many hosts' need not be in memory together."""

import tempfile
import threading
import weakref

from jaxinspect._errors import Error
from jaxinspect._model.trace import RawTrace


class Spool:
    """An unnamed temporary file. It is a copy, so the originals may move or be overwritten, and
    it goes away with the last trace that is kept in it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def keep(self, raw: RawTrace) -> RawTrace:
        data = raw.data
        try:
            with self._lock:
                start, count = self._file.seek(0, 2), self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise Error(
                f"The traces cannot be copied to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for all of them."
            ) from error

        def read() -> bytes:
            with self._lock:
                self._file.seek(start)
                return self._file.read(count)

        return RawTrace(raw.format, read, raw.host, raw.ids, raw.aliases)
