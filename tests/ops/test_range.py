"""Ops against float64 on values that are huge, tiny, infinite or a signed zero."""

import numpy as np
import pytest
from checks import assert_elementwise, check_normalize, check_reduce

import tinsmith as ts
from support import assert_close, assert_same, each, numpy_dtype, place, random
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ELEMENTWISE, FLOATS, arity_of, op_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

WIDE = ["float32", "bfloat16"]
NORMS = ["rms_norm", "layer_norm"]
# A thread, a SIMD-group, several, and slices to a row; and rows that lie side by side.
ROW_PLANS = [(8, "contiguous"), (33, "contiguous"), (384, "contiguous"), (4096, "contiguous")]
ROW_PLANS += [(65544, "contiguous"), (33, "transposed")]


def rows_at(exponents, length, dtype):
    rows = random((len(exponents), length), "float64").clip(-3.9, 3.9)
    return (rows * 2.0 ** np.c_[exponents]).astype(numpy_dtype(dtype))


@each("dtype", WIDE)
@each("name", NORMS)
def test_norms_whose_squares_overflow(device, dtype, name):
    x = np.tile([2e19, -2e19], 8).astype(numpy_dtype(dtype))
    assert_close(getattr(ts, name)(place(x)), np.sign(exact(x)))


@each("dtype", WIDE)
@each("name", NORMS)
@pytest.mark.parametrize(("length", "layout"), ROW_PLANS)
def test_norms_at_any_size(device, dtype, name, length, layout):
    exponents = [0, 100, -70, 125] if length > 5000 else [0, 30, 39, 63, 100, 125, -30, -70, -110]
    x = rows_at(exponents, length, dtype)
    x[0, length // 2 :] *= 2.0**90
    for eps in (1e-5, 0.0) if length > 5000 else (1e-5, 0.0, 1e-50, 1e60):
        check_normalize(name, x, layout, eps=eps)


@pytest.mark.parametrize(("length", "layout"), ROW_PLANS)
def test_layer_norm_of_a_constant_row_is_zero(device, length, layout):
    x = np.float32([[3.3e38], [-1.2345e30], [12345.678], [1e-30]]).repeat(length, 1)
    assert_close(ts.layer_norm(place(x, layout)), np.zeros(x.shape), scale=1)


@each("dtype", WIDE)
@each("shape", [(4,), (70000,), (300, 9), (9, 300)])
def test_sums_that_overflow_only_on_the_way(device, dtype, shape):
    x = np.full(shape, 2e38).astype(numpy_dtype(dtype))
    axis = int(np.argmax(shape))
    check_reduce("mean", x, axis)
    check_reduce("sum", x, axis)
    np.moveaxis(x, axis, 0)[shape[axis] // 2 :] *= -1
    np.moveaxis(x, axis, 0)[0] /= 2
    if dtype == "float32" or shape != (70000,):
        check_reduce("sum", x, axis)


@each("dtype", FLOATS)
def test_gates_end_at_zero(device, dtype):
    x = ts.asarray([-np.inf, -6e4], dtype=dtype)
    for got in (ts.silu(x), ts.gelu(x), ts.gelu(x, approximate="tanh"), ts.swiglu(x, 3.0)):
        assert got.tolist() == [0, 0]
    assert ts.swiglu(x[1], np.inf).item() == -np.inf


@each("dtype", FLOATS)
@each("length", [2, 700, 70000])
def test_plus_zero_is_above_minus_zero(device, dtype, length):
    for odd_one in (0, -1):
        x = np.full((2, length), -0.0, numpy_dtype(dtype))
        x[1], x[0, odd_one], x[1, odd_one] = 0.0, 0.0, -0.0
        for t, axis in [(place(x), 1), (place(x.T.copy()), 0)]:
            assert np.signbit(exact(t.max(axis))).tolist() == [False, False]
            assert np.signbit(exact(t.min(axis))).tolist() == [True, True]


@each("length", [2, 33, 4096, 65544])
def test_log_softmax_keeps_what_is_near_zero(device, length):
    x = random((5, length))
    x[:, length // 2] = [5, 12, 20, 40, 80]
    check_normalize("log_softmax", x)
    check_normalize("log_softmax", x.T[:4096], axis=0)
    assert_close(ts.log_softmax([20.0, 0.0])[0], -2.06115362e-9)


@each("name", ["softmax", "log_softmax"])
def test_softmax_across_the_whole_range(device, name):
    check_normalize(name, rows_at([-120, -30, 5, 30, 125], 384, "float32"))
    check_normalize(name, np.float32([[3e38, -3e38], [3e38, 3e38]]))


def test_an_integer_is_rounded_once(device):
    near_tie, rounded = 2**30 + 2**22 + 1, 2**30 + 2**23
    for made in (
        ts.asarray([near_tie], dtype=ts.int32).astype(ts.bfloat16),
        ts.asarray([near_tie], dtype=ts.bfloat16),
        ts.asarray(np.int64([near_tie]), dtype=ts.bfloat16),
        ts.full(1, near_tie, ts.bfloat16),
        ts.arange(near_tie, near_tie + 1, dtype=ts.bfloat16),
        ts.where(True, near_tie, ts.zeros(1, ts.bfloat16)),
        ts.where(True, [near_tie], ts.zeros(1, ts.bfloat16)),
        ts.maximum(ts.asarray([near_tie]), ts.zeros(1, ts.bfloat16)),
    ):
        assert made.tolist() == [rounded]
    for top in (60, 90):
        near_tie, rounded = 2**top + 2 ** (top - 24) + 1, 2**top + 2 ** (top - 23)
        for made in (
            ts.full(1, near_tie, ts.float32),
            ts.asarray([near_tie], dtype=ts.float32),
            ts.asarray([near_tie, 0.5]),
            ts.zeros(1) + near_tie,
            ts.add(ts.zeros(1), [near_tie]),
        ):
            assert made.tolist()[0] == rounded


@pytest.mark.simulated(name=["swiglu"])
@each("name", [n for n, row in ELEMENTWISE.items() if "float32" in row.dtypes and arity_of(n) > 1])
def test_every_pair_of_exponents(device, name):
    operands = [random((20000,), "uint32", seed).view(np.float32) for seed in range(arity_of(name))]
    operands = [np.where(abs(x) < 2.0**-126, np.float32(0), x) for x in operands]
    if name == "swiglu":
        operands[0][:5000] = np.linspace(-200, 0, 5000)
    assert_elementwise(name, op_of(name)(*map(place, operands)).numpy(), *operands)


@pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", "cpu-neon", "cuda")
@each("name", ["log", "sqrt", "rsqrt"])
def test_denormals_whose_results_are_not(device, name):
    x = np.float32([1e-45, 3e-42, 1e-39, -1e-40])
    assert_elementwise(name, op_of(name)(place(x)).numpy(), x)


@pytest.mark.parametrize(
    "bounds",
    [
        (0, np.float32(0.3), np.float32(0.1)),
        (np.float32(1), np.float32(1.6), 0.2),
        (0, 1e-200, 1e200),
    ],
)
def test_arange_is_as_long_as_numpys(device, bounds):
    assert_same(np.array(ts.arange(*bounds).size), np.array(np.arange(*bounds).size))


@each("count", [1, 3000])
def test_a_variance_is_infinite_only_if_it_overflows(device, count):
    pairs = [[3e38, -3e38], [1e19, -1e19], [3e38, 3e38], [1e8, 1e8 + 8], [1, np.inf], [np.inf, 1]]
    rows = ts.asarray(np.tile(np.float32(pairs), count))
    for found in (rows.var(1), rows.T.contiguous().var(0)):
        np.testing.assert_allclose(found.numpy(), [np.inf, 1e38, 0, 16, np.nan, np.nan], 1e-6)
