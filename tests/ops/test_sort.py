import numpy as np
import pytest

import tinsmith as ts
from support import ONE_OF_EACH_WIDTH, assert_same, each, place, random, run_op
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ROWS


def with_ties(shape, dtype):
    """Each value is there about three times, and a few are NaN, infinite or zeros."""
    pool = random(max(shape[-1] // 3, 1), dtype)
    if "float" in dtype and pool.size > 8:
        pool[:6] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    return np.random.default_rng(0).choice(pool, shape)


def test_nan_comes_last(device):
    x = ts.asarray([4, -np.nan, np.inf, -2, np.nan])
    assert ts.argsort(x).tolist() == [3, 0, 2, 1, 4]
    assert ts.argsort(x, descending=True).tolist() == [2, 0, 3, 1, 4]
    assert ts.topk(x, 3).indices.tolist() == [1, 4, 2]


# One thread; a SIMD-group; a threadgroup; and several tiles of a radix sort, the last ragged.
@each("dtype", ONE_OF_EACH_WIDTH)
@each("length", [1, 7, 200, 1000, 9001])
def test_lengths(device, dtype, length):
    x = with_ties((37 if length < 1000 else 2, length), dtype)
    order = ROWS["argsort"].result(x, descending=length == 200)
    assert_same(run_op(ts.argsort, [x], "offset", descending=length == 200), order)
    got = ts.sort(place(x), descending=length == 200).numpy()
    assert got.tobytes() == np.take_along_axis(x, order, -1).tobytes()


@pytest.mark.devices("cpu", "cuda", "cuda-apple", "cuda-tight")
@each("dtype", ["bool", "int16", "float32", "int64"])
@each("shape", [(1, 300001), (70, 4097), (3, 4096), (9, 2048)])
def test_long_rows(device, dtype, shape):
    x = with_ties(shape, dtype)
    assert_same(ts.argsort(place(x), descending=True), ROWS["argsort"].result(x, descending=True))
    assert_same(ts.sort(place(x)), np.sort(x))


@pytest.mark.simulated(dtype=["float32"], length=[1000, 5003])
@each("dtype", ["float32", "float16", "int8", "uint64"])
@each("length, k", [(1000, 1), (5003, 5), (50257, 50), (50000, 9000), (131072, 700)])
@each("largest", [True, False])
def test_topk(device, dtype, length, k, largest):
    x = with_ties((3, length), dtype)
    x[1, : length - 2] = x[0].max()  # NaN, if the dtype has one.
    out = np.empty((3, k), x.dtype), ts.empty((k, 3), ts.int64).T
    assert ts.topk(place(x), k, largest=largest, out=out) is out
    for got, expected in zip(out, ROWS["topk"].result(x, k=k, largest=largest), strict=True):
        assert_same(exact(got), expected)


def test_searches_that_go_up_and_those_that_do_not(device):
    x = np.sort(with_ties((500,), "float32"))
    values = np.concatenate([x, x[::17], random(300), np.sort(random(300, seed=1))])
    for side in ("left", "right"):
        assert_same(
            ts.searchsorted(place(x), place(values), side), np.searchsorted(x, values, side)
        )


@pytest.mark.devices("cpu", "sim", "cuda")
def test_in_a_capture(device):
    def function(x):
        return ts.sort(x * 2), *ts.topk(x, 3), ts.cumsum(x, 1) + 1, x.var(0)

    x = place(random((3, 1000)))
    for got, expected in zip(ts.capture(function, ts.empty(x.shape))(x), function(x), strict=True):
        assert_same(got, expected.numpy())
    for op in (
        ts.nonzero,
        ts.unique_values,
        lambda x: x[x > 0],
        lambda x: ts.repeat(x, [1, 2, 3], 0),
    ):
        with pytest.raises(RuntimeError, match="depends on values"):
            ts.capture(op, x)


@pytest.mark.devices("cpu")
def test_refusals(device):
    x = ts.zeros((2, 3))
    with pytest.raises(ValueError, match="k is 4, but must be from 0 to the axis's 3"):
        ts.topk(x, 4)
    with pytest.raises(TypeError, match="tuple of 2"):
        ts.topk(x, 3, out=x)
    with pytest.raises(ValueError, match="must be a vector"):
        ts.searchsorted(x, 1)
