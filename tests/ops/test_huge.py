"""Counts, strides and offsets past 2^31 and 2^32."""

import numpy as np
import pytest

import tinsmith as ts
from support import assert_close, assert_same, each, random
from support.matrix_calls import MATRIX_CALLS
from tinsmith.bench.definitions import exact

pytestmark = [pytest.mark.huge, pytest.mark.devices("cpu", "cuda", "cuda-apple")]


@pytest.fixture(autouse=True)
def _free_memory(device):
    yield
    ts.clear_cache()


def test_a_concat_past_2_to_the_31(device):
    joined = ts.concat([ts.full((32769, 32768), value, ts.int8) for value in (3, 5)], 1)
    assert joined[-1].tolist() == [3] * 32768 + [5] * 32768
    assert joined.sum().item() == 8 * 32769 * 32768


def test_indices_past_2_to_the_32(device):
    x = ts.zeros(2**32 + 1, ts.uint8)
    x[-1] = 1
    assert x.argmax().item() == 2**32
    assert ts.copy(x[2**32 - 1 :]).tolist() == x[[0, 2**32]].tolist() == [0, 1]
    ts.put(x, [2**32 - 1], 7)
    assert x[-2:].tolist() == [7, 1]


def test_replays_from_past_2_to_the_32(device):
    x = ts.empty(2**32 + 16, ts.uint8)
    near, far = x[:16], x[2**32 :]
    near[...], far[...] = 0, ts.arange(16, dtype=ts.uint8)
    replays = [
        ts.capture(lambda: ts.copy(far))(),
        ts.capture(ts.copy, near)(far),
        ts.capture(lambda whole: ts.copy(whole[2**32 :]), x)(x),
    ]
    assert [replay.tolist() for replay in replays] == [list(range(16))] * 3


@each("sign", [1, -1])
def test_rows_that_lie_far_apart(device, sign):
    values = random((9, 32), "float16")
    apart = ts.as_strided(ts.empty(2**32 + 512, ts.float16), (9, 32), (2**29 + 32, 1))[::sign]
    apart[...] = values
    for name, op in MATRIX_CALLS.items():
        expected = exact(op(ts.asarray(values)))
        # Each side rounds on its own.
        tolerance = 4 * np.finfo(np.float16).eps * abs(expected).max()
        np.testing.assert_allclose(exact(op(apart)), expected, 0, tolerance, err_msg=name)
    assert_same(ts.negative(values, out=apart), -values)


ROWS, WIDTH = 2**24 + 3, 128
TABLE = random((1, WIDTH // 2))

BY_ROW = {
    "exp": lambda x: ts.exp(x, out=x),
    "where": lambda x: ts.where(x[-1] > 0, x, 1, out=x),
    "sum": lambda x: x.sum(1),
    "argmax": lambda x: x.argmax(1),
    "softmax": lambda x: ts.softmax(x, out=x),
    "layer_norm": lambda x: ts.layer_norm(x, out=x),
    "rope": lambda x: ts.rope(x[:, None, None], TABLE, TABLE, out=x[:, None, None]),
    "matvec": lambda x: x @ ts.ones(WIDTH, ts.float16),
    "gemm": lambda x: x @ ts.ones((WIDTH, 8), ts.float16),
    "take": lambda x: ts.take(x, [5, 0], 1),
    "attention": lambda x: ts.attention(x[None, None], *[ts.copy(x[None, None, -3:])] * 2),
}


@each("name", BY_ROW)
def test_the_last_rows_of_more_than_2_to_the_31_elements(device, name):
    last = random((3, WIDTH), "float16")
    x = ts.zeros((ROWS, WIDTH), ts.float16)
    x[-3:] = last
    got = BY_ROW[name](x).reshape(ROWS, -1)[-3:]
    expected = exact(BY_ROW[name](ts.asarray(last, copy=True)).reshape(3, -1))
    np.testing.assert_allclose(exact(got), expected, rtol=2.0**-9, atol=2.0**-12)


def test_one_row_of_more_than_2_to_the_31_elements(device):
    x = ts.zeros(2**31 + 64, ts.bfloat16)
    x[-2:] = 64
    assert (x.sum().item(), x.argmax().item(), (x @ x).item()) == (128, 2**31 + 62, 8192)
    assert_close(ts.softmax(x, out=x)[-2:], [0.5, 0.5])
    assert_close(ts.rms_norm(x, eps=0, out=x)[-2:], [(x.size / 2) ** 0.5] * 2)
