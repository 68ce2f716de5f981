"""What each op should give. Its row drives the op suite, the property tests, selftest and bench."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import tinsmith as ts

from . import definitions, layers
from .case import Equivalent, Input, Shape
from .definitions import Pair, exact

FLOATS = ["float32", "float16", "bfloat16"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = [*INTEGERS, *FLOATS]
ARITHMETIC = ["bool", *NUMBERS]
BITS = ["bool", *INTEGERS]
ALL_DTYPES = [*ARITHMETIC, "float64"]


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
    if name == "quantize":
        return lambda x: op(x, "q8_0").dequantize()
    if name == "sample":
        return lambda x: op(x, ts.random.default_rng(0, device=x.device), **ROWS[name].options)
    if name == "einsum":
        return partial(op, ROWS[name].options["subscripts"])
    return partial(op, **ROWS[name].options) if ROWS[name].options else op


def arity_of(name: str) -> int:
    parameters = inspect.signature(getattr(ts, name.partition("-")[0])).parameters.values()
    return sum("Operand" in each.annotation for each in parameters)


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
    return Row(partial(definitions.reduce, name), ARITHMETIC, steps, peer, sample, options)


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
        name: Row(definitions.of_floats(getattr(np, name)), ARITHMETIC, 0, name)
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
    "logaddexp": Row(definitions.logaddexp, ARITHMETIC, 4, "logaddexp"),
    "copysign": Row(np.copysign, ARITHMETIC, 0.5, "copysign"),
    "pow": Row(definitions.power, NUMBERS, 4, "pow", _positive(2)),
    "floor_divide": Row(definitions.floor_divide, NUMBERS, 2, "floor_divide"),
    "remainder": Row(np.remainder, NUMBERS, 1, "remainder"),
    "bitwise_and": Row(np.bitwise_and, BITS, 0, "bitwise_and", _small_integers(2)),
    "bitwise_or": Row(np.bitwise_or, BITS, 0, "bitwise_or", _small_integers(2)),
    "bitwise_xor": Row(np.bitwise_xor, BITS, 0, "bitwise_xor", _small_integers(2)),
    "bitwise_invert": Row(np.invert, BITS, 0, "bitwise_not", _small_integers(1)),
    "bitwise_left_shift": Row(np.left_shift, INTEGERS, 0, None, _small_integers(2)),
    "bitwise_right_shift": Row(np.right_shift, INTEGERS, 0, None, _small_integers(2)),
    "relu": Row(lambda x: definitions.maximum(x, np.zeros_like(x)), NUMBERS, 0, "relu"),
    "exp": Row(np.exp, ARITHMETIC, 4, "exp"),
    "log": Row(np.log, ARITHMETIC, 4, "log", _positive(1)),
    "sqrt": Row(np.sqrt, ARITHMETIC, 4, "sqrt", _positive(1)),
    "rsqrt": Row(lambda x: 1 / np.sqrt(x), ARITHMETIC, 4, "rsqrt", _positive(1)),
    "sin": Row(np.sin, ARITHMETIC, 4, "sin"),
    "cos": Row(np.cos, ARITHMETIC, 4, "cos"),
    "tanh": Row(np.tanh, ARITHMETIC, 4, "tanh"),
    "erf": Row(np.vectorize(math.erf, [float]), ARITHMETIC, 4, "erf"),
    "sigmoid": Row(definitions.sigmoid, ARITHMETIC, 4, "sigmoid"),
    "silu": Row(definitions.swiglu, FLOATS, 4, "nn.functional.silu"),
    "gelu-erf": Row(definitions.gelu, FLOATS, 4, "nn.functional.gelu"),
    "gelu-tanh": Row(
        definitions.gelu,
        FLOATS,
        4,
        lambda torch, x: torch.nn.functional.gelu(x, approximate="tanh"),
        options={"approximate": "tanh"},
    ),
    "swiglu": Row(
        definitions.swiglu, FLOATS, 4, lambda torch, x, up: torch.nn.functional.silu(x) * up
    ),
    "add": Row(np.add, ARITHMETIC, 0, "add"),
    "subtract": Row(np.subtract, NUMBERS, 0, "subtract"),
    "multiply": Row(np.multiply, ARITHMETIC, 0, "multiply"),
    "divide": Row(np.divide, ARITHMETIC, 4, "divide", _positive(2)),
    "maximum": Row(definitions.maximum, ARITHMETIC, 0, "maximum"),
    "minimum": Row(definitions.minimum, ARITHMETIC, 0, "minimum"),
    "clip": Row(
        lambda x, low, high: definitions.minimum(definitions.maximum(x, low), high),
        ARITHMETIC,
        0,
        "clamp",
    ),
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
        definitions.copy_nd,
        lambda *shape: [shape, shape],
        shape=(3, 5),
        src_strides=(5, 1),
        dst_strides=(1, 3),
    ),
    "take": _move(partial(np.take, axis=0)),
    "put": _move(
        definitions.put,
        lambda m, n: [(m, n), _order(m), (m, n)],
        lambda _, x, i, src: x.index_copy(0, i, src),
    ),
    "take_along_axis": _move(
        np.take_along_axis,
        lambda m, n: [(m, n), _order(1, n)],
        lambda torch, x, i: torch.take_along_dim(x, i, 1),
        axis=1,
    ),
    "put_along_axis": _move(
        definitions.put_along_axis, lambda m, n: [(m, n), _order(1, n), (m, n)], axis=1
    ),
    "sum": _reduction("sum", 4),
    "prod": _reduction("prod", 4, "prod", lambda rows, _: [(rows, 5)]),
    "mean": _reduction("mean", 4, "mean", _positive(1)),
    "min": _reduction("min", 0, "amin", _matrix),
    "max": _reduction("max", 0),
    "argmin": _reduction("argmin", 0, "argmin", _matrix),
    "argmax": _reduction("argmax", 0),
    "var": Row(
        partial(definitions.spread, np.var),
        ARITHMETIC,
        16,
        lambda _, x: x.var(1, correction=0),
        _matrix,
        {"axis": 1},
    ),
    "std": Row(
        partial(definitions.spread, np.std),
        ARITHMETIC,
        16,
        lambda _, x: x.std(1, correction=0),
        _matrix,
        {"axis": 1},
    ),
    "logsumexp": Row(
        definitions.logsumexp, ARITHMETIC, 4, lambda _, x: x.logsumexp(1), _matrix, {"axis": 1}
    ),
    **{
        name: _move(getattr(np, name), _masks, _along_rows(name), axis=1)
        for name in ("all", "any", "count_nonzero")
    },
    **{
        name: Row(
            partial(definitions.running, kind),
            ARITHMETIC,
            4,
            _along_rows(kind),
            sample,
            {"axis": 1},
        )
        for kind, sample in (("cumsum", _matrix), ("cumprod", _near_one))
        for name in (kind, f"cumulative_{kind[3:]}")
    },
    "diff": Row(np.diff, ARITHMETIC, 0, "diff", _matrix),
    "sort": _move(definitions.sort, _matrix, lambda _, x: x.sort(stable=True)[0]),
    "argsort": _move(definitions.argsort, _matrix, lambda _, x: x.argsort(stable=True)),
    "topk": _move(definitions.topk, _matrix, lambda _, x: x.topk(8)[0], k=8),
    "searchsorted": _move(
        np.searchsorted,
        lambda m, n: [Input((n,), values="ascending"), (m, n)],
        "searchsorted",
    ),
    "isin": Row(np.isin, ARITHMETIC, 0, "isin", lambda m, n: [_order(m, n), _order(m)]),
    "nonzero": _move(lambda x: list(np.nonzero(x)), _masks, lambda _, x: x.nonzero()[:, 0]),
    "unique_values": Row(
        lambda x: definitions.unique(0)(x)[0], ARITHMETIC, 0, "unique", _small_integers(1)
    ),
    "unique_counts": Row(definitions.unique(0, 3), ARITHMETIC, 0, None, _small_integers(1)),
    "unique_inverse": Row(definitions.unique(0, 2), ARITHMETIC, 0, None, _small_integers(1)),
    "unique_all": Row(definitions.unique(0, 1, 2, 3), ARITHMETIC, 0, None, _small_integers(1)),
    "scatter_add": Row(
        definitions.scatter_add,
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
        definitions.contraction(lambda a, b: (a * b).sum(-1)),
        ARITHMETIC,
        4,
        "linalg.vecdot",
        lambda *shape: [shape] * 2,
    ),
    "tensordot": Row(
        definitions.contraction(np.tensordot),
        ARITHMETIC,
        4,
        None,
        lambda m, n: [(8, n), (n, m)],
        {"axes": 1},
    ),
    "einsum": Row(
        definitions.contraction(lambda *given, subscripts: np.einsum(subscripts, *given)),
        ARITHMETIC,
        4,
        lambda torch, a, b: torch.einsum("ik,jk->ji", a, b),
        lambda m, n: [(8, n), (m, n)],
        {"subscripts": "ik,jk->ji"},
    ),
    "softmax": Row(definitions.softmax, FLOATS, 4, lambda _, x: x.softmax(-1)),
    "log_softmax": Row(definitions.log_softmax, FLOATS, 4, lambda _, x: x.log_softmax(-1), _matrix),
    "rms_norm": Row(definitions.rms_norm, FLOATS, 4),
    "layer_norm": Row(definitions.layer_norm, FLOATS, 4),
    "rope": Row(definitions.rope, FLOATS, 1),
    "matmul": Row(partial(definitions.addmm, 0.0), ARITHMETIC, 4),
    "addmm": Row(definitions.addmm, NUMBERS, 4),
    "linear": Row(definitions.linear, NUMBERS, 4),
    "expert_linear": Row(
        definitions.expert_linear, FLOATS, 4, None, lambda m, n: [(m, n), (m, 4, n), _order(m, 1)]
    ),
    "quantize": Row(definitions.through_q8_0, FLOATS, 0, None, lambda m, n: [(m, n + -n % 32)]),
    "attention": Row(definitions.attention, FLOATS, 4),
    "sample": Row(
        lambda logits, top_k: logits.argmax(-1),
        FLOATS,
        0,
        None,
        lambda *shape: [Input(shape, dtype="float32")],
        {"top_k": 1},
    ),
    "conv1d": _layer("conv1d", layers.conv, 4, 8, 8, 3),
    "conv2d": _layer("conv2d", layers.conv, 4, 8, 8, 3, 3),
    "conv_transpose1d": _layer("conv_transpose1d", layers.conv_transpose, 4, 8, 8, 3),
    "conv_transpose2d": _layer("conv_transpose2d", layers.conv_transpose, 4, 8, 8, 3, 3),
    **{f"max_pool{n}d": _layer(f"max_pool{n}d", layers.max_pool, 0, kernel_size=2) for n in (1, 2)},
    **{f"avg_pool{n}d": _layer(f"avg_pool{n}d", layers.avg_pool, 4, kernel_size=2) for n in (1, 2)},
    "group_norm": _layer("group_norm", layers.group_norm, 4, num_groups=2),
    "interpolate": _layer("interpolate", layers.interpolate, 4, size=(16, 8)),
}
