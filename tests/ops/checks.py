"""An op's result against its reference, within the tolerance that its family has."""

import ml_dtypes
import numpy as np

import tinsmith as ts
from support import EPS32, assert_close, assert_same, is_float, random, run_op
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ROWS, arity_of


def result_dtype(name, dtype):
    """Of an element-wise op that works in `dtype`."""
    row = ROWS[name]
    if not row.is_exact_for(dtype):
        return dtype if is_float(dtype) else "float32"
    found = row.result(*[np.ones(1, "int32")] * arity_of(name))
    return "bool" if found.dtype == bool else dtype


def assert_elementwise(name, got, *operands):
    """The operands are as the op reads them, but that an inexact one reads integers as floats."""
    row = ROWS[name]
    is_exact = row.is_exact_for(got.dtype.name)
    if not is_exact:
        operands = [x if is_float(x.dtype) else x.astype(np.float32) for x in operands]
    with np.errstate(all="ignore"):
        expected, scale = row.expected(*operands)
        expected = np.asarray(expected)
        computed = expected.astype(np.float32) if is_float(expected.dtype) else expected
        if not is_exact:
            assert_close(got, expected, row.steps, scale)
        else:
            assert_same(got, computed.astype(got.dtype))
    if is_float(got.dtype):
        zeros = (expected == 0) & (got == 0)
        assert_same(np.signbit(got[zeros]), np.signbit(expected[zeros]))


def assert_attended(got, q, k, v, steps=ROWS["attention"].steps, **options):
    """A GPU rounds each weight to the 16 bits that it has for the values."""
    with np.errstate(all="ignore"):
        expected, scale = ROWS["attention"].expected(q, k, v, **options)
        if got.itemsize == 2 and ts.default_device().kind != "cpu":
            sizes = np.where(np.isfinite(exact(v)), abs(exact(v)), 0)
            rounding = float(ml_dtypes.finfo(got.dtype).eps) / 2 / (steps * EPS32)
            scale = scale + rounding * ROWS["attention"].expected(q, k, sizes, **options)[0]
    assert_close(got, expected, steps, scale)


def assert_right(name, got, *operands, **options):
    expected, scale = ROWS[name].expected(*operands, **options)
    assert_close(got, expected, ROWS[name].steps, scale)


def assert_product(got, a, b, c=0.0, alpha=1.0, beta=1.0):
    assert_right("addmm", got, c, a, b, alpha=alpha, beta=beta)


def check_normalize(name, x, layout="contiguous", **options):
    assert_right(name, run_op(getattr(ts, name), [x], layout, **options), x, **options)


def check_reduce(name, x, axis, layout="contiguous", keepdims=False):
    got = run_op(getattr(ts, name), [x], layout, axis=axis, keepdims=keepdims)
    expected = ROWS[name].result(x, axis=axis, keepdims=keepdims)
    if name in ("min", "max"):
        assert_same(got, expected.astype(x.dtype))
    elif not is_float(expected.dtype):
        assert_same(got, expected)
    elif name == "prod":
        # Each factor adds a rounding, and they add up like a random walk.
        assert_close(got, expected, steps=2 * (x.size / got.size) ** 0.5)
    else:
        assert got.dtype == (x.dtype if is_float(x.dtype) else np.float32)
        sizes = ROWS[name].result(np.abs(x.astype(np.float64)), axis=axis, keepdims=keepdims)
        assert_close(got, expected, ROWS[name].steps, sizes)


def check_rope(
    x, table_shape, table_dtype="float32", memory="contiguous", positions=None, **options
):
    cos, sin = random(table_shape, table_dtype, 1), random(table_shape, table_dtype, 2)

    def rope(x, cos, sin, positions=None, **out):
        return ts.rope(x, cos, sin, positions=positions, **options, **out)

    got = run_op(rope, [x, cos, sin] + ([] if positions is None else [positions]), memory)
    assert_right("rope", got, x, cos, sin, positions=positions, **options)
