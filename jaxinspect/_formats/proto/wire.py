"""The protobuf wire format, for walking a large message without copying it."""

from collections.abc import Iterator

from jaxinspect._errors import Error

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


class Malformed(Error, ValueError):
    """The bytes are not what the format says. Loading adds the file's name and the next step."""


class Truncated(Malformed):
    """A field runs past the end of its message."""


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and the position after it."""
    value = 0
    for shift in range(0, 70, 7):
        if at >= len(data):
            raise Truncated("a number is cut off")
        byte = data[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value & (2**64 - 1), at
    raise Malformed("a number is longer than ten bytes")


def field(data: bytes, at: int) -> tuple[int, int, int, int]:
    """(number, wire type, value, end) of the field at `at`, which may end past the data.

    The value of a varint is the number. Of any other field it is where its bytes start.
    """
    tag, at = varint(data, at)
    number, kind = tag >> 3, tag & 7
    if not number:
        raise Malformed("a field has the number 0")
    if kind == VARINT:
        return number, kind, *varint(data, at)
    if kind == BYTES:
        size, at = varint(data, at)
        return number, kind, at, at + size
    if kind in (FIXED64, FIXED32):
        return number, kind, at, at + (8 if kind == FIXED64 else 4)
    raise Malformed(f"a field has the unknown wire type {kind}")


def fields(
    data: bytes, start: int = 0, end: int | None = None
) -> Iterator[tuple[int, int, int, int]]:
    """Each `field` of the message in `data[start:end]`."""
    end = len(data) if end is None else end
    while start < end:
        found = field(data, start)
        start = found[3]
        if start > end:
            raise Truncated(f"a field ends at byte {start:,}, past its message's end at {end:,}")
        yield found


def pack(number: int, value: int | bytes | str) -> bytes:
    """One field, encoded."""
    if isinstance(value, int):
        return _pack_varint(number << 3) + _pack_varint(value % 2**64)
    body = value.encode() if isinstance(value, str) else value
    return _pack_varint(number << 3 | BYTES) + _pack_varint(len(body)) + body


def _pack_varint(value: int) -> bytes:
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)
    return bytes(out)
