"""A language model answers a prompt, a token at a time. All tensor work is tinsmith's."""

from __future__ import annotations

import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import tinsmith as ts
from checkpoint import run
from decoder import Decoder
from text_checkpoint import encoded, make_text_parser, open_checkpoint


class Sequence:
    """Its keys and values. Its length is in a tensor, so one capture serves every position."""

    def __init__(self, model: Decoder) -> None:
        shape = (1, 2 * model.kv_heads, model.capacity, model.head_size)
        self.model, self.length = model, ts.zeros((), ts.int64)
        self.caches = [ts.empty(shape, model.dtype) for _ in model.layers]

    def states(self, tokens: ts.Tensor) -> ts.Tensor:
        positions, half = self.length + list(range(len(tokens))), self.model.kv_heads
        self.length += len(tokens)

        def attend(layer: int, q: ts.Tensor, kv: ts.Tensor, **options: Any) -> None:
            cache = self.caches[layer]
            ts.put(cache, positions, kv, axis=2)
            ts.attention(q, cache[:, :half], cache[:, half:], kv_length=self.length, **options)

        return self.model.states(tokens[None], positions, attend)

    def logits(self, tokens: ts.Tensor) -> ts.Tensor:
        """Takes in the next tokens, and scores each token that could follow the last."""
        return self.model.logits(self.states(tokens)[-1:])


def greedy(logits: ts.Tensor, out: ts.Tensor) -> ts.Tensor:
    return ts.argmax(logits, 1, out=out)


def generate(
    sequence: Sequence,
    prompt: list[int],
    limit: int,
    stops: list[int],
    choose: Callable[..., ts.Tensor] = greedy,
) -> Iterator[int]:
    """Compiles what it needs, and gives an iterator that does the rest."""
    given, token = ts.asarray(prompt), ts.empty(1, ts.int64)

    def step(tokens: ts.Tensor) -> None:
        choose(sequence.logits(tokens), out=token)

    # The prompt runs only once, but a capture also fuses, and compiles its kernels side by side.
    start, advance = ts.capture(step, given), ts.capture(lambda: step(token))

    def tokens() -> Iterator[int]:
        for made in range(limit):
            advance() if made else start(given)
            yield (value := token.item())
            if value in stops:
                return

    return tokens()


def main() -> None:
    parser = make_text_parser(__doc__)
    parser.add_argument("--prompt", required=True)
    parser.add_argument("--temperature", type=float, help="0 is greedy; 1 with --top-k or --top-p")
    parser.add_argument("--top-k", type=int)
    parser.add_argument("--top-p", type=float)
    parser.add_argument("--seed", type=int, help="by default, a new one each time")
    options = parser.parse_args()
    ts.set_default_device(options.device or ts.default_device())

    checkpoint = open_checkpoint(options.model)
    tokenizer = checkpoint.tokenizer()
    prompt = encoded(checkpoint, tokenizer, options.prompt, options.raw)
    model = checkpoint.decoder(options.dtype, len(prompt) + options.tokens, options.quantize)
    given = {name: getattr(options, name) for name in ("temperature", "top_k", "top_p")}
    settings = {name: value for name, value in given.items() if value is not None}
    draw = functools.partial(ts.sample, rng=ts.random.default_rng(options.seed), **settings)
    choose = draw if settings else greedy
    tokens = generate(Sequence(model), prompt, options.tokens, checkpoint.stops(), choose)

    token_ids, times, shown = [], [time.perf_counter()], ""
    for token in tokens:
        token_ids.append(token)
        times.append(time.perf_counter())
        if not options.json:
            # A token may end in the middle of a character.
            whole = tokenizer.decode(token_ids).rstrip("\N{REPLACEMENT CHARACTER}")
            print(whole[len(shown) :], end="", flush=True)
            shown = whole

    # The first token's time is the prompt's.
    prompt_rate = len(prompt) / (times[1] - times[0]) if token_ids else 0.0
    rate = (len(times) - 2) / (times[-1] - times[1]) if len(token_ids) > 1 else 0.0
    text = tokenizer.decode(token_ids)
    if options.json:
        rates = {"tokens_per_second": rate, "prompt_tokens_per_second": prompt_rate}
        print(json.dumps({"token_ids": token_ids, "text": text, **rates}))
    else:
        print(text[len(shown) :])
        print(f"{rate:.1f} tokens/s on {ts.default_device()} in {model.dtype}", file=sys.stderr)


if __name__ == "__main__":
    run(main)
