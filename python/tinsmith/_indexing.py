"""t[key] where the key holds more than Python's integers, slices, None and an ellipsis.

As in NumPy, the arrays in a key broadcast together, and a mask stands for its `nonzero`.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np

from . import _core, _ops
from ._core import Tensor
from ._creation import arange, asarray
from ._operands import Call, Operand, shortcut


class _Pick(NamedTuple):
    """An array of a key, and the axes of the view that it goes along."""

    indices: Any
    is_mask: bool
    axes: range


class _Selection(NamedTuple):
    """A view in which the picks' axes are next to each other, from `axis` on."""

    view: Tensor
    picks: list[_Pick]
    axis: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.view.shape[self.axis : self.axis + sum(len(pick.axes) for pick in self.picks)]

    @property
    def flat_shape(self) -> tuple[int, ...]:
        """The view's, with those axes as one."""
        before, after = self.view.shape[: self.axis], self.view.shape[self.axis + len(self.sizes) :]
        return (*before, math.prod(self.sizes), *after)

    def flat_view(self) -> Tensor:
        return self.view if len(self.sizes) == 1 else self.view.reshape(self.flat_shape)


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or type(item) in (int, slice)


def _as_item(item: Any) -> Any:
    """An integer of any type as an int, and a list or a boolean as an array."""
    if _is_basic(item) or (hasattr(item, "dtype") and not isinstance(item, np.generic)):
        return item
    if hasattr(item, "__index__") and not isinstance(item, (bool, np.bool_)):
        return operator.index(item)
    array = np.asarray(item)
    if array.size == 0 and array.ndim > 0:
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "an index must be made of integers, slices, None, an ellipsis, and arrays of integers "
            f"or booleans, but has {item!r}"
        )
    return array


def _is_mask(item: Any) -> bool:
    return str(getattr(item, "dtype", "")).endswith("bool")


def _select(tensor: Tensor, key: Any) -> _Selection:
    items = [_as_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    basic: list[Any] = []
    places = []
    for item in items:
        places.append(len(basic))
        if _is_basic(item):
            basic.append(item)
        else:
            basic += [slice(None)] * (item.ndim if _is_mask(item) else 1) or [None]
    view = _core.get_item(tensor, tuple(basic))

    def axis_at(place: int) -> int:
        if Ellipsis in basic[:place]:
            return view.ndim - sum(type(item) is not int for item in basic[place:])
        return sum(type(item) is not int for item in basic[:place])

    picks = []
    for item, place in zip(items, places, strict=True):
        if _is_basic(item):
            continue
        axes = range(axis_at(place), axis_at(place) + (max(item.ndim, 1) if _is_mask(item) else 1))
        sizes = view.shape[axes.start : axes.stop]
        if _is_mask(item) and not all(
            own in (size, 0) for own, size in zip(item.shape, sizes, strict=False)
        ):
            raise IndexError(f"a mask of shape {tuple(item.shape)} is for axes of sizes {sizes}")
        picks.append(_Pick(item, _is_mask(item), axes))
    if not picks:
        return _Selection(view, picks, 0)
    # As in NumPy, if a slice parts two of the arrays and integers, the arrays' axes come first.
    among = [at for at, item in enumerate(items) if type(item) is int or not _is_basic(item)]
    if among[-1] - among[0] < len(among):
        return _Selection(view, picks, picks[0].axes.start)
    first = [axis for pick in picks for axis in pick.axes]
    others = [axis for axis in range(view.ndim) if axis not in first]
    return _Selection(view.permute(first + others), picks, 0)


def _mask_on(view: Tensor, mask: Any) -> Tensor:
    return mask if isinstance(mask, Tensor) else asarray(mask, device=view.device)


def _flat_indices(selection: _Selection) -> Any:
    """Along the axis of the flat view."""
    view, picks, _ = selection

    def own_indices(pick: _Pick) -> Any:
        if not pick.is_mask:
            return pick.indices
        return _ops.nonzero(_mask_on(view, pick.indices).reshape(-1))[0]

    if len(picks) == 1:
        return own_indices(picks[0])
    # `take` checks each array against its own axis. On a GPU it gives 0 for a bad index, and the
    # sum is then out of range too.
    sizes, terms = selection.sizes, []
    lift = 2 * math.prod(sizes)
    for pick in picks:
        size, sizes = math.prod(sizes[: len(pick.axes)]), sizes[len(pick.axes) :]
        offsets = arange(size, device=view.device) * math.prod(sizes) + lift
        terms.append(_ops.take(offsets, own_indices(pick)))
    shapes = [term.shape for term in terms]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(
            f"an index's arrays have the shapes {shapes}, which don't broadcast"
        ) from None
    return functools.reduce(_ops.add, terms) - lift * len(picks)


@shortcut(_core.get_item)
def get_item(tensor: Tensor, key: Any) -> Tensor:
    """A view; or, with arrays in the key, a new tensor."""
    selection = _select(tensor, key)
    if not selection.picks:
        return selection.view
    return _ops.take(selection.flat_view(), _flat_indices(selection), selection.axis)


def _as_source(call: Call, value: Operand, view: Tensor) -> Tensor:
    source = call.read("src", value)
    if isinstance(source, Tensor):
        return _ops.copy(source, out=_core.empty(source.shape, view.dtype, view.device))
    return asarray(source, dtype=view.dtype, device=view.device)


@shortcut(_core.set_item)
def set_item(tensor: Tensor, key: Any, value: Operand) -> None:
    """Broadcasts and casts the value into the elements that the key picks."""
    selection = view, picks, axis = _select(tensor, key)
    if not picks:
        _ops.copy(value, out=view)
        return
    call = Call("put", view.dtype)
    source = _as_source(call, value, view)
    if (
        len(picks) == 1
        and picks[0].is_mask
        and source.ndim == 0
        and 0 not in picks[0].indices.shape
    ):
        # One value goes to them all, so how many there are need not be known.
        trailing = (1,) * (view.ndim - axis - len(selection.sizes))
        mask = _mask_on(view, picks[0].indices).reshape(selection.sizes + trailing)
        _ops.where(mask, source, view, out=view)
    else:
        flat = selection.flat_view()
        _ops.put(flat, _flat_indices(selection), source, axis)
        if not _core.may_overlap(flat, view):
            _ops.copy(flat.reshape(view.shape), out=view)
    call.finish()
