"""A decoder-only language model: Llama, Mistral, Qwen 2 and 3, Qwen 3's mixture, or Gemma 2."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import tinsmith as ts
from checkpoint import Checkpoint

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "gemma2")

Matrix = ts.Tensor | ts.QuantizedTensor
# Takes a layer's number, its queries, the heads of its keys and values, and attention's options.
Attend = Callable[..., object]


class Projection:
    """Matrices with one input. Neighbours of one format are joined, to run as one product."""

    def __init__(self, matrices: list[Any], biases: list[ts.Tensor] | None = None) -> None:
        runs = [matrices[:1]]
        for matrix in matrices[1:]:
            last = runs[-1][-1]
            is_dense = isinstance(last, ts.Tensor)
            if isinstance(matrix, ts.Tensor) if is_dense else last.can_precede(matrix):
                runs[-1].append(matrix)
            else:
                runs.append([matrix])
        self.parts: list[Matrix] = [
            ts.concat(run, -2) if isinstance(run[0], ts.Tensor) else ts.QuantizedTensor.concat(run)
            for run in runs
        ]
        self.width = sum(part.shape[-2] for part in self.parts)
        self.bias = ts.concat(biases) if biases else None

    def __call__(self, x: ts.Tensor, experts: ts.Tensor | None = None) -> ts.Tensor:
        rows = x.shape[:-1] if experts is None else experts.shape
        result, end = ts.empty((*rows, self.width), x.dtype), 0
        for part in self.parts:
            own = slice(end, end := end + part.shape[-2])
            if experts is not None:
                ts.expert_linear(x, part, experts, out=result[..., own])
            else:
                ts.linear(
                    x, part, None if self.bias is None else self.bias[own], out=result[:, own]
                )
        return result


def window_of(config: dict[str, Any], layer: int) -> int | None:
    kind = config["model_type"]
    if config.get("layer_types"):
        slides = config["layer_types"][layer] == "sliding_attention"
    elif kind.startswith("qwen"):
        first = 0 if kind == "qwen3_moe" else config.get("max_window_layers", 0)
        slides = config.get("use_sliding_window") and layer >= first
    else:
        slides = kind != "gemma2" or layer % 2 == 0
    return config.get("sliding_window") if slides else None


def rope_rates(checkpoint: Checkpoint, head_size: int) -> list[float]:
    config = checkpoint.config
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    config["rope_type"] = rope.get("rope_type", rope.get("type", "default"))
    checkpoint.require("rope_type", "default", "llama3")
    theta = rope.get("rope_theta", config.get("rope_theta", 10000.0))
    rates = [theta ** (-i / head_size) for i in range(0, head_size, 2)]
    if config["rope_type"] == "default":
        return rates

    def stretched(rate: float) -> float:
        """Llama 3 slows the pairs that turned only a few times within its first context."""
        turns = rate * rope["original_max_position_embeddings"] / math.tau
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = min(max((turns - low) / (high - low), 0), 1)
        return float(rate * (kept + (1 - kept) / rope["factor"]))

    return list(map(stretched, rates))


@ts.compile
def rope_tables(positions: ts.Tensor, rates: ts.Tensor) -> tuple[ts.Tensor, ts.Tensor]:
    angles = positions[:, None] * rates
    return ts.cos(angles), ts.sin(angles)


class Layer:
    def __init__(self, weights: dict[str, Any], prefix: str) -> None:
        def popped(kind: str, *names: str) -> list[Any]:
            keys = [f"{prefix}.{name}.{kind}" for name in names]
            return [weights.pop(key) for key in keys if kind == "weight" or key in weights]

        def optional(name: str) -> Any:
            return weights.pop(f"{prefix}.{name}.weight", None)

        projections = [f"self_attn.{name}_proj" for name in "qkv"]
        self.qkv = Projection(popped("weight", *projections), popped("bias", *projections))
        self.head_norms = [optional(f"self_attn.{name}_norm") for name in "qk"]
        self.attention_norm, self.attention_out, self.mlp_norm = popped(
            "weight", "input_layernorm", "self_attn.o_proj", "post_attention_layernorm"
        )
        # Gemma norms what each half of a layer gives, too.
        self.attended_norm, self.fed_norm = None, optional("post_feedforward_layernorm")
        if self.fed_norm is not None:
            self.attended_norm, self.mlp_norm = self.mlp_norm, optional("pre_feedforward_layernorm")
        self.router = optional("mlp.gate")
        mlp = "mlp" if self.router is None else "mlp.switch_mlp"
        *halves, self.down = popped("weight", *(f"{mlp}.{n}_proj" for n in ("gate", "up", "down")))
        self.gate_up = Projection(halves)


class Decoder:
    def __init__(
        self, checkpoint: Checkpoint, weights: dict[str, Any], dtype: str, capacity: int
    ) -> None:
        """It empties `weights`. `capacity` is the most tokens that a sequence will have."""
        config = self.config = checkpoint.config
        self.is_gemma = config["model_type"] == "gemma2"
        if self.is_gemma:
            checkpoint.require("hidden_activation", "gelu_pytorch_tanh")
        else:
            checkpoint.require("hidden_act", "silu")
        checkpoint.require("attention_bias", False)
        checkpoint.require("mlp_bias", False)
        if capacity > (limit := config["max_position_embeddings"]):
            raise ValueError(f"the prompt and --tokens make {capacity}; the model takes {limit}")
        self.dtype, self.capacity, self.eps = dtype, capacity, config["rms_norm_eps"]
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.heads

        rates = ts.asarray(rope_rates(checkpoint, self.head_size))
        rates /= weights.pop("rope_freqs.weight", 1)
        self.cos, self.sin = rope_tables(ts.arange(capacity, dtype=ts.float32), rates)
        try:
            self.embedding = weights.pop("model.embed_tokens.weight")
            self.output = weights.pop("lm_head.weight", self.embedding)
            self.norm = weights.pop("model.norm.weight")
            self.layers: list[Layer] = []
            for number in range(config["num_hidden_layers"]):
                self.layers.append(Layer(weights, f"model.layers.{number}"))
                ts.clear_cache()  # What was joined would be in memory twice.
        except KeyError as name:
            raise ValueError(f"the model has no tensor {name}") from None
        if unused := [name for name in weights if not name.endswith("rotary_emb.inv_freq")]:
            raise ValueError(f"this example has no use for the model's tensor {unused[0]!r}")

    def states(self, tokens: ts.Tensor, positions: ts.Tensor, attend: Attend) -> ts.Tensor:
        """What the last layer gives for tokens [sequences, count], as a row for each."""
        x = ts.empty((tokens.size, self.embedding.shape[1]), self.dtype)
        ts.take(self.embedding, tokens.reshape(-1), out=x)
        if self.is_gemma:
            x *= x.shape[1] ** 0.5
        for number, layer in enumerate(self.layers):
            qkv = layer.qkv(ts.rms_norm(x, layer.attention_norm, eps=self.eps))
            heads = qkv.reshape(*tokens.shape, -1, self.head_size).permute(0, 2, 1, 3)
            attended = self.attended(number, heads, positions, attend)
            x = self.added(x, attended, layer.attention_out, layer.attended_norm)
            normed = ts.rms_norm(x, layer.mlp_norm, eps=self.eps)
            if layer.router is None:
                x = self.added(x, self.gated(layer.gate_up(normed)), layer.down, layer.fed_norm)
            else:
                x = x + self.mixed(normed, layer)
        return x

    def logits(self, states: ts.Tensor) -> ts.Tensor:
        scores = ts.empty((*states.shape[:-1], self.output.shape[0]), ts.float32)
        ts.linear(ts.rms_norm(states, self.norm, eps=self.eps), self.output, out=scores)
        cap = self.config.get("final_logit_softcapping")
        return ts.tanh(scores / cap) * cap if cap else scores

    def attended(
        self, number: int, qkv: ts.Tensor, positions: ts.Tensor, attend: Attend
    ) -> ts.Tensor:
        config, heads, (sequences, _, count, size) = self.config, self.heads, qkv.shape
        qk = qkv[:, : heads + self.kv_heads]
        for part, norm in zip(
            (qk[:, :heads], qk[:, heads:]), self.layers[number].head_norms, strict=True
        ):
            if norm is not None:
                ts.rms_norm(part, norm, eps=self.eps, out=part)
        interleaved = config.get("rope_interleaved", False)
        ts.rope(qk, self.cos, self.sin, interleaved=interleaved, positions=positions, out=qk)
        result = ts.empty((sequences * count, heads * size), qkv.dtype)
        attend(
            number,
            qkv[:, :heads],
            qkv[:, heads:],
            causal=True,
            scale=config.get("query_pre_attn_scalar", size) ** -0.5,
            window=window_of(config, number),
            softcap=config.get("attn_logit_softcapping"),
            out=result.reshape(sequences, count, heads, size).permute(0, 2, 1, 3),
        )
        return result

    def added(self, x: ts.Tensor, made: ts.Tensor, w: Matrix, norm: ts.Tensor | None) -> ts.Tensor:
        if norm is None:
            return ts.linear(made, w, x)
        return x + ts.rms_norm(ts.linear(made, w), norm, eps=self.eps)

    def gated(self, both: ts.Tensor) -> ts.Tensor:
        width = both.shape[-1] // 2
        gate, up = both[..., :width], both[..., width:]
        return ts.gelu(gate, approximate="tanh") * up if self.is_gemma else ts.swiglu(gate, up)

    def mixed(self, x: ts.Tensor, layer: Layer) -> ts.Tensor:
        """What the experts that each token picks give, by their shares."""
        scores = ts.linear(x, layer.router, out=ts.empty((len(x), layer.router.shape[0])))
        shares, experts = ts.topk(ts.softmax(scores), self.config["num_experts_per_tok"])
        if self.config.get("norm_topk_prob"):
            shares = shares / shares.sum(-1, keepdims=True)
        each = ts.expert_linear(self.gated(layer.gate_up(x, experts)), layer.down, experts)
        return (each * shares[..., None]).sum(1).astype(x.dtype, copy=False)
