"""Answers many prompts together, greedily, over a paged cache. A new one starts when one ends.

Every step has one of two shapes, whatever else is running, so no answer depends on the others.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import tinsmith as ts
from checkpoint import run
from decoder import Decoder
from text_checkpoint import count, encoded, make_text_parser, open_checkpoint

PAGE_SIZE = 16
# A prompt is read so many tokens at a time.
CHUNK = 64


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE_SIZE)


@dataclass
class Request:
    number: int
    prompt: list[int]
    answer: list[int] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)
    cached: int = 0


class Server:
    def __init__(self, model: Decoder, slots: int, pages: int) -> None:
        """Page 0 is extra, and takes what padding writes."""
        shape = ((1 + pages) * PAGE_SIZE, 2 * model.kv_heads, model.head_size)
        self.model, self.slots, self.free = model, slots, list(range(1, 1 + pages))
        self.pools = [ts.empty(shape, model.dtype) for _ in model.layers]
        self.step = ts.compile(self.next_tokens)

    def next_tokens(self, by_token: ts.Tensor, sizes: ts.Tensor, table: ts.Tensor) -> ts.Tensor:
        (tokens, positions, places), (counts, lengths, lasts) = by_token, sizes
        half = self.model.kv_heads

        def attend(layer: int, q: ts.Tensor, kv: ts.Tensor, **options: Any) -> None:
            pool = self.pools[layer]
            ts.put(pool, places, kv.permute(0, 2, 1, 3))
            pages = pool.reshape(-1, PAGE_SIZE, *pool.shape[1:]).permute(0, 2, 1, 3)
            k, v = pages[:, :half], pages[:, half:]
            ts.attention(q, k, v, block_table=table, kv_length=lengths, q_length=counts, **options)

        states = self.model.states(tokens, positions, attend)
        return self.model.logits(ts.take(states, lasts)).argmax(1)

    def feed(self, requests: list[Request], rows: int, width: int) -> list[int]:
        """Gives the model up to `width` more tokens of each request."""
        by_token = np.zeros((3, rows, width), np.int32)
        sizes = np.zeros((3, rows), np.int32)
        table = np.zeros((rows, pages_for(self.model.capacity)), np.int32)
        for row, request in enumerate(requests):
            tokens = (request.prompt + request.answer)[request.cached :][:width]
            positions = request.cached + np.arange(len(tokens))
            request.cached += len(tokens)
            table[row, : len(request.pages)] = request.pages
            places = table[row, positions // PAGE_SIZE] * PAGE_SIZE + positions % PAGE_SIZE
            by_token[:, row, : len(tokens)] = tokens, positions, places
            sizes[:, row] = len(tokens), request.cached, row * width + len(tokens) - 1
        return list(self.step(*map(ts.asarray, (by_token, sizes, table))).tolist())

    def answers(self, prompts: list[list[int]], limit: int, stops: list[int]) -> Iterator[Request]:
        """In the order that they end. A request starts when it can have all its pages."""
        waiting = deque(Request(number, prompt) for number, prompt in enumerate(prompts))
        running: list[Request] = []
        while waiting or running:
            needed = pages_for(len(waiting[0].prompt) + limit) if waiting else 0
            if waiting and len(running) < self.slots and needed <= len(self.free):
                running.append(request := waiting.popleft())
                request.pages = [self.free.pop() for _ in range(needed)]
                while limit and not request.answer:
                    first = self.feed([request], 1, CHUNK)
                    request.answer = first * (request.cached == len(request.prompt))
            elif running:
                for request, token in zip(running, self.feed(running, self.slots, 1), strict=False):
                    request.answer.append(token)
            else:
                raise ValueError(f"a prompt and its answer need {needed} pages; raise --pages")
            for request in running[:]:
                if len(request.answer) == limit or request.answer[-1] in stops:
                    running.remove(request)
                    self.free += request.pages
                    yield request


def main() -> None:
    parser = make_text_parser(__doc__)
    parser.add_argument("prompts", nargs="*", metavar="PROMPT")
    parser.add_argument("--file", type=Path, help="more prompts, one on each line")
    parser.add_argument("--slots", type=count, default=8, help="the most that run together")
    parser.add_argument("--context", type=count, default=2048, help="a prompt's and its answer's")
    parser.add_argument("--pages", type=count, help="of 16 tokens; by default, enough for any slot")
    options = parser.parse_args()
    lines = options.file.read_text("utf-8-sig").split("\n") if options.file else []
    texts = options.prompts + list(filter(None, lines))
    if not texts or not options.slots:
        parser.error("it needs a prompt, and a slot")
    ts.set_default_device(options.device or ts.default_device())

    checkpoint = open_checkpoint(options.model)
    tokenizer = checkpoint.tokenizer()
    prompts = [encoded(checkpoint, tokenizer, text, options.raw) for text in texts]
    if (longest := max(map(len, prompts)) + options.tokens) > options.context:
        raise ValueError(f"a prompt and --tokens make {longest}; raise --context")
    context = max(min(options.context, checkpoint.config["max_position_embeddings"]), longest)
    model = checkpoint.decoder(options.dtype, context, options.quantize)
    server = Server(model, options.slots, options.pages or options.slots * pages_for(longest))
    results = {}
    for request in server.answers(prompts, options.tokens, checkpoint.stops()):
        text = tokenizer.decode(request.answer)
        results[request.number] = {"token_ids": request.answer, "text": text}
        if not options.json:
            print(f"> {texts[request.number]}\n{text}\n", flush=True)
    if options.json:
        print(json.dumps({"answers": [results[number] for number in range(len(texts))]}))


if __name__ == "__main__":
    run(main)
