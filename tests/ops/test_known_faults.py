"""Inputs that other kernel libraries have got wrong, each with its right result."""

import numpy as np
import pytest

import tinsmith as ts
from support import assert_close, assert_same, each, exact, place, random
from tinsmith import _core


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


@each("dtype", ["float32", "float16"])
def test_unaligned_views(device, dtype):
    table = place(random((9, 16)))
    ops = [
        ts.copy,
        ts.exp,
        ts.softmax,
        ts.rms_norm,
        ts.layer_norm,
        lambda x: x + x,
        lambda x: ts.where(x > 0, x, 0),
        lambda x: x.sum(0),
        lambda x: x.max(1),
        lambda x: x[[1, 0]],
        lambda x: x @ x.T,
        lambda x: x @ x[0],
        lambda x: ts.rope(x[None, None], table, table),
        lambda x: ts.attention(x[None, None], x[None, None], x[None, None]),
    ]
    for view in (
        place(random((9, 33), dtype))[:, 1:],
        place(random((289,), dtype))[1:].reshape(9, 32),
    ):
        for op in ops:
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


@pytest.mark.huge
@pytest.mark.devices("cpu", "cuda", "cuda-apple")
def test_past_2_to_the_31(device):
    joined = ts.concat([ts.full((32769, 32768), value, ts.int8) for value in (3, 5)], 1)
    assert joined[-1].tolist() == [3] * 32768 + [5] * 32768
    assert joined.sum().item() == 8 * 32769 * 32768


@pytest.mark.huge
@pytest.mark.devices("cpu", "cuda", "cuda-apple")
def test_past_2_to_the_32(device):
    x = ts.zeros(2**32 + 1, ts.uint8)
    x[-1] = 1
    assert x.argmax().item() == 2**32
    assert ts.copy(x[2**32 - 1 :]).tolist() == x[[0, 2**32]].tolist() == [0, 1]
