"""examples/generate.py beside llama.cpp's `llama-bench`, on the CPU and the same GGUF files."""

from __future__ import annotations

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from pathlib import Path

import tinsmith as ts

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from decoder import Decoder
from generate import Sequence, generate
from text_checkpoint import open_checkpoint

PROMPT_TOKENS = 256
NEW_TOKENS = 64
CONTEXT = 512


def theirs(program: str, file: Path) -> list[float]:
    sizes = ["-p", PROMPT_TOKENS, "-n", NEW_TOKENS, "-t", ts.get_num_threads(), "-r", 1]
    command = [program, "-m", file, "-ngl", 0, "-o", "json", *sizes]
    printed = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    return [test["avg_ts"] for test in json.loads(printed)]


def ours(model: Decoder) -> list[float]:
    """Tokens a second, as llama-bench has them: each from an empty cache, after a first run."""
    rates = []
    for given, made in [(PROMPT_TOKENS, 1)] * 2 + [(1, NEW_TOKENS)]:
        tokens = generate(Sequence(model), list(range(100, 100 + given)), made, stops=[])
        start = time.perf_counter()
        rates.append(given * len(list(tokens)) / (time.perf_counter() - start))
    return rates[1:]


def perplexity(model: Decoder, tokens: list[int]) -> float:
    losses = []
    for first in range(0, len(tokens) - CONTEXT, CONTEXT):
        window = ts.asarray(tokens[first : first + CONTEXT + 1])
        scores = ts.log_softmax(model.logits(Sequence(model).states(window[:-1])))
        losses.append(-ts.take_along_axis(scores, window[1:, None], axis=1).mean().item())
    return math.exp(statistics.mean(losses))


def dequantized(file: Path) -> Decoder:
    checkpoint = open_checkpoint(str(file))
    weights = checkpoint.weights("float32")
    dense = {k: w if isinstance(w, ts.Tensor) else w.dequantize() for k, w in weights.items()}
    return Decoder(checkpoint, dense, "float32", CONTEXT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--llama-bench", default="llama-bench", help="the program")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--text", type=Path, help="also give the perplexity on this file")
    options = parser.parse_args()
    ts.set_default_device("cpu")
    for file in options.files:
        checkpoint = open_checkpoint(str(file))
        model = checkpoint.decoder(options.dtype, CONTEXT)
        rounds = [(ours(model), theirs(options.llama_bench, file)) for _ in range(options.rounds)]
        for place, work in enumerate(["prompt", "decode"]):
            mine, peer = (
                statistics.median(each[side][place] for each in rounds) for side in (0, 1)
            )
            print(
                f"{file.name} {work}: {mine:.0f} tokens/s, llama.cpp {peer:.0f}: {mine / peer:.2f}x"
            )
        if options.text:
            tokens = checkpoint.tokenizer().encode(options.text.read_text("utf-8-sig")).ids
            got, wanted = (perplexity(each, tokens) for each in (model, dequantized(file)))
            print(f"{file.name} perplexity: {got:.3f}, dequantised in float32 {wanted:.3f}")


if __name__ == "__main__":
    main()
