"""One compiled program of a report."""

import difflib

from jaxinspect._analysis import program_keys as analysed
from jaxinspect._analysis.hlo.dependence import depends_on
from jaxinspect._errors import Error
from jaxinspect._model.hlo import Instruction


class Program:
    """What `report.program(name)` returns."""

    __module__ = "jaxinspect"

    def __init__(self, program: analysed.Program) -> None:
        self._program = program

    @property
    def jaxpr(self) -> str | None:
        """The traced function, with the source line of each equation."""
        return self._program.code.jaxpr

    @property
    def stablehlo(self) -> str | None:
        """What JAX gave to XLA, with its locations. Large constants are elided."""
        return self._program.code.stablehlo

    @property
    def hlo(self) -> str | None:
        """What XLA made of it."""
        return self._program.static.hlo_text

    @property
    def live_bytes(self) -> list[int] | None:
        """Bytes alive on one device at each step of the schedule, with a loop's body once."""
        memory = self._program.static.memory
        return None if memory is None else [int(count) for count in memory.live_bytes]

    def depends_on(self, op: str, other: str, /) -> bool:
        """Whether `op` uses the result of `other`, at any distance.

        Values are followed through tuples, fusions, calls, branches and from one turn of a loop to
        the next.

        >>> program.depends_on("fusion.3", "dot.1")
        """
        return depends_on(self._program.static, self._instruction(op), self._instruction(other))

    def _instruction(self, name: str) -> Instruction:
        key, known = self._program.key, self._program.static.by_name
        if not known:
            raise Error(f"The report has no optimized HLO for {key!r}. See report.notes for why.")
        if (found := known.get(name.removeprefix("%"))) is None:
            close = ", ".join(map(repr, difflib.get_close_matches(name, known)))
            hint = f"Did you mean {close}?" if close else "report.ops lists the names."
            raise Error(f"{key!r} has no op named {name!r}. {hint}")
        return found

    def __repr__(self) -> str:
        return f"<jaxinspect.Program {self._program.key}>"
