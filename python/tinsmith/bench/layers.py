"""What the layers for images and sound should give, in float64 NumPy, with channels first.

Each gives the result, and the size at which its rounding errors arise.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._numpy import Array
from .definitions import Pair


def _each_axis(x: Array, *options: Any) -> list[Array]:
    return [np.broadcast_to(option, x.ndim - 2) for option in options]


def _taps(taps: Any, places: Any, stride: Any, dilation: Any) -> Iterator[tuple[Any, Any]]:
    """Each tap of a window, and the key of what it meets in a padded image."""
    for tap in itertools.product(*map(range, taps)):
        starts = np.multiply(tap, dilation)
        yield tap, (..., *map(slice, starts, starts + np.subtract(places, 1) * stride + 1, stride))


def _padded(x: Array, before: Any, after: Any, value: float = 0) -> Array:
    return np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=value)


def _by_channel(vector: Any, x: Array) -> Any:
    return np.reshape(vector, (-1,) + (1,) * (x.ndim - 2))


def _mixed(x: Array, matrix: Array, groups: int, subscripts: str) -> Any:
    grouped = x.reshape(len(x), groups, -1, *x.shape[2:])
    mixed = np.einsum(
        subscripts, grouped, matrix.reshape(groups, -1, matrix.shape[1]), optimize=True
    )
    return mixed.reshape(len(x), -1, *x.shape[2:])


def conv(
    x: Array,
    w: Array,
    bias: Any = 0.0,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Pair:
    stride, padding, dilation = _each_axis(x, stride, padding, dilation)
    x = _padded(x, padding, padding)
    places = (np.subtract(x.shape[2:], np.subtract(w.shape[2:], 1) * dilation) - 1) // stride + 1

    def total(x: Array, w: Array, bias: Any) -> Any:
        taps = _taps(w.shape[2:], places, stride, dilation)
        terms = (_mixed(x[key], w[(..., *tap)], groups, "ngc...,goc->ngo...") for tap, key in taps)
        return sum(terms) + _by_channel(bias, x)

    return total(x, w, bias), total(abs(x), abs(w), abs(bias))


def conv_transpose(
    x: Array,
    w: Array,
    bias: Any = 0.0,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Pair:
    stride, padding, extra, dilation = _each_axis(x, stride, padding, output_padding, dilation)
    sizes = (
        np.subtract(x.shape[2:], 1) * stride + np.subtract(w.shape[2:], 1) * dilation + 1 + extra
    )

    def total(x: Array, w: Array, bias: Any) -> Any:
        sums = np.zeros((len(x), w.shape[1] * groups, *sizes)) + _by_channel(bias, x)
        for tap, key in _taps(w.shape[2:], x.shape[2:], stride, dilation):
            sums[key] += _mixed(x, w[(..., *tap)], groups, "ngc...,gco->ngo...")
        return sums[(..., *map(slice, padding, sizes - padding))]

    return total(x, w, bias), total(abs(x), abs(w), abs(bias))


def _windows(
    x: Array,
    value: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Array:
    """Along a new first axis, the taps. Those in the padding are `value`, and those past it NaN."""
    taps, stride, padding, dilation = _each_axis(
        x, kernel_size, stride or kernel_size, padding, dilation
    )
    last = (
        x.shape[2:] + 2 * padding - (taps - 1) * dilation - 1 + ceil_mode * (stride - 1)
    ) // stride
    places = last + 1 - (last * stride >= x.shape[2:] + padding) * ceil_mode
    x = _padded(_padded(x, padding, padding, value), 0 * stride, stride, value or np.nan)
    return np.stack([x[key] for _, key in _taps(taps, places, stride, dilation)])


def max_pool(x: Array, **options: Any) -> Any:
    return _windows(x, -np.inf, **options).max(0)


def avg_pool(
    x: Array, count_include_pad: bool = True, divisor_override: Any = None, **options: Any
) -> Pair:
    ones = _windows(np.ones_like(x), 0, **options)
    values = np.where(ones == 1, _windows(x, 0, **options), 0)
    count = divisor_override or (ones >= (0 if count_include_pad else 1)).sum(0)
    return values.sum(0) / count, abs(values).sum(0) / count


def group_norm(
    x: Array, weight: Any = 1.0, bias: Any = 0.0, *, num_groups: int, eps: float = 1e-5
) -> Pair:
    rows = x.reshape(len(x), num_groups, -1)
    unit = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + eps)
    unit, weight, bias = unit.reshape(x.shape), _by_channel(weight, x), _by_channel(bias, x)
    return unit * weight + bias, (abs(unit) + 1) * abs(weight) + abs(bias)


def interpolate(x: Array, size: Any, mode: str = "nearest", align_corners: bool = False) -> Pair:
    """The places are in float32, as PyTorch has them."""
    sizes = abs(x)
    for axis, wanted in enumerate(_each_axis(x, size)[0], 2):
        half = np.float32(0.5 if mode == "bilinear" and not align_corners else 0)
        ratio = np.float32((x.shape[axis] - align_corners) / max(wanted - align_corners, 1))
        places = np.maximum((np.arange(wanted, dtype=np.float32) + half) * ratio - half, 0)
        lower = np.minimum(places.astype(int), x.shape[axis] - 1)
        share = (places - lower).reshape(-1, *[1] * (x.ndim - 1 - axis)) * (mode == "bilinear")
        x, sizes = (
            each.take(lower, axis) * (1 - share) + each.take(lower + 1, axis, mode="clip") * share
            for each in (x, sizes)
        )
    return x, sizes
