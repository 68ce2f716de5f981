"""Fused attention, written in Python on the tile primitives.

python examples/python_attention.py           # checks it against ts.attention
python examples/python_attention.py --bench   # times the two
"""

import argparse
import math
import time
from collections.abc import Callable

import numpy as np

import tinsmith as ts

SIMDS = 4
ROWS = 16 * SIMDS
"""The queries of a threadgroup."""
LOWEST = -3e38


@ts.kernel
def flash_attention(
    out: ts.Tensor, q: ts.Tensor, k: ts.Tensor, v: ts.Tensor,
    size: ts.constexpr, keys: ts.constexpr, causal: ts.constexpr,
) -> None:  # fmt: skip
    """Of (heads, length, size) tensors. It goes through the keys `keys` at a time."""
    team = ts.tile_team(q.dtype, SIMDS, resident=4)
    queries, key_tile, values = (
        team.stage(ROWS, size),
        team.stage(keys, size),
        team.stage(keys, size),
    )
    scores, sums = team.sum(16, keys), team.sum(16, size)
    largest, weight = ts.local_array(2, ts.float32), ts.local_array(2, ts.float32)
    largest[0] = largest[1] = LOWEST
    # The longest rows start first.
    head = ts.cast(ts.threadgroup_id(1), ts.int32)
    top = ts.cast(ROWS * (ts.threadgroup_count(0) - 1 - ts.threadgroup_id(0)), ts.int32)
    end = min(top + ROWS, k.shape[1]) if causal else k.shape[1]
    rate = math.log2(math.e) / math.sqrt(size)
    team.fetch(queries, q, (head, top, 0))
    team.fetch(key_tile, k, (head, 0, 0))
    for start in range(0, end, keys):
        team.wait()
        team.fetch(values, v, (head, start, 0))
        team.multiply(scores, queries, key_tile.T)
        team.finish(scores)
        if start + keys > (min(top, end) if causal else end):
            for r in range(scores.rows):
                seen = min(top + scores.row(r) + 1, end) if causal else end
                for c in range(scores.columns):
                    if scores.column(c) >= ts.cast(seen - start, ts.int32):
                        scores[r, c] = -math.inf
        for r in range(scores.rows):
            peak = max(largest[r], rate * scores.row_max(r))
            fade = 2.0 ** (largest[r] - peak)
            for c in range(scores.columns):
                scores[r, c] = 2.0 ** (rate * scores[r, c] - peak)
            largest[r], weight[r] = peak, fade * weight[r] + scores.row_sum(r)
            sums.scale_row(r, fade)
        team.wait()
        if start + keys < end:
            team.fetch(key_tile, k, (head, start + keys, 0))
        team.multiply_add(sums, scores, values)
        team.finish(sums)
    for r in range(sums.rows):
        sums.scale_row(r, 1 / weight[r])
    sums.store(out, (head, top, 0))


def attention(q: ts.Tensor, k: ts.Tensor, v: ts.Tensor, causal: bool = False) -> ts.Tensor:
    """In 16 bits, with as many keys as queries, and a head size of 16 to 128 in steps of 16."""
    heads, length, size = q.shape
    # Apple's GPUs have 32 KiB of threadgroup memory.
    keys = 32 if q.device.kind != "cuda" else 64 if size > 64 else 128
    out = ts.empty(q.shape, q.dtype, device=q.device)
    grid = ts.Grid((-(-length // ROWS), heads), 32 * SIMDS)
    flash_attention(out, q, k, v, size, keys, causal, grid=grid)
    return out


def built_in(q: ts.Tensor, k: ts.Tensor, v: ts.Tensor, causal: bool = False) -> ts.Tensor:
    return ts.attention(q[None], k[None], v[None], causal=causal)[0]


def operands(*shape: int) -> list[ts.Tensor]:
    rng = np.random.default_rng(0)
    return [ts.asarray(rng.standard_normal(shape, np.float32), dtype=ts.float16) for _ in "qkv"]


def check(heads: int, length: int, size: int, causal: bool) -> None:
    q, k, v = operands(heads, length, size)
    got, expected = (function(q, k, v, causal).numpy() for function in (attention, built_in))
    np.testing.assert_allclose(got, expected, atol=4e-3)


def seconds_for(function: Callable[..., ts.Tensor], *arguments: object) -> float:
    ts.synchronize()
    start = time.perf_counter()
    for _ in range(20):
        function(*arguments)
    ts.synchronize()
    return time.perf_counter() - start


def compare(heads: int, length: int, size: int, causal: bool) -> None:
    check(heads, length, size, causal)
    arguments = *operands(heads, length, size), causal
    rounds = [[seconds_for(each, *arguments) for each in (built_in, attention)] for _ in range(7)]
    ratio = np.median([theirs / ours for theirs, ours in rounds])
    print(f"{heads} x {length} x {size}{', causal' * causal}: {ratio:.2f}x ts.attention")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fused attention with @ts.kernel.")
    parser.add_argument("--bench", action="store_true", help="time it beside ts.attention")
    if not parser.parse_args().bench:
        check(2, 75, 32, causal=True)
        print("It agrees with ts.attention.")
        return
    for heads, length in [(64, 2000), (32, 8192)]:
        for size in (64, 128):
            for causal in (False, True):
                compare(heads, length, size, causal)


if __name__ == "__main__":
    main()
