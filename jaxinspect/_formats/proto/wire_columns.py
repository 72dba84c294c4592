"""Encoding many protobuf messages of one kind at once, with a row of a matrix for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxinspect._formats.proto.wire import BYTES, VARINT
from jaxinspect._model.trace import Mask


class Encoded(NamedTuple):
    cells: NDArray[np.uint8]
    used: Mask
    """Which cells count, since the rows differ in length."""

    def only(self, rows: Mask) -> "Encoded":
        """The other rows become empty."""
        return Encoded(self.cells, self.used & rows[:, None])

    def to_bytes(self) -> bytes:
        return self.cells[self.used].tobytes()


def numbers(field: int, values: NDArray[Any]) -> Encoded:
    """A field that holds each row's number."""
    return _joined([_varints(np.full(len(values), field << 3 | VARINT)), _varints(values)])


def messages(field: int, parts: Sequence[Encoded]) -> Encoded:
    """A field that holds a message, made of each row of these fields."""
    body = _joined(parts)
    tags = np.full(len(body.used), field << 3 | BYTES)
    return _joined([_varints(tags), _varints(body.used.sum(axis=1)), body])


def _joined(parts: Sequence[Encoded]) -> Encoded:
    return Encoded(np.hstack([each.cells for each in parts]), np.hstack([e.used for e in parts]))


def _varints(values: NDArray[Any]) -> Encoded:
    """Seven bits a byte, the lowest first. The eighth says that more follow."""
    unsigned = values.astype(np.uint64)
    bits = max(int(unsigned.max(initial=0)).bit_length(), 1)
    rest = unsigned[:, None] >> np.arange(0, bits, 7, dtype=np.uint64)
    cells = np.where(rest > 127, rest | 128, rest).astype(np.uint8)
    used = rest > 0
    used[:, 0] = True
    return Encoded(cells, used)
