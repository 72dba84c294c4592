"""The tables of an nsys-jax archive as NumPy columns. The only module that imports pyarrow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from jaxinspect._errors import Error
from jaxinspect._formats import limits
from jaxinspect._formats.files import plausible_bytes, read_file
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._model.trace import Codes, Ints
from jaxinspect._units import size


class Table:
    """Those of the wanted columns that a Parquet or CSV file has."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        data = read_file(path)
        with _decoding():
            if data.startswith(b"PAR1"):
                self._table = _read_parquet(path, data, wanted)
            else:
                _check_size(path, data.count(b"\n") - 1, 0)
                self._table = _read_csv(data, wanted)

    def __contains__(self, column: str) -> bool:
        return column in self._table.column_names

    def _column(self, name: str) -> Any:
        if name not in self:
            raise Malformed(f"the table has no column {name!r}")
        return self._table.column(name).combine_chunks()

    def integers(self, column: str) -> Ints:
        """-1 where a value is missing. pandas writes such a column as floats."""
        with _decoding():
            values = self._column(column)
            missing = pyarrow.compute.is_null(values, nan_is_null=True)
            values = pyarrow.compute.if_else(missing, None, values).cast("int64", safe=False)
            return np.array(values.fill_null(-1), np.int64)

    def texts(self, column: str) -> tuple[Codes, list[str]]:
        """Each row's index into the list. A missing value is the empty text."""
        with _decoding():
            encoded = self._column(column).dictionary_encode()
            texts = [str(each) for each in encoded.dictionary.to_pylist()]
            codes = encoded.indices.cast("int32").fill_null(len(texts))
            return np.array(codes, np.int32), [*texts, ""]

    def strings(self, column: str) -> list[str]:
        codes, texts = self.texts(column)
        return [texts[code] for code in codes.tolist()]


def _read_parquet(path: Path, data: bytes, wanted: Sequence[str]) -> Any:
    about = pyarrow.parquet.read_metadata(pyarrow.BufferReader(data))
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    rows, stored = sum(g.num_rows for g in groups), sum(g.total_byte_size for g in groups)
    present = [name for name in wanted if name in about.schema.names]
    # A column of one value takes a few bytes in the file, however many rows it has.
    _check_size(path, rows, max(stored, 8 * rows * len(present)))
    # As dictionaries, long names that repeat are not spelled out for each row.
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=present)
    return file.read(present).unify_dictionaries()


def _read_csv(data: bytes, wanted: Sequence[str]) -> Any:
    header = data[: data.find(b"\n")].decode(errors="replace").strip().split(",")
    options = pyarrow.csv.ConvertOptions(include_columns=[n for n in wanted if n in header])
    return pyarrow.csv.read_csv(pyarrow.BufferReader(data), convert_options=options)


def _check_size(path: Path, rows: int, stored: int) -> None:
    if rows > limits.MAX_TABLE_ROWS or stored > limits.MAX_FILE_BYTES:
        raise Error(
            f"{path} holds more than {limits.MAX_TABLE_ROWS:,} rows or "
            f"{size(limits.MAX_FILE_BYTES)}, which is over the limit. Profile fewer steps, with "
            "nsys-jax --capture-range=cudaProfilerApi."
        )
    if stored > plausible_bytes(path.stat().st_size):
        raise Error(
            f"{path} expands to more than {limits.MAX_COMPRESSION_RATIO} times its size, which is "
            "over the limit and unlike any table of nsys-jax. Copy or record it again."
        )


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise Malformed(f"the table cannot be decoded ({reason})") from error
