"""Before against after."""

import os

from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._api.files import load
from jaxinspect._api.report import Report
from jaxinspect._api.shown import write_page
from jaxinspect._api.table_attributes import DiffTables
from jaxinspect._errors import Error
from jaxinspect._files import PathLike


class Diff(DiffTables):
    """What `jaxinspect.diff()` returns.

    Each row has a `status` (`slower`, `faster`, `changed`, `same`, `added` or `removed`), and its
    figures as `_before` and `_after` columns. Times are per call of the program.
    """

    __module__ = "jaxinspect"

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    @property
    def _subject(self) -> Comparison:
        return self._comparison

    def to_html(self, path: PathLike) -> None:
        """Write one interactive page that works offline."""
        write_page(self._comparison, path)


def diff(before: Report | PathLike, after: Report | PathLike) -> Diff:
    """Compare two reports, or two files that `load()` opens.

    Programs are matched by their function's name. Capture several calls (`--repeat 10`), so that a
    change can be told from noise.

    >>> jaxinspect.diff(slow, fast).programs
    """
    return Diff(Comparison(_report(before)._subject, _report(after)._subject))


def _report(given: object) -> Report:
    if isinstance(given, Report):
        return given
    if isinstance(given, str | os.PathLike):
        return load(given)
    raise Error(f"diff() takes two reports or paths, not {type(given).__name__}.")
