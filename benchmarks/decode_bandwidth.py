"""How near the Llama of examples/generate.py comes to a copy's bandwidth, on seeded weights."""

from __future__ import annotations

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tinsmith as ts
from tinsmith.bench.weights import FORMATS, seeded_weights

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from generate import Sequence, generate
from text_checkpoint import TextCheckpoint

# Layers, width, the width of the MLP, heads, key/value heads, and the vocabulary.
SIZES = {
    "135m": (30, 576, 1536, 9, 3, 49152),
    "1b": (16, 2048, 8192, 32, 8, 128256),
    "8b": (32, 4096, 14336, 32, 8, 128256),
}
PROMPT = list(range(100, 132))
POOL_SIZE = 1 << 20


class Seeded(TextCheckpoint):
    """Stands in for a checkpoint. The embedding is the output's matrix too."""

    def __init__(self, size: str, format: str | None) -> None:
        self.format, self.nbytes = format, 0
        layers, width, inner, heads, kv_heads, vocabulary = SIZES[size]
        self.config = {
            "model_type": "llama",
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

    def weights(self, dtype: str) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        pool = ts.asarray(rng.normal(0, 0.02, POOL_SIZE), dtype=dtype)

        @functools.cache
        def quantized(shape: tuple[int, ...]) -> ts.QuantizedTensor:
            return seeded_weights(str(self.format), shape, 0.02, dtype, pool.device, rng)

        def made(start: int, shape: tuple[int, ...]) -> Any:
            if len(shape) == 1:
                return ts.ones(shape, dtype)
            if self.format:
                return ts.QuantizedTensor.concat([quantized(shape)])
            return ts.copy(ts.as_strided(pool, shape, (3, 1), start))

        weights = {
            f"model.{name}.weight": made(start, shape)
            for start, (name, shape) in enumerate(self.shapes.items())
        }
        self.nbytes = sum(each.nbytes for each in weights.values())
        return weights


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
    parser.add_argument("--format", choices=FORMATS, help="of quantised weights")
    options = parser.parse_args()
    for size in options.sizes:
        start, seeded = time.perf_counter(), Seeded(size, options.format)
        model = seeded.decoder(options.dtype, len(PROMPT) + options.tokens)
        tokens = generate(Sequence(model), PROMPT, options.tokens, stops=[])
        next(tokens)
        first = time.perf_counter() - start
        each = seconds_for(tokens.__next__, options.tokens - 1)
        copy = copy_bandwidth()
        read = seeded.nbytes / each
        print(
            f"{size:5} the first token after {first:5.2f} s, then {1 / each:7.1f} a second: "
            f"{read / copy:.0%} of a copy's {copy / 1e9:.0f} GB/s"
        )


if __name__ == "__main__":
    main()
