'''How a table is declared.

A table's module has the type of its rows, a function that builds them, and one line that joins the
two. The row's docstring says what a row stands for, and each column's says what it means:

    class SortRow(TypedDict):
        """One row for each sort."""

        program: str
        elements: int
        """How many it sorts in one call."""

    def _rows(context: Context) -> list[SortRow]: ...

    SORTS = DeclaredTable("sorts", SortRow, _rows, in_viewer="chunk")

List it in `all_tables.py`, and run `python tests/api/generate_tables.py`. That writes the attribute
of `Report`, the viewer's type and the entry in `docs/tables.md`; a test fails while they are stale.
Other code reads the rows as `SORTS.rows(context)`, so that mypy checks each column that it names.
'''

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, TypeVar, get_type_hints

from jaxinspect._analysis.remembering import Remembering

T = TypeVar("T")
Source = TypeVar("Source", bound=Remembering)
TypedRow = TypeVar("TypedRow", bound=Mapping[str, object])

Private = Annotated[T, "private"]
"""A column for our own views, which users never see. Any other stays for ever once it is released,
and holds None, a bool, a number or text, so that a row is JSON and CSV as it is."""
NotInViewer = Annotated[T, "not in viewer"]
"""A public column that the viewer has no use for, and that notebooks therefore do not store."""


@dataclass(frozen=True)
class DeclaredTable(Generic[Source, TypedRow]):
    name: str
    """Of its attribute, and of its key in `to_dict()`."""
    row: type[TypedRow]
    build: Callable[[Source], list[TypedRow]]
    in_viewer: Literal["chunk", "overview"] | None = None
    """The viewer gets the rows in a chunk of their own, in the first chunk, or not as they are."""

    def rows(self, source: Source) -> list[TypedRow]:
        """Built once for each report. Callers must not change them."""
        return source.remember(self.build)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The public ones, in order."""
        return self._without("private")

    @cached_property
    def viewer_columns(self) -> tuple[str, ...]:
        return self._without("private", "not in viewer") if self.in_viewer else ()

    def _without(self, *marks: str) -> tuple[str, ...]:
        types = get_type_hints(self.row, include_extras=True)
        return tuple(
            name
            for name, kind in types.items()
            if set(marks).isdisjoint(getattr(kind, "__metadata__", ()))
        )


def by_name(*tables: DeclaredTable[Source, Any]) -> dict[str, DeclaredTable[Source, Any]]:
    return {table.name: table for table in tables}
