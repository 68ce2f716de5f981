import itertools

import numpy as np
import pytest
from checks import check_reduce

import tinsmith as ts
from support import LAYOUTS, assert_close, assert_same, each, is_float, numpy_dtype, place, random
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ARITHMETIC, FLOATS

NAMES = ["sum", "prod", "mean", "min", "max", "argmin", "argmax"]

REGIMES = [
    ((700, 3), 1),  # a thread or two to a row
    ((601, 8), 1),  # several short rows to a thread
    ((70, 24), 1),
    ((33, 129), 1),  # part of a SIMD-group to a row, with a tail
    ((5, 4096), 1),  # several SIMD-groups to a row
    ((2, 40004), 1),  # rows cut into parts
    ((70001,), None),
    ((3, 1500), 0),  # a thread to a column
    ((300, 136), 0),  # a team to a column, in parts
    ((20000, 3), 0),  # too few columns to fill a pack
    ((6, 50, 20), 1),
    ((6, 50, 20), (0, 2)),
]


def values_for(name, shape, dtype):
    x = random(shape, dtype)
    if name != "prod" or dtype == "bool":
        return x
    # Factors that leave the product neither zero nor infinite.
    return (np.sign(exact(x)) + exact(x) / 200).astype(x.dtype) if is_float(dtype) else x | 1


@each("dtype", ["float32", "bfloat16"])
@each("name", NAMES)
def test_regimes(device, dtype, name):
    for shape, axis in REGIMES:
        check_reduce(name, values_for(name, shape, dtype), axis)


@pytest.mark.unsampled
@each("dtype", ARITHMETIC)
@each("name", NAMES)
def test_dtypes(device, dtype, name):
    x = values_for(name, (24, 208), dtype)
    check_reduce(name, x, 1)
    check_reduce(name, x, 0)


@each("dtype", ["bool", "int8", "uint64"])
@each("name", ["sum", "mean", "min", "argmax"])
def test_integer_states_in_parts(device, dtype, name):
    check_reduce(name, random((70001,), dtype), None)


@each("layout", LAYOUTS)
@each("name", ["sum", "argmax"])
def test_every_set_of_axes(device, layout, name):
    # Few distinct values, so that there are ties.
    x = np.round(random((3, 9, 2, 20)))
    for count in range(5):
        for axes in itertools.combinations(range(4), count):
            check_reduce(name, x, axes, layout, keepdims=count % 2 == 1)


@each("layout", LAYOUTS)
def test_ties_go_to_the_first_index(device, layout):
    for shape, axis in REGIMES:
        x = np.clip(np.round(random(shape)), -1, 1)
        check_reduce("argmax", x, axis, layout)
        check_reduce("argmin", x, axis, layout)


@pytest.mark.simulated(dtype=["float32"])
@each("dtype", FLOATS)
def test_nan_and_infinities(device, dtype):
    x = random((12, 300), dtype)
    x[0, 299] = x[1, 0] = x[2, 100] = x[2, 200] = np.nan
    x[3], x[4], x[5, 7] = -np.inf, np.inf, np.inf
    with np.errstate(invalid="ignore"):
        for name, axis in itertools.product(["sum", "min", "max", "argmin", "argmax"], [0, 1]):
            check_reduce(name, x, axis)


@each("dtype", ["float32", "bfloat16"])
@each("length", [3, 13, 1001])
def test_the_ragged_ends_of_rows_count_once(device, dtype, length):
    x = np.zeros((18, length), numpy_dtype(dtype))
    places = np.r_[0:9, -9:0] % length
    x[np.arange(18), places] = 1
    assert ts.sum(place(x, "offset"), 1).tolist() == [1] * 18
    assert ts.argmax(place(x, "offset"), 1).tolist() == places.tolist()
    assert ts.argmin(place(x), 1).tolist() == (places == 0).tolist()


def test_broadcast_input(device):
    row = random((1, 50))
    x, wide = ts.broadcast_to(place(row), (40, 50)), np.broadcast_to(row, (40, 50))
    for axis in (0, 1, None):
        assert_close(x.sum(axis), exact(wide).sum(axis), scale=np.abs(wide).sum(axis))
        assert_same(x.argmax(axis), wide.argmax(axis))


@each("dtype", ["float16", "bfloat16"])
def test_16_bit_sums_are_rounded_once(device, dtype):
    x = np.full((70000,), 1.5, numpy_dtype(dtype))
    assert ts.sum(place(x), out=ts.empty(())).item() == 105000
    assert ts.mean(place(x)).item() == 1.5


@pytest.mark.large
@pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", "cpu-neon", "cuda", "cuda-apple")
def test_long_sums_do_not_stall(device):
    count = 2**25 + 4
    assert ts.ones(count).sum().item() == count
    assert ts.broadcast_to(ts.ones(16), (count, 16)).sum(0).tolist() == [count] * 16


def test_the_mean_of_large_integers(device):
    assert ts.mean([2**24 + 1, -(2**24)]).item() == 0.5
    assert ts.mean([-(2**63)] * 3).item() == -(2.0**63)


def test_empty(device):
    x = ts.zeros((0, 3))
    assert (x.sum(0).tolist(), x.prod().item(), x.max(1).shape) == ([0, 0, 0], 1, (0,))
    assert np.isnan(x.mean().item())
    for name in ("min", "max", "argmin", "argmax"):
        with pytest.raises(ValueError, match="empty axis"):
            getattr(ts, name)(x, 0)


def test_a_scalar(device):
    x = ts.asarray(2.5)
    assert (x.sum().item(), x.argmax().item()) == (2.5, 0)


def test_out_inside_the_input(device):
    x = random((40, 40))
    t = ts.asarray(x, copy=True)
    assert_same(ts.max(t, 1, out=t[0]), x.max(1))


def test_the_bits_never_vary(device):
    x = place(random((300, 700)))
    for axis in (0, 1, None):
        assert len({x.sum(axis).numpy().tobytes() for _ in range(4)}) == 1


def test_partial_products_do_not_overflow(device):
    assert ts.arange(100.0).prod().item() == 0
    x = np.tile(np.float32([2.0**100, 2.0**-100]), (40, 300))
    x[:, 0] *= np.arange(-20, 20)
    assert place(x).prod(1).tolist() == place(x.T).prod(0).tolist() == list(range(-20, 20))
    assert [ts.full(9, value).prod().item() for value in (-1e30, 1e-30, np.inf)] == [
        -np.inf,
        0,
        np.inf,
    ]
    assert np.isnan(ts.prod([0, np.inf]).item())
