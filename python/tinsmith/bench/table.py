"""The benchmark's cases, each made from a shape. Those that have a layout to time, or peers beyond
NumPy and PyTorch, are written out; the other ops' follow from their rows in references.py.

An ONNX equivalent is a graph in ONNX's text syntax, from the operands a, b and c to y. It gets them
as they are stored, since ONNX has no views.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tinsmith as ts

from .. import _core
from .._numpy import Array
from . import formulas, fused, quantized, weights
from .case import (
    EXACT,
    LONG_SUM,
    ROUNDED_WEIGHTS,
    ROUNDING,
    Case,
    Equivalent,
    Input,
    Shape,
    format_shape,
    product_flops,
)
from .check import spread
from .formulas import EPS
from .references import ELEMENTWISE, ROWS, arity_of, op_of

MATRIX = ("rows", "columns")
HEADS = ("batch", "heads", "tokens", "features")
PRODUCT = ("m", "k", "n")
ATTENTION = ("batch", "heads", "kv_heads", "keys", "features")
LENGTH = ("length",)

ROW_PADDING = 128


class Op(NamedTuple):
    dimensions: tuple[str, ...]
    build: Callable[..., Case]


class Peers(NamedTuple):
    """A case's equivalents."""

    numpy: Equivalent
    """CuPy's too, and by default MLX's."""
    onnx: str
    mlx: Equivalent | None = None
    torch: Equivalent | None = None
    """By default that of the op's row, or else NumPy's."""
    compiled: Equivalent | None = None


OPS: dict[str, Op] = {}


def make_case(name: str, shape: Shape, group: str = "custom") -> Case:
    try:
        return dataclasses.replace(OPS[name].build(*shape), name=name, shape=shape, group=group)
    except ValueError as error:
        raise ValueError(f"{name} can't have the shape {format_shape(shape)}: {error}") from None


def _row(name: str, dimensions: tuple[str, ...], **options: Any) -> Callable[[Any], Any]:
    def add(build: Callable[..., Case]) -> Callable[..., Case]:
        OPS[name] = Op(dimensions, functools.partial(build, **options))
        return build

    return add


def _case(
    row: str,
    inputs: Sequence[Input | Shape],
    axes: str,
    peers: Peers,
    *,
    op: Callable[..., ts.Tensor] | None = None,
    given: dict[str, Any] | None = None,
    **options: Any,
) -> Case:
    """`given` holds the op's options."""
    numpy, torch = peers.numpy, peers.torch or ROWS[row].torch or peers.numpy
    by_name = {"numpy": numpy, "cupy": numpy, "onnxruntime": peers.onnx, "mlx": peers.mlx or numpy}
    by_name |= {"torch": torch, "torch.compile": peers.compiled or torch}
    op = op or (functools.partial(op_of(row), **given) if given else op_of(row))
    reference = functools.partial(ROWS[row].result, **given or {})
    return Case("", inputs, op, reference, axes=axes, peers=by_name, **options)


def _plain(name: str, row: str, axes: str, peers: Peers, **options: Any) -> None:
    """Adds a case of a matrix or a vector. An operand of lower rank takes the last sizes."""
    ranks = [len(each) for each in axes.partition("->")[0].split(",")]

    def build(*shape: int) -> Case:
        return _case(row, [shape[-rank:] for rank in ranks], axes, peers, **options)

    OPS[name] = Op(MATRIX if ranks[0] == 2 else LENGTH, build)


def _integers(**lists: Sequence[int]) -> str:
    return "".join(f"{name} = Constant<value_ints={[*each]}>();" for name, each in lists.items())


# MLX's arrays are immutable, so its own copies share memory.
_COPY = Peers(lambda _, x: x.copy(), "y = Identity(a)", mlx=lambda _, x: x * 1, torch="clone")
_plain("copy", "copy", "rc->rc", _COPY, tolerance=EXACT)


def _copy_of_view(stored: Shape, view: Callable[[Array], Array], onnx: str) -> Case:
    def clone(torch: Any, x: Any) -> Any:
        return x.clone(memory_format=torch.contiguous_format)

    axes = "{0}->{0}".format("abcdef"[: len(stored)])
    peers = Peers(_COPY.numpy, onnx, mlx="contiguous", torch=clone)
    return _case("copy", [Input(stored, view=view)], axes, peers, tolerance=EXACT)


def _copy_of_slice(stored: Shape, starts: Shape, stops: Shape, steps: Shape) -> Case:
    key = tuple(map(slice, starts, stops, steps))
    bounds = _integers(starts=starts, stops=stops, axes=range(len(stored)), steps=steps)
    onnx = bounds + "y = Slice(a, starts, stops, axes, steps)"
    return _copy_of_view(stored, lambda x: x[key], onnx)


@_row("copy-stepped", MATRIX, padding=0, step=2)
@_row("copy-padded", MATRIX, padding=ROW_PADDING, step=1)
def _copy_of_columns(rows: int, columns: int, *, padding: int, step: int) -> Case:
    return _copy_of_slice((rows, columns + padding), (0, 0), (rows, columns), (1, step))


@_row("copy-cropped", HEADS)
def _copy_cropped(*shape: int) -> Case:
    stored = tuple(size + 2 * (axis > 0) for axis, size in enumerate(shape))
    starts = (0, 1, 1, 1)
    stops = tuple(start + size for start, size in zip(starts, shape, strict=True))
    return _copy_of_slice(stored, starts, stops, (1, 1, 1, 1))


@_row("copy-permuted-6d", tuple("abcdef"), order=(0, 2, 4, 1, 3, 5))
@_row("copy-reversed-axes", HEADS, order=(3, 2, 1, 0))
@_row("copy-channels-last", HEADS, order=(0, 2, 3, 1))
@_row("copy-permuted", HEADS, order=(0, 2, 1, 3))
@_row("copy-transposed", MATRIX, order=(1, 0))
def _copy_permuted(*shape: int, order: Shape) -> Case:
    onnx = f"y = Transpose<perm={list(order)}>(a)"
    return _copy_of_view(shape, lambda x: x.transpose(order), onnx)


@_row("broadcast-column", MATRIX, axis=1)
@_row("broadcast-row", MATRIX, axis=0)
def _broadcast(*shape: int, axis: int) -> Case:
    stored = tuple(1 if each == axis else size for each, size in enumerate(shape))
    onnx = _integers(shape=shape) + "y = Expand(a, shape)"
    return _copy_of_view(stored, lambda x: np.broadcast_to(x, shape), onnx)


@_row("cast-from-half", MATRIX, source="float16", target="float32")
@_row("cast-to-half", MATRIX, source="float32", target="float16")
def _cast(*shape: int, source: str, target: str) -> Case:
    peers = Peers(
        lambda _, x: x.astype(target),
        f"y = Cast<to={1 if target == 'float32' else 10}>(a)",
        mlx=lambda mx, x: x.astype(getattr(mx, target)),
        torch=lambda torch, x: x.to(getattr(torch, target)),
    )
    inputs = [Input(shape, dtype=source)]
    tolerance = ROUNDING["float16"] if target == "float16" else EXACT
    return _case(
        "copy", inputs, "rc->rc", peers, op=lambda x: x.astype(target), tolerance=tolerance
    )


@_row("concat", MATRIX)
def _concat(rows: int, columns: int) -> Case:
    return _case(
        "concat",
        [(rows, (columns + 1) // 2)] * 2,
        "r.,r.->r.",
        Peers(lambda xp, *halves: xp.concatenate(list(halves), 1), "y = Concat<axis=1>(a, b)"),
        op=lambda *halves: ts.concat(halves, 1),
        given={"axis": 1},
        tolerance=EXACT,
    )


@_row("take-vector", LENGTH, axes=".,r->r")
@_row("take", MATRIX, axes=".c,r->rc")
def _take(*shape: int, axes: str) -> Case:
    peers = Peers(
        lambda _, x, i: x.take(i, 0),
        "y = Gather(a, b)",
        mlx=lambda mx, x, i: mx.take(x, i, 0),
        torch=lambda _, x, i: x.index_select(0, i),
    )
    inputs = shape, Input(shape[:1], values="permutation")
    return _case("take", inputs, axes, peers, tolerance=EXACT)


@_row("small-where", LENGTH, axes="r,r,r->r", rotate=False)
@_row("where", MATRIX, axes="rc,rc,rc->rc")
def _where(*shape: int, axes: str, rotate: bool = True) -> Case:
    inputs = Input(shape, values="bool"), shape, shape
    peers = Peers("where", "y = Where(a, b, c)")
    return _case("where", inputs, axes, peers, tolerance=EXACT, rotate=rotate)


@_row("equal-one-hot", MATRIX)
def _one_hot(rows: int, columns: int) -> Case:
    inputs = [Input(shape, values="permutation") for shape in [(rows, 1), (columns,)]]
    return _case("equal", inputs, "r.,.->r.", Peers("equal", "y = Equal(a, b)"))


_ADD = Peers("add", "y = Add(a, b)")
_SILU = Peers(lambda xp, x: x / (1 + xp.exp(-x)), "gate = Sigmoid(a); y = Mul(a, gate)", "nn.silu")
_GELU = Peers(formulas.gelu_tanh, 'y = Gelu<approximate="tanh">(a)', "nn.gelu_approx")
_ARGMAX = Peers(lambda _, x: x.argmax(1), "y = ArgMax<axis=1, keepdims=0>(a)")
_SOFTMAX = Peers(formulas.softmax, "y = Softmax(a)", lambda mx, x: mx.softmax(x, -1, precise=True))

_plain("add-row", "add", "rc,c->rc", _ADD)
_plain("small-add", "add", "c,c->c", _ADD, rotate=False)
_plain("silu", "silu", "rc->rc", _SILU)
_plain("gelu", "gelu-tanh", "rc->rc", _GELU)
_plain("argmax-rows", "argmax", "r.->r", _ARGMAX, given={"axis": 1}, tolerance=EXACT)
_plain("softmax", "softmax", "r.->r.", _SOFTMAX)
_plain("small-softmax", "softmax", ".->.", _SOFTMAX, rotate=False)


@_row("max-all", MATRIX, kind="max", axis=None)
@_row("max-columns", MATRIX, kind="max", axis=0)
@_row("max-rows", MATRIX, kind="max", axis=1)
@_row("sum-all", MATRIX, kind="sum", axis=None)
@_row("sum-columns", MATRIX, kind="sum", axis=0)
@_row("sum-rows", MATRIX, kind="sum", axis=1)
def _reduce(*shape: int, kind: str, axis: int | None) -> Case:
    reduce, axes = getattr(ts, kind), (0, 1) if axis is None else (axis,)
    # Sums of either sign could cancel, and leave nothing to measure their error against.
    mean = 4 / math.sqrt(math.prod(shape[each] for each in axes))
    stage = None
    if axis is None:
        stage = dataclasses.replace(
            _reduce(*shape, kind=kind, axis=1),
            name=f"{kind}-rows",
            op=lambda x: reduce(x, 1, out=ts.empty(shape[0], device=x.device)),
        )
    peers = Peers(
        lambda _, x: getattr(x, kind)(axis),
        _integers(axes=axes) + f"y = Reduce{kind.title()}<keepdims=0>(a, axes)",
        torch=lambda _, x: x.sum(axes) if kind == "sum" else x.amax(axes),
    )
    inputs, letters = [Input(shape, mean=mean)], {None: "..->", 0: ".c->c", 1: "r.->r"}[axis]
    tolerance = LONG_SUM if kind == "sum" else EXACT
    return _case(
        kind, inputs, letters, peers, given={"axis": axis}, tolerance=tolerance, stage=stage
    )


@_row("layer_norm", MATRIX, kind="layer_norm", vectors=2, onnx="y = LayerNormalization(a, b, c)")
@_row("rms_norm", MATRIX, kind="rms_norm", vectors=1, onnx="y = RMSNormalization(a, b)")
def _norm(rows: int, columns: int, *, kind: str, vectors: int, onnx: str) -> Case:
    peers = Peers(
        getattr(formulas, kind),
        onnx,
        mlx=lambda mx, x, *rest: getattr(mx.fast, kind)(x, *rest, EPS),
        torch=lambda torch, x, *rest: getattr(torch.nn.functional, kind)(x, (columns,), *rest, EPS),
    )
    return _case(kind, [(rows, columns), *[(columns,)] * vectors], f"r.{',.' * vectors}->r.", peers)


@_row("rope-bthd", HEADS, formula=formulas.rope_bthd, bthd=True)
@_row("rope-interleaved", HEADS, formula=formulas.rope_interleaved, interleaved=True)
@_row("rope-half", HEADS, formula=formulas.rope_half)
def _rope(
    *shape: int, formula: Callable[..., Any], interleaved: bool = False, bthd: bool = False
) -> Case:
    batch, heads, tokens, features = shape
    if features % 2:
        raise ValueError("the features must be even in number")
    stored, letters = ((batch, tokens, heads, features), "bth.") if bthd else (shape, "bht.")
    table = Input((tokens, features // 2), deviation=0.5)
    # With the heads in the last axis, ONNX's op takes tokens before heads.
    folded = (batch, tokens, heads * features) if bthd else stored
    onnx = _integers(folded=folded, stored=stored, by_token=(batch, tokens)) + (
        f"zero = Constant<value_int=0>(); one = Constant<value_int=1>();"
        f"end = Constant<value_int={tokens}>(); steps = Range(zero, end, one);"
        f"positions = Expand(steps, by_token); x = Reshape(a, folded);"
        f"turned = RotaryEmbedding<interleaved={interleaved:d}, num_heads={heads}>"
        f"(x, b, c, positions); y = Reshape(turned, stored)"
    )
    eager = formulas.rope_complex if interleaved else formula
    # MLX has the formula too: mx.fast.rope works out its own angles, and takes no tables.
    peers = Peers(formula, onnx, torch=eager, compiled=formula)
    given = {"interleaved": interleaved, "layout": "bthd" if bthd else "bhtd"}
    return _case("rope", [stored, table, table], f"{letters},t.,t.->{letters}", peers, given=given)


@_row("vecmat", MATRIX, axes=".,.c->c", vector_first=True)
@_row("matvec", MATRIX, axes="r.,.->r", vector_first=False)
def _matrix_vector(rows: int, columns: int, *, axes: str, vector_first: bool) -> Case:
    inputs = [(rows,), (rows, columns)] if vector_first else [(rows, columns), (columns,)]
    return _case("matmul", inputs, axes, Peers("matmul", "y = MatMul(a, b)"), tolerance=LONG_SUM)


def _by_own_kernel(unit: _core.MatrixUnit, c: ts.Tensor, a: ts.Tensor, b: ts.Tensor) -> ts.Tensor:
    """Without the vendor's library, and with no better matrix unit than this."""
    usual, limits = _core.get_limits(a.device), _core.get_limits(a.device)
    limits.vendor_gemm, limits.matrix_unit = False, min(unit, usual.matrix_unit)
    _core.set_limits(a.device, limits)
    try:
        return ts.addmm(c, a, b)
    finally:
        _core.set_limits(a.device, usual)


@_row("gemm-mma", PRODUCT, unit=_core.MatrixUnit.mma)
@_row("gemm-best", PRODUCT, unit=_core.MatrixUnit.wgmma)
def _gemm(m: int, k: int, n: int, *, unit: _core.MatrixUnit) -> Case:
    case: Case = _addmm(m, k, n, transposed=False)
    return dataclasses.replace(case, op=functools.partial(_by_own_kernel, unit))


@_row("linear", PRODUCT)
def _linear(m: int, k: int, n: int) -> Case:
    inputs = (m, k), Input((n, k), deviation=k**-0.5), (n,)
    peers = Peers(
        lambda xp, x, w, bias: formulas.addmm(xp, bias, x, w.T),
        "y = Gemm<transB=1>(a, b, c)",
        torch="nn.functional.linear",
    )
    flops = product_flops(m, k, n)
    return _case("linear", inputs, "m.,n.,n->mn", peers, tolerance=LONG_SUM, flops=flops)


@_row("addmm-transposed", PRODUCT, transposed=True)
@_row("addmm", PRODUCT, transposed=False)
def _addmm(m: int, k: int, n: int, *, transposed: bool) -> Case:
    # Products of the size of the bias, so that a missing bias shows.
    deviation = k**-0.5
    weight = Input((k, n), deviation=deviation)
    if transposed:
        weight = Input((n, k), deviation=deviation, view=np.transpose)
    peers = Peers(
        formulas.addmm, f"y = Gemm<transB={transposed:d}>(b, c, a)", mlx="addmm", torch="addmm"
    )
    flops = product_flops(m, k, n)
    inputs = (n,), (m, k), weight
    return _case("addmm", inputs, "n,m.,.n->mn", peers, tolerance=LONG_SUM, flops=flops)


@_row("attention-full", ATTENTION, causal=False, decodes=False)
@_row("attention-prefill", ATTENTION, causal=True, decodes=False)
@_row("attention-decode", ATTENTION, causal=False, decodes=True)
def _attention(*shape: int, causal: bool, decodes: bool) -> Case:
    batch, heads, kv_heads, keys, features = shape
    if heads % kv_heads:
        raise ValueError("heads must be a multiple of kv_heads")
    cache = (batch, kv_heads, keys, features)
    peers = Peers(
        functools.partial(formulas.attention, causal=causal),
        f"y = Attention<is_causal={causal:d}>(a, b, c)",
        mlx=lambda mx, q, k, v: mx.fast.scaled_dot_product_attention(
            q, k, v, scale=features**-0.5, mask="causal" if causal else None
        ),
        torch=lambda torch, q, k, v: torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=heads != kv_heads
        ),
    )
    inputs = [(batch, heads, 1 if decodes else keys, features), cache, cache]
    flops = (
        0 if decodes else 2 * batch * heads * keys * (keys + 1 if causal else 2 * keys) * features
    )
    axes, given = "bht.,bh..,bh..->bht.", {"causal": causal}
    case = _case(
        "attention", inputs, axes, peers, given=given, tolerance=ROUNDED_WEIGHTS, flops=flops
    )
    # Choosing a back end by `sdpa_kernel` would add to the time of each call.
    back_ends = {
        "torch.flash": lambda torch, q, k, v: torch._scaled_dot_product_flash_attention(
            q, k, v, is_causal=causal
        )[0],
        "torch.cudnn": lambda torch, q, k, v: torch._scaled_dot_product_cudnn_attention(
            q, k, v, None, False, is_causal=causal
        )[0],
    }

    def reference(q: Array, k: Array, v: Array) -> Any:
        """The queries may be a sample."""
        seen = np.arange(keys) <= spread(keys, q.shape[2])[:, None] if causal else None
        return ROWS["attention"].result(q, k, v, mask=seen)

    return dataclasses.replace(case, reference=reference, peers={**case.peers, **back_ends})


def _returning_dst(op: Callable[..., Any], place: int) -> Callable[..., ts.Tensor]:
    """An op that writes to an operand, as one that returns a changed copy."""

    def changed(*operands: ts.Tensor) -> ts.Tensor:
        dst = operands[place].astype(operands[place].dtype)
        op(*operands[:place], dst, *operands[place + 1 :])
        return dst

    return changed


def _first_result(function: Callable[..., Any]) -> Callable[..., Any]:
    def first(*operands: Any) -> Any:
        found = function(*operands)
        return found[0] if isinstance(found, (tuple, list)) else found

    return first


def _from_row(name: str, *shape: int) -> Case:
    row, op = ROWS[name], op_of(name)
    usual = Input(shape, values="bool" if row.dtypes == ["bool"] else "normal")
    inputs = row.sample(*shape) if row.sample else [usual] * arity_of(name)
    if "dst" in (parameters := list(inspect.signature(op).parameters)):
        op = _returning_dst(op, parameters.index("dst"))
    peers = {"torch": row.torch} if row.torch else {}
    if isinstance(row.reference, np.ufunc):
        peers |= dict.fromkeys(["numpy", "cupy"], row.reference.__name__)
    axes = ",".join(["rc"] * len(inputs)) + "->rc" if name in ELEMENTWISE else None
    return Case("", inputs, _first_result(op), _first_result(row.result), axes=axes, peers=peers)


FROM_ROWS = [
    name for name, row in ROWS.items() if name not in OPS and (row.sample or name in ELEMENTWISE)
]
OPS |= {name: Op(MATRIX, functools.partial(_from_row, name)) for name in FROM_ROWS}
FUSED = {f"fused-{each.__name__.replace('_', '-')}": each for each in fused.PROGRAMS}
OPS |= {name: Op(MATRIX, functools.partial(fused.build, each)) for name, each in FUSED.items()}
QUANTIZED = {f"quantized-{format}": format for format in weights.FORMATS}
OPS |= {
    name: Op(PRODUCT, functools.partial(quantized.linear, each)) for name, each in QUANTIZED.items()
}
