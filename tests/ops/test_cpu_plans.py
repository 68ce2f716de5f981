"""The paths that the CPU takes only for large results, and for very thin or very long operands."""

import numpy as np
import pytest
from checks import assert_product, check_normalize, check_reduce, check_rope

import tinsmith as ts
from support import LAYOUTS, assert_same, each, numpy_dtype, place, random, run_op

pytestmark = pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", "cpu-neon")

# Results past 12 MiB are streamed: with rows of whole cache lines, and with ragged ones.
STREAMED = [((3100, 1024), "padded"), ((3100, 1021), "offset")]


@pytest.mark.large
@pytest.mark.parametrize(("shape", "layout"), STREAMED)
def test_streamed_copies_and_maps(device, shape, layout):
    x, row = random(shape), random(shape[1:], seed=1)
    for source in ("contiguous", "transposed", "stepped"):
        assert_same(run_op(ts.copy, [x], source, layout), x)
    assert_same(run_op(ts.add, [x, row], layout), x + row)
    assert_same(run_op(ts.where, [x > 0, x, row], layout), np.where(x > 0, x, row))
    order = np.random.default_rng(0).permutation(shape[0])
    assert_same(run_op(ts.take, [x, order], layout), x[order])
    assert_same(place(x.astype(np.float16)).astype(ts.float32), x.astype(np.float16).astype("f"))


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "layout"), [((6200, 1029), "padded"), ((1_600_003, 4), "offset")]
)
def test_streamed_16_bit_floats(device, shape, layout):
    x = random(shape, "uint16") >> 2
    got = run_op(ts.maximum, [x.view(np.float16), x[0].view(np.float16)], layout)
    assert np.array_equal(got.view(np.uint16), np.maximum(x, x[0]))
    assert np.array_equal(
        run_op(ts.negative, [x.view(np.float16)], layout).view(np.uint16), x | 0x8000
    )


@pytest.mark.large
def test_every_square_root_is_correctly_rounded(device):
    x = np.arange(127 << 23, 129 << 23, dtype=np.uint32).view(np.float32)
    assert np.array_equal(ts.sqrt(x).numpy(), np.sqrt(x))


# Each width of piece that fills a row, each length that interleaves, and blocks that cut runs.
@each("dtype", ["uint8", "float16", "float32", "int64"])
@each("length", [2, 3, 4, 8, 9, 17, 33, 100, 511, 512])
def test_short_runs(device, dtype, length):
    x = random((3, 9001 // length, length), dtype)
    for layout in ("contiguous", "padded", "transposed", "reversed"):
        for other in (x[0, 0], x[..., :1], x[:, :1], x[0]):
            assert_same(run_op(ts.maximum, [x[::-1], other], layout), np.maximum(x[::-1], other))
            assert_same(run_op(ts.less, [other, x], layout, "contiguous"), other < x)
            assert_same(
                ts.copy(place(other, layout), out=place(x)), np.broadcast_to(other, x.shape)
            )
    planes = place(x.swapaxes(1, 2)).mT
    assert_same(ts.copy(planes), x)
    assert_same(planes.astype(ts.float64), x.astype(np.float64))


@each("index_dtype", ["int16", "int64"])
@each("size", [1000, 300_000])
def test_gathers_and_scatters_of_single_elements(device, size, index_dtype):
    x, most = random((size,)), min(size, np.iinfo(index_dtype).max)
    indices = np.random.default_rng(0).integers(-most, most, 70_001).astype(index_dtype)
    for layout in ("contiguous", "reversed"):
        assert_same(run_op(ts.take, [x, indices], layout), x[indices])
        dst = place(np.zeros_like(x), layout)
        ts.put(dst, place(indices, layout), place(x[indices]))
        assert_same(dst, np.where(np.isin(np.arange(size), indices.astype(int) % size), x, 0))
    indices %= 1000
    indices[[40_000, 69_000]] = 2000, 3000
    with pytest.raises(IndexError, match="holds 2000"):
        ts.take(x[:1000], indices)


@pytest.mark.large
@each("dtype", ["uint8", "float64"])
def test_a_streamed_permute_goes_in_the_input_s_order(device, dtype):
    x = random((3, 7, 4700, 128 // np.dtype(dtype).itemsize), dtype)
    assert_same(ts.copy(place(x)[::-1].permute(2, 0, 1, 3)), x[::-1].transpose(2, 0, 1, 3))


# Short axes at either end, edges on one and on two axes, a high rank, and a streamed result.
PERMUTES = [
    ((9, 3, 67, 71), (0, 2, 3, 1), "uint8"),
    ((5, 37, 29, 31), (3, 2, 1, 0), "float16"),
    ((301, 203, 3), (2, 1, 0), "float64"),
    ((301, 203, 3), (1, 0, 2), "float32"),
    ((3,) * 11, (4, 9, 0, 7, 2, 10, 5, 1, 8, 3, 6), "int32"),
    pytest.param((3, 1031, 1033), (1, 2, 0), "float32", marks=pytest.mark.large),
]


@pytest.mark.parametrize(("shape", "axes", "dtype"), PERMUTES)
def test_short_axes_are_permuted_in_tiles(device, shape, axes, dtype):
    x = random(shape, dtype)
    for layout in LAYOUTS:
        moved = run_op(lambda t, **out: ts.copy(t.permute(axes), **out), [x], layout, layout)
        assert_same(moved, x.transpose(axes))


@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "shape", "layout"), [("softmax", *STREAMED[1]), ("layer_norm", (70, 50257), "padded")]
)
def test_streamed_rows(device, name, shape, layout):
    check_normalize(name, random(shape), layout)


@pytest.mark.large
@each("interleaved", [False, True])
def test_streamed_rope(device, interleaved):
    check_rope(random((1, 6, 4200, 128)), (4200, 64), interleaved=interleaved)


@each("dtype", ["float32", "bfloat16"])
@each("name", ["sum", "max", "argmin"])
def test_reductions_in_stretches(device, name, dtype):
    for shape, axis in [((37, 5), 1), ((9001, 7), 0), ((2051, 24), 0), ((77, 4200), 0)]:
        check_reduce(name, random(shape, dtype), axis)
    check_reduce(name, random((3, 70_003), dtype), 1, "offset")


# (m, k, n): k in parts, with short and with wide rows; and many rows of few columns.
THIN = [(1, 70_001, 3), (3, 70_001, 5), (2, 300, 4200), (1001, 3, 8), (1001, 9, 1)]


@each("dtype", ["float32", "bfloat16"])
@each("size", THIN)
def test_thin_products_give_the_same_bits_on_any_threads(device, size, dtype):
    m, k, n = size
    c, a, b = random((n,), dtype, 2), random((m, k), dtype), random((k, n), dtype, 1)
    original = ts.get_num_threads()
    for layout in ("contiguous", "transposed"):
        operands, results = [place(c), place(a), place(b, layout)], []
        for count in (1, 3, original):
            ts.set_num_threads(count)
            results.append(ts.addmm(*operands, alpha=0.3, beta=-1.7))
        assert_product(results[0], a, b, c, 0.3, -1.7)
        assert len({result.numpy().tobytes() for result in results}) == 1


# One value to a slice, with totals past the cache; narrow slices; and wide ones, in two blocks.
@each("dtype", ["float32", "bfloat16", "int8", "int64"])
@each("shape", [(1, 40_000, 1), (3, 7, 63), (2, 50, 64), (1, 5, 4200)])
def test_scatters_that_add(device, dtype, shape):
    outer, places, width = shape
    indices = np.random.default_rng(0).integers(-places, places, 5000 if width == 1 else 40)
    dst, src = random(shape, "int8") // 16, random((outer, indices.size, width), "int8") // 16
    expected = dst.astype(np.int64)
    np.add.at(expected, (slice(None), indices), src)
    got = place(dst.astype(numpy_dtype(dtype)))
    ts.scatter_add(got, indices, place(src.astype(numpy_dtype(dtype))), axis=1)
    assert_same(got, expected.astype(numpy_dtype(dtype)))


@each("index", [-(2**63), 2**63 - 1, -6, 5])
def test_an_index_whose_distance_wraps_round_is_refused(device, index):
    with pytest.raises(IndexError, match=f"holds {index}"):
        ts.take(ts.ones(5), np.array([0, -5, 4, index]))
