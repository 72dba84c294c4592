"""A table of a report."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

from jaxinspect._analysis.tables.row import Row
from jaxinspect._errors import Error
from jaxinspect._files import PathLike, replacing
from jaxinspect._formats.loading.overwriting import check_output
from jaxinspect._views.summary.static_html import table_html
from jaxinspect._views.summary.text import table_text

if TYPE_CHECKING:
    import pandas

_ROWS_SHOWN = 20


class Table:
    """Rows as dicts, costliest first. Times are microseconds, sizes bytes, and unknown is None.

    >>> for row in report.ops[:3]:
    ...     print(row["op"], row["time_us"], row["line"])
    """

    __module__ = "jaxinspect"

    def __init__(self, columns: Sequence[str], rows: Sequence[Row]) -> None:
        self._columns = tuple(columns)
        self._rows = rows

    @property
    def columns(self) -> list[str]:
        """The keys of each row. Later releases may add more."""
        return list(self._columns)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        return map(self._copy, self._rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Table": ...
    def __getitem__(self, index: int | slice) -> "Row | Table":
        if isinstance(index, slice):
            return Table(self._columns, self._rows[index])
        if isinstance(index, str):
            raise TypeError(
                f"A table is indexed by row. For a column: table.to_pandas()[{index!r}]"
            )
        return self._copy(self._rows[index])

    def _copy(self, row: Row) -> Row:
        return {column: row[column] for column in self._columns}

    def to_pandas(self) -> "pandas.DataFrame":
        """The table as a DataFrame. Needs pandas."""
        try:
            import pandas
        except ImportError:
            raise Error("to_pandas() needs pandas. Install it: pip install pandas") from None
        return pandas.DataFrame(list(self), columns=list(self._columns))

    def to_csv(self, path: PathLike) -> None:
        """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading `'`."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(self._columns)
        writer.writerows([_inert(value) for value in row.values()] for row in self)
        with replacing(check_output(path, "csv")) as stream:
            stream.write(text.getvalue().encode(errors="replace"))

    def __repr__(self) -> str:
        return table_text(self.columns, list(self._rows), _ROWS_SHOWN)

    def _repr_html_(self) -> str:
        return table_html(self.columns, list(self._rows))


def _inert(value: Any) -> Any:
    if isinstance(value, str) and (value.lstrip()[:1] in set("=+-@") or value[:1] in ("\t", "\r")):
        return f"'{value}"
    return value
