"""A GGUF file, seen as the Hugging Face model that it was made from."""

from __future__ import annotations

import re
from typing import Any

import gguf
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as splitters

import tinsmith as ts
from text_checkpoint import TextCheckpoint, matrices_in

MODULES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    **{f"attn_{name}": f"self_attn.{name}_proj" for name in "qkv"},
    **{f"attn_{name}_norm": f"self_attn.{name}_norm" for name in "qk"},
    "attn_output": "self_attn.o_proj",
    "post_attention_norm": "post_attention_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "post_ffw_norm": "post_feedforward_layernorm",
    "ffn_gate_inp": "mlp.gate",
    **{f"ffn_{name}": f"mlp.{name}_proj" for name in ("gate", "up", "down")},
    **{f"ffn_{name}_exps": f"mlp.switch_mlp.{name}_proj" for name in ("gate", "up", "down")},
}
NEEDED_SETTINGS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "attention.head_count": "num_attention_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}
SETTINGS = NEEDED_SETTINGS | {
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.sliding_window": "sliding_window",
    "attn_logit_softcapping": "attn_logit_softcapping",
    "final_logit_softcapping": "final_logit_softcapping",
    "expert_used_count": "num_experts_per_tok",
    "rope.freq_base": "rope_theta",
}
# How Llama 3 and Qwen cut text into words. They differ in how many digits go together.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,%d}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"


class GgufCheckpoint(TextCheckpoint):
    def __init__(self, name: str) -> None:
        self.tensors, self.config = ts.load_gguf(name)
        self.require("general.architecture", "llama", "qwen2", "qwen3", "qwen3moe", "gemma2")
        kind, config = self.field("general.architecture"), self.config
        for key, setting in SETTINGS.items():
            if key in NEEDED_SETTINGS or f"{kind}.{key}" in config:
                config[setting] = self.field(f"{kind}.{key}")
        width = config["hidden_size"] // config["num_attention_heads"]
        self.require(f"{kind}.rope.dimension_count", config.get("head_dim", width))
        self.require(f"{kind}.rope.scaling.type", "none")
        self.require("split.count", 0, 1)
        config["model_type"], config["norm_topk_prob"] = kind.replace("moe", "_moe"), True
        config["rope_interleaved"] = kind == "llama"
        if kind == "gemma2" and config["num_hidden_layers"] == 46:
            config["query_pre_attn_scalar"] = width  # Of the largest one. No file says so.

    def field(self, key: str) -> Any:
        if key not in self.config:
            raise ValueError(f"the GGUF file has no {key}")
        return self.config[key]

    def is_quantized(self) -> bool:
        return any(isinstance(each, ts.QuantizedTensor) for each in self.tensors.values())

    def weights(self, dtype: str) -> dict[str, Any]:
        """It gives them away, so that they are in memory once."""
        is_gemma = self.config["model_type"] == "gemma2"
        modules = MODULES | ({"ffn_norm": "pre_feedforward_layernorm"} if is_gemma else {})

        def renamed(name: str) -> str:
            parts = re.sub(r"^blk\.", "model.layers.", name).split(".")
            return ".".join(modules.get(part, part) for part in parts)

        return matrices_in({renamed(n): self.tensors.pop(n) for n in list(self.tensors)}, dtype)

    def token(self, role: str) -> str:
        number = self.config.get(f"tokenizer.ggml.{role}_token_id")
        return "" if number is None else str(self.field("tokenizer.ggml.tokens")[number])

    def chat_settings(self) -> dict[str, Any]:
        tokens = {f"{role}_token": self.token(role) for role in ("bos", "eos")}
        return tokens | {"chat_template": self.config.get("tokenizer.chat_template")}

    def stops(self) -> list[int]:
        """Many files name only the token that ends a text, and not the one that ends a turn."""
        ends = {
            *map(self.token, ("eos", "eot", "eom")),
            "<end_of_turn>",
            "<|im_end|>",
            "<|eot_id|>",
        }
        return [i for i, token in enumerate(self.field("tokenizer.ggml.tokens")) if token in ends]

    def tokenizer(self) -> Tokenizer:
        self.require("tokenizer.ggml.model", "gpt2", "llama")
        tokens = self.field("tokenizer.ggml.tokens")
        numbers = {token: number for number, token in enumerate(tokens)}
        has_pieces = self.field("tokenizer.ggml.model") == "llama"
        tokenizer = self.by_pieces(numbers) if has_pieces else self.by_bytes(numbers)
        kinds = {gguf.TokenType.CONTROL: True, gguf.TokenType.USER_DEFINED: False}
        tokenizer.add_tokens(
            [
                AddedToken(token, special=kinds[kind], normalized=False)
                for token, kind in zip(tokens, self.field("tokenizer.ggml.token_type"), strict=True)
                if kind in kinds
            ]
        )
        starts_itself = has_pieces or self.config["tokenizer.ggml.pre"] == "llama-bpe"
        if self.config.get("tokenizer.ggml.add_bos_token", starts_itself):
            start = {"id": "start", "ids": [numbers[self.token("bos")]], "tokens": ["start"]}
            tokenizer.post_processor = processors.TemplateProcessing("start $0", None, [start])
        return tokenizer

    def by_bytes(self, numbers: dict[str, int]) -> Tokenizer:
        self.require("tokenizer.ggml.pre", "llama-bpe", "qwen2", "smollm", "gpt-2")
        kind = self.field("tokenizer.ggml.pre")
        merges = [tuple(merge.split(" ")) for merge in self.field("tokenizer.ggml.merges")]
        tokenizer = Tokenizer(models.BPE(numbers, merges, ignore_merges=kind == "llama-bpe"))
        digits = {"llama-bpe": 3, "qwen2": 1}.get(kind)
        steps: list[Any] = [splitters.Digits(individual_digits=True)] * (kind == "smollm")
        steps += [splitters.Split(Regex(WORDS % digits), "isolated")] if digits else []
        steps += [splitters.ByteLevel(add_prefix_space=False, use_regex=not digits)]
        tokenizer.pre_tokenizer, tokenizer.decoder = splitters.Sequence(steps), decoders.ByteLevel()
        if kind == "qwen2":
            tokenizer.normalizer = normalizers.NFC()
        return tokenizer

    def by_pieces(self, numbers: dict[str, int]) -> Tokenizer:
        """SentencePiece joins first the two neighbours that make the piece with the best score."""
        scores = self.field("tokenizer.ggml.scores")
        merges = [
            (piece[:cut], piece[cut:])
            for piece in sorted(numbers, key=lambda each: -scores[numbers[each]])
            for cut in range(1, len(piece))
            if piece[:cut] in numbers and piece[cut:] in numbers
        ]
        tokenizer = Tokenizer(models.BPE(numbers, merges, byte_fallback=True))
        lead = int(self.config.get("tokenizer.ggml.add_space_prefix", True))
        tokenizer.normalizer = normalizers.Sequence(
            [*[normalizers.Prepend(SPACE)] * lead, normalizers.Replace(" ", SPACE)]
        )
        joined = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        tokenizer.decoder = decoders.Sequence([*joined, decoders.Strip(" ", lead, 0)])
        return tokenizer
