"""Hand-written kernels (Triton, Pallas, Mosaic), and the helpers of JAX and XLA."""

import re
import zlib

from jaxinspect._analysis.custom_calls.call import Call, Description
from jaxinspect._formats.proto import wire

_LANGUAGES = {
    "__gpu$xla.gpu.triton": "Pallas (Triton)",
    "triton_kernel_call": "Triton",
    "mosaic_gpu": "Pallas (Mosaic GPU)",
    "tpu_custom_call": "Pallas (Mosaic TPU)",
}
_LAUNCH = ("grid_x", "grid_y", "grid_z", "num_warps", "num_stages")
_LONGEST_DESCRIPTOR = 2**24


def describe_kernel(call: Call) -> Description | None:
    library = next((v for k, v in _LANGUAGES.items() if call.target.startswith(k)), None)
    if library is None:
        return None
    config = call.config
    name = config.get("name") or config.get("kernel_name") or _triton_name(call)
    name = name or _mosaic_name(call) or _scope(call)
    flops = config.get("custom_call_config", config).get("cost_estimate", {}).get("flops")
    return Description(
        library=library,
        routine=str(name),
        description=f"The kernel {name}",
        dtype=call.results[0].dtype if call.results else None,
        config={key: config[key] for key in _LAUNCH if key in config},
        flops=None if flops is None else int(flops),
        estimated=flops is not None,
    )


def _scope(call: Call) -> str:
    """Pallas puts the kernel's name in the name stack, and XLA:TPU names the op after it."""
    scopes = call.instruction.op_name.split("/")
    if len(scopes) > 1 and scopes[-1] == "pallas_call" and "(" not in scopes[-2]:
        return scopes[-2]
    return re.sub(r"\.\d+$", "", call.instruction.name)


def _mosaic_name(call: Call) -> str | None:
    """The module is MLIR bytecode, whose string table has the function that launches the kernel."""
    module = str(call.config.get("module", ""))
    names = re.findall(r"\0(\w{1,200})_mosaic_gpu(?=\0)", module)
    return next((name for name in names if name != "stable"), None)  # That is the dialect.


def _triton_name(call: Call) -> str | None:
    """The descriptor is a compressed proto: a call, whose first field is a kernel with a name."""
    opaque = call.config.get("opaque") or call.instruction.attributes.get("backend_config", "")
    try:
        data = zlib.decompressobj().decompress(opaque.encode("latin-1"), _LONGEST_DESCRIPTOR)
        for _ in range(3):
            found = {n: data[a:b] for n, kind, a, b in wire.fields(data) if kind == wire.BYTES}
            if 1 not in found and 2 in found:  # an autotuned call, whose first field is its name
                _, _, start, end = wire.field(found[2], 0)
                return found[2][start:end].decode()
            data = found[1]
        return data.decode()
    except (zlib.error, ValueError, LookupError):
        return None


_HELPERS = (
    (
        r"xla_(?:ffi_)?(?:partitioned_)?(?:buffer_)?python_\w*callback",
        "JAX",
        "callback",
        "Call to Python",
    ),
    (r"(?:cu|cuda|hip)_threefry2x32(?:_ffi)?", "JAX", "threefry2x32", "Random bits"),
    (r"(?:Approx)?TopK|__gpu\$TopK|PartialReduce", "XLA", "top_k", "The k largest elements"),
    (r"AllocateBuffer|CreateBuffer", "XLA", "allocate", "An uninitialised buffer"),
    (r"MoveToHost|MoveToDevice", "XLA", "offload", "Transfer between host and device memory"),
    (r"AsyncCollective(?:Start|Done)", "XLA", "collective", "An end of an overlapped collective"),
    (r"ConcatBitcast|X64(?:Split\w+|Combine)", "XLA", "repack", "Joining or splitting of buffers"),
    (r"CompactWyHelper", "XLA", "larft", "Householder reflectors, combined into one block"),
    (r"InvertDiagBlocks\w+", "XLA", "trtri", "Inverse of a triangular matrix's diagonal blocks"),
    (r"__cudnn\$norm\w*", "cuDNN", "norm", "Layer normalization"),
    (r"__onednn\$matmul", "oneDNN", "gemm", "Matrix product"),
    (r"__onednn\$convolution", "oneDNN", "convolution", "Convolution"),
    (r"(?:dynamic_)?ducc_fft", "DUCC", "fft", "Fast Fourier transform"),
    (r"cpu_csr_sparse_dense_ffi", "Eigen", "csr_matmat", "Product of a sparse and a dense matrix"),
)
_NO_ARITHMETIC = ("callback", "allocate", "offload", "collective", "repack")


def describe_helper(call: Call) -> Description | None:
    for pattern, library, routine, about in _HELPERS:
        if re.fullmatch(pattern, call.target):
            flops = 0 if routine in _NO_ARITHMETIC else None
            return Description(library, routine, about, flops=flops)
    return None
