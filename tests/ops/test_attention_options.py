"""What models and servers add to attention: windows, caps, sinks, pages and ragged queries."""

import numpy as np
import pytest
from checks import assert_attended
from test_attention import DECODE, PREFILL, inputs

import tinsmith as ts
from support import assert_close, each, place, random
from tinsmith.bench.definitions import attention_scores, exact

DTYPES = ["float32", "bfloat16"]
SIZES = [DECODE[1], DECODE[2], DECODE[3], DECODE[5], PREFILL[1], PREFILL[5], PREFILL[6]]
on_some_sizes = pytest.mark.simulated(size=[DECODE[3], PREFILL[1]])


def attend(*operands, **options):
    options = {k: ts.asarray(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    return ts.attention(*map(place, operands), **options)


@on_some_sizes
@each("dtype", DTYPES)
@each("size", SIZES)
@each("window", [1, 19, 130, 2**40])
def test_what_is_outside_a_window_is_never_read(device, window, size, dtype):
    q, k, v = inputs(size, dtype)
    lengths = np.array([size[3], size[3] - 3])
    for batch, length in enumerate(lengths):
        unseen = np.r_[: max(length - size[2] - window + 1, 0), length : size[3]]
        k[batch, :, unseen] = v[batch, :, unseen] = np.nan
    options = {"causal": True, "window": window, "kv_length": lengths}
    assert_attended(attend(q, k, v, **options).numpy(), q, k, v, **options)


@on_some_sizes
@each("dtype", DTYPES)
@each("size", SIZES)
@each("given", ["", "softcap", "sinks", "softcap sinks mask"])
def test_caps_sinks_and_the_log_sum_exp(device, given, size, dtype):
    q, k, v = inputs(size, dtype)
    mask = np.where(random(size[2:4], "bool"), random(size[2:4]), -np.inf).astype(np.float32)
    options = {"softcap": 1.5, "sinks": random(size[0], scale=3), "mask": mask}
    options = {name: options[name] for name in given.split()} | {
        "kv_length": np.array([size[3], 0])
    }
    got, lse = attend(q, k, v, return_lse=True, **options)
    assert_attended(got.numpy(), q, k, v, **options)

    sinks = options.pop("sinks", np.full(size[0], -np.inf))[:, None]
    scores, _, sizes = attention_scores(exact(q), exact(k), **options)
    assert lse.dtype == ts.float32
    expected = np.logaddexp(np.logaddexp.reduce(scores, -1), sinks)
    # A GPU may sum weights that it has rounded to 16 bits.
    rounding = 2**-9 / (4 * 2**-23) if dtype != "float32" and device.kind != "cpu" else 0
    assert_close(lse, expected, 4, abs(expected) + sizes.max(-1) + 1 + rounding)


def paged(k, v, lengths, page_size):
    """Shuffled pages and their table. What no sequence uses is NaN, or out of range."""
    per_sequence = -(-k.shape[2] // page_size)
    table = np.random.default_rng(0).permutation(len(k) * per_sequence).reshape(len(k), -1)
    pools = []
    for whole in k, v:
        pool = np.full((table.size, whole.shape[1], page_size, whole.shape[3]), np.nan, whole.dtype)
        for batch, length in enumerate(lengths):
            at = np.arange(length)
            pool[table[batch, at // page_size], :, at % page_size] = whole[batch, :, at]
        pools.append(pool)
    is_used = np.arange(per_sequence) * page_size < lengths[:, None]
    return *pools, np.where(is_used, table, 2**31 - 1)


@on_some_sizes
@each("dtype", DTYPES)
@each("size", SIZES)
@each("page_size", [1, 16, 24, 256])
def test_pages(device, page_size, size, dtype):
    q, k, v = inputs(size, dtype)
    lengths = np.array([size[3], size[2] + 2])
    *pools, table = paged(k, v, lengths, page_size)
    options = {"kv_length": lengths, "causal": True}
    assert_attended(attend(q, *pools, block_table=table, **options).numpy(), q, k, v, **options)

    # Pages that have left the window may have been given away.
    table[0, : max(size[3] - size[2] - 8, 0) // page_size] = -1
    got = attend(q, *pools, block_table=table.astype(np.int32), window=9, **options)
    assert_attended(got.numpy(), q, k, v, window=9, **options)


@each("dtype", DTYPES)
@each("has_pages", [False, True])
@each("counts", [(1, 1, 1), (2, 0, 1), (70, 1, 0, 23)])
@each("heads", [(2, 2), (6, 2)])
def test_sequences_end_to_end(device, heads, counts, has_pages, dtype):
    q, k, v = inputs((*heads, max(counts), 100, 32, 48), dtype, len(counts))
    lengths = np.array([100, 41, 7, 23][: len(counts)])
    joined = np.concatenate([q[i, :, :count] for i, count in enumerate(counts)], 1)[None]
    options = {"kv_length": lengths, "causal": True}
    *stored, table = paged(k, v, lengths, 16) if has_pages else (k, v, None)
    starts = np.cumsum([0, *counts])
    got = attend(joined, *stored, q_starts=starts, block_table=table, **options).numpy()
    padded = np.zeros((*q.shape[:3], 48), got.dtype)
    for i, count in enumerate(counts):
        padded[i, :, :count] = got[0, :, starts[i] : starts[i + 1]]
    assert_attended(padded, q, k, v, q_length=np.array(counts), **options)


@each("queries", [2, 40])
def test_queries_of_no_sequence_give_zeros(device, queries):
    q, k = ts.ones((1, 2, queries, 16)), ts.ones((1, 2, 5, 16))
    got = ts.attention(q, k, k, q_starts=ts.asarray([0, 1]), out=ts.full(q.shape, 7.0)).numpy()
    assert (got[:, :, 0] == 1).all()
    assert not got[:, :, 1:].any()


@each("dtype", DTYPES)
@each("queries", [1, 40])
@each("page", [-1, 3, 2**32])
def test_a_page_out_of_range_is_an_index_error(device, page, queries, dtype):
    q, pool = ts.ones((1, 4, queries, 16), dtype), ts.ones((3, 1, 16, 16), dtype)
    with pytest.raises(IndexError):
        ts.attention(q, pool, pool, block_table=ts.asarray([[0, page]]), kv_length=20).numpy()


@each("queries", [2, 40])
@each("starts", [[0, 2, 1], [-1, 1, 2], [0, 1, 41]])
def test_starts_out_of_order_are_an_index_error(device, starts, queries):
    q, k = ts.ones((1, 1, queries, 16)), ts.ones((2, 1, 5, 16))
    with pytest.raises(IndexError):
        ts.attention(q, k, k, q_starts=ts.asarray(starts)).numpy()


@each(
    "options",
    [
        {"window": 3},
        {"window": 0, "causal": True},
        {"softcap": 0},
        {"sinks": np.ones(3, np.float32)},
        {"block_table": [[0]]},
        {"block_table": [0], "kv_length": 1},
        {"q_starts": [0]},
        {"q_starts": [0, 1], "q_length": 1},
    ],
)
def test_bad_options_are_named(options):
    x = ts.ones((1, 2, 4, 8))
    with pytest.raises(ValueError, match=next(iter(options))):
        ts.attention(x, x, x, **options)


@each("queries", [1, 20])
def test_sinks_that_are_not_finite(device, queries):
    q, k, v = inputs((3, 3, queries, 5, 16, 16))
    options = {"sinks": np.float32([np.inf, -np.inf, np.nan]), "kv_length": np.array([5, 0])}
    got = attend(q, k, v, **options).numpy()
    assert not got[0, 0].any()
    assert not got[1].any()
    assert_attended(got, q, k, v, **options)
