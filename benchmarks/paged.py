"""Attention over shuffled pages of 16, beside the same over a contiguous cache, in bfloat16."""

from __future__ import annotations

from functools import partial

import tinsmith as ts
from tinsmith.bench.timing import Loop, time_in_turn

PAGE_SIZE = 16
# Sequences, heads, key/value heads, queries, keys and the head size.
SHAPES = [
    (16, 32, 8, 1, 4096, 128),
    (64, 32, 8, 1, 4096, 128),
    (16, 32, 32, 1, 4096, 128),
    (32, 9, 3, 1, 4096, 64),
    (8, 32, 8, 1000, 1000, 64),
    (2, 32, 8, 4096, 4096, 128),
]


def main() -> None:
    rng = ts.random.default_rng(0)
    for shape in SHAPES:
        batch, heads, kv_heads, queries, keys, size = shape
        pages = -(-keys // PAGE_SIZE)
        q = rng.standard_normal((batch, heads, queries, size), ts.bfloat16)
        cache = rng.standard_normal((2, batch, kv_heads, pages * PAGE_SIZE, size), ts.bfloat16)
        pools = cache.reshape(2, batch * pages, kv_heads, PAGE_SIZE, size)
        table = rng.permutation(batch * pages).reshape(batch, pages).astype(ts.int32)
        attend = partial(ts.attention, q, causal=True, kv_length=ts.full(batch, keys, ts.int32))
        loops = [
            Loop(attend, [list(cache)], ts.synchronize),
            Loop(partial(attend, block_table=table), [list(pools)], ts.synchronize),
        ]
        plain, paged = (each.seconds for each in time_in_turn(loops, 0.02, share_cores=False))
        print(f"{shape}: {paged * 1e6:.0f} us, {plain / paged:.2f}x contiguous")


if __name__ == "__main__":
    main()
