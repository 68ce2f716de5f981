"""An op's result against its reference, within the tolerance that its family has."""

import numpy as np

import tinsmith as ts
from support import assert_close, assert_same, is_float, random, references, run_op


def assert_product(got, a, b, c=0.0, alpha=1.0, beta=1.0):
    expected, scale = references.product(a, b, c, alpha, beta)
    assert_close(got, expected, scale=scale)


def check_normalize(name, x, layout="contiguous", **options):
    expected, scale = references.normalize(name, x, **options)
    assert_close(run_op(getattr(ts, name), [x], layout, **options), expected, scale=scale)


def check_reduce(name, x, axis, layout="contiguous", keepdims=False):
    got = run_op(getattr(ts, name), [x], layout, axis=axis, keepdims=keepdims)
    expected = references.reduce(name, x, axis, keepdims)
    if name in ("min", "max"):
        assert_same(got, expected.astype(x.dtype))
    elif not is_float(expected.dtype):
        assert_same(got, expected)
    elif name == "prod":
        # Each factor adds a rounding, and they add up like a random walk.
        assert_close(got, expected, steps=2 * (x.size / got.size) ** 0.5)
    else:
        assert got.dtype == (x.dtype if is_float(x.dtype) else np.float32)
        assert_close(
            got,
            expected,
            scale=references.reduce(name, np.abs(x.astype(np.float64)), axis, keepdims),
        )


def check_rope(
    x, table_shape, table_dtype="float32", memory="contiguous", positions=None, **options
):
    cos, sin = random(table_shape, table_dtype, 1), random(table_shape, table_dtype, 2)

    def rope(x, cos, sin, positions=None, **out):
        return ts.rope(x, cos, sin, positions=positions, **options, **out)

    got = run_op(rope, [x, cos, sin] + ([] if positions is None else [positions]), memory)
    expected, scale = references.rope(x, cos, sin, positions=positions, **options)
    assert_close(got, expected, steps=1, scale=scale)
