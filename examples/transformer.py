"""The parts that BERT, ViT and Whisper have in common, which find their weights by name."""

from __future__ import annotations

import tinsmith as ts


class Transformer:
    def __init__(self, weights: dict[str, ts.Tensor], heads: int, eps: float) -> None:
        self.weights, self.heads, self.eps = weights, heads, eps

    def parameters(self, name: str) -> tuple[ts.Tensor, ts.Tensor | None]:
        return self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")

    def linear(self, x: ts.Tensor, name: str) -> ts.Tensor:
        return ts.linear(x, *self.parameters(name))

    def norm(self, x: ts.Tensor, name: str) -> ts.Tensor:
        return ts.layer_norm(x, *self.parameters(name), eps=self.eps)

    def mlp(self, x: ts.Tensor, up: str, down: str) -> ts.Tensor:
        return self.linear(ts.gelu(self.linear(x, up)), down)

    def attend(
        self, q: ts.Tensor, k: ts.Tensor, v: ts.Tensor, lengths: ts.Tensor | None = None
    ) -> ts.Tensor:
        """Each is [batch, token, channel], as is the result."""

        def by_head(x: ts.Tensor) -> ts.Tensor:
            return x.reshape(*x.shape[:2], self.heads, -1).permute(0, 2, 1, 3)

        attended = ts.empty(q.shape, q.dtype)
        ts.attention(by_head(q), by_head(k), by_head(v), kv_length=lengths, out=by_head(attended))
        return attended
