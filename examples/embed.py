"""Sentence embeddings from a BERT model, and their similarities. All tensor work is tinsmith's."""

from __future__ import annotations

import json
import sys

import tinsmith as ts
from checkpoint import Checkpoint, make_parser, run
from transformer import Transformer

BATCH_SIZE = 64


class Bert(Transformer):
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        checkpoint.require("hidden_act", "gelu")
        checkpoint.require("position_embedding_type", "absolute")
        config = self.config = checkpoint.config
        weights = {name.removeprefix("bert."): t for name, t in checkpoint.weights(dtype).items()}
        super().__init__(weights, config["num_attention_heads"], config["layer_norm_eps"])

    def layer(self, x: ts.Tensor, lengths: ts.Tensor, name: str) -> ts.Tensor:
        q, k, v = (
            self.linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value")
        )
        x = x + self.linear(self.attend(q, k, v, lengths), f"{name}.attention.output.dense")
        x = self.norm(x, f"{name}.attention.output.LayerNorm")
        x = x + self.mlp(x, f"{name}.intermediate.dense", f"{name}.output.dense")
        return self.norm(x, f"{name}.output.LayerNorm")

    def embed(self, texts: list[list[int]]) -> ts.Tensor:
        """For each text's tokens, the mean of their last states, as a float32 of length 1."""
        longest = max(map(len, texts))
        lengths = ts.asarray([len(tokens) for tokens in texts])
        padded = [tokens + [0] * (longest - len(tokens)) for tokens in texts]
        words, places, types = (
            self.weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "position", "token_type")
        )
        x = self.norm(words[padded] + types[0] + places[:longest], "embeddings.LayerNorm")
        for index in range(self.config["num_hidden_layers"]):
            x = self.layer(x, lengths, f"encoder.layer.{index}")
        is_token = ts.arange(longest) < lengths[:, None]
        total = ts.where(is_token[..., None], x.astype(ts.float32), 0.0).sum(1)
        return total * ts.rsqrt((total * total).sum(1, keepdims=True))


def main() -> None:
    from tokenizers import Tokenizer

    parser = make_parser(__doc__, "sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("texts", nargs="+", metavar="TEXT")
    options = parser.parse_args()
    ts.set_default_device(options.device or ts.default_device())

    checkpoint = Checkpoint(options.model, "bert")
    limit = (
        checkpoint.settings("sentence_bert_config.json").get("max_seq_length")
        or checkpoint.config["max_position_embeddings"]
    )
    tokenizer = Tokenizer.from_file(str(checkpoint.file("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(limit)
    encodings = tokenizer.encode_batch(options.texts)
    for number, encoding in enumerate(encodings, 1):
        if encoding.overflowing:
            print(f"text {number} is cut to the model's {limit} tokens", file=sys.stderr)

    model = Bert(checkpoint, options.dtype)
    texts = [encoding.ids for encoding in encodings]
    embeddings = ts.concat(
        [model.embed(texts[i : i + BATCH_SIZE]) for i in range(0, len(texts), BATCH_SIZE)]
    )
    similarities = (embeddings @ embeddings.T).tolist()
    if options.json:
        print(json.dumps({"embeddings": embeddings.tolist(), "similarities": similarities}))
        return
    for text, row in zip(options.texts, similarities, strict=True):
        print(*(f"{similarity:6.3f}" for similarity in row), "", text)


if __name__ == "__main__":
    run(main)
