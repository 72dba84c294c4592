"""The files that `--html`, `--save` and `--perfetto` ask for."""

import argparse
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxinspect._api.report import Report
from jaxinspect._errors import Error
from jaxinspect._formats.loading.overwriting import Output, check_output
from jaxinspect._interrupts import again_if_interrupted

_FLAGS: tuple[Output, ...] = ("html", "save", "perfetto")


def check_outputs(flags: argparse.Namespace, inputs: Sequence[str] = ()) -> None:
    """Also fixes the paths, since the captured code may change the working folder."""
    taken = {Path(each).expanduser().resolve(): "an input" for each in inputs}
    for kind in _FLAGS:
        if getattr(flags, kind, None) is not None:
            path = check_output(getattr(flags, kind), kind).absolute()
            if path.resolve() in taken and (path.is_file() or not path.exists()):
                raise Error(
                    f"--{kind} would replace {path}, which is also {taken[path.resolve()]}. "
                    "Give it a file name of its own."
                )
            taken[path.resolve()] = f"the file of --{kind}"
            setattr(flags, kind, path)


def write_outputs(report: Report, flags: argparse.Namespace) -> list[Error]:
    """Returns the failures, so that one file's does not cost the other, or the report."""
    kept = {"sources": not flags.no_sources, "constants": not flags.no_constants}
    writers: list[tuple[Path | None, Callable[[Path], None]]] = [
        (flags.save, lambda path: report.save(path, **kept)),
        (flags.html, lambda path: report.to_html(path, **kept)),
        (flags.perfetto, report.to_perfetto),
    ]
    failures = []
    for path, write in writers:
        try:
            if path is not None:
                again_if_interrupted(functools.partial(write, path))
        except Error as error:
            failures.append(error)
    return failures
