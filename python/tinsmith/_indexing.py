"""t[key] where the key holds more than Python's integers, slices, None and an ellipsis."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._core import Tensor
from ._creation import asarray
from ._operands import Call, Operand, shortcut
from ._ops import copy, put, take


class _Selection(NamedTuple):
    view: Tensor
    indices: Any = None
    axis: int = 0


def _select(tensor: Tensor, key: Any) -> _Selection:
    items = [
        item.item() if isinstance(item, np.integer) else item
        for item in (key if isinstance(key, tuple) else (key,))
    ]
    arrays = [place for place, item in enumerate(items) if not _is_basic(item)]
    if not arrays:
        return _Selection(_core.get_item(tensor, tuple(items)))
    if len(arrays) > 1:
        raise IndexError("an index can hold only one array; for more, see take_along_axis")
    place = arrays[0]
    indices, items[place] = items[place], slice(None)
    if (
        isinstance(indices, (bool, float, np.floating, str))
        or str(getattr(indices, "dtype", "")) == "bool"
    ):
        raise IndexError(
            "an index must be made of integers, slices, None, an ellipsis and one integer array; "
            "for a boolean mask, see where"
        )
    view = _core.get_item(tensor, tuple(items))

    if any(item is Ellipsis for item in items[:place]):
        axis = view.ndim - _axes_made_by(items[place:])
    else:
        axis = _axes_made_by(items[:place])
    # As in NumPy, if a slice parts the array from an integer, the array's axes come first.
    picks = [place, *(at for at, item in enumerate(items) if type(item) is int)]
    if max(picks) - min(picks) < len(picks):
        return _Selection(view, indices, axis)
    return _Selection(
        view.permute(axis, *(other for other in range(view.ndim) if other != axis)), indices
    )


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or type(item) in (int, slice)


def _axes_made_by(items: list[Any]) -> int:
    return sum(type(item) is not int for item in items)


@shortcut(_core.get_item)
def get_item(tensor: Tensor, key: Any) -> Tensor:
    """A view; or, with an array of indices in the key, a `take`."""
    view, indices, axis = _select(tensor, key)
    return view if indices is None else take(view, indices, axis)


@shortcut(_core.set_item)
def set_item(tensor: Tensor, key: Any, value: Operand) -> None:
    """Broadcasts and casts the value into the elements that the key picks."""
    view, indices, axis = _select(tensor, key)
    if indices is None:
        copy(value, out=view)
        return
    call = Call("put", view.dtype)
    source = call.read("src", value)
    if isinstance(source, Tensor):
        source = copy(source, out=_core.empty(source.shape, view.dtype, view.device))
    else:
        source = asarray(source, dtype=view.dtype, device=view.device)
    put(view, indices, source, axis)
    call.finish()
