"""Greedy decoding by examples/generate.py, beside transformers on the same weights."""

from __future__ import annotations

import argparse
import inspect
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

import tinsmith as ts

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from generate import Sequence, generate
from text_checkpoint import TextCheckpoint

PROMPT = list(range(100, 132))
# These pay for the prompt, and for what is compiled or recorded on the first steps.
UNTIMED_TOKENS = 3

Decoder = Callable[[], Iterator[int]]


def ours(checkpoint: TextCheckpoint, dtype: str, tokens: int) -> Decoder:
    sequence = Sequence(checkpoint.decoder(dtype, len(PROMPT) + tokens))

    def decode() -> Iterator[int]:
        sequence.length[...] = 0
        return generate(sequence, PROMPT, tokens, stops=[])

    return decode


def theirs(folder: Path, dtype: str, device: str, tokens: int, compiled: bool) -> Decoder:
    """A bare loop over the model, which spares it the overhead of transformers' `generate`."""
    library: Any = transformers
    model = library.AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype))
    model = model.to(device).eval()
    # transformers is renaming this argument.
    is_renamed = "cache" in inspect.signature(model.forward).parameters
    keyword = "cache" if is_renamed else "past_key_values"
    step, static = model, None
    if compiled:
        step = torch.compile(model, mode="reduce-overhead", fullgraph=True)
        static = library.StaticCache(config=model.config, max_cache_len=len(PROMPT) + tokens)

    def decode() -> Iterator[int]:
        cache = library.DynamicCache(config=model.config) if static is None else static
        if static is not None:
            static.reset()
        ids, forward = torch.tensor([PROMPT], device=device), model
        for _ in range(tokens):
            ids = forward(input_ids=ids, **{keyword: cache}).logits[:, -1:].argmax(-1)
            forward = step
            yield int(ids.item())

    without_gradients: Callable[[], Iterator[int]] = torch.no_grad()(decode)
    return without_gradients


def run(decode: Decoder) -> tuple[list[int], float]:
    """The tokens, and how many came in a second."""
    tokens, times = zip(*((token, time.perf_counter()) for token in decode()), strict=True)
    timed = times[UNTIMED_TOKENS - 1 :]
    return list(tokens), (len(timed) - 1) / (timed[-1] - timed[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--dtype", action="append", help="transformers runs in the first one")
    parser.add_argument("--compile", action="store_true", help="add a static cache and compile")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.tokens <= UNTIMED_TOKENS or options.rounds < 1:
        parser.error(f"--tokens must be over {UNTIMED_TOKENS}, and --rounds over 0")
    dtypes, device, tokens = options.dtype or ["float32"], options.device, options.tokens
    ts.set_default_device(device)
    torch.set_num_threads(ts.get_num_threads())

    checkpoint = TextCheckpoint(options.model)
    baseline = f"transformers, {dtypes[0]}"
    decoders = {baseline: theirs(checkpoint.folder, dtypes[0], device, tokens, compiled=False)}
    if options.compile:
        decoders[f"{baseline}, compiled"] = theirs(
            checkpoint.folder, dtypes[0], device, tokens, compiled=True
        )
    decoders |= {f"tinsmith, {dtype}": ours(checkpoint, dtype, tokens) for dtype in dtypes}

    rounds = [
        {name: run(decode) for name, decode in decoders.items()} for _ in range(options.rounds)
    ]
    rates = {name: statistics.median(taken[name][1] for taken in rounds) for name in decoders}
    print(f"{ts.default_device().name}: {tokens} tokens after a prompt of {len(PROMPT)}")
    for name, rate in rates.items():
        pairs = zip(rounds[0][name][0], rounds[0][baseline][0], strict=True)
        same = next((at for at, (a, b) in enumerate(pairs) if a != b), tokens)
        print(
            f"{name:34} {rate:8.1f} tokens/s {rate / rates[baseline]:6.2f}x   "
            f"the first {same} tokens are the baseline's"
        )


if __name__ == "__main__":
    main()
