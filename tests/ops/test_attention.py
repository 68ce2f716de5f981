import numpy as np
import pytest
from checks import assert_attended, assert_right

import tinsmith as ts
from support import LAYOUTS, assert_close, each, numpy_dtype, place, random, run_op
from tinsmith.bench.references import FLOATS

# (heads, key/value heads, queries, keys, key size, value size)
DECODE = [
    (2, 2, 1, 1, 64, 64),
    (6, 2, 1, 70, 64, 64),  # grouped heads share a pass over the keys
    (3, 1, 3, 37, 20, 9),  # no vector loads, and a part-filled block of rows
    (1, 1, 1, 700, 128, 128),  # keys in parts
    (1, 1, 1, 9, 300, 1024),  # several chunks to a thread
    (10, 2, 1, 300, 128, 128),  # 16-bit groups go through tiles, here in parts
    (6, 1, 2, 45, 40, 24),  # the same, with part-filled blocks of queries, keys and features
    (12, 6, 1, 33, 16, 16),  # two queries to a team
]
PREFILL = [
    (2, 1, 8, 8, 32, 32),
    (4, 2, 45, 110, 64, 64),  # part-filled blocks of queries and of keys
    (1, 1, 40, 19, 20, 9),  # more queries than keys
    (1, 1, 17, 40, 128, 96),
    (1, 1, 9, 20, 256, 256),  # only just fits in 32 KB
    (3, 1, 50, 300, 80, 40),  # a group that straddles blocks of rows, and part-filled panels
    (1, 1, 20, 700, 192, 128),  # keys in parts
]


def inputs(size, dtype="float32", batches=2):
    heads, kv_heads, queries, keys, key_size, value_size = size
    shapes = [(heads, queries, key_size), (kv_heads, keys, key_size), (kv_heads, keys, value_size)]
    return [random((batches, *shape), dtype, seed) for seed, shape in enumerate(shapes)]


def check(q, k, v, layout="contiguous", **options):
    names = [name for name in ("mask", "kv_length", "q_length") if name in options]

    def attention(q, k, v, *more, **out):
        return ts.attention(q, k, v, **(options | dict(zip(names, more, strict=True))), **out)

    got = run_op(attention, [q, k, v, *(options[name] for name in names)], layout)
    assert_attended(got, q, k, v, **options)
    return got


@pytest.mark.simulated(size=DECODE[1:6] + PREFILL[1:3] + PREFILL[6:])
@each("dtype", FLOATS)
@each("size", DECODE + PREFILL)
def test_sizes(device, dtype, size):
    check(*inputs(size, dtype))
    check(*inputs(size, dtype, batches=1), causal=True, scale=0.3)


@each("layout", LAYOUTS)
@each("size", [DECODE[1], DECODE[2], PREFILL[2]])
def test_layouts(device, layout, size):
    mask = random((2, 1, size[2], size[3]), "bool")
    check(*inputs(size), layout, mask=mask, kv_length=np.array([size[3] - 2, 5], np.int32))


@each("dtype", ["float32", "bfloat16"])
@each("size", [DECODE[2], DECODE[3], DECODE[6], PREFILL[2]])
@pytest.mark.simulated(size=[DECODE[2], PREFILL[2]])
def test_masks(device, dtype, size):
    heads, _, queries, keys, _, _ = size
    for shape in [(keys,), (queries, keys), (2, heads, queries, keys), (2, 1, queries, 1)]:
        allowed = random(shape, "bool")
        check(*inputs(size, dtype), mask=allowed, causal=True)
        for mask_dtype in {dtype, "float32"}:
            added = np.where(allowed, random(shape), -np.inf).astype(numpy_dtype(mask_dtype))
            check(*inputs(size, dtype), mask=added)


@each("dtype", ["float32", "float16"])
@each("size", [DECODE[1], DECODE[3], DECODE[6], PREFILL[1]])
def test_keys_past_the_length_are_never_read(device, dtype, size):
    for lengths in [np.array(size[3] // 2), np.array([0, size[3]]), np.array([33, 1], np.uint8)]:
        q, k, v = inputs(size, dtype)
        for batch, length in enumerate(np.broadcast_to(lengths, 2)):
            k[batch, :, length:] = v[batch, :, length:] = np.nan
        check(q, k, v, kv_length=lengths, causal=lengths.ndim == 0)


@each("dtype", ["float32", "bfloat16"])
@each("size", [DECODE[2], DECODE[6], PREFILL[1]])
def test_a_right_padded_prompt_gives_what_it_does_alone(device, dtype, size):
    q, k, v = inputs(size, dtype, batches=3)
    lengths = np.array([size[2] - 1, size[2], 0])
    for batch, length in enumerate(lengths):
        q[batch, :, length:] = k[batch, :, length:] = v[batch, :, length:] = np.nan
    got = check(q, k, v, causal=True, kv_length=lengths, q_length=lengths)
    alone = [each[:1, :, : lengths[0]] for each in (q, k, v)]
    assert_attended(got[:1, :, : lengths[0]], *alone, causal=True)
    assert not got[0, :, lengths[0] :].any()
    assert not got[2].any()


@each("queries", [3, 40])
@each("on_host", [True, False])
def test_a_padded_prompt_without_its_length_is_refused(device, queries, on_host):
    x = ts.ones((2, 1, queries, 16))
    lengths = [queries, queries - 1] if on_host else ts.asarray([queries, queries - 1])
    with pytest.raises(IndexError, match="q_length"):
        ts.attention(x, x, x, causal=True, kv_length=lengths).numpy()
    with pytest.raises(IndexError, match=r"q_length holds|an index held on"):
        ts.attention(x, x, x[..., :2], q_length=ts.asarray(queries + 1)).numpy()


@each("dtype", FLOATS)
@each("size", [DECODE[2], DECODE[3], DECODE[5], PREFILL[1]])
@pytest.mark.simulated(size=[DECODE[2], PREFILL[1]])
def test_a_hidden_key_may_hold_anything(device, dtype, size):
    q, k, v = inputs(size, dtype, batches=1)
    shown = np.arange(size[3]) % 9 != 4
    clean = [np.where(shown[:, None], each, 0).astype(each.dtype) for each in (k, v)]
    for odd in (np.nan, np.inf):
        k[:, :, ~shown] = v[:, :, ~shown] = odd
        for mask in (shown, np.where(shown, 0, -np.inf).astype(np.float32)):
            assert_attended(check(q, k, v, mask=mask), q, *clean, mask=mask)
    k, v = clean
    v[:, :, -1, 0], v[:, :, -1, 1] = np.inf, np.nan
    got = check(q, k, v, causal=True)
    assert np.isfinite(got[:, :, :-1]).all()
    assert (got[:, :, -1, 0] == np.inf).all()


def test_a_key_of_minus_infinity_gets_no_weight(device):
    """Lanes past the head's end read the last features again, and multiply them by zero."""
    q, k, v = inputs((1, 1, 1, 50, 24, 12), batches=1)
    q[..., -1], k[:, :, 7, -1] = 1, -np.inf
    got = ts.attention(*map(ts.asarray, (q, k, v))).numpy()
    assert_attended(got, q, np.delete(k, 7, axis=2), np.delete(v, 7, axis=2))


@each("keys", [700, 1200, 2100, 4200, 8300])
def test_each_number_of_parts_is_merged(device, keys):
    check(*inputs((1, 1, 1, keys, 24, 12), batches=1))
    check(*inputs((1, 1, 1, keys, 24, 12), batches=2))


@each("dtype", ["float32", "bfloat16"])
@each("size", [DECODE[3], DECODE[5], PREFILL[1]])
def test_the_mean_of_huge_values(device, dtype, size):
    q, k, v = inputs(size, dtype, batches=1)
    v[...] = 1e37
    assert_close(check(q * 0, k, v), np.full((*q.shape[:3], size[5]), float(v.flat[0])))


@each("dtype", ["float32", "float16"])
def test_blocks_that_a_mask_hides_or_leaves_alone(device, dtype):
    query, key = np.arange(150)[:, None], np.arange(400)
    window = (key <= query + 250) & (key > query + 100)
    by_head = np.stack([window, window[::-1], key + 0 * query < 128, window & False])
    for mask in (window, by_head, key // 128 == 1):
        check(*inputs((4, 2, 150, 400, 16, 16), dtype, batches=1), mask=mask)
    check(*inputs((1, 1, 150, 400, 16, 16), dtype), mask=np.where(window, 0, -np.inf).astype(dtype))


@pytest.mark.devices("sim")
def test_hidden_blocks_are_skipped(device):
    q, cache = ts.ones((1, 1, 32, 16)), ts.ones((1, 1, 256, 16))
    with ts.profile() as profile:
        ts.attention(q, cache, cache)
        ts.attention(q, cache, cache, mask=np.arange(256) // 64 == 2)
    whole, masked = (run.counts for run in profile.kernels if "attention_tiles" in run.name)
    assert masked.matrix_products * 4 == whole.matrix_products


@each("size", [DECODE[3], PREFILL[1]])
def test_large_scores(device, size):
    q, k, v = inputs(size, batches=1)
    check(q * 30, k, v)
    check(q.round() * 2.0**40, k.round(), v, scale=1)
    lowest = np.finfo(np.float32).min
    check(q, k, v, mask=np.where(np.arange(size[3]) < size[3] - 3, lowest, 0).astype(np.float32))


def test_nan_stays_in_its_own_row(device):
    q, k, v = inputs(PREFILL[0], batches=1)
    q[0, 0, 3, 0] = np.nan
    is_nan = np.isnan(ts.attention(place(q), place(k), place(v)).numpy()).all(-1)
    assert np.argwhere(is_nan).tolist() == [[0, 0, 3]]


@each("queries", [1, 8])
def test_no_keys(device, queries):
    out = ts.attention(ts.ones((1, 2, queries, 32)), ts.ones((1, 1, 0, 32)), ts.ones((1, 1, 0, 3)))
    assert out.tolist() == [[[[0, 0, 0]] * queries] * 2]


def test_out_may_be_an_input(device):
    arrays = inputs(PREFILL[0][1:2] + PREFILL[0][1:])
    for index in range(3):
        tensors = [ts.asarray(array, copy=True) for array in arrays]
        assert_right("attention", ts.attention(*tensors, out=tensors[index]), *arrays)


@pytest.mark.large
@pytest.mark.devices("cpu", "cuda")
def test_memory_does_not_grow_with_the_scores(device):
    x = ts.ones((1, 1, 4096, 32))
    ts.clear_cache()
    before = ts.memory_stats().active
    out = ts.attention(x, x, x, causal=True)
    stats = ts.memory_stats()
    assert stats.active + stats.cached - before <= 1.25 * out.nbytes
