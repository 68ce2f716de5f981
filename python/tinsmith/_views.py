"""The array API's functions that give other views of a tensor, where they can."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Literal

import numpy as np

from . import _core, _ops
from ._core import Tensor
from ._creation import Shape, asarray
from ._devices import DeviceLike
from ._dtypes import DTypeLike, as_dtype
from ._operands import Operand

__all__ = [
    "astype", "broadcast_arrays", "broadcast_shapes", "conj", "expand_dims", "flip", "imag",
    "matrix_transpose", "meshgrid", "moveaxis", "permute_dims", "real", "reshape", "squeeze",
    "unstack",
]  # fmt: skip

Axes = int | Sequence[int]


def _distinct_axes(name: str, axes: Axes, rank: int) -> list[int]:
    given = [operator.index(axis) for axis in (axes if isinstance(axes, Sequence) else [axes])]
    for axis in given:
        if not -rank <= axis < rank:
            raise np.exceptions.AxisError(axis, rank, name)
    found = [axis % rank for axis in given]
    if len(set(found)) < len(found):
        raise ValueError(f"{name}: the axes {tuple(given)} name one twice")
    return found


def astype(
    x: Operand, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Tensor:
    """x in another dtype, and maybe on another device. With copy=False it may be x itself."""
    return asarray(x, dtype=as_dtype(dtype), device=device, copy=True if copy else None)


def reshape(x: Operand, /, shape: Shape, *, copy: bool | None = None) -> Tensor:
    """A view if the strides allow one, and else a copy. `copy` demands one or the other."""
    source = _ops.copy(x) if copy else asarray(x)
    result = source.reshape(shape)
    if copy is False and result.size > 0 and not _core.may_overlap(source, result):
        raise ValueError(
            f"reshape: copy=False, but the strides {source.strides} allow no such view"
        )
    return result


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Tensor:
    """A view with the axes in this order."""
    return asarray(x).permute(axes)


def matrix_transpose(x: Operand, /) -> Tensor:
    """A view with the last two axes swapped."""
    return asarray(x).mT


def squeeze(x: Operand, /, axis: Axes | None = None) -> Tensor:
    """A view without these axes of size 1, or without any."""
    return asarray(x).squeeze(axis)


def expand_dims(x: Operand, /, axis: Axes = 0) -> Tensor:
    """A view with new axes of size 1, which are these of the result."""
    view = asarray(x)
    rank = view.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    for place in sorted(_distinct_axes("expand_dims", axis, rank)):
        view = view.unsqueeze(place)
    return view


def moveaxis(x: Operand, source: Axes, destination: Axes, /) -> Tensor:
    """A view with these axes at those places, and the rest in their own order."""
    view = asarray(x)
    moved, places = (_distinct_axes("moveaxis", each, view.ndim) for each in (source, destination))
    if len(moved) != len(places):
        raise ValueError(f"moveaxis: there are {len(places)} places for {len(moved)} axes")
    order = [axis for axis in range(view.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return view.permute(order)


def flip(x: Operand, /, axis: Axes | None = None) -> Tensor:
    """A view that runs backwards along these axes, or along all."""
    view = asarray(x)
    axes = range(view.ndim) if axis is None else _distinct_axes("flip", axis, view.ndim)
    return view[tuple(slice(None, None, -1 if each in axes else 1) for each in range(view.ndim))]


def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along an axis."""
    return tuple(moveaxis(x, axis, 0))


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape that these broadcast to."""
    return tuple(np.broadcast_shapes(*shapes))


def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    """Views of them all in one shape. One that repeats elements is read-only."""
    tensors = [asarray(each) for each in arrays]
    shape = broadcast_shapes(*(each.shape for each in tensors))
    return tuple(_core.broadcast_to(each, shape) for each in tensors)


def meshgrid(*arrays: Operand, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Each vector along an axis of its own in one grid. "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing is {indexing!r}, but must be 'xy' or 'ij'")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = (
        asarray(each).reshape([-1 if place == axis else 1 for place in range(len(axes))])
        for each, axis in zip(arrays, axes, strict=True)
    )
    return tuple(map(_ops.copy, broadcast_arrays(*lines)))


def real(x: Operand, /) -> Tensor:
    """x itself, since no dtype is complex."""
    return asarray(x)


def conj(x: Operand, /) -> Tensor:
    """A copy of x, since no dtype is complex."""
    return _ops.copy(x)


def imag(x: Operand, /) -> Tensor:
    """Zeros, since no dtype is complex."""
    given = asarray(x)
    return _core.full("imag", given.shape, 0.0, given.dtype, given.device)
