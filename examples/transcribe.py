"""The words in a recording, by Whisper, 30 seconds at a time. All tensor work is tinsmith's."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

import tinsmith as ts
from checkpoint import Checkpoint, make_parser, run
from transformer import Transformer


def mel_filters(bands: int, bins: int, rate: int) -> ts.Tensor:
    """Triangles of equal area. Slaney's scale is linear up to 1 kHz, which is 15 mels."""
    growth = math.log(6.4) / 27
    mels = ts.linspace(0, 15 + math.log(rate / 2000) / growth, bands + 2)
    edges = ts.where(mels < 15, mels * 1000 / 15, 1000 * ts.exp(growth * (mels - 15)))
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = ts.linspace(0, rate / 2, bins)[:, None]
    heights = ts.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))
    return ts.relu(heights) * 2 / (high - low)


def log_mel(sound: ts.Tensor, settings: dict[str, Any]) -> ts.Tensor:
    """[1, frame, band], of the sound filled up with silence to the model's 30 seconds."""
    size, bins = settings["n_fft"], settings["n_fft"] // 2 + 1
    times, step = ts.arange(size), 2 * math.pi / size
    angles = ts.arange(bins)[:, None] * times % size * step
    waves = ts.concat([ts.cos(angles), ts.sin(angles)]) * (0.5 - 0.5 * ts.cos(times * step))
    sound = ts.pad(ts.pad(sound, (0, settings["n_samples"] - len(sound))), size // 2, "reflect")
    parts = ts.conv1d(
        sound[None, :, None], waves[..., None], stride=settings["hop_length"], channels_last=True
    )[:, :-1]
    power = parts[..., :bins] ** 2 + parts[..., bins:] ** 2
    filters = mel_filters(settings["feature_size"], bins, settings["sampling_rate"])
    levels = ts.log10(ts.maximum(power @ filters, 1e-10))
    return (ts.maximum(levels, levels.max() - 8) + 4) / 4


class Whisper(Transformer):
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        checkpoint.require("activation_function", "gelu")
        checkpoint.require("scale_embedding", False)
        config = self.config = checkpoint.config
        checkpoint.require("decoder_attention_heads", config["encoder_attention_heads"])
        weights = {name.removeprefix("model."): t for name, t in checkpoint.weights(dtype).items()}
        super().__init__(weights, config["encoder_attention_heads"], 1e-5)
        self.embedding = weights["decoder.embed_tokens.weight"]
        self.layers = [f"decoder.layers.{i}" for i in range(config["decoder_layers"])]
        # Each layer's keys and values, of the sound and of the tokens so far.
        self.heard, self.said = (
            ts.empty((len(self.layers), 2, 1, config[length], config["d_model"]), dtype)
            for length in ("max_source_positions", "max_target_positions")
        )
        self.length = ts.zeros((), ts.int64)

    def keys_and_values(self, x: ts.Tensor, name: str) -> list[ts.Tensor]:
        return [self.linear(x, f"{name}.{part}_proj") for part in "kv"]

    def look(
        self, x: ts.Tensor, name: str, k: ts.Tensor, v: ts.Tensor, length: ts.Tensor | None = None
    ) -> ts.Tensor:
        attended = self.attend(self.linear(x, f"{name}.q_proj"), k, v, length)
        return self.linear(attended, f"{name}.out_proj")

    def with_mlp(self, x: ts.Tensor, name: str) -> ts.Tensor:
        return x + self.mlp(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1", f"{name}.fc2")

    def hear(self, levels: ts.Tensor) -> None:
        """Takes in the next stretch of sound, and forgets what was said of the last."""
        x = levels.astype(self.embedding.dtype)
        for stride in (1, 2):
            filters, bias = self.parameters(f"encoder.conv{stride}")
            x = ts.gelu(ts.conv1d(x, filters.mT, bias, stride, 1, channels_last=True))
        x = x + self.weights["encoder.embed_positions.weight"]
        for index in range(self.config["encoder_layers"]):
            name = f"encoder.layers.{index}"
            normal = self.norm(x, f"{name}.self_attn_layer_norm")
            k, v = self.keys_and_values(normal, f"{name}.self_attn")
            x = self.with_mlp(x + self.look(normal, f"{name}.self_attn", k, v), name)
        x = self.norm(x, "encoder.layer_norm")
        for name, heard in zip(self.layers, self.heard, strict=True):
            heard[0], heard[1] = self.keys_and_values(x, f"{name}.encoder_attn")
        self.length[...] = 0

    def logits(self, token: ts.Tensor) -> ts.Tensor:
        """Takes in one token, and scores each that could follow."""
        place = ts.copy(self.length[None])
        self.length += 1
        x = (self.embedding[token] + self.weights["decoder.embed_positions.weight"][place])[None]
        for name, heard, said in zip(self.layers, self.heard, self.said, strict=True):
            normal = self.norm(x, f"{name}.self_attn_layer_norm")
            for index, new in enumerate(self.keys_and_values(normal, f"{name}.self_attn")):
                ts.put(said[index], place, new, axis=1)
            x = x + self.look(normal, f"{name}.self_attn", said[0], said[1], self.length)
            normal = self.norm(x, f"{name}.encoder_attn_layer_norm")
            x = x + self.look(normal, f"{name}.encoder_attn", heard[0], heard[1])
            x = self.with_mlp(x, name)
        return ts.linear(self.norm(x[0, 0], "decoder.layer_norm"), self.embedding)


class Transcriber:
    def __init__(self, checkpoint: Checkpoint, dtype: str, language: str | None) -> None:
        self.rules = json.loads(checkpoint.file("generation_config.json").read_bytes())
        known = {key.strip("<|>"): n for key, n in self.rules.get("lang_to_id", {}).items()}
        if language is not None and language not in (known or ["en"]):
            raise ValueError(
                f"--language is {language!r}, but the model has {' '.join(known) or 'en'}"
            )
        self.languages = [n for code, n in known.items() if language in (None, code)]
        self.model = Whisper(checkpoint, dtype)
        self.step = ts.compile(self.model.logits)

    def scores(self, token: int) -> ts.Tensor:
        return self.step(ts.asarray([token]))

    def tokens(self, levels: ts.Tensor) -> list[int]:
        rules, model = self.rules, self.model
        model.hear(levels)
        scores = self.scores(rules["decoder_start_token_id"])
        if self.languages:
            self.scores(self.languages[int(scores[self.languages].argmax())])
            self.scores(rules["task_to_id"]["transcribe"])
        token = rules["no_timestamps_token_id"]
        barred = ts.asarray(rules["suppress_tokens"])
        tokens: list[int] = []
        for _ in range(model.config["max_target_positions"] - int(model.length) - 1):
            # The tokens after that which ends the text are markers.
            scores = self.scores(token)[: rules["eos_token_id"] + 1]
            scores[barred[barred < len(scores)]] = -math.inf
            if not tokens:
                scores[rules["begin_suppress_tokens"]] = -math.inf
            if (token := int(scores.argmax())) == rules["eos_token_id"]:
                break
            tokens.append(token)
        return tokens


def read_sound(path: str, rate: int) -> ts.Tensor:
    """As one channel, at this many samples a second."""
    import soundfile
    import soxr

    with open(path, "rb") as file:
        try:
            channels, stored_rate = soundfile.read(file, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{path} can't be read as sound: {error.error_string}") from None
    return ts.asarray(soxr.resample(np.mean(channels, axis=1), stored_rate, rate))


def main() -> None:
    from tokenizers import Tokenizer

    parser = make_parser(__doc__, "openai/whisper-tiny")
    parser.add_argument("audio", metavar="AUDIO")
    parser.add_argument("--language", type=str.lower, help="such as en; by default, as it sounds")
    options = parser.parse_args()
    ts.set_default_device(options.device or ts.default_device())

    checkpoint = Checkpoint(options.model, "whisper")
    settings = json.loads(checkpoint.file("preprocessor_config.json").read_bytes())
    sound, stretch = read_sound(options.audio, settings["sampling_rate"]), settings["n_samples"]
    transcriber = Transcriber(checkpoint, options.dtype, options.language)
    token_ids = [
        token
        for start in range(0, len(sound), stretch)
        for token in transcriber.tokens(log_mel(sound[start : start + stretch], settings))
    ]
    text = Tokenizer.from_file(str(checkpoint.file("tokenizer.json"))).decode(token_ids).strip()
    print(json.dumps({"token_ids": token_ids, "text": text}) if options.json else text)


if __name__ == "__main__":
    run(main)
