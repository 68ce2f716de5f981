"""What each op should give. Its row drives the op suite, the property tests, selftest and bench.

A reference is the op in float64 NumPy. One that gives a pair gives the result, and the size at
which its rounding errors arise.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import tinsmith as ts

from .._numpy import Array
from .case import Equivalent, Input, Shape

FLOATS = ["float32", "float16", "bfloat16"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = [*INTEGERS, *FLOATS]
ARITHMETIC = ["bool", *NUMBERS]
ALL_DTYPES = [*ARITHMETIC, "float64"]

Pair = tuple[Any, Any]


class Row(NamedTuple):
    reference: Callable[..., Any]
    dtypes: Sequence[str]
    steps: float
    """The tolerance, in steps of float32. With 0, the result is exact or correctly rounded."""
    torch: Equivalent | None = None
    sample: Callable[[int, int], Sequence[Input | Shape]] | None = None
    """Operands, for a number of rows and columns. An element-wise op needs none, nor does one that
    has cases of its own in table.py."""
    options: Mapping[str, Any] = {}

    def expected(self, *operands: Any, **options: Any) -> Pair:
        """The result, and the size of its errors if that is not its own."""
        found = self.reference(*map(exact, operands), **{**self.options, **options})
        return found if isinstance(found, tuple) else (found, None)

    def result(self, *operands: Any, **options: Any) -> Any:
        return self.expected(*operands, **options)[0]


def op_of(name: str) -> Callable[..., Any]:
    """A row's op. What follows a dash names its options."""
    op = getattr(ts, name.partition("-")[0])
    return partial(op, **ROWS[name].options) if ROWS[name].options else op


def arity_of(name: str) -> int:
    parameters = inspect.signature(getattr(ts, name.partition("-")[0])).parameters.values()
    return sum("Operand" in each.annotation for each in parameters)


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


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Any = None,
    causal: bool = False,
    scale: float | None = None,
    kv_length: Any = None,
    q_length: Any = None,
) -> Pair:
    k, v = (np.repeat(t, q.shape[1] // k.shape[1], 1) for t in (k, v))
    query, key = np.arange(q.shape[2])[:, None], np.arange(k.shape[2])
    keys = np.reshape(len(key) if kv_length is None else kv_length, (-1, 1, 1, 1)).astype(int)
    queries = np.reshape(len(query) if q_length is None else q_length, (-1, 1, 1, 1)).astype(int)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = q @ k.swapaxes(2, 3) * scale
    seen = (query < queries) & (key < keys - causal * (queries - 1 - query))
    if mask is not None:
        seen = seen & (mask if mask.dtype == bool else exact(mask) != -np.inf)
        scores = scores if mask.dtype == bool else scores + exact(mask)
    scores = np.where(seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    finite = np.where(np.isfinite(v), v, 0)
    result = weights @ finite
    # A product with a weight of zero would let a hidden one of these through.
    for odd in () if np.isfinite(v).all() else (np.inf, -np.inf, np.nan):
        is_odd = np.isnan(v) if np.isnan(odd) else v == odd
        result = result + np.where(np.broadcast_to(seen, scores.shape) @ is_odd, odd, 0)
    # An error in a score is a relative error in its weight.
    score_size = abs(q) @ abs(k).swapaxes(2, 3) * abs(scale)
    return result, np.where(weights > 0, weights * (1 + score_size), 0) @ abs(finite)


# These three give what `dst` becomes.
def put(dst: Array, indices: Array, src: Array, axis: int = 0) -> Array:
    dst = dst.copy()
    dst[(slice(None),) * (axis % dst.ndim) + (indices,)] = src
    return dst


def put_along_axis(dst: Array, indices: Array, src: Array, axis: int) -> Array:
    dst = dst.copy()
    np.put_along_axis(dst, indices, src, axis)
    return dst


def copy_nd(src: Array, dst: Array, shape: Shape, src_strides: Shape, dst_strides: Shape) -> Array:
    places = np.indices(shape).reshape(len(shape), -1).T
    flat = put(dst.ravel(), places @ dst_strides, src.ravel()[places @ src_strides])
    return flat.reshape(dst.shape)


def _matrix(rows: int, columns: int) -> list[Shape]:
    return [(rows, columns)]


def _positive(count: int) -> Callable[[int, int], list[Input]]:
    return lambda *shape: [Input(shape, mean=4, deviation=0.4)] * count


def _order(*shape: int) -> Input:
    return Input(shape, values="permutation")


def _reduction(name: str, steps: float, torch: str | None = None, sample: Any = None) -> Row:
    peer = torch and (lambda _, x: getattr(x, torch)(1))
    options = {"axis": 1} if sample else {}
    return Row(partial(reduce, name), ARITHMETIC, steps, peer, sample, options)


def _move(reference: Any, sample: Any = None, torch: Any = None, **options: Any) -> Row:
    """An op that computes nothing, and so is exact in any dtype."""
    return Row(reference, ALL_DTYPES, 0, torch, sample, options)


ELEMENTWISE = {
    "negative": Row(np.negative, NUMBERS, 0, "negative"),
    "abs": Row(np.abs, ARITHMETIC, 0, "abs"),
    "relu": Row(lambda x: maximum(x, np.zeros_like(x)), NUMBERS, 0, "relu"),
    "exp": Row(np.exp, ARITHMETIC, 4, "exp"),
    "log": Row(np.log, ARITHMETIC, 4, "log", _positive(1)),
    "sqrt": Row(np.sqrt, ARITHMETIC, 4, "sqrt", _positive(1)),
    "rsqrt": Row(lambda x: 1 / np.sqrt(x), ARITHMETIC, 4, "rsqrt", _positive(1)),
    "sin": Row(np.sin, ARITHMETIC, 4, "sin"),
    "cos": Row(np.cos, ARITHMETIC, 4, "cos"),
    "tanh": Row(np.tanh, ARITHMETIC, 4, "tanh"),
    "erf": Row(np.vectorize(math.erf, [float]), ARITHMETIC, 4, "erf"),
    "sigmoid": Row(sigmoid, ARITHMETIC, 4, "sigmoid"),
    "silu": Row(swiglu, FLOATS, 4, "nn.functional.silu"),
    "gelu-erf": Row(gelu, FLOATS, 4, "nn.functional.gelu"),
    "gelu-tanh": Row(
        gelu,
        FLOATS,
        4,
        lambda torch, x: torch.nn.functional.gelu(x, approximate="tanh"),
        options={"approximate": "tanh"},
    ),
    "swiglu": Row(swiglu, FLOATS, 4, lambda torch, x, up: torch.nn.functional.silu(x) * up),
    "add": Row(np.add, ARITHMETIC, 0, "add"),
    "subtract": Row(np.subtract, NUMBERS, 0, "subtract"),
    "multiply": Row(np.multiply, ARITHMETIC, 0, "multiply"),
    "divide": Row(np.divide, ARITHMETIC, 4, "divide", _positive(2)),
    "maximum": Row(maximum, ARITHMETIC, 0, "maximum"),
    "minimum": Row(minimum, ARITHMETIC, 0, "minimum"),
    "clip": Row(lambda x, low, high: minimum(maximum(x, low), high), ARITHMETIC, 0, "clamp"),
    "equal": Row(np.equal, ARITHMETIC, 0, "eq"),
    "not_equal": Row(np.not_equal, ARITHMETIC, 0, "ne"),
    "less": Row(np.less, ARITHMETIC, 0, "lt"),
    "less_equal": Row(np.less_equal, ARITHMETIC, 0, "le"),
    "greater": Row(np.greater, ARITHMETIC, 0, "gt"),
    "greater_equal": Row(np.greater_equal, ARITHMETIC, 0, "ge"),
    "logical_not": Row(np.logical_not, ["bool"], 0, "logical_not"),
    "logical_and": Row(np.logical_and, ["bool"], 0, "logical_and"),
    "logical_or": Row(np.logical_or, ["bool"], 0, "logical_or"),
    "logical_xor": Row(np.logical_xor, ["bool"], 0, "logical_xor"),
}

ROWS = ELEMENTWISE | {
    "where": _move(np.where),
    "copy": _move(np.copy),
    "concat": _move(lambda *parts, axis: np.concatenate(parts, axis)),
    "copy_nd": _move(
        copy_nd, lambda *shape: [shape, shape], shape=(3, 5), src_strides=(5, 1), dst_strides=(1, 3)
    ),
    "take": _move(partial(np.take, axis=0)),
    "put": _move(
        put, lambda m, n: [(m, n), _order(m), (m, n)], lambda _, x, i, src: x.index_copy(0, i, src)
    ),
    "take_along_axis": _move(
        np.take_along_axis,
        lambda m, n: [(m, n), _order(1, n)],
        lambda torch, x, i: torch.take_along_dim(x, i, 1),
        axis=1,
    ),
    "put_along_axis": _move(put_along_axis, lambda m, n: [(m, n), _order(1, n), (m, n)], axis=1),
    "sum": _reduction("sum", 4),
    "prod": _reduction("prod", 4, "prod", lambda rows, _: [(rows, 5)]),
    "mean": _reduction("mean", 4, "mean", _positive(1)),
    "min": _reduction("min", 0, "amin", _matrix),
    "max": _reduction("max", 0),
    "argmin": _reduction("argmin", 0, "argmin", _matrix),
    "argmax": _reduction("argmax", 0),
    "softmax": Row(softmax, FLOATS, 4, lambda _, x: x.softmax(-1)),
    "log_softmax": Row(log_softmax, FLOATS, 4, lambda _, x: x.log_softmax(-1), _matrix),
    "rms_norm": Row(rms_norm, FLOATS, 4),
    "layer_norm": Row(layer_norm, FLOATS, 4),
    "rope": Row(rope, FLOATS, 1),
    "matmul": Row(partial(addmm, 0.0), ARITHMETIC, 4),
    "addmm": Row(addmm, NUMBERS, 4),
    "linear": Row(linear, NUMBERS, 4),
    "attention": Row(attention, FLOATS, 4),
}
