"""The fused ops of neural networks."""

from __future__ import annotations

from typing import Literal

from .._core import Tensor
from .._operands import Operand, Out, op, run


@op
def softmax(x: Operand, axis: int = -1, *, out: Out | None = None) -> Tensor:
    """exp(x) / sum(exp(x)) along an axis. A row of all -inf gives NaN."""
    return run("softmax", {"x": x}, out, axis=axis)


@op
def log_softmax(x: Operand, axis: int = -1, *, out: Out | None = None) -> Tensor:
    """x - log(sum(exp(x))) along an axis. A row of all -inf gives NaN."""
    return run("log_softmax", {"x": x}, out, axis=axis)


@op
def rms_norm(
    x: Operand, weight: Operand | None = None, *, eps: float = 1e-5, out: Out | None = None
) -> Tensor:
    """x / sqrt(mean(x^2) + eps) * weight, along the last axis. `weight` may be float32."""
    return run("rms_norm", {"x": x}, out, {"weight": weight}, eps=eps)


@op
def layer_norm(
    x: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    eps: float = 1e-5,
    out: Out | None = None,
) -> Tensor:
    """(x - mean(x)) / sqrt(var(x) + eps) * weight + bias, along the last axis.

    The variance is the biased one. `weight` and `bias` may be float32.
    """
    return run("layer_norm", {"x": x}, out, {"weight": weight, "bias": bias}, eps=eps)


@op
def rope(
    x: Operand,
    cos: Operand,
    sin: Operand,
    *,
    interleaved: bool = False,
    layout: Literal["bhtd", "bthd"] = "bhtd",
    positions: Operand | None = None,
    out: Out | None = None,
) -> Tensor:
    """Rotary position embedding: turns each pair (a, b) into (a*cos - b*sin, a*sin + b*cos).

    `layout` names x's axes: batch, head, token and feature. The tables are [T', R/2] or
    [B, T', R/2], and may be float32. Pairs are (j, j + R/2), or (2j, 2j + 1) if `interleaved`;
    features past R pass through. Token t uses row t, or else row positions[t] or positions[b, t].
    """
    operands = {"x": x, "cos": cos, "sin": sin}
    return run(
        "rope", operands, out, {"positions": positions}, interleaved=interleaved, layout=layout
    )


@op
def matmul(a: Operand, b: Operand, *, out: Out | None = None) -> Tensor:
    """a @ b, with NumPy's rules for batches and vectors. 16-bit floats take a float32 `out` too."""
    return run("matmul", {"a": a, "b": b}, out)


@op
def addmm(
    c: Operand,
    a: Operand,
    b: Operand,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    out: Out | None = None,
) -> Tensor:
    """beta * c + alpha * (a @ b). `c` broadcasts, and with beta=0 is not read."""
    return run("addmm", {"c": c, "a": a, "b": b}, out, alpha=alpha, beta=beta)


@op
def attention(
    q: Operand,
    k: Operand,
    v: Operand,
    *,
    mask: Operand | None = None,
    causal: bool = False,
    scale: float | None = None,
    kv_length: Operand | None = None,
    out: Out | None = None,
) -> Tensor:
    """softmax(scale * q @ k.mT + mask) @ v, without ever holding all the scores.

    q is [B, H, Tq, D], k is [B, Hkv, Tk, D] and v is [B, Hkv, Tk, Dv], with H a multiple of Hkv,
    and D and Dv at most 1024. `scale` is 1 / sqrt(D) by default.

    `mask` broadcasts to [B, H, Tq, Tk], and is boolean (True attends) or added. `kv_length`, of
    shape [] or [B], is the number of keys in use; the rest are never read. `causal` aligns the
    last query with the last key in use. A query that sees no key gives zeros.
    """
    optional = {"mask": mask, "kv_length": kv_length}
    return run("attention", {"q": q, "k": k, "v": v}, out, optional, causal=causal, scale=scale)
