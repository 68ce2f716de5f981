"""The ops that take a peer several steps. `xp` is NumPy or CuPy."""

from __future__ import annotations

import math
from typing import Any

EPS = 1e-5


def softmax(xp: Any, x: Any) -> Any:
    weights = x - x.max(-1, keepdims=True)
    xp.exp(weights, out=weights)
    weights /= weights.sum(-1, keepdims=True)
    return weights


def rms_norm(xp: Any, x: Any, weight: Any) -> Any:
    y = x / xp.sqrt((x * x).mean(-1, keepdims=True) + EPS)
    y *= weight
    return y


def layer_norm(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    y = rms_norm(xp, x - x.mean(-1, keepdims=True), weight)
    y += bias
    return y


def gelu_tanh(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def rope_half(xp: Any, x: Any, cos: Any, sin: Any) -> Any:
    """In PyTorch and MLX too."""
    half = x.shape[-1] // 2
    a, b = x[..., :half], x[..., half:]
    return xp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


def rope_bthd(xp: Any, x: Any, cos: Any, sin: Any) -> Any:
    return rope_half(xp, x, cos[:, None], sin[:, None])


def rope_interleaved(xp: Any, x: Any, cos: Any, sin: Any) -> Any:
    a, b = x[..., ::2], x[..., 1::2]
    return xp.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)


def rope_complex(torch: Any, x: Any, cos: Any, sin: Any) -> Any:
    """Interleaved pairs as complex numbers, which eager PyTorch turns in one pass."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    turned = pairs * torch.complex(cos.float(), sin.float())
    return torch.view_as_real(turned).flatten(-2).to(x.dtype)


def attention(xp: Any, q: Any, k: Any, v: Any, *, causal: bool) -> Any:
    batch, _, queries, features = q.shape
    grouped = q.reshape(batch, k.shape[1], -1, features) / math.sqrt(features)
    scores = grouped @ k.swapaxes(-1, -2)
    if causal:
        by_head = scores.reshape(-1, queries, queries)
        by_head += xp.triu(xp.full((queries, queries), -math.inf, scores.dtype), 1)
    return (softmax(xp, scores) @ v).reshape(q.shape)


def addmm(_: Any, c: Any, a: Any, b: Any) -> Any:
    product = a @ b
    product += c
    return product
