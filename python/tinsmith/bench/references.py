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
from . import layers
from .case import Equivalent, Input, Shape

FLOATS = ["float32", "float16", "bfloat16"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = [*INTEGERS, *FLOATS]
ARITHMETIC = ["bool", *NUMBERS]
BITS = ["bool", *INTEGERS]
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

    def is_exact_for(self, dtype: str) -> bool:
        """An op that refuses booleans keeps integers as they are. Others make floats of both."""
        return not self.steps or ("float" not in dtype and "bool" not in self.dtypes)

    def expected(self, *operands: Any, **options: Any) -> Pair:
        """The result, and the size of its errors if that is not its own."""
        found = self.reference(*map(exact, operands), **{**self.options, **options})
        return found if isinstance(found, tuple) else (found, None)

    def result(self, *operands: Any, **options: Any) -> Any:
        return self.expected(*operands, **options)[0]


def op_of(name: str) -> Callable[..., Any]:
    """A row's op. What follows a dash names its options."""
    op = getattr(ts, name.partition("-")[0])
    if name == "stack":
        return lambda *parts, **options: op(parts, **options)
    if name == "einsum":
        return partial(op, ROWS[name].options["subscripts"])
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


def _of_floats(function: Any) -> Callable[[Array], Any]:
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
    total = np.logaddexp.reduce(x.astype(np.float64), axis, keepdims=keepdims)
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


def _unique(*wanted: int) -> Callable[[Array], list[Any]]:
    def unique(x: Array) -> list[Any]:
        found = list(np.unique(x.ravel(), True, True, True, equal_nan=False))
        found[2] = found[2].reshape(x.shape)
        return [found[place] for place in wanted]

    return unique


def _contraction(function: Callable[..., Any]) -> Callable[..., Pair]:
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


# These four give what `dst` becomes.
def put(dst: Array, indices: Array, src: Array, axis: int = 0) -> Array:
    dst = dst.copy()
    dst[(slice(None),) * (axis % dst.ndim) + (indices,)] = src
    return dst


def scatter_add(dst: Array, indices: Array, src: Array, axis: int = 0) -> Pair:
    sums, sizes = dst.copy(), abs(dst)
    np.add.at(sums, key := (slice(None),) * (axis % dst.ndim) + (indices,), src)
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


def _matrix(rows: int, columns: int) -> list[Shape]:
    return [(rows, columns)]


def _positive(count: int) -> Callable[[int, int], list[Input]]:
    return lambda *shape: [Input(shape, mean=4, deviation=0.4)] * count


def _within_one(*shape: int) -> list[Input]:
    return [Input(shape, deviation=0.1)]


def _small_integers(count: int) -> Callable[[int, int], list[Input]]:
    return lambda *shape: [Input(shape, values="permutation")] * count


def _near_one(*shape: int) -> list[Input]:
    return [Input(shape, mean=1, deviation=0.01)]


def _masks(*shape: int) -> list[Input]:
    return [Input(shape, values="bool")]


def _along_rows(method: str) -> Equivalent:
    return lambda _, x: getattr(x, method)(1)


def _order(*shape: int) -> Input:
    return Input(shape, values="permutation")


def _reduction(name: str, steps: float, torch: str | None = None, sample: Any = None) -> Row:
    peer = torch and (lambda _, x: getattr(x, torch)(1))
    options = {"axis": 1} if sample else {}
    return Row(partial(reduce, name), ARITHMETIC, steps, peer, sample, options)


def _move(reference: Any, sample: Any = None, torch: Any = None, **options: Any) -> Row:
    """An op that computes nothing, and so is exact in any dtype."""
    return Row(reference, ALL_DTYPES, 0, torch, sample, options)


def _layer(name: str, reference: Any, steps: float, *weight: int, **options: Any) -> Row:
    """Its sample has 8 channels."""

    def sample(rows: int, columns: int) -> list[Shape]:
        image = (rows, 8, columns) if name.endswith("1d") else (rows, 8, 8, max(columns // 64, 4))
        return [image, weight][: 1 + bool(weight)]

    def peer(torch: Any, *operands: Any) -> Any:
        return getattr(torch.nn.functional, name)(*operands, **options)

    return Row(reference, FLOATS, steps, peer, sample, options)


ELEMENTWISE = {
    "negative": Row(np.negative, NUMBERS, 0, "negative"),
    "abs": Row(np.abs, ARITHMETIC, 0, "abs"),
    "positive": Row(np.positive, NUMBERS, 0, "clone"),
    "sign": Row(np.sign, NUMBERS, 0, "sign"),
    "square": Row(np.square, NUMBERS, 0, "square"),
    "reciprocal": Row(lambda x: 1 / x, ARITHMETIC, 4, "reciprocal", _positive(1)),
    **{
        name: Row(_of_floats(getattr(np, name)), ARITHMETIC, 0, name)
        for name in ("floor", "ceil", "trunc", "round")
    },
    **{
        name: Row(getattr(np, name), ARITHMETIC, 0, name)
        for name in ("isnan", "isinf", "isfinite", "signbit")
    },
    **{
        name: Row(getattr(np, name), ARITHMETIC, 4, name)
        for name in ("expm1", "sinh", "cosh", "hypot")
    },
    **{
        name: Row(getattr(np, name), ARITHMETIC, 4, name, _positive(1))
        for name in ("log1p", "log2", "log10")
    },
    "tan": Row(np.tan, ARITHMETIC, 4, "tan", _within_one),
    "asin": Row(np.arcsin, ARITHMETIC, 4, "asin", _within_one),
    "acos": Row(np.arccos, ARITHMETIC, 4, "acos", _within_one),
    "atan": Row(np.arctan, ARITHMETIC, 4, "atan"),
    "atan2": Row(np.arctan2, ARITHMETIC, 4, "atan2"),
    "asinh": Row(np.arcsinh, ARITHMETIC, 4, "asinh"),
    "acosh": Row(np.arccosh, ARITHMETIC, 4, "acosh", _positive(1)),
    "atanh": Row(np.arctanh, ARITHMETIC, 4, "atanh", _within_one),
    "logaddexp": Row(logaddexp, ARITHMETIC, 4, "logaddexp"),
    "copysign": Row(np.copysign, ARITHMETIC, 0.5, "copysign"),
    "pow": Row(power, NUMBERS, 4, "pow", _positive(2)),
    "floor_divide": Row(floor_divide, NUMBERS, 2, "floor_divide"),
    "remainder": Row(np.remainder, NUMBERS, 1, "remainder"),
    "bitwise_and": Row(np.bitwise_and, BITS, 0, "bitwise_and", _small_integers(2)),
    "bitwise_or": Row(np.bitwise_or, BITS, 0, "bitwise_or", _small_integers(2)),
    "bitwise_xor": Row(np.bitwise_xor, BITS, 0, "bitwise_xor", _small_integers(2)),
    "bitwise_invert": Row(np.invert, BITS, 0, "bitwise_not", _small_integers(1)),
    "bitwise_left_shift": Row(np.left_shift, INTEGERS, 0, None, _small_integers(2)),
    "bitwise_right_shift": Row(np.right_shift, INTEGERS, 0, None, _small_integers(2)),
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
    "var": Row(
        partial(spread, np.var),
        ARITHMETIC,
        16,
        lambda _, x: x.var(1, correction=0),
        _matrix,
        {"axis": 1},
    ),
    "std": Row(
        partial(spread, np.std),
        ARITHMETIC,
        16,
        lambda _, x: x.std(1, correction=0),
        _matrix,
        {"axis": 1},
    ),
    "logsumexp": Row(logsumexp, ARITHMETIC, 4, lambda _, x: x.logsumexp(1), _matrix, {"axis": 1}),
    **{
        name: _move(getattr(np, name), _masks, _along_rows(name), axis=1)
        for name in ("all", "any", "count_nonzero")
    },
    **{
        name: Row(partial(running, kind), ARITHMETIC, 4, _along_rows(kind), sample, {"axis": 1})
        for kind, sample in (("cumsum", _matrix), ("cumprod", _near_one))
        for name in (kind, f"cumulative_{kind[3:]}")
    },
    "diff": Row(np.diff, ARITHMETIC, 0, "diff", _matrix),
    "sort": _move(sort, _matrix, lambda _, x: x.sort(stable=True)[0]),
    "argsort": _move(argsort, _matrix, lambda _, x: x.argsort(stable=True)),
    "topk": _move(topk, _matrix, lambda _, x: x.topk(8)[0], k=8),
    "searchsorted": _move(
        np.searchsorted,
        lambda m, n: [Input((n,), values="ascending"), (m, n)],
        "searchsorted",
    ),
    "isin": Row(np.isin, ARITHMETIC, 0, "isin", lambda m, n: [_order(m, n), _order(m)]),
    "nonzero": _move(lambda x: list(np.nonzero(x)), _masks, lambda _, x: x.nonzero()[:, 0]),
    "unique_values": Row(lambda x: _unique(0)(x)[0], ARITHMETIC, 0, "unique", _small_integers(1)),
    "unique_counts": Row(_unique(0, 3), ARITHMETIC, 0, None, _small_integers(1)),
    "unique_inverse": Row(_unique(0, 2), ARITHMETIC, 0, None, _small_integers(1)),
    "unique_all": Row(_unique(0, 1, 2, 3), ARITHMETIC, 0, None, _small_integers(1)),
    "scatter_add": Row(
        scatter_add,
        NUMBERS,
        4,
        lambda _, x, i, src: x.index_add(0, i, src),
        lambda m, n: [(m, n), _order(m), (m, n)],
    ),
    "bincount": Row(np.bincount, INTEGERS, 0, "bincount", lambda m, n: [_order(m * n)]),
    "stack": _move(
        lambda *parts, axis=0: np.stack(parts, axis),
        lambda *shape: [shape] * 2,
        lambda torch, *parts: torch.stack(parts),
    ),
    "tile": _move(
        lambda x, repetitions: np.tile(x, repetitions),
        _matrix,
        lambda _, x: x.tile(1, 2),
        repetitions=(1, 2),
    ),
    "repeat": _move(np.repeat, _matrix, lambda _, x: x.repeat_interleave(2, 0), repeats=2, axis=0),
    "roll": _move(np.roll, _matrix, lambda _, x: x.roll(3, 1), shift=3, axis=1),
    "pad": _move(
        np.pad, _matrix, lambda torch, x: torch.nn.functional.pad(x, (1,) * 4), pad_width=1
    ),
    "tril": _move(np.tril, _matrix, "tril"),
    "triu": _move(np.triu, _matrix, "triu"),
    "nextafter": Row(np.nextafter, FLOATS, 1, "nextafter", lambda *shape: [shape] * 2),
    "vecdot": Row(
        _contraction(lambda a, b: (a * b).sum(-1)),
        ARITHMETIC,
        4,
        "linalg.vecdot",
        lambda *shape: [shape] * 2,
    ),
    "tensordot": Row(
        _contraction(np.tensordot), ARITHMETIC, 4, None, lambda m, n: [(8, n), (n, m)], {"axes": 1}
    ),
    "einsum": Row(
        _contraction(lambda *given, subscripts: np.einsum(subscripts, *given)),
        ARITHMETIC,
        4,
        lambda torch, a, b: torch.einsum("ik,jk->ji", a, b),
        lambda m, n: [(8, n), (m, n)],
        {"subscripts": "ik,jk->ji"},
    ),
    "softmax": Row(softmax, FLOATS, 4, lambda _, x: x.softmax(-1)),
    "log_softmax": Row(log_softmax, FLOATS, 4, lambda _, x: x.log_softmax(-1), _matrix),
    "rms_norm": Row(rms_norm, FLOATS, 4),
    "layer_norm": Row(layer_norm, FLOATS, 4),
    "rope": Row(rope, FLOATS, 1),
    "matmul": Row(partial(addmm, 0.0), ARITHMETIC, 4),
    "addmm": Row(addmm, NUMBERS, 4),
    "linear": Row(linear, NUMBERS, 4),
    "attention": Row(attention, FLOATS, 4),
    "conv1d": _layer("conv1d", layers.conv, 4, 8, 8, 3),
    "conv2d": _layer("conv2d", layers.conv, 4, 8, 8, 3, 3),
    "conv_transpose1d": _layer("conv_transpose1d", layers.conv_transpose, 4, 8, 8, 3),
    "conv_transpose2d": _layer("conv_transpose2d", layers.conv_transpose, 4, 8, 8, 3, 3),
    **{f"max_pool{n}d": _layer(f"max_pool{n}d", layers.max_pool, 0, kernel_size=2) for n in (1, 2)},
    **{f"avg_pool{n}d": _layer(f"avg_pool{n}d", layers.avg_pool, 4, kernel_size=2) for n in (1, 2)},
    "group_norm": _layer("group_norm", layers.group_norm, 4, num_groups=2),
    "interpolate": _layer("interpolate", layers.interpolate, 4, size=(16, 8)),
}
