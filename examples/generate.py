"""Greedy decoding of a Llama-style model with a KV cache. All tensor work is tinsmith's."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator

import tinsmith as ts
from checkpoint import Checkpoint, make_parser, run


class Layer:
    def __init__(self, weights: dict[str, ts.Tensor], prefix: str) -> None:
        def matrix(*names: str) -> ts.Tensor:
            """Projections of one input are joined, to run as one product."""
            return ts.concat([weights.pop(f"{prefix}.{name}_proj.weight") for name in names]).T

        self.attention_norm = weights[f"{prefix}.input_layernorm.weight"]
        self.qkv = matrix("self_attn.q", "self_attn.k", "self_attn.v")
        self.attention_out = matrix("self_attn.o")
        self.mlp_norm = weights[f"{prefix}.post_attention_layernorm.weight"]
        self.gate_up = matrix("mlp.gate", "mlp.up")
        self.down = matrix("mlp.down")


@ts.compile
def rope_tables(positions: ts.Tensor, rates: ts.Tensor) -> tuple[ts.Tensor, ts.Tensor]:
    angles = positions[:, None] * rates
    return ts.cos(angles), ts.sin(angles)


class Llama:
    def __init__(self, checkpoint: Checkpoint, dtype: str, capacity: int) -> None:
        """`capacity` is the most tokens that it will see, prompt and answer together."""
        config = checkpoint.config
        rope = config.get("rope_parameters") or config
        config["rope_type"] = rope.get("rope_type", "default")
        required = {
            "hidden_act": "silu",
            "rope_scaling": None,
            "rope_type": "default",
            "attention_bias": False,
            "mlp_bias": False,
        }
        for key, value in required.items():
            checkpoint.require(key, value)
        if capacity > (limit := config["max_position_embeddings"]):
            raise ValueError(f"the prompt and --tokens make {capacity}; the model takes {limit}")
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.heads
        self.eps = config["rms_norm_eps"]

        weights = checkpoint.weights(dtype)
        self.embedding = weights["model.embed_tokens.weight"]
        self.layers = [
            Layer(weights, f"model.layers.{i}") for i in range(config["num_hidden_layers"])
        ]
        self.norm = weights["model.norm.weight"]
        self.output = weights.get("lm_head.weight", self.embedding).T

        theta = rope.get("rope_theta", 10000.0)
        rates = [theta ** (-i / self.head_size) for i in range(0, self.head_size, 2)]
        self.cos, self.sin = rope_tables(ts.arange(capacity, dtype=ts.float32), ts.asarray(rates))
        # For each layer, the keys' heads and then the values'.
        self.caches = [
            ts.empty((1, 2 * self.kv_heads, capacity, self.head_size), dtype) for _ in self.layers
        ]
        self.length = ts.zeros((), ts.int64)

    def logits(self, tokens: ts.Tensor) -> ts.Tensor:
        """Takes in the next tokens, and scores each token that could follow the last.

        Where it has got to is held in a tensor, so one capture serves every position.
        """
        count, heads, kv_heads = len(tokens), self.heads, self.kv_heads
        positions = self.length + list(range(count))
        self.length += count
        x = ts.take(self.embedding, tokens)
        for layer, cache in zip(self.layers, self.caches, strict=True):
            qkv = ts.rms_norm(x, layer.attention_norm, eps=self.eps) @ layer.qkv
            qkv = qkv.reshape(1, count, -1, self.head_size).permute(0, 2, 1, 3)
            qk = qkv[:, : heads + kv_heads]
            ts.rope(qk, self.cos, self.sin, positions=positions, out=qk)
            ts.put(cache, positions, qkv[:, heads:], axis=2)
            attended = ts.empty((count, heads * self.head_size), x.dtype)
            ts.attention(
                qkv[:, :heads],
                cache[:, :kv_heads],
                cache[:, kv_heads:],
                causal=True,
                kv_length=self.length,
                out=attended.reshape(1, count, heads, -1).permute(0, 2, 1, 3),
            )
            x = ts.addmm(x, attended, layer.attention_out)

            both = ts.rms_norm(x, layer.mlp_norm, eps=self.eps) @ layer.gate_up
            width = both.shape[1] // 2
            x = ts.addmm(x, ts.swiglu(both[:, :width], both[:, width:]), layer.down)
        last = ts.rms_norm(x[-1], self.norm, eps=self.eps)
        return ts.matmul(last, self.output, out=ts.empty(self.output.shape[1], ts.float32))


def generate(model: Llama, prompt: list[int], limit: int, stops: list[int]) -> Iterator[int]:
    if limit == 0:
        return
    # The prompt runs only once, but a capture also compiles its kernels side by side.
    token = ts.compile(model.logits)(ts.asarray(prompt)).argmax(keepdims=True)
    yield (value := token.item())
    advance = ts.capture(lambda last: model.logits(last).argmax(keepdims=True, out=last), token)
    for _ in range(limit - 1):
        if value in stops:
            return
        yield (value := advance(token).item())


def as_chat(checkpoint: Checkpoint, prompt: str) -> str:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    settings = checkpoint.settings("tokenizer_config.json")
    source = settings.get("chat_template") or checkpoint.file("chat_template.jinja").read_text(
        "utf-8"
    )
    template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
        source
    )
    messages = [{"role": "user", "content": prompt}]
    return template.render(settings, messages=messages, add_generation_prompt=True)


def main() -> None:
    from tokenizers import Tokenizer

    parser = make_parser(__doc__, "HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompt", required=True)
    parser.add_argument("--tokens", type=int, default=128, help="the most new tokens")
    parser.add_argument("--raw", action="store_true", help="leave out the chat template")
    options = parser.parse_args()
    if options.tokens < 0:
        parser.error("--tokens must be 0 or more")
    ts.set_default_device(options.device or ts.default_device())

    checkpoint = Checkpoint(options.model, "llama")
    tokenizer = Tokenizer.from_file(str(checkpoint.file("tokenizer.json")))
    text = options.prompt if options.raw else as_chat(checkpoint, options.prompt)
    prompt = tokenizer.encode(text, add_special_tokens=options.raw).ids
    if not prompt:
        parser.error("the prompt has no tokens")
    stop = (checkpoint.settings("generation_config.json") or checkpoint.config).get("eos_token_id")
    stops = stop if isinstance(stop, list) else [stop]
    model = Llama(checkpoint, options.dtype, len(prompt) + options.tokens)

    token_ids, times, shown = [], [time.perf_counter()], ""
    for token in generate(model, prompt, options.tokens, stops):
        token_ids.append(token)
        times.append(time.perf_counter())
        if not options.json:
            # A token may end in the middle of a character.
            whole = tokenizer.decode(token_ids).rstrip("\N{REPLACEMENT CHARACTER}")
            print(whole[len(shown) :], end="", flush=True)
            shown = whole

    # The first token's time is the prompt's, and the second's includes compiling kernels.
    timed = times[min(2, max(len(times) - 2, 0)) :]
    rate = (len(timed) - 1) / (timed[-1] - timed[0]) if token_ids else 0.0
    text = tokenizer.decode(token_ids)
    if options.json:
        print(json.dumps({"token_ids": token_ids, "text": text, "tokens_per_second": rate}))
    else:
        print(text[len(shown) :])
        print(f"{rate:.1f} tokens/s on {ts.default_device()} in {options.dtype}", file=sys.stderr)


if __name__ == "__main__":
    run(main)
