"""The Code of a module that was read from a file, and its parsed form."""

import re
from weakref import WeakKeyDictionary

from jaxinspect._formats.hlo.from_proto import read_module, split_hlo_proto
from jaxinspect._formats.hlo.from_text import read_text
from jaxinspect._model.code import Code
from jaxinspect._model.hlo import Module

_parsed: WeakKeyDictionary[Code, Module] = WeakKeyDictionary()

_INTERNAL = re.compile(
    r"convert_element_type|broadcast_in_dim|true_divide|dynamic_slice|squeeze|iota"
    r"|_(?:multi_slice|unstack|identity_fn|threefry_\w+|reduce_\w+|normal|uniform|where|mean)"
)
"""Names that only JAX's own one-op programs have. A file doesn't say what ran eagerly."""


def parsed_at_load(code: Code) -> Module | None:
    """Loading parses each module to check it. This spares the analyses doing so again."""
    return _parsed.get(code)


def module_of(code: Code) -> Module | None:
    if code not in _parsed:
        if code.hlo_proto is not None:
            _parsed[code] = read_module(code.hlo_proto)
        elif code.hlo_text is not None:
            _parsed[code] = read_text(code.hlo_text)
    return _parsed.get(code)


def share_module(source: Code, copy: Code) -> Code:
    if source in _parsed:
        _parsed[copy] = _parsed[source]
    return copy


def function_name(module_name: str) -> str:
    """`train_step` for `jit_train_step`."""
    name = re.sub(r"^(?:p?jit|pmap)_(?=.)", "", module_name)
    return "<lambda>" if name in ("_lambda", "_lambda_") else name


def bare_code(module_name: str, program_id: int | None, platform: str | None) -> Code:
    name = function_name(module_name) or f"program_{program_id}"
    return Code(
        name=name,
        module_name=module_name,
        program_id=program_id,
        platform=platform,
        eager=bool(_INTERNAL.fullmatch(name)),
    )


def _with_module(module: Module, program_id: int | None, platform: str | None) -> Code:
    code = bare_code(module.name, program_id, platform or _platform(module))
    code.devices = module.partitions
    _parsed[code] = module
    return code


def code_from_proto(data: bytes, depth: int, platform: str | None = None) -> Code:
    """`depth` is 0 for an HloModuleProto, 1 for an HloProto and 2 for an HloSnapshot."""
    assignment = None
    for _ in range(depth):
        data, assignment = split_hlo_proto(data)
    module = read_module(data)
    code = _with_module(module, module.id, platform)
    code.hlo_proto, code.assignment_proto = data, assignment
    return code


def code_from_text(text: str, program_id: int | None = None, platform: str | None = None) -> Code:
    code = _with_module(read_text(text), program_id, platform)
    code.hlo_text = text
    return code


_SIGNS = (
    ("lapack_", "cpu"),
    ("xla_ffi_python_cpu", "cpu"),
    ("cusolver", "cuda"),
    ("cusparse", "cuda"),
    ("hip", "rocm"),
    ("tpu_custom_call", "tpu"),
)


def _platform(module: Module) -> str | None:
    """A module doesn't state its platform, but its libraries or tiled layouts may show it."""
    for each in module.unfused():
        target = each.attributes.get("custom_call_target")
        if target and (found := [name for sign, name in _SIGNS if target.startswith(sign)]):
            return found[0]
        if each.shape.layout and each.shape.layout.tiles:
            return "tpu"
    return None
