"""The ops whose arguments or results Python spells otherwise than their rows do."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import _ops
from ._core import Tensor
from ._operands import Operand, Out

__all__ = ["einsum", "nonzero", "pad", "tensordot"]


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
