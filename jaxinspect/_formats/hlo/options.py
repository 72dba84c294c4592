"""An instruction proto's options, literal and sharding, as HLO text spells them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from jaxinspect._formats.hlo.schema import ALGORITHMS, HLO
from jaxinspect._formats.limits import MAX_NESTING
from jaxinspect._model.shape import Shape

_RAW_TYPES = {"s8": "i1", "u8": "u1", "s16": "<i2", "u16": "<u2", "f16": "<f2", "bf16": "<u2"}
_SHARDING_TYPES = {0: "replicated", 4: "manual", 5: "unknown", 6: "unreduced"}
_FFT_TYPES = dict(enumerate(("FFT", "IFFT", "RFFT", "IRFFT")))
_TRANSPOSES = {1: "NO_TRANSPOSE", 2: "TRANSPOSE", 3: "ADJOINT"}
_PRECISIONS = dict(enumerate(("default", "high", "highest")))
_APIS = {2: "STATUS_RETURNING", 3: "STATUS_RETURNING_UNIFIED", 4: "TYPED_FFI"}
_FLAGS = (
    "is_host_transfer",
    "use_global_device_ids",
    "is_stable",
    "indices_are_sorted",
    "unique_indices",
    "custom_call_has_side_effect",
)


def commas(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def braces(values: Iterable[object]) -> str:
    return f"{{{commas(values)}}}"


def literal_text(instruction: bytes, shape: Shape) -> str | None:
    """The value of a scalar or of a short vector."""
    literal = HLO["Constant"].FromString(instruction).literal
    values = getattr(literal, shape.dtype, None)
    if not values or len(shape.dims) > 1 or shape.count > 10:
        return None
    if isinstance(values, bytes):
        kind = np.dtype(_RAW_TYPES[shape.dtype])
        array = np.frombuffer(values, kind, len(values) // kind.itemsize)
        if shape.dtype == "bf16":
            array = (array.astype(np.uint32) << 16).view(np.float32)
        values = array.tolist()
    texts = [_number(value, shape.dtype) for value in values[:20]]
    if shape.dtype.startswith("c"):
        texts = [f"({real}, {imag})" for real, imag in zip(texts[::2], texts[1::2], strict=False)]
    return f"{{{', '.join(texts)}}}" if shape.dims else "".join(texts[:1])


def _number(value: float, dtype: str) -> str:
    if isinstance(value, int):
        return str(value).lower()
    if dtype in ("f16", "bf16"):
        return f"{value:.{5 if dtype == 'f16' else 4}g}"
    if dtype in ("f64", "c128"):
        return short if float(short := f"{value:.15g}") == value else f"{value:.17g}"
    short = f"{value:.6g}"
    with np.errstate(over="ignore"):
        return short if float(np.float32(short)) == value else f"{value:.9g}"


@lru_cache(maxsize=256)
def sharding_text(data: bytes, depth: int = 0) -> str:
    """Such as `{devices=[4,1]<=[4]}`."""
    proto = HLO["Sharding"].FromString(data)
    if proto.HasField("named"):
        return f"{{{_named_sharding(proto.named)}}}"
    if proto.type == 1:
        return f"{{maximal device={commas(proto.devices)}}}"
    if proto.type == 2 and depth < MAX_NESTING:
        return f"{{{', '.join(sharding_text(each, depth + 1) for each in proto.elements)}}}"
    if proto.type != 3:
        return f"{{{_SHARDING_TYPES.get(proto.type, 'unknown')}}}"
    text = f"devices=[{commas(proto.dims)}]"
    text += _iota(proto.reshape, proto.transpose) if proto.reshape else commas(proto.devices)
    if proto.replicate_last:
        text += " last_tile_dim_replicate"
    if proto.last_dims:
        kinds = ", ".join(_SHARDING_TYPES.get(each, "unknown") for each in proto.last_dims)
        text += f" last_tile_dims={{{kinds}}}"
    return f"{{{text}}}"


def _iota(reshape: Sequence[int], transpose: Sequence[int]) -> str:
    return f"<=[{commas(reshape)}]" + (f"T({commas(transpose)})" if len(transpose) > 1 else "")


def _mesh(mesh: Any) -> str:
    return "mesh[" + commas(f"'{axis.name}'={axis.size}" for axis in mesh.axes) + "]"


def _axes(mesh: Any, references: Iterable[Any]) -> str:
    names = dict(enumerate(axis.name for axis in mesh.axes))
    return braces(
        f"'{names.get(each.axis, each.axis)}'"
        + (f":({each.part.pre_size}){each.part.size}" if each.HasField("part") else "")
        for each in references
    )


def _named_sharding(named: Any) -> str:
    mesh = named.mesh
    if not mesh.axes:
        return f"single_device[device_id={mesh.devices[0]}]" if mesh.devices else "replicated"
    dims = ", ".join(_axes(mesh, dim.axes) for dim in named.dims)
    parts = [_mesh(mesh), f"[{dims}]" if dims else "replicated"]
    for kind in ("unreduced", "manual"):
        if references := getattr(named, kind):
            parts.append(f"{kind}={_axes(mesh, references)}")
    return ", ".join(parts)


def proto_options(instruction: bytes, opcode: str) -> Iterator[tuple[str, str]]:
    """The options that `Attributes` does not hold."""
    proto = HLO["Options"].FromString(instruction)
    if proto.channel_id:
        yield "channel_id", str(proto.channel_id)
    yield from _collective(proto)
    yield from _windowed(proto)
    yield from _indexing(proto)
    if opcode == "compare":
        yield "direction", proto.direction
    elif opcode == "fft":
        yield "fft_type", _FFT_TYPES.get(proto.fft_type, "FFT")
        yield "fft_length", braces(proto.fft_length)
    elif opcode == "reduce-precision":
        yield "exponent_bits", str(proto.exponent_bits)
        yield "mantissa_bits", str(proto.mantissa_bits)
    elif opcode == "topk":
        yield "k", str(proto.k)
        yield "largest", str(proto.largest).lower()
    elif opcode == "ragged-dot":
        for side in ("lhs_batch", "lhs_contracting", "rhs_batch", "rhs_contracting"):
            if dims := getattr(proto.ragged.dot, side):
                yield f"{side}_dims", braces(dims)
        yield "lhs_ragged_dims", braces(proto.ragged.lhs_ragged_dims)
        yield "rhs_group_dims", braces(proto.ragged.rhs_group_dims)
    for flag in ("left_side", "lower", "unit_diagonal"):
        if getattr(proto.solve, flag) or (flag == "lower" and proto.cholesky.lower):
            yield flag, "true"
    if proto.solve.transpose_a in _TRANSPOSES:
        yield "transpose_a", _TRANSPOSES[proto.solve.transpose_a]
    if any(proto.precision.operands):
        yield "operand_precision", braces(_PRECISIONS.get(p, p) for p in proto.precision.operands)
    if algorithm := proto.precision.algorithm:
        yield "algorithm", ALGORITHMS.get(algorithm, str(algorithm))
    yield from ((flag, "true") for flag in _FLAGS if getattr(proto, flag))
    if proto.api_version in _APIS:
        yield "api_version", f"API_VERSION_{_APIS[proto.api_version]}"
    if entries := sorted((e.key, e.value.decode(errors="replace")) for e in proto.frontend.entries):
        yield "frontend_attributes", braces(f"{key}={quoted(value)}" for key, value in entries)


_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)}
_ESCAPES.update({9: "\\t", 10: "\\n", 13: "\\r", 34: '\\"', 92: "\\\\"})


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _collective(proto: Any) -> Iterator[tuple[str, str]]:
    iota = proto.iota_groups if proto.HasField("iota_groups") else proto.device_list.iota
    if iota.groups:
        yield "replica_groups", f"[{iota.groups},{iota.size}]{_iota(iota.reshape, iota.transpose)}"
    elif proto.HasField("mesh_groups"):
        mesh = proto.mesh_groups.mesh
        yield "replica_groups", f"{_mesh(mesh)} {_axes(mesh, proto.mesh_groups.axes)}"
    elif groups := proto.device_list.groups or proto.replica_groups:
        yield "replica_groups", braces(braces(group.values) for group in groups)
    if proto.pairs:
        yield "source_target_pairs", braces(braces((p.source, p.target)) for p in proto.pairs)


def _windowed(proto: Any) -> Iterator[tuple[str, str]]:
    if dims := proto.window.dims:
        parts = {"size": [str(dim.size) for dim in dims]}
        if any(dim.stride != 1 for dim in dims):
            parts["stride"] = [str(dim.stride) for dim in dims]
        if any(dim.low or dim.high for dim in dims):
            parts["pad"] = [f"{dim.low}_{dim.high}" for dim in dims]
        for name, usual in (("lhs_dilate", 1), ("rhs_dilate", 1), ("rhs_reversal", 0)):
            if any(getattr(dim, name) != usual for dim in dims):
                parts[name] = [str(int(getattr(dim, name))) for dim in dims]
        yield "window", "{" + " ".join(f"{k}={'x'.join(v)}" for k, v in parts.items()) + "}"
    if proto.HasField("convolution"):
        dims = proto.convolution
        lhs = _labels(dims.input, {dims.input_batch: "b", dims.input_feature: "f"})
        rhs = _labels(dims.kernel, {dims.kernel_in: "i", dims.kernel_out: "o"})
        out = _labels(dims.output, {dims.output_batch: "b", dims.output_feature: "f"})
        yield "dim_labels", f"{lhs}_{rhs}->{out}"
    for name in ("feature_group_count", "batch_group_count"):
        if getattr(proto, name) > 1:
            yield name, str(getattr(proto, name))


def _labels(spatial: Sequence[int], named: dict[int, str]) -> str:
    labels = named | {axis: str(number) for number, axis in enumerate(spatial)}
    return "".join(labels[axis] for axis in sorted(labels))


def _indexing(proto: Any) -> Iterator[tuple[str, str]]:
    if slices := proto.slices:
        strided = any(each.stride != 1 for each in slices)
        cuts = (f"[{s.start}:{s.limit}" + (f":{s.stride}]" if strided else "]") for s in slices)
        yield "slice", f"{{{', '.join(cuts)}}}"
    if dims := proto.padding.dims:
        inner = any(dim.interior for dim in dims)
        pads = (f"{d.low}_{d.high}" + (f"_{d.interior}" if inner else "") for d in dims)
        yield "padding", "x".join(pads)
    for kind in ("gather", "scatter"):
        if proto.HasField(kind):
            numbers = getattr(proto, kind)
            names = [field.name for field in numbers.DESCRIPTOR.fields]
            for name in names[:3] + [name for name in names[4:] if getattr(numbers, name)]:
                yield name, braces(getattr(numbers, name))
            yield "index_vector_dim", str(numbers.index_vector_dim)
    for name in ("slice_sizes", "dynamic_slice_sizes"):
        if sizes := getattr(proto, name):
            yield name, braces(sizes)
