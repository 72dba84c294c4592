"""Running a known program under capture, beside a clock and XLA's dump."""

import linecache
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import jax

from jaxinspect._api.live import capture
from jaxinspect._api.report import Report
from jaxinspect._check.figures import CannotRun
from jaxinspect._check.known_programs import Known
from jaxinspect._errors import describe

FILE = "known_programs.py"


def as_users_file() -> Any:
    """`known_programs` under a name outside our package, whose frames reports would hide."""
    source = Path(__file__).with_name(FILE).read_text(encoding="utf-8")
    linecache.cache[FILE] = len(source), None, source.splitlines(keepends=True), FILE
    module = ModuleType("known_programs")
    exec(compile(source, FILE, "exec"), vars(module))
    return module


@dataclass
class Run:
    report: Report
    clock_us: float
    """Around the calls, each of which was waited for."""


@dataclass
class Bench:
    """What one case works with, and leaves behind for the archive."""

    programs: Any
    folder: Path
    """XLA dumps into it."""
    reports: list[Report] = field(default_factory=list)

    @property
    def device(self) -> Any:
        return jax.local_devices()[0]

    @property
    def scale(self) -> int:
        return 1 if self.device.platform == "cpu" else 8

    def jit(self, known: Known, **options: Any) -> Any:
        dump = {"xla_dump_to": str(self.folder), "xla_dump_hlo_as_text": True}
        return jax.jit(known.function, compiler_options=dump | options)

    def warm(self, build: Any, size: int | None = None) -> tuple[Known, Any]:
        """A known program, and its jitted function after two calls.

        A GPU builds a program's CUDA graphs by then, as it has for a function in real use.
        """
        with plain_jax():
            known = build(size or self.scale)
            jitted = self.jit(known)
            for _ in range(2):
                jax.block_until_ready(jitted(*known.args))
        return known, jitted

    @contextmanager
    def capture(self) -> Iterator[Report]:
        with capture() as report:
            self.reports.append(report)
            yield report

    def run(self, jitted: Any, known: Known, calls: int) -> Run:
        with self.capture() as report:
            began = time.perf_counter()
            for _ in range(calls):
                jax.block_until_ready(jitted(*known.args))
            clock_us = (time.perf_counter() - began) * 1e6
        return Run(report, clock_us)

    def dumped(self, known: Known, ending: str) -> str | None:
        """The file of the program's dump that has this ending. Autotuning dumps other modules."""
        files = sorted(self.folder.glob(f"module_*.jit_{known.function.__name__}.*{ending}"))
        return files[0].read_text(encoding="utf-8") if files else None

    def dumped_bytes(self, known: Known) -> int | None:
        """All that XLA allocates for a call, read with none of the product's code."""
        text = self.dumped(known, "buffer-assignment.txt")
        sizes = re.findall(r"^allocation \d+: (?:0x\w+, )?size (\d+)", text or "", re.MULTILINE)
        return sum(map(int, sizes)) if sizes else None


@contextmanager
def plain_jax() -> Iterator[None]:
    """Around code that runs without a capture, whose failure is therefore not ours."""
    try:
        yield
    except Exception as error:
        raise CannotRun(f"JAX cannot run it here ({describe(error, limit=160)})") from error
