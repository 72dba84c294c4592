"""Short programs whose work is known. They are run as a user's file would be: see `bench.py`.

Each builder takes a scale, 1 for a CPU and 8 for an accelerator, at which a call takes several
milliseconds or more. A comment that ends a line with `hot` marks where the work is.
"""

import importlib.util
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

TURNS = 12
SLEEP_US = 50_000


class Known(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    flops: int | None = None
    """Of its matrix products or convolutions, counted by hand."""


def _noise(*shape: int, dtype: Any = np.float32) -> Any:
    values = np.random.default_rng(0).standard_normal(shape, np.float32) / shape[-1] ** 0.5
    return jax.device_put(values.astype(dtype))


def training_step(scale: int) -> Known:
    batch, width, depth = 1024 * scale, 512 * scale, 3

    def loss(weights: Any, x: Any) -> Any:
        for w in weights:
            x = jnp.tanh(x @ w)  # hot
        return jnp.mean(x**2)

    def step(weights: Any, x: Any) -> Any:
        gradients = jax.grad(loss)(weights, x)
        return [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)]

    # Three products for each layer, except that the input needs no gradient.
    flops = (3 * depth - 1) * 2 * batch * width * width
    return Known(step, ([_noise(width, width) for _ in range(depth)], _noise(batch, width)), flops)


def loop(scale: int) -> Known:
    side = 512 * scale

    def turns(x: Any, w: Any) -> Any:
        def turn(_: Any, h: Any) -> Any:
            return jnp.tanh(h @ w)  # hot

        return jax.lax.fori_loop(0, TURNS, turn, x)

    return Known(turns, (_noise(side, side), _noise(side, side)), TURNS * 2 * side**3)


def convolution(scale: int) -> Known:
    batch, side, channels = 16 * scale, 66, 32 * scale

    def convolve(x: Any, kernel: Any) -> Any:
        order = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "VALID", None, None, order)  # hot

    args = _noise(batch, side, side, channels), _noise(3, 3, channels, channels)
    return Known(convolve, args, 2 * batch * (side - 2) ** 2 * 9 * channels**2)


def cudnn_attention(scale: int) -> Known:
    batch, length, heads, width = 2, 1024 * scale, 16, 64

    def attend(q: Any) -> Any:
        return jax.nn.dot_product_attention(q, q, q, implementation="cudnn")  # hot

    flops = 4 * batch * heads * length**2 * width
    return Known(attend, (_noise(batch, length, heads, width, dtype=jnp.bfloat16),), flops)


def solvers(scale: int) -> Known:
    side = 512 if scale == 1 else 1024

    def solve(a: Any, b: Any) -> Any:
        factor = jnp.linalg.cholesky(a)
        return jnp.linalg.eigh(a)[0], factor, jnp.linalg.solve(a, b)  # hot

    root = np.asarray(_noise(side, side))
    return Known(solve, (jax.device_put(root @ root.T + np.eye(side, dtype="f4")), _noise(side, 4)))


def callback(scale: int) -> Known:
    def nap(x: Any) -> Any:
        time.sleep(SLEEP_US / 1e6)
        return np.asarray(x)

    def calling(x: Any) -> Any:
        return jax.pure_callback(nap, jax.ShapeDtypeStruct(x.shape, x.dtype), x) + 1  # hot

    return Known(calling, (_noise(8),))


def pallas_kernel(scale: int) -> Known:
    """Through Triton on a GPU, if this JAX has it, and through the interpreter on a CPU."""
    from jax.experimental import pallas

    x, options = _noise(2**14 * scale**4), dict[str, Any](interpret=scale == 1)
    if jax.default_backend() == "gpu" and importlib.util.find_spec(f"{pallas.__name__}.triton"):
        from jax.experimental.pallas import triton

        options["compiler_params"] = triton.CompilerParams()

    def kernel(source: Any, result: Any) -> None:
        result[...] = jax.lax.fori_loop(0, 200, lambda _, v: jnp.sin(v) + 1, source[...])  # hot

    def launch(x: Any) -> Any:
        block = pallas.BlockSpec((1024,), lambda i: (i,))
        options.update(grid=(x.size // 1024,), in_specs=[block], out_specs=block)
        shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return pallas.pallas_call(kernel, shape, **options)(x)  # hot

    return Known(launch, (x,))


def all_reduce(scale: int) -> Known:
    """Each device multiplies its part of the rows, and the parts are added up."""
    devices, side = jax.local_devices(), 512 * scale

    def gram(x: Any) -> Any:
        return x.T @ x  # hot

    rows = NamedSharding(Mesh(np.array(devices), "rows"), PartitionSpec("rows"))
    x = jax.device_put(_noise(2 * side * len(devices), side), rows)
    return Known(gram, (x,), 2 * 2 * side**3)


def outer_product(side: int) -> Known:
    def outer(v: Any) -> Any:
        return v[:, None] * v[None, :]  # hot

    return Known(outer, (jnp.ones(side, "float32"),))


def with_scratch(side: int) -> Known:
    """Needs a temporary that is as large as its result."""

    def mirrored(v: Any) -> Any:
        square = jax.lax.optimization_barrier(v[:, None] * v[None, :])
        return square + square.T  # hot

    return Known(mirrored, (jnp.ones(side, "float32"),))
