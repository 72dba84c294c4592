"""The calls that XLA and JAX make to cuBLAS, cuDNN, cuSPARSE and CUB, and to their ROCm twins."""

import math
import re
from typing import Any

from jaxinspect._analysis.custom_calls.call import Call, Description
from jaxinspect._analysis.custom_calls.solvers import describe_tridiagonal
from jaxinspect._analysis.hlo.arithmetic import complex_factor, convolution_flops
from jaxinspect._formats.hlo.to_text import options

_ON_ROCM = {"cuBLAS": "rocBLAS", "cuBLASLt": "hipBLASLt", "cuDNN": "MIOpen", "CUB": "hipCUB"}
"""The HLO of a ROCm program keeps NVIDIA's names."""


def _home(call: Call, library: str) -> str:
    return _ON_ROCM[library] if call.platform == "rocm" else library


def xla_library_name(call: Call) -> tuple[str, str] | None:
    """The library and routine of a target such as `__cudnn$convForward`."""
    homes = {"__cublas": "cuBLAS", "__cudnn": "cuDNN", "__cub": "CUB"}
    prefix, _, routine = call.target.partition("$")
    return (_home(call, homes[prefix]), routine) if prefix in homes else None


def _chosen(config: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: config[key] for key in keys if config.get(key) not in (None, "", 0, "0", False)}


def _axes(numbers: dict[str, Any], key: str) -> list[int]:
    return [int(each) for each in numbers.get(f"{key}_dimensions", [])]


def describe_gemm(call: Call) -> Description | None:
    if not call.target.startswith(("__cublas$gemm", "__cublas$lt$matmul")):
        return None
    config = call.config.get("gemm_backend_config", call.config)
    lhs, rhs = call.operands[:2]
    if numbers := config.get("dot_dimension_numbers"):
        k = math.prod(lhs.dims[axis] for axis in _axes(numbers, "lhs_contracting"))
        batch = math.prod(lhs.dims[axis] for axis in _axes(numbers, "lhs_batch"))
    else:  # XLA can print a module without its backend configs.
        *outer, rows, _ = call.results[0].dims
        batch = math.prod(outer)
        k = lhs.count // (batch * rows)
    m, n = (each.count // max(k * batch, 1) for each in (lhs, rhs))
    shown = _chosen(config, "beta", "selected_algorithm")
    about = "Matrix product"
    if (epilogue := str(config.get("epilogue", "DEFAULT"))) != "DEFAULT":
        shown["epilogue"] = epilogue
        about += f", with {epilogue.removesuffix('_AUX').lower().replace('_', ' and ')} fused in"
    if config.get("alpha_real", 1) != 1:
        shown["alpha"] = config["alpha_real"]
    precision = config.get("precision_config", {}).get("operand_precision", [])
    if set(precision) - {"DEFAULT"}:
        shown["precision"] = precision
    return Description(
        library=_home(call, "cuBLASLt" if "$lt$" in call.target else "cuBLAS"),
        routine="gemm",
        description=about,
        dtype=lhs.dtype,
        sizes={"m": m, "n": n, "k": k},
        batch=batch,
        looped=False if batch > 1 else None,
        config=shown,
        workspace_bytes=call.scratch_bytes,
        flops=2 * batch * m * n * k * complex_factor(lhs.dtype),
    )


def describe_grouped_gemm(call: Call) -> Description | None:
    """`jax.lax.ragged_dot`. The groups divide one axis of the left operand among them, so each of
    its elements meets n elements of the right one, as in a plain product."""
    if call.target != "__cublas$lt$groupedMatmul":
        return None
    config = call.config["grouped_gemm_backend_config"]["ragged_dot_dimension_numbers"]
    numbers, (lhs, rhs, group_sizes) = config["dot_dimension_numbers"], call.operands[:3]
    k = math.prod(lhs.dims[axis] for axis in _axes(numbers, "lhs_contracting"))
    batch = math.prod(lhs.dims[axis] for axis in _axes(numbers, "lhs_batch"))
    matrices = math.prod(rhs.dims[axis] for axis in _axes(config, "rhs_group"))
    m, n = lhs.count // (k * batch), rhs.count // (k * batch * matrices)
    return Description(
        library=_home(call, "cuBLASLt"),
        routine="grouped_gemm",
        description="Matrix products of groups of different sizes",
        dtype=lhs.dtype,
        sizes={"m": m, "n": n, "k": k, "groups": group_sizes.dims[-1]},
        batch=batch,
        looped=False if batch > 1 else None,
        workspace_bytes=call.scratch_bytes,
        flops=2 * batch * m * n * k,
    )


def describe_block_scaled_dot(call: Call) -> Description | None:
    """`jax.nn.scaled_matmul`. Both operands have the contracted axis last, and so do the scales."""
    if call.target != "__cudnn$blockScaledDot":
        return None
    lhs, rhs = call.operands[:2]
    (*outer, m, k), n = lhs.dims, rhs.dims[-2]
    batch = math.prod(outer)
    return Description(
        library=_home(call, "cuDNN"),
        routine="block_scaled_dot",
        description="Matrix product of operands with a scale for each block",
        dtype=lhs.dtype,
        sizes={"m": m, "n": n, "k": k},
        batch=batch,
        looped=False if batch > 1 else None,
        config=_chosen(call.config.get("block_scaled_dot_backend_config", {}), "block_size"),
        workspace_bytes=call.scratch_bytes,
        flops=2 * batch * m * n * k,
    )


_LSTM_BIASES = 8
"""For each hidden unit of a layer and direction: four gates, with two each."""


def describe_lstm(call: Call) -> Description | None:
    """`jax.experimental.rnn.lstm`. Each weight is used once for each step of each sequence, and
    twice going backwards. The count takes every sequence to have the full length."""
    match = re.fullmatch(r"(cu|hip)dnn_rnn(_bwd)?(?:_ffi)?", call.target)
    if not match:
        return None
    backward = bool(match[2])
    x, state, _, weights = call.operands[3:7] if backward else call.operands[:4]
    (batch, steps, inputs), (layers, _, hidden) = x.dims, state.dims
    directions = (call.operands if backward else call.results)[0].dims[-1] // hidden
    in_matrices = weights.count - _LSTM_BIASES * hidden * layers
    return Description(
        library="cuDNN" if match[1] == "cu" else "MIOpen",
        routine="lstm_backward" if backward else "lstm",
        description="Gradient of an LSTM" if backward else "LSTM over whole sequences",
        dtype=x.dtype,
        sizes={"steps": steps, "in": inputs, "hidden": hidden, "layers": layers // directions},
        batch=batch,
        config={"bidirectional": True} if directions == 2 else {},
        workspace_bytes=call.results[4 if backward else 3].size_bytes,
        flops=(4 if backward else 2) * batch * steps * in_matrices,
        estimated=True,
    )


_CONVOLUTIONS = {
    "Forward": "Convolution",
    "ForwardGraph": "Convolution, with elementwise ops fused in",
    "BiasActivationForward": "Convolution, with its bias and activation fused in",
    "BackwardInput": "Gradient of a convolution with respect to its input",
    "BackwardFilter": "Gradient of a convolution with respect to its filter",
}


def describe_convolution(call: Call) -> Description | None:
    kind = call.target.removeprefix("__cudnn$conv")
    if kind == call.target or kind not in _CONVOLUTIONS:
        return None
    # The window and labels are always those of the forward convolution.
    (first, second), result = call.operands[:2], call.results[0]
    image, kernel, output = {
        "BackwardInput": (result, second, first),
        "BackwardFilter": (first, result, second),
    }.get(kind, (first, second, result))
    given = options(call.instruction)
    image_labels, _, output_labels = re.split("_|->", given["dim_labels"])
    config = call.config.get("cudnn_conv_backend_config", call.config)
    shown: dict[str, Any] = {
        key: given[key] for key in ("window", "dim_labels", "feature_group_count") if key in given
    }
    if config.get("activation_mode", "kNone") != "kNone":
        shown["activation"] = config["activation_mode"]
    return Description(
        library=_home(call, "cuDNN"),
        routine=f"conv{kind}",
        description=_CONVOLUTIONS[kind],
        dtype=first.dtype,
        sizes={
            "in": image.dims[image_labels.index("f")],
            "out": output.dims[output_labels.index("f")],
        },
        batch=image.dims[image_labels.index("b")],
        config=shown | _chosen(config.get("algorithm", {}), "algo_id"),
        workspace_bytes=call.scratch_bytes,
        flops=convolution_flops(image, kernel, output, given),
    )


def _attention(
    call: Call,
    library: str,
    batch: int,
    sizes: dict[str, int],
    config: dict[str, Any],
    causal: bool,
) -> Description:
    """Two products forwards. Backwards there are five, since the scores are computed again."""
    backward = "backward" in call.target.lower()
    products = 2 * batch * sizes["heads"] * sizes["queries"] * sizes["keys"] * sizes["depth"]
    return Description(
        library=library,
        routine="attention_backward" if backward else "attention",
        description="Gradient of fused attention" if backward else "Fused (flash) attention",
        dtype=call.operands[0].dtype,
        sizes=sizes,
        batch=batch,
        config=config,
        workspace_bytes=call.scratch_bytes,
        flops=products * (5 if backward else 2) // (2 if causal else 1),
        estimated=True,
    )


def describe_attention(call: Call) -> Description | None:
    if call.target.startswith("__cudnn$fmha"):
        config = call.config["cudnn_fmha_backend_config"]
        batch, heads, queries, keys = map(int, config["intermediate_tensor_shape"]["dimensions"])
        sizes = {"heads": heads, "queries": queries, "keys": keys}
        sizes["depth"] = call.operands[0].dims[-1]
        shown = _chosen(config, "mask_type", "fmha_scale", "dropout_rate", "sliding_window_length")
        causal = "CAUSAL" in str(config.get("mask_type"))
        return _attention(call, _home(call, "cuDNN"), batch, sizes, shown, causal)
    if call.target.startswith("te_fused_attn"):
        config = call.config
        names = {"heads": "attn_heads", "queries": "q_max_seqlen", "keys": "kv_max_seqlen"}
        sizes = {name: int(config[key]) for name, key in names.items()}
        sizes["depth"] = int(config.get("qk_head_dim") or config["head_dim"])
        causal = config.get("mask_type") in (2, 3, 4, 5)
        shown = {"causal": causal} | _chosen(config, "scaling_factor", "dropout_probability")
        batch = int(config["input_batch"])
        return _attention(call, "Transformer Engine", batch, sizes, shown, causal)
    return None


_SPARSE = {
    "matvec": "Product of a sparse matrix and a vector",
    "matmat": "Product of a sparse and a dense matrix",
    "todense": "A sparse matrix made dense",
    "fromdense": "A dense matrix made sparse",
    "csrlsvqr": "Solve of a sparse system, by QR factorization",
}


def describe_sparse(call: Call) -> Description | None:
    match = re.fullmatch(r"(cu|hip)(sparse|solver)_(\w+?)(?:_f32|_f64)?(?:_ffi)?", call.target)
    if not match:
        return None
    library, routine = match[1] + match[2].upper(), match[3]
    kind = routine.rpartition("_")[2]
    if routine.startswith("gtsv"):
        return describe_tridiagonal(call, library, routine)
    if kind not in _SPARSE:
        return None
    values, result = call.results[0] if kind == "fromdense" else call.operands[0], call.results[0]
    columns = result.dims[-1] if kind == "matmat" else 1
    counts = {"matvec": 2, "matmat": 2, "todense": 0, "fromdense": 0}
    return Description(
        library=library,
        routine=routine,
        description=_SPARSE[kind],
        dtype=values.dtype,
        sizes={"nonzeros": values.count},
        workspace_bytes=call.scratch_bytes,
        flops=counts[kind] * values.count * columns if kind in counts else None,
    )


def describe_cub(call: Call) -> Description | None:
    if not call.target.startswith(("__cub$", "xla.gpu.ext.cub_")):
        return None
    keys, sorts = call.operands[0], "sort" in call.target.lower()
    return Description(
        library=_home(call, "CUB"),
        routine="radix_sort" if sorts else "scan",
        description="Radix sort" if sorts else "Prefix sum",
        dtype=keys.dtype,
        sizes={"n": keys.dims[-1]},
        batch=math.prod(keys.dims[:-1]),
        config=_chosen(call.config, "descending"),
        workspace_bytes=call.scratch_bytes,
        flops=0 if sorts else keys.count,
    )
