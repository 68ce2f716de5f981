"""The ops. `make generate` writes this from csrc/op_table.h."""

# fmt: off
# ruff: noqa: E501, I001, RUF022
from __future__ import annotations
from collections.abc import Iterable, Sequence
from typing import Literal
from ._core import Tensor
from ._operands import Operand, Out, op, run

__all__ = ['copy', 'copy_nd', 'concat', 'take', 'put', 'take_along_axis', 'put_along_axis', 'negative', 'abs', 'relu', 'exp', 'log', 'sqrt', 'rsqrt', 'sin', 'cos', 'tanh', 'erf', 'sigmoid', 'silu', 'gelu', 'swiglu', 'add', 'subtract', 'multiply', 'divide', 'maximum', 'minimum', 'clip', 'equal', 'not_equal', 'less', 'less_equal', 'greater', 'greater_equal', 'logical_not', 'logical_and', 'logical_or', 'logical_xor', 'where', 'sum', 'prod', 'mean', 'min', 'max', 'argmin', 'argmax', 'softmax', 'log_softmax', 'rms_norm', 'layer_norm', 'rope', 'matmul', 'addmm', 'linear', 'attention']

@op
def copy(src: Operand, *, out: Out | None=None) -> Tensor:
    """A contiguous copy of `src`; or `src`, broadcast and cast into `out`."""
    return run("copy", locals())

@op
def copy_nd(src: Operand, dst: Out, shape: int | Sequence[int], *, src_strides: int | Sequence[int], dst_strides: int | Sequence[int], src_offset: int=0, dst_offset: int=0) -> None:
    """Copies a block of `shape` between two buffers, casting it to `dst`'s dtype. Strides and
    offsets count elements, from each operand's first, as in `as_strided`."""
    run("copy_nd", locals())

@op
def concat(tensors: Iterable[Operand], axis: int | None=0, *, out: Out | None=None) -> Tensor:
    """The tensors joined along an axis. They must match on all the others."""
    return run("concat", locals())

@op
def take(x: Operand, indices: Operand, axis: int | None=0, *, out: Out | None=None) -> Tensor:
    """`x[..., indices, ...]`, with the axes of `indices` in place of `axis`."""
    return run("take", locals())

@op
def put(dst: Out, indices: Operand, src: Operand, axis: int=0) -> None:
    """`dst[..., indices, ...] = src`, which broadcasts. Of duplicate indices, one slice wins
    whole."""
    run("put", locals())

@op
def take_along_axis(x: Operand, indices: Operand, axis: int | None, *, out: Out | None=None) -> Tensor:
    """Picks from each line along `axis` by its own indices, which have the rank of `x`."""
    return run("take_along_axis", locals())

@op
def put_along_axis(dst: Out, indices: Operand, src: Operand, axis: int) -> None:
    """Writes `src`, which broadcasts, to the places that `take_along_axis` would read."""
    run("put_along_axis", locals())

@op
def negative(x: Operand, *, out: Out | None=None) -> Tensor:
    """`-x`."""
    return run("negative", locals())

@op
def abs(x: Operand, *, out: Out | None=None) -> Tensor:
    """The absolute value."""
    return run("abs", locals())

@op
def relu(x: Operand, *, out: Out | None=None) -> Tensor:
    """`max(x, 0)`. NaN stays NaN."""
    return run("relu", locals())

@op
def exp(x: Operand, *, out: Out | None=None) -> Tensor:
    """e to the power of x."""
    return run("exp", locals())

@op
def log(x: Operand, *, out: Out | None=None) -> Tensor:
    """The natural logarithm."""
    return run("log", locals())

@op
def sqrt(x: Operand, *, out: Out | None=None) -> Tensor:
    """The square root."""
    return run("sqrt", locals())

@op
def rsqrt(x: Operand, *, out: Out | None=None) -> Tensor:
    """`1 / sqrt(x)`."""
    return run("rsqrt", locals())

@op
def sin(x: Operand, *, out: Out | None=None) -> Tensor:
    """The sine, of radians."""
    return run("sin", locals())

@op
def cos(x: Operand, *, out: Out | None=None) -> Tensor:
    """The cosine, of radians."""
    return run("cos", locals())

@op
def tanh(x: Operand, *, out: Out | None=None) -> Tensor:
    """The hyperbolic tangent."""
    return run("tanh", locals())

@op
def erf(x: Operand, *, out: Out | None=None) -> Tensor:
    """The error function."""
    return run("erf", locals())

@op
def sigmoid(x: Operand, *, out: Out | None=None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return run("sigmoid", locals())

@op
def silu(x: Operand, *, out: Out | None=None) -> Tensor:
    """`x * sigmoid(x)`."""
    return run("silu", locals())

@op
def gelu(x: Operand, *, approximate: Literal["none", "tanh"]="none", out: Out | None=None) -> Tensor:
    """`x / 2 * (1 + erf(x / sqrt(2)))`. The tanh approximation has `tanh(sqrt(2 / pi) * (x +
    0.044715 * x^3))` in place of the `erf`."""
    return run("gelu", locals())

@op
def swiglu(gate: Operand, up: Operand, *, out: Out | None=None) -> Tensor:
    """`silu(gate) * up`."""
    return run("swiglu", locals())

@op
def add(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x + y`."""
    return run("add", locals())

@op
def subtract(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x - y`."""
    return run("subtract", locals())

@op
def multiply(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x * y`."""
    return run("multiply", locals())

@op
def divide(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x / y`."""
    return run("divide", locals())

@op
def maximum(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """The larger, or NaN if either is."""
    return run("maximum", locals())

@op
def minimum(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """The smaller, or NaN if either is."""
    return run("minimum", locals())

@op
def clip(x: Operand, min: Operand | None=None, max: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """`minimum(maximum(x, min), max)`. A missing bound is no bound."""
    return run("clip", locals())

@op
def equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x == y`."""
    return run("equal", locals())

@op
def not_equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x != y`."""
    return run("not_equal", locals())

@op
def less(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x < y`."""
    return run("less", locals())

@op
def less_equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x <= y`."""
    return run("less_equal", locals())

@op
def greater(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x > y`."""
    return run("greater", locals())

@op
def greater_equal(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x >= y`."""
    return run("greater_equal", locals())

@op
def logical_not(x: Operand, *, out: Out | None=None) -> Tensor:
    """`not x`."""
    return run("logical_not", locals())

@op
def logical_and(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x and y`."""
    return run("logical_and", locals())

@op
def logical_or(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x or y`."""
    return run("logical_or", locals())

@op
def logical_xor(x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x != y`."""
    return run("logical_xor", locals())

@op
def where(cond: Operand, x: Operand, y: Operand, *, out: Out | None=None) -> Tensor:
    """`x` where `cond` is not zero, and `y` elsewhere."""
    return run("where", locals())

@op
def sum(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The sum. Integers and booleans give a 64-bit integer."""
    return run("sum", locals())

@op
def prod(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The product. Integers and booleans give a 64-bit integer. A partial product never
    overflows."""
    return run("prod", locals())

@op
def mean(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The mean. Integers and booleans give float32."""
    return run("mean", locals())

@op
def min(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The smallest value. An empty axis is an error."""
    return run("min", locals())

@op
def max(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The largest value. An empty axis is an error."""
    return run("max", locals())

@op
def argmin(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The int64 index of the first smallest value or NaN. Several axes count as one."""
    return run("argmin", locals())

@op
def argmax(x: Operand, axis: int | Sequence[int] | None=None, *, keepdims: bool=False, out: Out | None=None) -> Tensor:
    """The int64 index of the first largest value or NaN. Several axes count as one."""
    return run("argmax", locals())

@op
def softmax(x: Operand, axis: int=-1, *, out: Out | None=None) -> Tensor:
    """`exp(x) / sum(exp(x))` along an axis. A row of all -inf gives NaN."""
    return run("softmax", locals())

@op
def log_softmax(x: Operand, axis: int=-1, *, out: Out | None=None) -> Tensor:
    """`x - log(sum(exp(x)))` along an axis. A row of all -inf gives NaN."""
    return run("log_softmax", locals())

@op
def rms_norm(x: Operand, weight: Operand | None=None, *, eps: float=1e-5, out: Out | None=None) -> Tensor:
    """`x / sqrt(mean(x^2) + eps) * weight`, along the last axis."""
    return run("rms_norm", locals())

@op
def layer_norm(x: Operand, weight: Operand | None=None, bias: Operand | None=None, *, eps: float=1e-5, out: Out | None=None) -> Tensor:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis. The variance is
    the biased one."""
    return run("layer_norm", locals())

@op
def rope(x: Operand, cos: Operand, sin: Operand, *, interleaved: bool=False, layout: Literal["bhtd", "bthd"]="bhtd", positions: Operand | None=None, out: Out | None=None) -> Tensor:
    """Turns each pair (a, b) into `(a * cos - b * sin, a * sin + b * cos)`.

    `layout` names x's axes: batch, head, token and feature. The tables are [T', R/2] or [B,
    T', R/2], and may be float32. Pairs are (j, j + R/2), or (2j, 2j + 1) if `interleaved`;
    features past R pass through. Token t uses row t, or else `positions[t]` or `positions[b,
    t]`."""
    return run("rope", locals())

@op
def matmul(a: Operand, b: Operand, *, out: Out | None=None) -> Tensor:
    """`a @ b`."""
    return run("matmul", locals())

@op
def addmm(c: Operand, a: Operand, b: Operand, *, alpha: float=1.0, beta: float=1.0, out: Out | None=None) -> Tensor:
    """`beta * c + alpha * (a @ b)`. `c` broadcasts, and is not read if `beta` is 0; `a` and `b`
    always are. For integers, `alpha` and `beta` must be whole."""
    return run("addmm", locals())

@op
def linear(x: Operand, w: Operand, bias: Operand | None=None, *, out: Out | None=None) -> Tensor:
    """`x @ w.T + bias`, for x [..., K] and w [N, K], rounded once."""
    return run("linear", locals())

@op
def attention(q: Operand, k: Operand, v: Operand, *, mask: Operand | None=None, causal: bool=False, scale: float | None=None, kv_length: Operand | None=None, q_length: Operand | None=None, out: Out | None=None) -> Tensor:
    """`softmax(scale * q @ k.mT + mask) @ v`, without ever holding all the scores.

    q is [B, H, Tq, D], k is [B, Hkv, Tk, D] and v is [B, Hkv, Tk, Dv], with H a multiple of
    Hkv, and D and Dv at most 1024. `scale` is `1 / sqrt(D)` by default.

    `mask` broadcasts to [B, H, Tq, Tk], and is boolean (True attends) or added; an integer
    one could mean either, and is refused. `kv_length`, of shape [] or [B], is the number of
    keys in use; the rest are never read. `q_length` is the same for a q that is padded on the
    right. `causal` aligns the last query in use with the last key in use, and needs
    `q_length` if a `kv_length` is from 1 to Tq - 1. A query that sees no key, or is padding,
    gives zeros. What a hidden key or its value holds does not matter, even NaN."""
    return run("attention", locals())
