"""Inputs in awkward layouts, outputs between sentinels, and tolerances that follow from dtypes."""

import inspect
import os
import subprocess
import sys
import textwrap
import zlib

import ml_dtypes
import numpy as np
import pytest

import tinsmith as ts
from tinsmith.bench.definitions import exact

# Data movement is keyed by width.
ONE_OF_EACH_WIDTH = ["uint8", "bfloat16", "float32", "float64"]
LAYOUTS = ["contiguous", "offset", "padded", "transposed", "reversed", "stepped"]

EPS32 = float(np.finfo(np.float32).eps)
GUARD = 64


def id_of(value):
    return value.__name__ if inspect.isroutine(value) else str(value).replace(" ", "")


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=id_of)


def long(value):
    """A parameter's value that is only for --long."""
    return pytest.param(value, marks=pytest.mark.long)


def numpy_dtype(dtype):
    return np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def is_float(dtype):
    return "float" in str(dtype)


def random(shape, dtype="float32", seed=0, scale=1.0):
    """Normal floats, or integers from the dtype's whole range."""
    rng = np.random.default_rng([seed, zlib.crc32(str(shape).encode())])
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if is_float(dtype):
        return np.asarray(rng.standard_normal(shape) * scale).astype(numpy_dtype(dtype))
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def arrange(shape, layout):
    """Strides and an offset, in elements, and the size of a buffer that has room round them."""
    order = range(len(shape)) if layout == "transposed" else reversed(range(len(shape)))
    strides, stride = [0] * len(shape), 2 if layout == "stepped" else 1
    for place, axis in enumerate(order):
        strides[axis] = stride
        length = max(shape[axis], 1)
        # Padded rows stay aligned for vector loads, whatever their length.
        stride *= (length // 16 + 1) * 16 if layout == "padded" and place == 0 else length
    offset = GUARD + (layout == "offset")
    if layout == "reversed":
        strides, offset = [-step for step in strides], offset + stride - 1
    return strides, offset, stride + 2 * GUARD + 1


class Placed:
    """An array on the default device, in some layout, inside a buffer of all ones: NaN, or -1."""

    def __init__(self, values, layout):
        self.strides, self.offset, size = arrange(values.shape, layout)
        self.shape, self.dtype = values.shape, values.dtype
        self.before = np.full(size * values.itemsize, 0xFF, np.uint8).view(self.dtype)
        self.view_in(self.before)[...] = values
        self.buffer = ts.asarray(self.before, copy=True)
        self.tensor = ts.as_strided(self.buffer, self.shape, self.strides, self.offset)

    def view_in(self, buffer):
        bits = buffer.view(f"u{self.dtype.itemsize}")[self.offset :]
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(bits, self.shape, strides).view(self.dtype)

    def read(self):
        """The array now. Fails if anything round it has changed."""
        after = self.buffer.numpy(copy=True)
        values = self.view_in(after).copy()
        self.view_in(after)[...] = self.view_in(self.before)
        assert after.tobytes() == self.before.tobytes(), "memory round the tensor was written"
        return values


def place(values, layout="contiguous"):
    return Placed(np.asarray(values), layout).tensor


def run_op(op, arrays, layout="contiguous", out_layout=None, **options):
    """The op's result on inputs in one layout, written between sentinels in the same or another."""
    shaped = op(*(ts.empty(a.shape, a.dtype, device="meta") for a in arrays), **options)
    out = Placed(random(shaped.shape, shaped.dtype.name, seed=99), out_layout or layout)
    assert op(*(place(a, layout) for a in arrays), out=out.tensor, **options) is out.tensor
    return out.read()


def assert_same(actual, expected):
    """The same dtype, shape and values."""
    actual = actual.numpy() if isinstance(actual, ts.Tensor) else actual
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(exact(actual), exact(expected))


def assert_close(actual, expected, steps=4, scale=None):
    """Within `steps` of float32's at `scale`, by default each value's own size; and, for a 16-bit
    result, one rounding more. NaN and the infinities must be where the reference has them."""
    actual = actual.numpy() if isinstance(actual, ts.Tensor) else actual
    expected = np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    info = ml_dtypes.finfo(actual.dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        allowed = steps * EPS32 * np.abs(expected if scale is None else scale)
        if actual.itemsize == 2:
            allowed = allowed + float(info.eps) / 2 * np.abs(expected)
        # A GPU may flush float32's denormals.
        allowed = allowed + max(float(info.smallest_subnormal) / 2, 2.0**-124)
        got, rounded = exact(actual), exact(expected.astype(actual.dtype))
        right = np.where(
            np.isfinite(rounded),
            np.abs(got - expected) <= allowed,
            (got == rounded) | (np.isnan(got) & np.isnan(rounded)),
        )
    if not right.all():
        at = tuple(np.argwhere(~right)[0])
        pytest.fail(
            f"{(~right).sum()} of {right.size} are off; at {at}, got {got[at]!r} for "
            f"{expected[at]!r}, where {np.broadcast_to(allowed, got.shape)[at]:.3g} is allowed"
        )


def with_stdlib(source):
    return f"#include <metal_stdlib>\nusing namespace metal;\n#line 1\n{source}"


def run_python(source, *arguments, check=True, under=(), **environment):
    """Runs a script, or with None the arguments, in a new interpreter."""
    prelude = "import numpy as np, tinsmith as ts\n"
    script = [] if source is None else ["-c", prelude + textwrap.dedent(source)]
    done = subprocess.run(
        [*under, sys.executable, *script, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=900,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
