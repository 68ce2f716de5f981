"""The ops in float64 NumPy. A function that gives a pair gives the result, and the size at which
its rounding errors arise."""

import math

import numpy as np

from support import exact, is_float, numpy_dtype, random


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu_logit(x):
    return 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)


FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sigmoid": sigmoid,
}

EXACT_UNARY = {"negative": np.negative, "abs": np.abs, "relu": lambda x: np.maximum(x, 0)}
EXACT_BINARY = ["add", "subtract", "multiply", "maximum", "minimum"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


# Far below zero, a gate is x * e^y, which magnifies the rounding of y by y itself. Past float32's
# range, e^y is zero.
TINY = 2.0**-100


def silu(x):
    gated = exact(x) * sigmoid(exact(x))
    return gated, abs(gated) + TINY


def gelu(x, approximate="none"):
    x = exact(x)
    if approximate == "tanh":
        gated = x * sigmoid(gelu_logit(x))
        return gated, abs(gated) * (1 - np.minimum(gelu_logit(x), 0)) + TINY
    gated = x * np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2
    return gated, abs(gated) * (2 + np.minimum(x, 0) ** 2 / 8) + TINY


def reduce(name, x, axis, keepdims=False):
    if not name.startswith("arg") or not isinstance(axis, tuple):
        return np.asarray(getattr(np, name)(exact(x), axis=axis, keepdims=keepdims))
    last = np.moveaxis(exact(x), axis, range(-len(axis), 0))
    count = math.prod(x.shape[each] for each in axis)
    found = getattr(np, name)(last.reshape(*last.shape[: x.ndim - len(axis)], count), axis=-1)
    return np.expand_dims(found, axis) if keepdims else np.asarray(found)


def normalize(name, x, axis=-1, weight=1.0, bias=0.0, eps=1e-5):
    x = exact(x)
    if name.endswith("norm"):
        centered = x - x.mean(-1, keepdims=True) if name == "layer_norm" else x
        unit = centered / np.sqrt((centered**2).mean(-1, keepdims=True) + eps)
        return unit * weight + bias, (abs(unit) + (name == "layer_norm")) * abs(weight) + abs(bias)
    shifted = x - x.max(axis, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    if name == "log_softmax":
        return logs, 1 + abs(logs)
    # e^y magnifies the rounding of y by y itself.
    return np.exp(logs), np.exp(logs) * (2 + np.minimum(-shifted, 1e3) / 2)


def rope(x, cos, sin, interleaved=False, layout="bhtd", positions=None):
    x = exact(x) if layout == "bhtd" else exact(x).swapaxes(1, 2)
    batches, _, tokens, _ = x.shape
    pairs = cos.shape[-1]
    rows = np.broadcast_to(np.arange(tokens) if positions is None else positions, (batches, tokens))
    cos, sin = (
        np.broadcast_to(exact(table), (batches, *table.shape[-2:]))[
            np.arange(batches)[:, None], rows
        ][:, None]
        for table in (cos, sin)
    )
    first = slice(0, 2 * pairs, 2) if interleaved else slice(0, pairs)
    second = slice(1, 2 * pairs, 2) if interleaved else slice(pairs, 2 * pairs)
    a, b, result, scale = x[..., first], x[..., second], x.copy(), np.zeros_like(x)
    result[..., first], result[..., second] = a * cos - b * sin, a * sin + b * cos
    scale[..., first] = scale[..., second] = (abs(a) + abs(b)) * (abs(cos) + abs(sin))
    return [part if layout == "bhtd" else part.swapaxes(1, 2) for part in (result, scale)]


def attention(q, k, v, mask=None, causal=False, scale=None, kv_length=None):
    q, k, v = exact(q), *(np.repeat(exact(t), q.shape[1] // k.shape[1], 1) for t in (k, v))
    key = np.arange(k.shape[2])
    length = np.reshape(len(key) if kv_length is None else kv_length, (-1, 1, 1, 1))
    k, v = (np.where(key[:, None] < length, t, 0) for t in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = q @ k.swapaxes(2, 3) * scale
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + exact(mask)
    seen = length - np.arange(q.shape[2])[::-1, None] if causal else length
    scores = np.where(key < seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    # An error in a score is a relative error in its weight.
    score_size = abs(q) @ abs(k).swapaxes(2, 3) * abs(scale)
    return weights @ v, np.where(weights > 0, weights * (1 + score_size), 0) @ abs(v)


def attention_steps(dtype):
    """SIMD-group matrices hold each weight in two bfloat16s: 16 bits, or 32 steps."""
    return 32 if dtype.name == "bfloat16" else 4


def product(a, b, c=0.0, alpha=1.0, beta=1.0):
    a, b, added = exact(a), exact(b), beta * exact(c) if beta else 0.0
    return added + alpha * (a @ b), abs(alpha) * (abs(a) @ abs(b)) + abs(added)


def cast_by_hand(values, dtype):
    """Each value through Python's exact integers and fractions."""
    if dtype == "bool":
        return np.array([value != 0 for value in values])
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return np.array([round_to(value, dtype) for value in values]).astype(numpy_dtype(dtype))
    limits = np.iinfo(dtype)
    if isinstance(values[0], float):
        whole = [0 if math.isnan(v) else int(max(min(v, 2.0**70), -(2.0**70))) for v in values]
        return np.array([max(min(value, limits.max), limits.min) for value in whole], dtype)
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def round_to(value, dtype):
    if dtype == "float64" or value == 0 or not math.isfinite(value):
        return float(value)
    digits, lowest = {"float32": (24, -149), "float16": (11, -24), "bfloat16": (8, -133)}[dtype]
    if isinstance(value, int):
        # An integer goes to a 16-bit float by way of float32, as in NumPy and PyTorch.
        return round_to(float(np.array(value).astype(np.float32)), dtype)
    step = max(math.frexp(value)[1] - digits, lowest)
    return math.copysign(round(math.ldexp(value, -step)) * 2.0**step, value)


def awkward_values(dtype):
    if not is_float(dtype):
        extremes = [0, 1] if dtype == "bool" else [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
        return np.concatenate([np.array(extremes, dtype), random((60,), dtype)])
    edges = [
        2.0**bits + nudge for bits in (7, 8, 15, 16, 31, 32, 63, 64) for nudge in (-1, -0.5, 0)
    ]
    # Just past a 16-bit tie, by less than float32 can see.
    ties = [1 + 2.0**-bits + nudge for bits in (8, 11, 24) for nudge in (0, 2.0**-40)]
    others = [
        0,
        0.5,
        1.9,
        65519.9,
        65520,
        3.4e38,
        1e300,
        1e-7,
        3e-8,
        1e-40,
        1e-46,
        1e-320,
        np.inf,
        np.nan,
    ]
    values = np.array([*edges, *ties, *others, *random((30,), "float64", scale=100)])
    with np.errstate(over="ignore"):
        return np.concatenate([values, -values]).astype(numpy_dtype(dtype))
