"""What the language models need of a folder or a GGUF file, and the options that they share."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tinsmith as ts
from checkpoint import Checkpoint, make_parser
from decoder import MODEL_TYPES, Decoder

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class TextCheckpoint(Checkpoint):
    """A Hugging Face folder, which MLX may have quantised."""

    def __init__(self, name: str) -> None:
        super().__init__(name, *MODEL_TYPES)

    def is_quantized(self) -> bool:
        return "quantization" in self.config

    def tokenizer(self) -> Tokenizer:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self.file("tokenizer.json")))

    def chat_settings(self) -> dict[str, Any]:
        """`chat_template`, and the tokens that it may name."""
        settings = {
            name: value.get("content", value) if isinstance(value, dict) else value
            for name, value in self.settings("tokenizer_config.json").items()
        }
        if (path := self.folder / "chat_template.jinja").is_file():
            settings["chat_template"] = path.read_text("utf-8-sig")
        return settings

    def stops(self) -> list[int]:
        stop = (self.config | self.settings("generation_config.json")).get("eos_token_id")
        return stop if isinstance(stop, list) else [stop]

    def as_chat(self, prompt: str) -> str:
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        settings = self.chat_settings()
        if not settings.get("chat_template"):
            raise ValueError("the model has no chat template; give --raw")
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        messages = [{"role": "user", "content": prompt}]
        template = environment.from_string(settings["chat_template"])
        return template.render(settings, messages=messages, add_generation_prompt=True)

    def weights(self, dtype: str) -> dict[str, Any]:
        if "quantization_config" in self.config and not self.is_quantized():
            raise ValueError("of quantised models, this example runs only MLX's and GGUF files")
        stored = self.stored()
        for module in [name.removesuffix(".scales") for name in stored if name.endswith(".scales")]:
            own = self.config["quantization"].get(module)
            settings = own if isinstance(own, dict) else self.config["quantization"]
            if settings.get("mode", "affine") != "affine":
                raise ValueError(
                    f"{module} is {settings['mode']}, but this example runs only affine"
                )
            stored[f"{module}.weight"] = ts.QuantizedTensor.from_affine(
                *(stored.pop(f"{module}.{part}") for part in ("weight", "scales", "biases")),
                bits=settings["bits"],
                group_size=settings["group_size"],
            )
        experts: dict[str, dict[int, ts.Tensor]] = {}
        for name in list(stored):
            if found := re.fullmatch(r"(.*)\.experts\.(\d+)\.(.*)", name):
                stacked = f"{found[1]}.switch_mlp.{found[3]}"
                experts.setdefault(stacked, {})[int(found[2])] = stored.pop(name)
            elif self.config["model_type"] == "gemma2" and name.endswith("norm.weight"):
                stored[name] = stored[name].astype(ts.float32) + 1
        for name in list(experts):
            stored[name] = ts.stack([each for _, each in sorted(experts.pop(name).items())])
        return matrices_in(stored, dtype)

    def decoder(self, dtype: str | None, capacity: int, quantize: str | None = None) -> Decoder:
        if quantize and self.is_quantized():
            raise ValueError("--quantize is for a model that is not quantised yet")
        dtype = dtype or ("bfloat16" if quantize or self.is_quantized() else "float32")
        weights = self.weights(dtype)
        for name, weight in weights.items() if quantize else ():
            if weight.ndim > 1 and not name.endswith("mlp.gate.weight"):
                weights[name] = ts.quantize(weight, str(quantize))
        return Decoder(self, weights, dtype, capacity)


def matrices_in(stored: dict[str, Any], dtype: str) -> dict[str, Any]:
    """Norms and RoPE's factors keep float32, if that is how they are stored."""
    for name, weight in stored.items():
        is_kept = name.endswith(("norm.weight", "rope_freqs.weight"))
        if isinstance(weight, ts.Tensor) and not (is_kept and weight.dtype == ts.float32):
            stored[name] = weight.astype(dtype, copy=False)
    return stored


def open_checkpoint(name: str) -> TextCheckpoint:
    if Path(name).suffix.lower() != ".gguf":
        return TextCheckpoint(name)
    from gguf_checkpoint import GgufCheckpoint

    return GgufCheckpoint(name)


def make_text_parser(description: str | None) -> argparse.ArgumentParser:
    parser = make_parser(description, "HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.set_defaults(dtype=None)
    parser.epilog = "--model may be a GGUF file too. With quantised weights, --dtype is bfloat16."
    parser.add_argument("--tokens", type=count, default=128, help="the most new tokens")
    parser.add_argument("--raw", action="store_true", help="leave out the chat template")
    parser.add_argument("--quantize", choices=["q8_0", "q4_0", "affine4", "affine8"])
    return parser


def count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError("must be 0 or more")
    return int(text)


def encoded(checkpoint: TextCheckpoint, tokenizer: Tokenizer, prompt: str, raw: bool) -> list[int]:
    text = prompt if raw else checkpoint.as_chat(prompt)
    if not (tokens := tokenizer.encode(text, add_special_tokens=raw).ids):
        raise ValueError("a prompt has no tokens")
    return list(tokens)
