"""Reports of files."""

from jaxinspect import _gc
from jaxinspect._api.report import Report
from jaxinspect._files import PathLike
from jaxinspect._formats.loading.load import load as load_recording
from jaxinspect._progress import progress_line


def load(path: PathLike, /, *more_paths: PathLike) -> Report:
    """Open saved reports, traces, nsys-jax archives, HLO or XLA dump folders. Needs no JAX.

    Files are told apart by their content. Those given together are joined: a trace with the dump of
    its programs, or the parts that several hosts recorded.

    >>> jaxinspect.load("logs/", "xla_dump/")
    """
    with progress_line() as progress, _gc.paused():
        return Report()._fill(load_recording([path, *more_paths], progress))
