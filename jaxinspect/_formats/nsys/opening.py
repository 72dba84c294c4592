"""The format of an nsys-jax archive. Its reader needs pyarrow, which is optional."""

import importlib
from pathlib import Path

from jaxinspect._errors import Error
from jaxinspect._formats.format import Format
from jaxinspect._model.recording import Recording


def _read(trace: Path) -> Recording:
    try:
        importlib.import_module("pyarrow.parquet")
    except ImportError as error:
        raise Error(
            f"{trace} is Parquet, and reading an nsys-jax archive needs pyarrow ({error}). "
            "Install it: pip install 'jaxinspect[nsys]'"
        ) from error
    from jaxinspect._formats.nsys.read import read_process

    return read_process(trace)


NSYS = Format("trace", lambda head: False, _read)
"""Its file is known by its place in a folder (`layout.is_trace`), and not by its content."""
