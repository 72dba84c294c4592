"""The small pieces of HLO text: strings, brackets, option lists and shapes."""

import re
from collections.abc import Iterator
from functools import lru_cache

from jaxinspect._formats.hlo.checks import check_shape
from jaxinspect._formats.limits import MAX_NESTING
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._model.shape import Layout, Shape

STRING = r'"(?:[^"\\]++|\\.)*+"'
_MARK = re.compile(STRING + r'|[(){}\[\],"]')
_BRACKET = re.compile(STRING + r'|[(){}\[\]"]')
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|x([0-9a-fA-F]{2})|(.))")
_LETTERS = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_ARRAY = re.compile(r"([a-z]\w*)\[([^\]]*)\](?:\{([^:{}]*)(?::(.*))?\})?")
_NUMBER = re.compile(r"-?\d{1,19}")
COMMENT = re.compile(r"/\*[^*]*\*/")


def numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(text)))


def unquote(text: str) -> bytes:
    """The bytes of a quoted string with C escapes."""

    def replace(match: re.Match[bytes]) -> bytes:
        if match[3]:
            return _LETTERS.get(match[3], match[3])
        return bytes([int(match[1], 8) if match[1] else int(match[2], 16)])

    return _ESCAPE.sub(replace, text[1:-1].encode(errors="replace"))


def closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        mark = match[0]
        if mark == '"':
            break
        if mark in "({[":
            depth += 1
        elif mark in ")}]":
            depth -= 1
            if not depth:
                return match.end()
    raise Malformed("a bracket is never closed")


def split_commas(text: str) -> Iterator[str]:
    """The stripped, non-empty parts between commas that are outside brackets and strings."""
    depth = start = 0
    for match in _MARK.finditer(text):
        mark = match[0]
        if mark == ",":
            if not depth:
                if part := text[start : match.start()].strip():
                    yield part
                start = match.end()
        elif mark == '"':
            break
        elif mark in "({[":
            depth += 1
        elif mark in ")}]":
            depth -= 1
    if part := text[start:].strip():
        yield part


def split_options(text: str) -> dict[str, str]:
    """`a=1, b={2,3}` as a dict of text."""
    pairs = (part.partition("=") for part in split_commas(text))
    return {key.strip(): value.strip() for key, equals, value in pairs if equals}


@lru_cache(maxsize=4096)
def read_shape(text: str, depth: int = 0) -> Shape:
    if depth > MAX_NESTING:
        raise Malformed(f"a shape is nested more than {MAX_NESTING} deep")
    text = COMMENT.sub("", text).strip()
    if text.startswith("b(") and text.endswith(")"):
        return read_shape(text[2:-1], depth + 1)
    if text.startswith("(") and text.endswith(")"):
        elements = tuple(read_shape(each, depth + 1) for each in split_commas(text[1:-1]))
        return Shape("tuple", elements=elements)
    match = _ARRAY.fullmatch(text)
    if not match:
        raise Malformed(f"{text[:40]!r} is not a shape")
    dtype, sizes, order, extra = match.groups()
    dims = tuple(max((0, *numbers(each))) for each in sizes.split(",") if each.strip())
    layout = None
    if order is not None and sorted(numbers(order)) == list(range(len(dims))):
        layout = _layout(numbers(order), extra or "")
    elif not dims and dtype != "token":
        layout = Layout()
    return check_shape(Shape(dtype, dims, layout=layout))


def _layout(order: tuple[int, ...], extra: str) -> Layout:
    parts = dict(re.findall(r"(?<![A-Z])([A-Z]+)((?:\([^()]*\))+)", extra))
    tiles = tuple(
        numbers(tile.replace("*", "-1")) for tile in re.findall(r"\(([^)]*)\)", parts.get("T", ""))
    )
    bits, space = (max((0, *numbers(parts.get(key, "")))) for key in "ES")
    return Layout(order, tiles, bits, space)
