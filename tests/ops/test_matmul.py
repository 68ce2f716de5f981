import itertools

import numpy as np
import pytest
from checks import assert_product

import tinsmith as ts
from support import LAYOUTS, Placed, assert_same, each, place, random, run_op
from support.variants import CUDA_VARIANTS
from tinsmith.bench.references import FLOATS, INTEGERS

# (m, k, n)
SIZES = [
    (1, 1, 1),
    (1, 576, 70),  # matrix-vector
    (3, 131, 40),  # a few rows, with tails
    (70, 64, 2),  # a few columns, by the transposed product
    (1, 40000, 3),  # k in parts
    (2, 3, 2000),  # too shallow for vectors along k
    (5, 7, 9),  # less than a tile
    (64, 64, 64),  # whole tiles
    (67, 45, 130),
    (9, 2100, 10),  # too few tiles for its depth
]


@each("dtype", FLOATS)
@each("size", SIZES)
def test_sizes_and_transposes(device, dtype, size):
    m, k, n = size
    a, b = random((m, k), dtype), random((k, n), dtype, 1)
    for a_layout, b_layout in itertools.product(["contiguous", "transposed"], repeat=2):
        assert_product(place(a, a_layout) @ place(b, b_layout), a, b)


@each("dtype", ["float32", "bfloat16"])
@each("layout", LAYOUTS)
def test_layouts(device, dtype, layout):
    for m, k, n in [(1, 200, 33), (4, 37, 48), (40, 37, 35), (35, 50, 1)]:
        c, a, b = random((2, m, n), dtype, 2), random((2, m, k), dtype), random((2, k, n), dtype, 1)
        assert_product(run_op(ts.addmm, [c, a, b], layout, alpha=0.5, beta=-2), a, b, c, 0.5, -2)


# Past a CPU block in each direction, and large enough for the platform's library.
@pytest.mark.large
@pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", *CUDA_VARIANTS)
@each("dtype", FLOATS)
@each("layouts", list(itertools.product(["contiguous", "transposed", "offset"], repeat=3)))
def test_large(device, dtype, layouts):
    a, b = random((300, 520), dtype), random((520, 264), dtype, 1)
    for c in (random((264,), dtype), random((300, 264), dtype)):
        out = Placed(random((300, 264), dtype), layouts[2])
        ts.addmm(place(c), place(a, layouts[0]), place(b, layouts[1]), beta=0.5, out=out.tensor)
        assert_product(out.read(), a, b, c, beta=0.5)


@pytest.mark.large
@pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", "cpu-neon", *CUDA_VARIANTS)
@each("dtype", FLOATS)
def test_large_batches(device, dtype):
    a, b = random((2, 300, 520), dtype), random((2, 520, 264), dtype, 1)
    assert_product(place(a) @ place(b), a, b)
    assert_product(place(a[0]) @ place(b), a[0], b)
    assert_product(ts.matmul(place(a), place(b), out=ts.empty((2, 300, 264))), a, b)


@pytest.mark.devices("cuda-mma", "cuda-wgmma")
@each("size", [(1032, 1032, 1048), (1025, 1027, 1029)])
def test_large_operands_that_are_not_aligned(device, size):
    m, k, n = size
    c, a, b = random(n, "float16"), random((2, m, k), "float16"), random((k, n), "float16", 1)
    assert_product(ts.addmm(place(c), place(a), place(b)), a, b, c)


BATCHES = [
    ((7,), (7,)),
    ((7,), (7, 5)),
    ((6, 7), (7,)),
    ((7,), (3, 7, 5)),
    ((3, 6, 7), (7,)),
    ((3, 6, 7), (7, 5)),
    ((9, 1, 7), (7, 5)),
    ((6, 7), (3, 7, 5)),
    ((2, 1, 6, 7), (3, 7, 5)),
    ((2, 3, 2, 7), (2, 1, 7, 5)),
    ((0, 6, 7), (7, 5)),
    ((6, 0), (0, 5)),
]


@each("layout", ["contiguous", "padded", "transposed", "reversed"])
def test_batches_and_vectors(device, layout):
    for a_shape, b_shape in BATCHES:
        a, b = random(a_shape), random(b_shape, seed=1)
        assert_product(run_op(ts.matmul, [a, b], layout), a, b)
        shape = (a @ b).shape
        for c_shape in {shape, shape[-1:], (*shape[:-1], 1)[: len(shape)], ()}:
            c = random(c_shape, seed=2)
            assert_product(run_op(ts.addmm, [c, a, b], layout), a, b, c)


@each("dtype", ["float16", "bfloat16"])
def test_float32_out(device, dtype):
    for m in (1, 40):
        c, a, b = random((33,), dtype), random((m, 96), dtype), random((96, 33), dtype, 1)
        assert_product(ts.addmm(place(c), place(a), place(b), out=ts.empty((m, 33))), a, b, c)


@pytest.mark.simulated(dtype=["int8", "uint16", "int32", "uint64"])
@each("dtype", INTEGERS)
def test_integers_wrap_round(device, dtype):
    c, a, b = random((21,), dtype), random((6, 70), dtype), random((70, 21), dtype, 1)
    for layout in ("contiguous", "transposed"):
        assert_same(run_op(ts.addmm, [c, a, b], layout, alpha=3, beta=2), 2 * c + 3 * (a @ b))


def test_booleans(device):
    a, b = random((9, 3), "bool"), random((3, 8), "bool")
    assert_same(place(a) @ place(b), a @ b)


@each("size", [2, 40, 130])
def test_beta_zero_does_not_read_c(device, size):
    a, c = random((size, size)), ts.full((size, size), np.nan)
    assert_product(ts.addmm(c, place(a), place(a), beta=0, out=c), a, a)


@each("size", [3, 40, 130])
def test_out_may_be_any_operand(device, size):
    arrays = [random((size, size), seed=seed) for seed in range(3)]
    for index in range(3):
        tensors = [ts.asarray(array, copy=True) for array in arrays]
        assert_product(ts.addmm(*tensors, out=tensors[index]), arrays[1], arrays[2], arrays[0])


@each("dtype", ["float32", "bfloat16"])
def test_linear(device, dtype):
    w, bias = random((40, 72), dtype, 1), random(40, dtype, 2)
    for shape in [(72,), (2, 9, 72)]:
        x = random(shape, dtype)
        assert_product(ts.linear(place(x), place(w), place(bias)), x, w.T, bias)
        assert_product(ts.linear(place(x), place(w)), x, w.T)
    with pytest.raises(ValueError, match=r"\(outputs, inputs\)"):
        ts.linear(place(x), place(w).T)


@pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", "cpu-neon", *CUDA_VARIANTS)
@each("dtype", FLOATS)
@each("layout", ["contiguous", "transposed"])
@pytest.mark.parametrize(
    ("k", "n"), [pytest.param(2056, 2120, marks=pytest.mark.large), (301, 1003)]
)
def test_a_few_rows_against_large_weights(device, dtype, layout, k, n):
    b, c = random((k, n), dtype, 1), random(n, dtype, 2)
    weights = place(b, layout)
    a = random((64, k), dtype)
    counts = (2, 3, 5, 7, 13, 17, 33, 64) if k < 1000 else (2, 5, 17)
    got = ts.concat([ts.addmm(place(c), place(a[:m]), weights) for m in counts])
    assert_product(got, np.concatenate([a[:m] for m in counts]), b, c)


@each("dtype", ["float32", "bfloat16"])
@each("size", [(72, 64, 80), (67, 45, 130)])
def test_c_is_added_before_the_one_rounding(device, dtype, size):
    m, k, n = size
    a, b = random((2, m, k), dtype), random((k, n), dtype)
    for seed, layout in enumerate(["contiguous", "contiguous", "offset", "reversed"]):
        c = random(n, dtype, seed)
        got = ts.addmm(place(c, layout), place(a), place(b), alpha=0.5)
        assert_product(got, a, b, c, alpha=0.5)
    got = ts.addmm(place(c), place(a[0]), place(b), out=ts.empty((n, m), dtype).T)
    assert_product(got, a[0], b, c)
    for c in (random((m, 1), dtype), random((m, n), dtype)):
        assert_product(ts.addmm(place(c), place(a[0]), place(b)), a[0], b, c)
    total = place(c)
    assert_product(ts.addmm(total, place(a[0]), place(b), out=total), a[0], b, c)
