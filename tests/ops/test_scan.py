import numpy as np
import pytest
from checks import assert_right

import tinsmith as ts
from support import assert_close, assert_same, each, place, random, run_op


def test_a_narrow_dtype_has_a_wide_total(device):
    assert ts.cumsum(ts.ones(300, ts.bool))[-1].item() == 300


# Rows for one thread, a SIMD-group, and several parts; then columns, whole and in parts.
@each("dtype", ["float32", "bfloat16", "int8"])
@each("shape, axis", [((70, 5), 1), ((300, 300), 1), ((1, 40001), 1), ((9, 70), 0), ((999, 33), 0)])
def test_plans(device, dtype, shape, axis):
    x = random(shape, dtype)
    got = run_op(ts.cumsum, [x], "padded" if axis else "offset", axis=axis)
    if dtype == "int8":
        return assert_same(got, np.cumsum(x, axis))
    assert_right("cumsum", got, x, axis=axis)


@each("dtype", ["float32", "bfloat16"])
def test_columns_in_bundles(device, dtype):
    x = random((150, 136), dtype)
    assert_right("cumsum", ts.cumsum(place(x), 0), x, axis=0)


@each("axis", [0, 1])
def test_logsumexp_of_extremes(device, axis):
    x = random((200, 200))
    x[0], x[1, 7], x[2, 9], x[3], x[4] = -np.inf, np.inf, np.nan, 3e38, np.arange(200) * 0.7
    x[5, :150], x[6], x[7, 3:5] = -np.inf, -3e38, np.inf
    x = x if axis else x.T.copy()
    with np.errstate(all="ignore"):
        assert_right("logsumexp", ts.logsumexp(place(x), axis), x, axis=axis)


@pytest.mark.large
@pytest.mark.devices("cpu", "cuda", "cuda-apple")
@each("shape, axis", [((5_000_001,), 0), ((40000, 100), 0), ((3000, 3001), 1)])
def test_the_error_does_not_grow_with_the_length(device, shape, axis):
    x = abs(random(shape)) + np.float32(0.1)
    assert_close(ts.cumsum(place(x), axis), np.cumsum(x, axis, np.float64), steps=16)


@pytest.mark.devices("cpu", "sim", "cuda")
def test_nothing_overflows_on_the_way(device):
    big = np.float32(3e38)
    assert_same(ts.cumsum(place(np.array([big, big, -big]))), np.array([big, np.inf, big], "f4"))
    factors = place(np.array([2.0**100] * 20 + [2.0**-100] * 20, "f4"))
    assert ts.cumprod(factors)[-2:].tolist() == [2.0**100, 1]


@each("axis", [0, 1])
def test_variance_far_from_zero_and_near_the_top(device, axis):
    x = random((300, 257))
    for values in (x + np.float32(1e5), x * np.float32(3e18)):
        assert_right("var", ts.var(place(values), axis), values, axis=axis)


@pytest.mark.simulated(shape=[(3, 1), (50, 24)], dtype=["float16"])
@each("dtype", ["float32", "float16", "int32"])
@each("shape, count", [((3, 1), 5000), ((50, 24), 700), ((5000, 130), 100)])
def test_scatter_add_gives_the_same_bits_each_time(device, dtype, shape, count):
    x, src = random(shape, dtype), random((count, shape[1]), dtype, 1)
    indices = np.random.default_rng(0).integers(-shape[0], shape[0], count)
    first, second = place(x), place(x, "transposed")
    for dst in (first, second):
        ts.scatter_add(dst, place(indices), place(src))
    assert_same(first, second.numpy())
    if dtype != "int32":
        return assert_right("scatter_add", first, x, indices, src)
    np.add.at(x, indices, src)
    assert_same(first, x)


@pytest.mark.devices("cpu", "sim", "cuda")
def test_bincount(device):
    x, weights = ts.asarray([3, 0, 3]), ts.asarray([0.5, 2, 1])
    assert ts.bincount(x, weights).tolist() == [2, 0, 0, 1.5]
    step = ts.capture(lambda x: ts.bincount(x, minlength=5), x)
    assert step(x).tolist() == [1, 0, 0, 2, 0]
    for bad in (5, -1):
        with pytest.raises(IndexError, match="bincount"):
            step(ts.asarray([3, bad, 3])).tolist()
    with pytest.raises(ValueError, match="holds -1"):
        ts.bincount([1, -1])
