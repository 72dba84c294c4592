"""The custom calls in StableHLO text, for a program that was lowered but not compiled."""

import re
from collections import Counter
from collections.abc import Iterator

from jaxinspect._formats.hlo.syntax import STRING, closing, unquote
from jaxinspect._formats.proto.wire import Malformed
from jaxinspect._model.frames import user_frame
from jaxinspect._model.hlo import Frame, Instruction
from jaxinspect._model.shape import Shape

_CUSTOM_CALL = re.compile(r'stablehlo\.custom_call @(?:"([^"]*)"|([\w$.]+))')
_FUNCTION = re.compile(r'func\.func (?:\w+ )?@("[^"]*"|[\w$.]+)')
_CALL = re.compile(r'(?<![\w.])(?:func\.)?call @("[^"]*"|[\w$.]+)')
_LOCATION = re.compile(r"loc\((#loc\d*)\)\s*$")
_DEFINITION = re.compile(r"(?m)^(#loc\d*) = loc\((.*)\)$")
_TENSOR = re.compile(r"tensor<((?:[\d?]{1,19}x)*)(complex<\w+>|\w+)")
_ANNOTATIONS = re.compile(
    r"Sharding|SPMD\w+|xla\.sdy\..*|annotate_device_placement|LayoutConstraint"
)
_DTYPES = {"i1": "pred", "complex<f32>": "c64", "complex<f64>": "c128"}
_DEEPEST = 200


def custom_calls(text: str) -> list[Instruction]:
    """Each is named after its primitive. One in a function that is called from several places
    has the line of the first call."""
    locations = _Locations(text)
    found: list[tuple[Instruction, str]] = []
    callers: dict[str, tuple[str, Frame | None]] = {}
    function, counts = "", Counter[str]()
    for line in text.split("\n"):
        if match := _FUNCTION.search(line[:500]):
            function = match[1]
        elif match := _CUSTOM_CALL.search(line):
            target = match[2] or match[1]
            if not _ANNOTATIONS.fullmatch(target):
                instruction = _instruction(target, line[match.end() :], locations)
                counts[instruction.name] += 1
                instruction.name += f".{counts[instruction.name]}"
                found.append((instruction, function))
        elif match := _CALL.search(line):
            callers.setdefault(match[1], (function, locations.of(line)[1]))
    for instruction, function in found:
        for _ in callers:
            if user_frame(instruction.frame) or function not in callers:
                break
            function, instruction.frame = callers[function]
    return [instruction for instruction, _ in found]


def _instruction(target: str, rest: str, locations: "_Locations") -> Instruction:
    operands, _, results = rest.rpartition(" : (")[2].partition(") -> ")
    shapes = list(_shapes(results))
    scope, frame = locations.of(rest)
    primitive = re.sub(r"[^\w\-]", "", scope.rpartition("/")[2]) or "custom-call"
    instruction = Instruction(
        primitive,
        "custom-call",
        shapes[0] if len(shapes) == 1 else Shape("tuple", elements=tuple(shapes)),
        operands=[Instruction("", "parameter", shape) for shape in _shapes(operands)],
        op_name=scope,
        frame=frame,
    )
    instruction.attributes["custom_call_target"] = target
    instruction.attributes["backend_config"] = _config(rest)
    if name := re.search(r'kernel_name = "([^"]*)"', rest):
        instruction.name = name[1]
    return instruction


def _config(text: str) -> str:
    if match := re.search(r"backend_config = \{", text):
        try:
            return text[match.end() - 1 : closing(text, match.end() - 1)]
        except Malformed:
            return ""
    match = re.search(rf"backend_config = ({STRING})", text)
    return _string(match[1], "latin-1") if match else ""


def _string(quoted: str, encoding: str = "utf-8") -> str:
    """MLIR escapes a byte as two hexadecimal digits."""
    as_c = re.sub(
        r"\\(\\|[0-9A-Fa-f]{2})", lambda m: m[0] if m[1] == "\\" else f"\\x{m[1]}", quoted
    )
    return unquote(as_c).decode(encoding, errors="replace")


def _shapes(text: str) -> Iterator[Shape]:
    for dims, dtype in _TENSOR.findall(text):
        dtype = _DTYPES.get(dtype) or re.sub(r"^i", "s", dtype.replace("ui", "u")).lower()
        yield Shape(dtype, tuple(int(dim) for dim in dims.replace("?", "0").split("x")[:-1]))


class _Locations:
    def __init__(self, text: str) -> None:
        self._definitions = dict(_DEFINITION.findall(text))

    def of(self, line: str) -> tuple[str, Frame | None]:
        """The name stack and the innermost frame of the op on a line."""
        match = _LOCATION.search(line[-40:])
        pending, scope = [match[1]] if match else [], ""
        places: list[tuple[str, int]] = []
        for _ in range(_DEEPEST):
            if not pending:
                break
            body = self._definitions.get(pending.pop(), "")
            named = re.match(rf"({STRING})(?::(\d{{1,9}}))?", body)
            if named and named[2]:
                places.append((_string(named[1]), int(named[2])))
            elif named and not scope and not places and not named[1].endswith(':"'):
                scope = _string(named[1])
            pending += reversed(re.findall(r"#loc\d*", body[named.end() :] if named else body))
        frame = None
        for file, number in reversed(places):
            frame = Frame(file, number, caller=frame)
        return scope, frame
