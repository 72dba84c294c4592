"""What a Report and a Diff share: tables, and the ways to show them."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._api.table import Table
from jaxinspect._files import PathLike, replacing
from jaxinspect._formats.loading.overwriting import check_output
from jaxinspect._views.notebook.bundle import mimebundle
from jaxinspect._views.page import html_page
from jaxinspect._views.summary.text import summary_text

if TYPE_CHECKING:
    import ipywidgets

Subject = TypeVar("Subject", Analysis, Comparison)


class TableOf:
    """The table that has the attribute's name."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, shown: None, owner: type) -> "TableOf": ...
    @overload
    def __get__(self, shown: "Shown[Any]", owner: type) -> Table: ...
    def __get__(self, shown: "Shown[Any] | None", owner: type) -> "Table | TableOf":
        return self if shown is None else shown._table(self._name)


class Shown(Generic[Subject]):
    @property
    def _subject(self) -> Subject:
        raise NotImplementedError

    def _table(self, name: str) -> Table:
        return Table(self._subject.columns[name], self._subject.table(name))

    @property
    def notes(self) -> list[str]:
        """What is missing, and why."""
        return list(self._subject.notes)

    def to_dict(self) -> dict[str, Any]:
        """`{table name: [row, ...], "notes": [...]}`, ready for `json.dumps`."""
        tables = {name: list(self._table(name)) for name in self._subject.columns}
        return {**tables, "notes": self.notes}

    def widget(self) -> "ipywidgets.DOMWidget":
        """The viewer as an ipywidget, for layouts. Its `selection` is synced both ways."""
        from jaxinspect._views.notebook.widget import make_widget

        return make_widget(self._subject)

    def __repr__(self) -> str:
        return summary_text(self._subject)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return mimebundle(self._subject)


def write_page(subject: Analysis | Comparison, path: PathLike) -> None:
    page = html_page(subject)
    with replacing(check_output(path, "html")) as stream:
        stream.write(page.encode(errors="replace"))
