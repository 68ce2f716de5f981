"""The ops whose arguments or results Python spells otherwise than their rows do."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np

from . import _core, _ops
from ._core import Tensor
from ._operands import Operand, Out, shortcut
from .random import Generator

__all__ = [
    "attention",
    "conv1d",
    "conv2d",
    "einsum",
    "interpolate",
    "nonzero",
    "pad",
    "sample",
    "tensordot",
]

Sizes = int | Sequence[int]
Padding = Sizes | Literal["same", "valid"]


def _shape_of(x: Operand) -> tuple[int, ...]:
    return tuple(x.shape if hasattr(x, "shape") else np.shape(x))


def pad(
    x: Operand,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: Literal["constant", "edge", "reflect"] = "constant",
    *,
    constant_values: float = 0,
    out: Out | None = None,
) -> Tensor:
    """x with a border. `pad_width` is a width, a pair (before, after), or a pair an axis."""
    shape = _shape_of(x)
    try:
        before, after = np.broadcast_to(pad_width, (len(shape), 2)).T.tolist()
    except ValueError:
        raise ValueError(
            f"pad: pad_width is {pad_width}, but must be a width, a pair of them, or a pair for "
            f"each axis of the shape {shape}"
        ) from None
    return _ops.pad(x, before, after, mode, constant_values, out=out)


def nonzero(x: Operand) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero. It waits for the device."""
    return tuple(_ops.nonzero(x))


def tensordot(a: Operand, b: Operand, axes: Any = 2, *, out: Out | None = None) -> Tensor:
    """Sums the products over a's last `axes` axes and b's first, or over two lists of axes."""
    if isinstance(axes, Sequence):
        a_axes, b_axes = axes
    elif (count := operator.index(axes)) >= 0:
        a_axes, b_axes = range(-count, 0), range(count)
    else:
        raise ValueError(f"tensordot: axes is {axes}, but must be 0 or more")
    return _ops.tensordot(a, b, a_axes, b_axes, out=out)


def einsum(subscripts: str, *operands: Operand, out: Out | None = None) -> Tensor:
    """Sums of products, in NumPy's notation. Three operands or more are taken in a cheap order."""
    if len(operands) < 3:
        return _ops.einsum(subscripts, operands, out=out)
    import opt_einsum  # Only here: it is slow to import.

    _, plan = opt_einsum.contract_path(subscripts, *map(_shape_of, operands), shapes=True)
    left = list(operands)
    for places, _, step, *_ in plan.contraction_list:
        taken = [left.pop(place) for place in places]
        left.append(_ops.einsum(step, taken, out=None if left else out))
    return left[0]  # type: ignore[return-value]


def _widths(
    padding: Padding, weight: Operand, stride: Sizes, dilation: Sizes, channels_last: bool
) -> Sizes:
    if not isinstance(padding, str):
        return padding
    if padding == "valid":
        return 0
    if padding != "same" or np.any(np.not_equal(stride, 1)):
        raise ValueError(
            f"padding is {padding!r}, but must be numbers, 'valid', or 'same' at stride 1"
        )
    taps = _shape_of(weight)[1:-1] if channels_last else _shape_of(weight)[2:]
    totals = (np.subtract(taps, 1) * dilation).tolist()
    return [width for total in totals for width in (total // 2, total - total // 2)]


def conv1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    out: Out | None = None,
) -> Tensor:
    """Input [N, C, L] with weight [O, C / groups, K], as in PyTorch.

    `padding` may be "same" or "valid". `channels_last` moves the channel axis of the input, the
    weight and the result to the end.
    """
    widths = _widths(padding, weight, stride, dilation, channels_last)
    return _ops.conv1d(
        input, weight, bias, stride, widths, dilation, groups, channels_last=channels_last, out=out
    )


def conv2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    out: Out | None = None,
) -> Tensor:
    """Input [N, C, H, W] with weight [O, C / groups, KH, KW], as in PyTorch.

    `padding` may be "same" or "valid". `channels_last` moves the channel axis of the input, the
    weight and the result to the end.
    """
    widths = _widths(padding, weight, stride, dilation, channels_last)
    return _ops.conv2d(
        input, weight, bias, stride, widths, dilation, groups, channels_last=channels_last, out=out
    )


def interpolate(
    input: Operand,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: Literal["nearest", "bilinear"] = "nearest",
    align_corners: bool | None = None,
    *,
    channels_last: bool = False,
    out: Out | None = None,
) -> Tensor:
    """Resizes [N, C, H, W], or with "nearest" also [N, C, L], to a size or by a factor."""
    scales = [0.0]
    if size is None and scale_factor is not None:
        sizes = _shape_of(input)[1:-1] if channels_last else _shape_of(input)[2:]
        scales = np.broadcast_to(scale_factor, len(sizes)).tolist() or scales
        size = [math.floor(each * scale) for each, scale in zip(sizes, scales, strict=False)]
    elif size is None or scale_factor is not None:
        raise ValueError("interpolate: it needs either size or scale_factor")
    return _ops.interpolate(
        input,
        size,
        mode,
        bool(align_corners),
        scales[0],
        scales[-1],
        channels_last=channels_last,
        out=out,
    )


@overload
def attention(
    q: Operand, k: Operand, v: Operand, *, return_lse: Literal[False] = False, **options: Any
) -> Tensor: ...
@overload
def attention(
    q: Operand, k: Operand, v: Operand, *, return_lse: Literal[True], **options: Any
) -> tuple[Tensor, Tensor]: ...
@shortcut(_core.ops.attention)  # type: ignore[misc]
def attention(
    q: Operand,
    k: Operand,
    v: Operand,
    *,
    mask: Operand | None = None,
    causal: bool = False,
    scale: float | None = None,
    kv_length: Operand | None = None,
    q_length: Operand | None = None,
    window: int | None = None,
    softcap: float | None = None,
    sinks: Operand | None = None,
    block_table: Operand | None = None,
    q_starts: Operand | None = None,
    return_lse: bool = False,
    out: Any = None,
) -> Tensor | tuple[Tensor, Tensor]:
    given = {name: value for name, value in locals().items() if name != "return_lse"}
    if return_lse and not (out is None or isinstance(out, tuple)):
        raise TypeError("attention: with return_lse, out must be a tuple of two tensors")
    return _ops.attention_with_lse(**given) if return_lse else _ops.attention(**given)


attention.__doc__, attention.__module__ = _ops.attention.__doc__, "tinsmith"


def sample(
    logits: Operand,
    rng: Generator,
    *,
    temperature: Operand = 1.0,
    top_k: Operand | None = None,
    top_p: Operand | None = None,
    min_p: Operand | None = None,
    out: Out | None = None,
) -> Tensor:
    """Draws an int64 index from each row of `softmax(logits / temperature)`, with no wait.

    Only the `top_k` likeliest are kept; of those, the fewest that have `top_p` of their chance; and
    of those, the ones with `min_p` of the likeliest one's. Equal logits are kept together. A
    temperature of 0 is `argmax`. Each setting may be a tensor, with a value for each row.
    """
    if not isinstance(rng, Generator):
        kind = type(rng).__name__
        raise TypeError(f"sample: rng is of type {kind}, but must come from ts.random.default_rng")
    return _ops.sample(logits, rng.state, temperature, top_k, top_p, min_p, out=out)
