"""Protobuf varints at many positions of one buffer, decoded together."""

import numpy as np
from numpy.typing import NDArray

from jaxinspect._model.trace import Ints

_U = np.uint64
_HIGH_BITS, _LOW_BITS, _ONES = (
    _U(0x8080808080808080),
    _U(0x7F7F7F7F7F7F7F7F),
    _U(0x0101010101010101),
)
_SQUEEZES = [
    (_U(0x007F007F007F007F), _U(0x7F007F007F007F00), _U(1)),
    (_U(0x00003FFF00003FFF), _U(0x3FFF00003FFF0000), _U(2)),
    (_U(0x000000000FFFFFFF), _U(0x0FFFFFFF00000000), _U(4)),
]


class Buffer:
    """Reads past the end give wrong numbers, never an error: callers check where they end up."""

    def __init__(self, data: bytes) -> None:
        self.data = data.ljust(8, b"\0")
        self.damage: list[str] = []
        """What decoders found wrong, and skipped."""
        self._bytes = np.frombuffer(self.data, np.uint8)
        self._uint64s = np.ndarray((len(self.data) - 7,), "<u8", self.data, strides=(1,))

    def bytes_at(self, at: Ints) -> NDArray[np.uint8]:
        return self._bytes.take(at, mode="clip")

    def uint64_at(self, at: Ints) -> NDArray[np.uint64]:
        """The eight bytes from each position on."""
        last = len(self._uint64s) - 1
        if not len(at) or at.max() <= last:
            return self._uint64s[at]
        inside = np.minimum(at, last)
        return np.asarray(self._uint64s[inside] >> (np.minimum(at - inside, 7) * 8).astype(_U))

    def small(self, at: Ints) -> tuple[Ints, Ints]:
        """As `varints`, and quicker where most have one or two bytes."""
        first = self.bytes_at(at)
        values, after = first.astype(np.int64), at + 1
        longer = np.flatnonzero(first > 127)
        if len(longer):
            second = self.bytes_at(after[longer])
            if second.max() < 128:
                values[longer] += (second.astype(np.int64) - 1) << 7
                after[longer] += 1
            else:
                values[longer], after[longer] = self.varints(at[longer])
        return values, after

    def varints(self, at: Ints) -> tuple[Ints, Ints]:
        """The number at each position, wrapped to int64, and the position after it."""
        bits = self.uint64_at(at)
        stops = ~bits & _HIGH_BITS
        mask = stops ^ (stops - _U(1))  # all bits up to the first byte that ends the number
        after = at + (((mask & _ONES) * _ONES) >> _U(56)).view(np.int64)
        bits &= mask
        bits &= _LOW_BITS
        for low, high, shift in _SQUEEZES:
            bits = (bits & low) | ((bits & high) >> shift)
        longer = np.flatnonzero(stops == 0)
        if len(longer):
            ninth, tenth = (self.bytes_at(at[longer] + k).astype(_U) for k in (8, 9))
            more = ninth >> _U(7)
            bits[longer] |= ((ninth & _U(127)) << _U(56)) | ((tenth & more) << _U(63))
            after[longer] += 1 + more.view(np.int64)
        return bits.view(np.int64), after
