import operator

import numpy as np
import pytest

import tinsmith as ts
from support import (
    ARITHMETIC,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    ONE_OF_EACH_WIDTH,
    assert_close,
    assert_same,
    each,
    exact,
    is_float,
    numpy_dtype,
    place,
    random,
    references,
    run_op,
)
from support.references import COMPARISONS, EXACT_BINARY, EXACT_UNARY, FUNCTIONS, TINY

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    1e-5,
    0.49,
    0.51,
    20,
    -20,
    88.5,
    -87,
    100,
    -110,
    6e4,
    np.inf,
    -np.inf,
    np.nan,
]


def samples(dtype, seed=0):
    """Ordinary and special values. Two seeds give every pairing of the special ones."""
    if is_float(dtype):
        special = np.array(SPECIAL).astype(numpy_dtype(dtype))
    else:
        special = np.array(
            [0, 1] if dtype == "bool" else [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype
        )
    paired = np.tile(special, len(special)) if seed else np.repeat(special, len(special))
    return np.concatenate([paired, random((1003,), dtype, seed, scale=4)])


@each("dtype", FLOATS)
@each("name", FUNCTIONS)
def test_functions(device, dtype, name):
    x = samples(dtype)
    assert_close(run_op(getattr(ts, name), [x]), FUNCTIONS[name](exact(x)))


@each("name", FUNCTIONS)
def test_functions_over_all_exponents(device, name):
    x = random((20000,), "uint32").view(np.float32)
    x = x[np.abs(x) >= 2.0**-126]
    assert_close(getattr(ts, name)(place(x)), FUNCTIONS[name](exact(x)))


@each("dtype", FLOATS)
def test_gates(device, dtype):
    x, up = samples(dtype), samples(dtype, 1)
    expected, scale = references.silu(x)
    assert_close(ts.silu(place(x)), expected, scale=scale)
    gated, plain = expected * exact(up), np.isfinite(exact(up))
    assert_close(
        ts.swiglu(place(x), place(up)).numpy()[plain], gated[plain], scale=abs(gated[plain]) + TINY
    )
    for approximate in ("none", "tanh"):
        expected, scale = references.gelu(x, approximate)
        assert_close(ts.gelu(place(x), approximate=approximate), expected, scale=scale)


@each("dtype", INTEGERS + FLOATS)
def test_exact_unary(device, dtype):
    x = samples(dtype)
    for name, function in EXACT_UNARY.items():
        assert_same(run_op(getattr(ts, name), [x]), function(exact(x)).astype(x.dtype))


@each("dtype", ARITHMETIC)
def test_exact_binary(device, dtype):
    x, y = samples(dtype), samples(dtype, 1)
    for name in EXACT_BINARY:
        if (name, dtype) != ("subtract", "bool"):
            expected = getattr(np, name)(exact(x), exact(y)).astype(x.dtype)
            assert_same(run_op(getattr(ts, name), [x, y]), expected)
    for name in COMPARISONS:
        assert_same(run_op(getattr(ts, name), [x, y]), getattr(np, name)(exact(x), exact(y)))


@each("dtype", [*FLOATS, "int32"])
def test_divide(device, dtype):
    x, y = samples(dtype), samples(dtype, 1)
    quotient = run_op(ts.divide, [x, y])
    assert quotient.dtype.name == (dtype if is_float(dtype) else "float32")
    assert_close(quotient, exact(x) / exact(y))


@each("dtype", ARITHMETIC)
def test_clip(device, dtype):
    x, low, high = samples(dtype), samples(dtype, 1), np.roll(samples(dtype, 1), 7)
    expected = np.minimum(np.maximum(exact(x), exact(low)), exact(high)).astype(x.dtype)
    assert_same(run_op(ts.clip, [x, low, high]), expected)


def test_clip_with_missing_bounds(device):
    x = ts.asarray([-3, 0, 100], dtype=ts.int8)
    assert ts.clip(x, -1, None).tolist() == [-1, 0, 100]
    assert ts.clip(x, None, 5).tolist() == [-3, 0, 5]
    assert ts.clip(x, None, None).tolist() == [-3, 0, 100]
    assert ts.clip(x, -1000, 1000).tolist() == [-3, 0, 100]


def test_logic(device):
    x, y = random((77,), "bool"), random((77,), "bool", 1)
    a, b = place(x), place(y)
    for got, expected in [(a & b, x & y), (a | b, x | y), (a ^ b, x ^ y), (~a, ~x), (abs(a), x)]:
        assert_same(got, expected)


BROADCASTS = [
    ((), (5,)),
    ((7, 1), (1, 9)),
    ((40, 64), (64,)),
    ((40, 64), (40, 1)),
    ((300, 3), (3,)),
    ((2, 1, 3, 33), (5, 1, 1)),
    ((0, 4), (1, 4)),
]


@each("dtype", ["float32", "bfloat16", "int8"])
@each("layout", LAYOUTS)
def test_broadcasting(device, dtype, layout):
    for x_shape, y_shape in BROADCASTS:
        x, y = random(x_shape, dtype), random(y_shape, dtype, 1)
        expected = np.asarray(exact(x) - exact(y)).astype(x.dtype)
        assert_same(run_op(ts.subtract, [x, y], layout), expected)
        assert_same(run_op(ts.less, [y, x], layout, "contiguous"), exact(y) < exact(x))


@each("dtype", ONE_OF_EACH_WIDTH)
@each("layout", LAYOUTS)
def test_where(device, dtype, layout):
    for shapes in [[(6, 35)] * 3, [(4, 1, 1), (5, 1), (33,)], [(9, 16), (), (16,)], [(), (3,), ()]]:
        cond, x, y = (
            random(shapes[0], "bool"),
            random(shapes[1], dtype),
            random(shapes[2], dtype, 1),
        )
        assert_same(run_op(ts.where, [cond, x, y], layout), np.where(cond, x, y))


def test_where_with_scalars(device):
    cond, x = random((50,), "bool"), random((50,), "float16")
    assert_same(ts.where(place(cond), place(x), -np.inf), np.where(cond, x, np.float16(-np.inf)))
    assert_same(ts.where(place(cond), 1, 2.5), np.where(cond, 1, 2.5).astype(np.float32))
    assert_same(ts.where(False, 0, place(x)), x)
    assert ts.where([2, 0], [1, 2], [3, 4]).tolist() == [1, 4]


def test_scalars_are_not_rounded_before_arithmetic(device):
    x = ts.asarray([1e-3, 0.1], dtype=ts.float16)
    assert_close(x * 1e5, exact(x) * 1e5)
    assert_close(1 / x, 1 / exact(x))
    assert (x == 0.1).tolist() == [False, True]


def test_comparisons_with_integers_out_of_range(device):
    x = np.array([0, 200], np.uint8)
    for name in COMPARISONS:
        for bound in (-1, 256):
            assert_same(getattr(ts, name)(place(x), bound), getattr(np, name)(x.astype(int), bound))
            assert_same(getattr(ts, name)(bound, place(x)), getattr(np, name)(bound, x.astype(int)))


@each("dtype", ["bool", "uint8", "int32", "int64", "uint64"])
def test_integers_are_compared_with_a_float_scalar_exactly(device, dtype):
    wanted = [0, 1, -1, -2, 255, 2**24 + 1, 1_700_000_000, 1_700_000_001, 2**53 + 1, 2**63 + 1]
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = [low, high, *(value for value in wanted if low <= value <= high)]
    x = place(np.array(values, dtype))
    reals = [-0.0, 0.5, -1.5, 1 + 1e-12, 255.5, 1.7e9, 2.0**24, 2.0**53, 2.0**63, -(2.0**63)]
    for real in [*reals, 2.0**64, 1e300, np.inf, -np.inf, np.nan]:
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            compare = getattr(operator, name)  # Python's is exact.
            assert compare(x, real).tolist() == [compare(n, real) for n in values], (name, real)
        for name in COMPARISONS:
            expected = getattr(np, name)(np.array(real, object), np.array(values, object))
            assert getattr(ts, name)(real, x).tolist() == expected.tolist(), (name, real)


def test_out_may_overlap_the_inputs(device):
    x = random((60, 60))
    for pick in [
        lambda t: t,
        lambda t: t.T,
        lambda t: t[::-1],
        lambda t: t[3],
        lambda t: t[:, 5:6],
    ]:
        t = ts.asarray(x, copy=True)
        assert_same(ts.add(t, pick(t), out=t), x + pick(x))


def test_integers_and_lists_are_not_rounded_before_arithmetic(device):
    x = ts.asarray([4000, 2048], dtype=ts.float16)
    for count in (ts.asarray([70000, 2049]), [70000.0, 2049]):
        assert_close(x / count, [4000 / 70000, 2048 / 2049])
        assert_close(count - x * 2, [62000, -2047])
    assert (x < ts.asarray([0, 2049])).tolist() == [False, True]
