"""The ops that NumPy lacks or does otherwise, in float64 NumPy.

One that gives a pair gives the result, and the size at which its rounding errors arise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

import tinsmith as ts

from .._numpy import Array
from .case import Shape

Pair = tuple[Any, Any]


def exact(values: Any) -> Any:
    """Floats as float64; integers and booleans as they are."""
    array = values.numpy() if isinstance(values, ts.Tensor) else np.asarray(values)
    return array.astype(np.float64, copy=False) if "float" in array.dtype.name else array


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def maximum(x: Any, y: Any) -> Any:
    """NumPy's may give either of two zeros."""
    return np.where((x == y) & np.signbit(x), y, np.where(x == y, x, np.maximum(x, y)))


def minimum(x: Any, y: Any) -> Any:
    return np.where((x == y) & np.signbit(x), x, np.where(x == y, y, np.minimum(x, y)))


def of_floats(function: Any) -> Callable[[Array], Any]:
    """NumPy before 2.1 makes floats of integers."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


def power(x: Array, y: Array) -> Any:
    if np.result_type(x, y).kind == "f":
        return np.power(x, y)
    return np.where(y >= 0, x ** np.maximum(y, 0), np.where((x == 1) | (x == -1), x ** (y & 1), 0))


def floor_divide(x: Array, y: Array) -> Any:
    """With an infinity, the array API standard has the plain quotient."""
    return (
        np.where(np.isinf(x) | np.isinf(y), x / y, x // y)
        if np.result_type(x, y).kind == "f"
        else x // y
    )


def logaddexp(x: Array, y: Array) -> Pair:
    total, larger = np.logaddexp(x, y), np.maximum(x, y)
    return total, abs(larger) + (total - larger) * (1 + np.minimum(abs(x - y), 1e3))


def _above_minus_infinity(x: Array) -> Any:
    """Far enough down that a gate has reached its limit, and float64 still holds its value."""
    return np.where(x == -np.inf, -1e50, np.maximum(x, -700))


def swiglu(gate: Array, up: Any = 1.0) -> Any:
    gate = _above_minus_infinity(gate)
    return gate * sigmoid(gate) * up


# Below zero, these are x * e^y, which magnifies the rounding of y by y itself.
def gelu(x: Array, approximate: str = "none") -> Pair:
    x = _above_minus_infinity(x)
    if approximate == "tanh":
        logit = 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
        gated = x * sigmoid(logit)
        return gated, abs(gated) * (1 - np.minimum(logit, 0))
    gated = x * np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2
    return gated, abs(gated) * (2 + np.minimum(x, 0) ** 2 / 8)


def reduce(name: str, x: Array, axis: Any, keepdims: bool = False) -> Any:
    if not name.startswith("arg") or not isinstance(axis, tuple):
        return np.asarray(getattr(np, name)(exact(x), axis=axis, keepdims=keepdims))
    last = np.moveaxis(exact(x), axis, range(-len(axis), 0))
    count = math.prod(x.shape[each] for each in axis)
    found = getattr(np, name)(last.reshape(*last.shape[: x.ndim - len(axis)], count), axis=-1)
    return np.expand_dims(found, axis) if keepdims else np.asarray(found)


def spread(
    function: Any, x: Array, axis: Any = None, correction: float = 0, keepdims: bool = False
) -> Any:
    return function(x.astype(np.float64), axis, ddof=correction, keepdims=keepdims)


def logsumexp(x: Array, axis: Any = None, keepdims: bool = False) -> Pair:
    total = cast(Any, np.logaddexp).reduce(x.astype(np.float64), axis, keepdims=keepdims)
    return total, abs(total) + np.log(x.size / max(total.size, 1) + 2)


def running(name: str, x: Array, axis: int | None = None, include_initial: bool = False) -> Pair:
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    if include_initial:
        x = np.insert(x, 0, name == "cumprod", axis)
    totals = getattr(np, name)(x, axis)
    if name == "cumsum":
        return totals, np.cumsum(abs(x), axis)
    return totals, abs(totals) * np.cumsum(np.ones(x.shape), axis) ** 0.5


def argsort(x: Array, axis: int = -1, descending: bool = False) -> Any:
    return np.argsort((-x if x.dtype.kind == "f" else ~x) if descending else x, axis, "stable")


def sort(x: Array, axis: int = -1, descending: bool = False) -> Any:
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def topk(x: Array, k: int, axis: int = -1, largest: bool = True) -> list[Any]:
    backwards = x.shape[axis] - 1 - np.flip(argsort(np.flip(x, axis), axis), axis)
    indices = np.take(backwards if largest else argsort(x, axis), range(k), axis)
    return [np.take_along_axis(x, indices, axis), indices]


def unique(*wanted: int) -> Callable[[Array], list[Any]]:
    def unique(x: Array) -> list[Any]:
        found = list(np.unique(x.ravel(), True, True, True, equal_nan=False))
        found[2] = found[2].reshape(x.shape)
        return [found[place] for place in wanted]

    return unique


def contraction(function: Callable[..., Any]) -> Callable[..., Pair]:
    return lambda *given, **options: (
        function(*given, **options),
        function(*map(abs, given), **options),
    )


def log_softmax(x: Array, axis: int = -1) -> Pair:
    shifted = x - x.max(axis, keepdims=True)
    lesser = np.where(shifted == 0, 0, np.exp(shifted))
    others = lesser.sum(axis, keepdims=True) + ((shifted == 0).sum(axis, keepdims=True) - 1)
    logs = shifted - np.log1p(others)
    # e^y magnifies the rounding of y by y itself.
    magnified = (lesser * np.minimum(-shifted, 1e3)).sum(axis, keepdims=True) / (1 + others)
    return logs, abs(logs) + magnified / 2


def softmax(x: Array, axis: int = -1) -> Pair:
    weights = np.exp(log_softmax(x, axis)[0])
    return weights, weights * (2 + np.minimum(x.max(axis, keepdims=True) - x, 1e3) / 2)


def rms_norm(x: Array, weight: Any = 1.0, eps: float = 1e-5) -> Any:
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + eps) * exact(weight)


def layer_norm(x: Array, weight: Any = 1.0, bias: Any = 0.0, eps: float = 1e-5) -> Pair:
    unit = rms_norm(x - x.mean(-1, keepdims=True), eps=eps)
    weight, bias = exact(weight), exact(bias)
    return unit * weight + bias, (abs(unit) + 1) * abs(weight) + abs(bias)


def rope(
    x: Array,
    cos: Array,
    sin: Array,
    interleaved: bool = False,
    layout: str = "bhtd",
    positions: Any = None,
) -> Pair:
    x = x if layout == "bhtd" else x.swapaxes(1, 2)
    batches, _, tokens, _ = x.shape
    pairs = cos.shape[-1]
    rows = np.broadcast_to(np.arange(tokens) if positions is None else positions, (batches, tokens))
    picks = np.arange(batches)[:, None, None], rows[:, None]
    cos, sin = (np.broadcast_to(table, (batches, *table.shape[-2:]))[picks] for table in (cos, sin))
    first = slice(0, 2 * pairs, 2) if interleaved else slice(0, pairs)
    second = slice(1, 2 * pairs, 2) if interleaved else slice(pairs, 2 * pairs)
    a, b, result, scale = x[..., first], x[..., second], x.copy(), np.zeros_like(x)
    result[..., first], result[..., second] = a * cos - b * sin, a * sin + b * cos
    scale[..., first] = scale[..., second] = (abs(a) + abs(b)) * (abs(cos) + abs(sin))
    return (result, scale) if layout == "bhtd" else (result.swapaxes(1, 2), scale.swapaxes(1, 2))


def addmm(c: Any, a: Array, b: Array, alpha: float = 1.0, beta: float = 1.0) -> Pair:
    added = beta * c if beta else 0.0
    return added + alpha * (a @ b), abs(alpha) * (abs(a) @ abs(b)) + abs(added)


def linear(x: Array, w: Array, bias: Any = None) -> Pair:
    return addmm(0.0 if bias is None else bias, x, w.T)


def expert_linear(x: Array, w: Array, experts: Array) -> Pair:
    rows = x[:, None, :, None] if x.ndim == 2 else x[..., None]
    sums, sizes = addmm(0.0, w[experts], rows)
    return sums[..., 0], sizes[..., 0]


def through_q8_0(x: Array) -> Any:
    import gguf

    kind = gguf.GGMLQuantizationType.Q8_0
    return gguf.dequantize(gguf.quantize(x.astype(np.float32), kind), kind).astype(np.float64)


def attention_scores(
    q: Array,
    k: Array,
    mask: Any = None,
    causal: bool = False,
    scale: float | None = None,
    kv_length: Any = None,
    q_length: Any = None,
    window: int | None = None,
    softcap: float | None = None,
) -> tuple[Any, Any, Any]:
    """The scores, which of them are seen, and the size of their errors."""
    k = np.repeat(k, q.shape[1] // k.shape[1], 1)
    query, key = np.arange(q.shape[2])[:, None], np.arange(k.shape[2])
    keys = np.reshape(len(key) if kv_length is None else kv_length, (-1, 1, 1, 1)).astype(int)
    queries = np.reshape(len(query) if q_length is None else q_length, (-1, 1, 1, 1)).astype(int)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = q @ k.swapaxes(2, 3) * scale
    scores = scores if softcap is None else softcap * np.tanh(scores / softcap)
    ends = keys - causal * (queries - 1 - query)
    seen = (query < queries) & (key < ends) & (key >= ends - (window or np.inf))
    if mask is not None:
        seen = seen & (mask if mask.dtype == bool else exact(mask) != -np.inf)
        scores = scores if mask.dtype == bool else scores + exact(mask)
    sizes = abs(q) @ abs(k).swapaxes(2, 3) * abs(scale)
    sizes = sizes if softcap is None else np.where(np.isinf(sizes), softcap, sizes)
    return np.where(seen, scores, -np.inf), seen, sizes


def attention(q: Array, k: Array, v: Array, sinks: Any = None, **options: Any) -> Pair:
    scores, seen, score_size = attention_scores(q, k, **options)
    v = np.repeat(v, q.shape[1] // v.shape[1], 1)
    sink = -np.inf if sinks is None else np.minimum(exact(sinks), 1e300)[:, None, None]
    sink = np.where((scores != -np.inf).any(-1, keepdims=True), sink, -np.inf)
    highest = np.maximum(scores.max(-1, keepdims=True, initial=-1e300), sink)
    weights = np.exp(scores - highest)
    weights /= np.maximum(weights.sum(-1, keepdims=True) + np.exp(sink - highest), 1e-300)
    finite = np.where(np.isfinite(v), v, 0)
    result = weights @ finite
    # A product with a weight of zero would let a hidden one of these through.
    for odd in () if np.isfinite(v).all() else (np.inf, -np.inf, np.nan):
        is_odd = np.isnan(v) if np.isnan(odd) else v == odd
        result = result + np.where(np.broadcast_to(seen, scores.shape) @ is_odd, odd, 0)
    # An error in a score is a relative error in its weight.
    return result, np.where(weights > 0, weights * (1 + score_size), 0) @ abs(finite)


# These four give what `dst` becomes.
def put(dst: Array, indices: Array, src: Array, axis: int = 0) -> Array:
    dst = dst.copy()
    dst[(slice(None),) * (axis % dst.ndim) + (indices,)] = src
    return dst


def scatter_add(dst: Array, indices: Array, src: Array, axis: int = 0) -> Pair:
    sums, sizes = dst.copy(), abs(dst)
    key: Any = (slice(None),) * (axis % dst.ndim) + (indices,)
    np.add.at(sums, key, src)
    np.add.at(sizes, key, abs(src))
    return sums, sizes


def put_along_axis(dst: Array, indices: Array, src: Array, axis: int) -> Array:
    dst = dst.copy()
    np.put_along_axis(dst, indices, src, axis)
    return dst


def copy_nd(src: Array, dst: Array, shape: Shape, src_strides: Shape, dst_strides: Shape) -> Array:
    places = np.indices(shape).reshape(len(shape), -1).T
    flat = put(dst.ravel(), places @ dst_strides, src.ravel()[places @ src_strides])
    return flat.reshape(dst.shape)
