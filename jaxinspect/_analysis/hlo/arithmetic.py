"""Operation counts of matrix products and convolutions. A multiply-add is two operations."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from jaxinspect._formats.hlo.syntax import numbers
from jaxinspect._model.shape import Shape

_LONGEST_WINDOW = 2**20


def complex_factor(dtype: str) -> int:
    """A complex multiply-add is four real ones."""
    return 4 if dtype.startswith("c") else 1


def dot_flops(lhs: Shape, result: Shape, contracting: Sequence[int]) -> int:
    depth = math.prod(lhs.dims[axis] for axis in contracting)
    return 2 * result.count * depth * complex_factor(result.dtype)


def window(options: Mapping[str, str]) -> dict[str, list[tuple[int, ...]]]:
    """For `size`, `stride`, `pad` and the dilations, the numbers of each spatial axis."""
    parts = re.findall(r"(\w+)=([^\s}]+)", options.get("window", ""))
    return {key: [numbers(axis) for axis in value.split("x")] for key, value in parts}


def window_size(options: Mapping[str, str]) -> int:
    return math.prod(axis[0] for axis in window(options).get("size", []))


def convolution_flops(
    image: Shape, kernel: Shape, result: Shape, options: Mapping[str, str]
) -> int:
    """Products with padding, or with the holes of a dilated input, are not counted."""
    image_labels, kernel_labels, result_labels = re.split("_|->", options["dim_labels"])
    given = window(options)
    taps = 1
    for axis, (size,) in enumerate(given.get("size", [])):
        stride, low, holes, spacing = (
            given[key][axis][0] if key in given else usual
            for key, usual in (("stride", 1), ("pad", 0), ("lhs_dilate", 1), ("rhs_dilate", 1))
        )
        inputs = image.dims[image_labels.index(str(axis))]
        outputs = result.dims[result_labels.index(str(axis))]
        taps *= _valid_taps(inputs, outputs, size, stride, low, holes, spacing)
    batch, features = (result.dims[result_labels.index(label)] for label in "bf")
    # cuDNN's vectorised layouts put part of the input features on an axis labelled `?`.
    depth = math.prod(
        n for n, label in zip(kernel.dims, kernel_labels, strict=True) if label in "i?"
    )
    return 2 * batch * features * depth * taps * complex_factor(result.dtype)


def _valid_taps(
    inputs: int, outputs: int, size: int, stride: int, low: int, holes: int, spacing: int
) -> int:
    """The pairs of output and kernel positions, on one axis, that meet a real input."""
    if size > _LONGEST_WINDOW or max(inputs, outputs, stride, abs(low), holes, spacing) > 2**30:
        return outputs * size
    if min(stride, holes) < 1:
        raise ValueError("a window's stride or dilation is not positive")
    offset = np.arange(size) * spacing - low
    first = np.maximum(-(offset // stride), 0)
    last = np.minimum(((inputs - 1) * holes - offset) // stride, outputs - 1)
    period = holes // math.gcd(stride, holes)
    total = 0
    for phase in range(min(period, outputs, 4096)):
        hits = (phase * stride + offset) % holes == 0
        counts = (last - phase) // period - (first - 1 - phase) // period
        total += int(np.maximum(counts, 0)[hits].sum())
    return total
