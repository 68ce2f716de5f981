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

from .._numpy import Array
from . import formulas
from .case import EXACT, LONG_SUM, ROUNDING, Case, Equivalent, Input, Shape, format_shape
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
    *,
    numpy: Equivalent,
    torch: Equivalent | None = None,
    onnx: str,
    mlx: Equivalent,
    compiled: Equivalent | None = None,
    op: Callable[..., ts.Tensor] | None = None,
    given: dict[str, Any] | None = None,
    **options: Any,
) -> Case:
    """`given` holds the op's options. The NumPy equivalent is CuPy's too."""
    torch = torch or ROWS[row].torch or row
    peers = {"numpy": numpy, "cupy": numpy, "torch": torch, "onnxruntime": onnx, "mlx": mlx}
    peers["torch.compile"] = compiled or torch
    op = op or (functools.partial(op_of(row), **given) if given else op_of(row))
    reference = functools.partial(ROWS[row].result, **given or {})
    return Case("", inputs, op, reference, axes=axes, peers=peers, **options)


def _integers(**lists: Sequence[int]) -> str:
    return "".join(f"{name} = Constant<value_ints={[*each]}>();" for name, each in lists.items())


@_row("copy", MATRIX)
def _copy(rows: int, columns: int) -> Case:
    return _case(
        "copy",
        [(rows, columns)],
        "rc->rc",
        numpy=lambda _, x: x.copy(),
        torch="clone",
        onnx="y = Identity(a)",
        # MLX's arrays are immutable, so its own copies share memory.
        mlx=lambda _, x: x * 1,
        tolerance=EXACT,
    )


def _copy_of_view(stored: Shape, view: Callable[[Array], Array], rank: int, onnx: str) -> Case:
    letters = "abcdef"[:rank]
    return _case(
        "copy",
        [Input(stored, view=view)],
        f"{letters}->{letters}",
        numpy=lambda _, x: x.copy(),
        torch=lambda torch, x: x.clone(memory_format=torch.contiguous_format),
        onnx=onnx,
        mlx="contiguous",
        tolerance=EXACT,
    )


def _copy_of_slice(stored: Shape, starts: Shape, stops: Shape, steps: Shape) -> Case:
    key = tuple(map(slice, starts, stops, steps))
    bounds = _integers(starts=starts, stops=stops, axes=range(len(stored)), steps=steps)
    onnx = bounds + "y = Slice(a, starts, stops, axes, steps)"
    return _copy_of_view(stored, lambda x: x[key], len(stored), onnx)


@_row("copy-padded", MATRIX)
def _copy_padded(rows: int, columns: int) -> Case:
    return _copy_of_slice((rows, columns + ROW_PADDING), (0, 0), (rows, columns), (1, 1))


@_row("copy-stepped", MATRIX)
def _copy_stepped(rows: int, columns: int) -> Case:
    return _copy_of_slice((rows, columns), (0, 0), (rows, columns), (1, 2))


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
    return _copy_of_view(shape, lambda x: x.transpose(order), len(shape), onnx)


@_row("broadcast-column", MATRIX, axis=1)
@_row("broadcast-row", MATRIX, axis=0)
def _broadcast(*shape: int, axis: int) -> Case:
    stored = tuple(1 if each == axis else size for each, size in enumerate(shape))
    onnx = _integers(shape=shape) + "y = Expand(a, shape)"
    return _copy_of_view(stored, lambda x: np.broadcast_to(x, shape), 2, onnx)


@_row("cast-from-half", MATRIX, source="float16", target="float32")
@_row("cast-to-half", MATRIX, source="float32", target="float16")
def _cast(*shape: int, source: str, target: str) -> Case:
    return _case(
        "copy",
        [Input(shape, dtype=source)],
        "rc->rc",
        numpy=lambda _, x: x.astype(target),
        torch=lambda torch, x: x.to(getattr(torch, target)),
        onnx=f"y = Cast<to={1 if target == 'float32' else 10}>(a)",
        mlx=lambda mx, x: x.astype(getattr(mx, target)),
        op=lambda x: x.astype(target),
        tolerance=ROUNDING["float16"] if target == "float16" else EXACT,
    )


@_row("concat", MATRIX)
def _concat(rows: int, columns: int) -> Case:
    def join(xp: Any, *halves: Any) -> Any:
        return xp.concatenate(list(halves), 1)

    return _case(
        "concat",
        [(rows, (columns + 1) // 2)] * 2,
        "r.,r.->r.",
        numpy=join,
        torch=join,
        onnx="y = Concat<axis=1>(a, b)",
        mlx=join,
        op=lambda *halves: ts.concat(halves, 1),
        given={"axis": 1},
        tolerance=EXACT,
    )


@_row("take-vector", LENGTH)
@_row("take", MATRIX)
def _take(*shape: int) -> Case:
    return _case(
        "take",
        [shape, Input(shape[:1], values="permutation")],
        ".c,r->rc" if shape[1:] else ".,r->r",
        numpy=lambda _, x, indices: x.take(indices, 0),
        torch=lambda _, x, indices: x.index_select(0, indices),
        onnx="y = Gather(a, b)",
        mlx=lambda mx, x, indices: mx.take(x, indices, 0),
        tolerance=EXACT,
    )


@_row("small-where", LENGTH, rotate=False)
@_row("where", MATRIX)
def _where(*shape: int, rotate: bool = True) -> Case:
    letters = "rc"[: len(shape)]
    return _case(
        "where",
        [Input(shape, values="bool"), shape, shape],
        f"{letters},{letters},{letters}->{letters}",
        numpy="where",
        onnx="y = Where(a, b, c)",
        mlx="where",
        tolerance=EXACT,
        rotate=rotate,
    )


@_row("small-add", LENGTH, axes="c,c->c", rotate=False)
@_row("add-row", MATRIX, axes="rc,c->rc")
def _add(*shape: int, axes: str, rotate: bool = True) -> Case:
    return _case(
        "add",
        [shape, shape[-1:]],
        axes,
        numpy="add",
        onnx="y = Add(a, b)",
        mlx="add",
        rotate=rotate,
    )


@_row("equal-one-hot", MATRIX)
def _one_hot(rows: int, columns: int) -> Case:
    return _case(
        "equal",
        [Input((rows, 1), values="permutation"), Input((columns,), values="permutation")],
        "r.,.->r.",
        numpy="equal",
        onnx="y = Equal(a, b)",
        mlx="equal",
    )


@_row("silu", MATRIX)
def _silu(*shape: int) -> Case:
    return _case(
        "silu",
        [shape],
        "rc->rc",
        numpy=lambda xp, x: x / (1 + xp.exp(-x)),
        onnx="gate = Sigmoid(a); y = Mul(a, gate)",
        mlx="nn.silu",
    )


@_row("gelu", MATRIX)
def _gelu(*shape: int) -> Case:
    return _case(
        "gelu-tanh",
        [shape],
        "rc->rc",
        numpy=formulas.gelu_tanh,
        onnx='y = Gelu<approximate="tanh">(a)',
        mlx="nn.gelu_approx",
    )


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
    return _case(
        kind,
        [Input(shape, mean=mean)],
        {None: "..->", 0: ".c->c", 1: "r.->r"}[axis],
        numpy=lambda _, x: getattr(x, kind)(axis),
        torch=lambda _, x: x.sum(axes) if kind == "sum" else x.amax(axes),
        onnx=_integers(axes=axes) + f"y = Reduce{kind.title()}<keepdims=0>(a, axes)",
        mlx=lambda _, x: getattr(x, kind)(axis),
        tolerance=LONG_SUM if kind == "sum" else EXACT,
        stage=stage,
        given={"axis": axis},
    )


@_row("argmax-rows", MATRIX)
def _argmax(*shape: int) -> Case:
    def argmax(_: Any, x: Any) -> Any:
        return x.argmax(1)

    return _case(
        "argmax",
        [shape],
        "r.->r",
        numpy=argmax,
        torch=argmax,
        onnx="y = ArgMax<axis=1, keepdims=0>(a)",
        mlx=argmax,
        given={"axis": 1},
        tolerance=EXACT,
    )


@_row("small-softmax", LENGTH, axes=".->.", rotate=False)
@_row("softmax", MATRIX, axes="r.->r.")
def _softmax(*shape: int, axes: str, rotate: bool = True) -> Case:
    return _case(
        "softmax",
        [shape],
        axes,
        numpy=formulas.softmax,
        torch=lambda _, x: x.softmax(-1),
        onnx="y = Softmax(a)",
        mlx=lambda mx, x: mx.softmax(x, -1, precise=True),
        rotate=rotate,
    )


@_row("rms_norm", MATRIX)
def _rms_norm(rows: int, columns: int) -> Case:
    return _case(
        "rms_norm",
        [(rows, columns), (columns,)],
        "r.,.->r.",
        numpy=formulas.rms_norm,
        torch=lambda torch, x, weight: torch.nn.functional.rms_norm(x, (columns,), weight, EPS),
        onnx="y = RMSNormalization(a, b)",
        mlx=lambda mx, x, weight: mx.fast.rms_norm(x, weight, EPS),
    )


@_row("layer_norm", MATRIX)
def _layer_norm(rows: int, columns: int) -> Case:
    return _case(
        "layer_norm",
        [(rows, columns), (columns,), (columns,)],
        "r.,.,.->r.",
        numpy=formulas.layer_norm,
        torch=lambda torch, x, *affine: torch.nn.functional.layer_norm(x, (columns,), *affine, EPS),
        onnx="y = LayerNormalization(a, b, c)",
        mlx=lambda mx, x, *affine: mx.fast.layer_norm(x, *affine, EPS),
    )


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
    return _case(
        "rope",
        [stored, table, table],
        f"{letters},t.,t.->{letters}",
        numpy=formula,
        torch=formulas.rope_complex if interleaved else formula,
        compiled=formula,
        onnx=onnx,
        # mx.fast.rope works out its own angles, and takes no tables.
        mlx=formula,
        given={"interleaved": interleaved, "layout": "bthd" if bthd else "bhtd"},
    )


@_row("vecmat", MATRIX, vector_first=True)
@_row("matvec", MATRIX, vector_first=False)
def _matrix_vector(rows: int, columns: int, *, vector_first: bool) -> Case:
    return _case(
        "matmul",
        [(rows,), (rows, columns)] if vector_first else [(rows, columns), (columns,)],
        ".,.c->c" if vector_first else "r.,.->r",
        numpy="matmul",
        onnx="y = MatMul(a, b)",
        mlx="matmul",
        tolerance=LONG_SUM,
    )


@_row("addmm-transposed", PRODUCT, transposed=True)
@_row("addmm", PRODUCT, transposed=False)
def _addmm(m: int, k: int, n: int, *, transposed: bool) -> Case:
    # Products of the size of the bias, so that a missing bias shows.
    deviation = k**-0.5
    weight = Input((k, n), deviation=deviation)
    if transposed:
        weight = Input((n, k), deviation=deviation, view=np.transpose)
    return _case(
        "addmm",
        [(n,), (m, k), weight],
        "n,m.,.n->mn",
        numpy=formulas.addmm,
        onnx=f"y = Gemm<transB={transposed:d}>(b, c, a)",
        mlx="addmm",
        tolerance=LONG_SUM,
        # With few rows, the time goes into reading the weights.
        flops=2 * m * k * n if m > 4 else 0,
    )


@_row("attention-prefill", ATTENTION, causal=True)
@_row("attention-decode", ATTENTION, causal=False)
def _attention(*shape: int, causal: bool) -> Case:
    batch, heads, kv_heads, keys, features = shape
    if heads % kv_heads:
        raise ValueError("heads must be a multiple of kv_heads")
    cache = (batch, kv_heads, keys, features)
    return _case(
        "attention",
        [(batch, heads, keys if causal else 1, features), cache, cache],
        "bh..,bh..,bh..->bh..",
        numpy=functools.partial(formulas.attention, causal=causal),
        torch=lambda torch, q, k, v: torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=heads != kv_heads
        ),
        onnx=f"y = Attention<is_causal={causal:d}>(a, b, c)",
        mlx=lambda mx, q, k, v: mx.fast.scaled_dot_product_attention(
            q, k, v, scale=features**-0.5, mask="causal" if causal else None
        ),
        tolerance=LONG_SUM,
        given={"causal": causal},
        flops=2 * batch * heads * keys * (keys + 1) * features if causal else 0,
    )


def _returning_dst(op: Callable[..., Any], place: int) -> Callable[..., ts.Tensor]:
    """An op that writes to an operand, as one that returns a changed copy."""

    def changed(*operands: ts.Tensor) -> ts.Tensor:
        dst = operands[place].astype(operands[place].dtype)
        op(*operands[:place], dst, *operands[place + 1 :])
        return dst

    return changed


def _from_row(name: str, *shape: int) -> Case:
    row, op = ROWS[name], op_of(name)
    usual = Input(shape, values="bool" if row.dtypes == ["bool"] else "normal")
    inputs = row.sample(*shape) if row.sample else [usual] * arity_of(name)
    if "dst" in (parameters := list(inspect.signature(op).parameters)):
        op = _returning_dst(op, parameters.index("dst"))
    peers = dict.fromkeys(["torch", "torch.compile"], row.torch) if row.torch else {}
    if isinstance(row.reference, np.ufunc):
        peers |= dict.fromkeys(["numpy", "cupy"], row.reference.__name__)
    axes = ",".join(["rc"] * len(inputs)) + "->rc" if name in ELEMENTWISE else None
    return Case("", inputs, op, row.result, axes=axes, peers=peers)


FROM_ROWS = [
    name for name, row in ROWS.items() if name not in OPS and (row.sample or name in ELEMENTWISE)
]
OPS |= {name: Op(MATRIX, functools.partial(_from_row, name)) for name in FROM_ROWS}
