"""How near the Llama of examples/generate.py comes to a copy's bandwidth, on seeded weights."""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

import tinsmith as ts

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from checkpoint import Checkpoint
from generate import Llama, generate

# Layers, width, the width of the MLP, heads, key/value heads, and the vocabulary.
SIZES = {
    "135m": (30, 576, 1536, 9, 3, 49152),
    "1b": (16, 2048, 8192, 32, 8, 128256),
    "8b": (32, 4096, 14336, 32, 8, 128256),
}
PROMPT = list(range(100, 132))
POOL_SIZE = 1 << 20


class Seeded:
    """Stands in for a checkpoint. The embedding is the output's matrix too."""

    def __init__(self, size: str) -> None:
        layers, width, inner, heads, kv_heads, vocabulary = SIZES[size]
        self.config = {
            "num_hidden_layers": layers,
            "hidden_size": width,
            "num_attention_heads": heads,
            "num_key_value_heads": kv_heads,
            "max_position_embeddings": 1 << 17,
            "rms_norm_eps": 1e-5,
        }
        narrow = width // heads * kv_heads
        of_layer = {f"self_attn.{name}_proj": (width, width) for name in "qo"}
        of_layer |= {f"self_attn.{name}_proj": (narrow, width) for name in "kv"}
        of_layer |= {f"mlp.{name}_proj": (inner, width) for name in ("gate", "up")}
        of_layer |= {"mlp.down_proj": (width, inner)}
        norms = dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (width,))
        self.shapes: dict[str, tuple[int, ...]] = {"embed_tokens": (vocabulary, width)}
        self.shapes["norm"] = (width,)
        for layer in range(layers):
            self.shapes |= {f"layers.{layer}.{k}": v for k, v in {**of_layer, **norms}.items()}

    def require(self, *_: object) -> None:
        """It has no setting that the model lacks."""

    def weights(self, dtype: str) -> dict[str, ts.Tensor]:
        pool = ts.asarray(np.random.default_rng(0).normal(0, 0.02, POOL_SIZE), dtype=dtype)
        return {
            f"model.{name}.weight": ts.copy(ts.as_strided(pool, shape, (3, 1), start))
            if len(shape) == 2
            else ts.ones(shape, dtype)
            for start, (name, shape) in enumerate(self.shapes.items())
        }


def seconds_for(work: Callable[[], Any], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        ts.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def copy_bandwidth() -> float:
    plain, copies = ts.zeros(1 << 29, ts.uint8), 10
    seconds = seconds_for(lambda: [ts.copy(plain).size for _ in range(copies)], 5)
    return 2 * plain.nbytes * copies / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", choices=SIZES)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--tokens", type=int, default=128)
    options = parser.parse_args()
    for size in options.sizes:
        start, seeded = time.perf_counter(), Seeded(size)
        model = Llama(cast(Checkpoint, seeded), options.dtype, len(PROMPT) + options.tokens)
        tokens = generate(model, PROMPT, options.tokens, stops=[])
        next(tokens)
        first = time.perf_counter() - start
        each = seconds_for(tokens.__next__, options.tokens - 1)
        copy = copy_bandwidth()
        read = sum(map(np.prod, seeded.shapes.values())) * model.embedding.itemsize / each
        print(
            f"{size:5} the first token after {first:5.2f} s, then {1 / each:7.1f} a second: "
            f"{read / copy:.0%} of a copy's {copy / 1e9:.0f} GB/s"
        )


if __name__ == "__main__":
    main()
