"""Inputs that other kernel libraries have got wrong, each with its right result."""

import numpy as np
import pytest

import tinsmith as ts
from support import assert_close, assert_same, each, place, random
from support.matrix_calls import MATRIX_CALLS
from tinsmith import _core
from tinsmith.bench.definitions import exact


def approx(values):
    return pytest.approx(np.array(values), abs=1e-5)


@each("length", [127, 128])
def test_softmax_of_all_minus_infinity(device, length):
    assert np.isnan(ts.softmax(ts.full(length, -np.inf)).numpy()).all()


def test_a_fully_masked_row(device):
    zeros, v = ts.zeros((1, 1, 2, 4)), ts.arange(8.0).reshape(1, 1, 2, 4)
    out = ts.attention(zeros, zeros, v, mask=[[False, False], [True, True]])
    assert out[0, 0].tolist() == [[0, 0, 0, 0], [2, 3, 4, 5]]


def test_nan_in_reductions(device):
    x = ts.asarray([2, np.nan, 7, np.nan])
    assert (x.argmax().item(), x.argmin().item()) == (1, 1)
    assert np.isnan(x.max().item())


def test_ties_across_threadgroups(device):
    x = ts.zeros(2049)
    x[[5, 1030, 2048]] = 1
    assert x.argmax().item() == 5


def test_an_unread_operand(device):
    assert ts.addmm([[np.nan]], [[2]], [[3]], beta=0).tolist() == [[6]]


def test_cancellation(device):
    assert ts.layer_norm([1449.125, 1449.25] * 8).numpy() == approx([-0.9987225, 0.9987225] * 8)


def test_16_bit_overflow(device):
    out = ts.rms_norm(ts.asarray([300, -400] * 32, dtype=ts.float16), eps=1e-6)
    assert_same(out, np.array([0.8485, -1.1314] * 32, np.float16))


@each("size", [64, 256])
@each("value", [1e5, 1 + 2.0**-20])
def test_no_hidden_narrowing(device, size, value):
    assert (
        ts.matmul(ts.full((size, size), value), np.eye(size, dtype=np.float32)).numpy() == value
    ).all()


def test_a_negative_stride(device):
    x = ts.arange(32768, dtype=ts.int32).reshape(2, 1024, 16)[::-1]
    assert x.sum(1)[:, 0].tolist() == [25157632, 8380416]


def test_an_offset(device):
    x = ts.as_strided(ts.asarray([1.0, 2, 3, 4, 8, 0, 0, 0, 0, 0, 0, 8]), (2, 4), (4, 1), 4)
    assert ts.layer_norm(x).numpy() == approx(np.where(x.numpy() == 8, 1.73205, -0.57735))


@pytest.mark.simulated(dtype=["float16"])
@each("dtype", ["float32", "float16"])
def test_unaligned_views(device, dtype):
    for view in (
        place(random((9, 33), dtype))[:, 1:],
        place(random((289,), dtype))[1:].reshape(9, 32),
    ):
        for op in MATRIX_CALLS.values():
            expected = exact(op(ts.copy(view)))
            # Each side rounds on its own.
            tolerance = 4 * np.finfo(dtype).eps * abs(expected).max()
            np.testing.assert_allclose(exact(op(view)), expected, rtol=0, atol=tolerance)


def test_a_strided_output(device):
    z = ts.full((2, 4), -1.0)
    ts.matmul([[1.0, 2], [3, 4]], [[1, 0], [0, 1]], out=z[:, 1:3])
    assert z.tolist() == [[-1, 1, 2, -1], [-1, 3, 4, -1]]


def test_no_overrun(device):
    z = ts.zeros(6)
    ts.copy(ts.arange(8.0)[2:4], out=z[1:3])
    assert z.tolist() == [0, 2, 3, 0, 0, 0]


def test_a_batch_of_one_token(device):
    angles = ts.arange(8.0)[:, None] * [1, 10000**-0.5]
    out = ts.rope(ts.ones((2, 1, 1, 4)), ts.cos(angles), ts.sin(angles), positions=[5])
    assert out.reshape(2, 4).numpy() == approx([[1.24259, 0.94877, -0.67526, 1.04873]] * 2)


def test_a_table_longer_than_the_input(device):
    cos = random((2, 7, 2))
    out = ts.rope(ts.ones((2, 1, 3, 4)), cos, np.zeros_like(cos))
    assert_same(out[:, 0, :, :2], cos[:, :3])


@each("length", [33, 132])
def test_a_part_filled_simdgroup(device, length):
    assert ts.rms_norm(ts.full(length, 2.0)).numpy() == approx([1] * length)


def test_a_long_inner_dimension(device):
    a, b = (place(np.ones(shape, np.float32)) for shape in [(16, 32769), (32769, 16)])
    assert ((a @ b).numpy() == 32769).all()


@pytest.mark.simulated(rank=[9])
@each("rank", [5, 9])
def test_high_rank(device, rank):
    x, axes = (
        random((3, 2, 3, 2, 2, 3, 2, 2, 2)[:rank]),
        np.random.default_rng(rank).permutation(rank),
    )
    t, x = place(x).permute(axes), x.transpose(axes)
    for name in ("sum", "prod", "mean", "min", "max"):
        function = getattr(np, name)
        assert_close(
            getattr(t, name)(0),
            function(exact(x), 0),
            scale=abs(function(x, 0)) + function(abs(x), 0),
        )
    assert_same(t.argmin(0), x.argmin(0))
    assert_same(t.argmax(0), x.argmax(0))


def test_a_read_only_input(device):
    sevens = np.broadcast_to(np.float32(7), (2, 3))
    assert ts.sum(sevens).item() == 42
    for out in (sevens, ts.broadcast_to(ts.asarray(7.0), (2, 3))):
        with pytest.raises(ValueError, match="read-only"):
            ts.copy(ts.zeros((2, 3)), out=out)


@pytest.mark.devices("cpu", "sim", "cuda", "metal")
def test_every_op_reads_a_read_only_broadcast_array(device):
    repeated = np.broadcast_to(random((32,)), (9, 32))
    for name, op in MATRIX_CALLS.items():
        packed = op(ts.asarray(repeated.copy()))
        assert op(ts.broadcast_to(repeated[0], (9, 32))).numpy() == approx(packed.numpy()), name


def test_no_op_overflows_on_the_way_to_a_16_bit_result(device):
    x = ts.asarray([[60000, 60000, -60000, -60000] * 8] * 8, dtype=ts.float16)
    signs, heads = np.sign(x.numpy()), x[None, None]
    assert_same(ts.layer_norm(x), signs)
    assert_same(ts.softmax(x), (signs > 0) / np.float16(16))
    assert x.sum(1).tolist() == [0] * 8
    assert_same(x.mean(0), x.numpy()[0])
    assert (ts.addmm(0, x, x.T, alpha=2.0**-37).numpy() == np.float16(60000**2 / 2**32)).all()
    assert_same(ts.attention(heads, heads, heads), heads.numpy())


@each("size", [10, 60_000, 300_000])
def test_a_freed_source(device, size):
    tensors = [ts.asarray(np.full(size, value, np.float32)) for value in (1, 2, 3)]
    assert [set(t.numpy()) for t in tensors] == [{1}, {2}, {3}]


@pytest.mark.devices("sim", "cuda", "metal")
def test_pipelines_do_not_grow_with_lengths(device):
    before = len(_core.compiled_pipelines(device))
    cache = ts.ones((1, 1, 5000, 16))
    for length in range(1, 5001, 1 if device.kind == "cuda" else 97):
        out = ts.attention(cache[:, :, :1], cache[:, :, :length], cache[:, :, :length])
    assert out.numpy() == approx(np.ones(out.shape))
    assert len(_core.compiled_pipelines(device)) - before <= 3


@pytest.mark.devices("cuda")
@each("name", MATRIX_CALLS)
def test_no_ops_pipelines_grow_with_its_sizes(device, name):
    """A pipeline is for a class of sizes, and the classes grow as their logarithm."""
    matrices = [ts.ones((size + 200, size)) for size in range(300, 400)]
    before = len(_core.compiled_pipelines(device))
    for matrix in matrices:
        MATRIX_CALLS[name](matrix)
    assert len(_core.compiled_pipelines(device)) - before <= 6
