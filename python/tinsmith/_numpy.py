"""To and from NumPy arrays, and whatever NumPy can read."""

from __future__ import annotations

import math
import sys
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Tensor
from ._dtypes import BY_NAME, DType, from_numpy

Array = npt.NDArray[Any]

_LITERAL_TYPES = (list, tuple, range, deque, int, float, np.generic)
# None can exist before its module is imported.
_MASKED_TYPES = (
    ("numpy.ma", "MaskedArray", ".filled()"),
    ("torch.masked", "MaskedTensor", ".to_tensor(0)"),
)


class HostArray(NamedTuple):
    """An array that the native side can take as it is."""

    array: Array
    dtype: DType
    is_literal: bool
    """It came from a list or a scalar, so its dtype is only NumPy's guess."""
    is_copy: bool


def is_shareable(array: Array) -> bool:
    """Whether the native side can read its elements where they lie."""
    return array.dtype.isnative and array.flags.aligned


def host_array(
    obj: Any, what: str, adapts_to: DType | None = None, *, keeps_strides: bool = False
) -> HostArray:
    """Reads anything that NumPy can, sharing its memory if possible.

    `what` names it in errors, and `adapts_to` is the dtype that a list is to have, if that is
    known. `keeps_strides` is for a call that would pick other elements from a packed copy.
    """
    is_literal = isinstance(obj, _LITERAL_TYPES)
    array = obj if type(obj) is np.ndarray else _as_array(obj, what)
    if is_literal and array.size and array.dtype.kind in "fO":
        array = _keep_integers(obj, array, what, adapts_to)
    dtype = from_numpy(array.dtype)
    if dtype is None:
        raise TypeError(f"{what} {_refusal(obj, array)}")
    if is_shareable(array):
        return HostArray(array, dtype, is_literal, is_literal)
    if keeps_strides and not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise ValueError(
            f"{what} is not contiguous, and is unaligned or in the other byte order, so its copy "
            "would have other strides; pass a contiguous array"
        )
    return HostArray(array.astype(array.dtype.newbyteorder("=")), dtype, is_literal, True)


def _refusal(obj: Any, array: Array) -> str:
    is_array = array.ndim > 0 or isinstance(obj, np.ndarray)
    held = f"has dtype {array.dtype}" if is_array else f"is of type {type(obj).__name__}"
    if array.dtype.kind == "c":
        cure = "pass its .real or its abs()"
    elif array.dtype.names:
        cure = f"pass one field, such as [{array.dtype.names[0]!r}]"
    else:
        cure = "if it holds numbers, cast them with np.asarray(..., np.float32)"
    return f"{held}, but must hold real numbers of a dtype that tinsmith has; {cure}"


def refuse_masked(obj: Any, what: str) -> None:
    for module, name, cure in _MASKED_TYPES:
        if isinstance(obj, getattr(sys.modules.get(module), name, ())):
            raise TypeError(f"{what} is a masked array, whose mask would be lost; pass its {cure}")


def _refuse_masked_rows(rows: Any, depth: int, what: str) -> None:
    for row in rows:
        if not isinstance(row, (list, tuple)):
            refuse_masked(row, f"{what} has a row that")
        elif depth > 1:
            _refuse_masked_rows(row, depth - 1, what)


def _as_array(obj: Any, what: str) -> Array:
    is_buffer = isinstance(obj, bytes) and not isinstance(obj, np.generic)
    try:
        array = np.asanyarray(memoryview(obj) if is_buffer else obj)
    except ValueError as error:
        raise ValueError(f"{what} is no array: {error}") from None
    except (TypeError, RuntimeError) as error:
        if not isinstance(obj, (list, tuple)) or type(error) not in (TypeError, RuntimeError):
            raise
        raise type(error)(
            f"{what} holds arrays that NumPy can't read ({error}); stack them in their own library"
        ) from None
    if type(array) is not np.ndarray:
        refuse_masked(array, what)
    if array.ndim > 1 and isinstance(obj, (list, tuple, deque)):
        _refuse_masked_rows(obj, array.ndim - 1, what)
    return np.asarray(array)


def _may_be_ties(floats: Array) -> Any:
    """Whether each could have been rounded from an integer to halfway between two float32s."""
    wide = floats.astype(np.float64, copy=False)
    return (abs(wide) >= 2**53) & np.isfinite(wide) & (wide.view(np.uint64) % 2**28 == 0)


def _off_ties(items: list[Any], floats: Array) -> Array:
    """Moves such a value a step back towards its item, so that the next rounding is right."""
    flat = floats.astype(np.float64).ravel()
    for place in np.flatnonzero(_may_be_ties(flat)):
        nearest, item = float(flat[place]), items[place]
        if item != nearest:
            flat[place] = math.nextafter(nearest, math.inf if item > nearest else -math.inf)
    return flat.reshape(floats.shape)


def _may_hide_integers(obj: Any, floats: Array, adapts_to: DType | None) -> bool:
    """Whether the floats that NumPy made of a list could differ from its items, once adapted."""
    if _may_be_ties(floats).any():
        return True
    if adapts_to is None:
        while isinstance(obj, (list, tuple, deque)):
            obj = obj[0]
        return not isinstance(obj, float) and np.asarray(obj).dtype.kind != "f"
    if "int" not in adapts_to.name:
        return False
    limits, exact = np.iinfo(adapts_to.name), 2**53 - 1
    lowest, highest = float(floats.min()), float(floats.max())
    return not max(limits.min, -exact) <= lowest <= highest <= min(limits.max, exact)


def _keep_integers(obj: Any, array: Array, what: str, adapts_to: DType | None) -> Array:
    """NumPy makes floats or objects of a list with an integer past int64, and floats of one that
    mixes uint64 with signed integers."""
    if array.dtype.kind == "f" and not _may_hide_integers(obj, array, adapts_to):
        return array
    items = [
        item.item() if hasattr(item, "item") else item
        for item in np.array(obj, dtype=object).ravel().tolist()
    ]
    if not all(isinstance(item, (int, float)) for item in items):
        return array
    if adapts_to is not None and "int" in adapts_to.name:
        items = [_saturated(item, adapts_to) if isinstance(item, float) else item for item in items]
    elif adapts_to is not None or any(isinstance(item, float) for item in items):
        is_final = adapts_to is not None and adapts_to.name == "float64"
        return array.astype(np.float64) if is_final else _off_ties(items, array)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= min(items) and max(items) <= np.iinfo(dtype).max:
            return np.array(items, dtype).reshape(array.shape)
    raise OverflowError(f"{what} holds integers that neither int64 nor uint64 can")


def _saturated(value: float, dtype: DType) -> int:
    limits = np.iinfo(dtype.name)
    return 0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))


def to_numpy(tensor: Tensor, copy: bool | None = None) -> Array:
    """The tensor as a NumPy array. Waits for the device.

    On `cpu` the array shares the tensor's memory, unless copy=True. From a GPU it is a copy,
    unless copy=False, which raises ValueError where the host can't see the memory.
    """
    dtype = tensor.dtype.dtype
    if tensor.device.kind == "cpu":
        tensor = _core.ops.copy(tensor) if copy else tensor
    elif copy is False:
        try:
            tensor = _core.host_view(tensor)
        except BufferError as error:
            raise ValueError(f"numpy: copy=False, but {error}") from None
    else:
        tensor = tensor.to("cpu")
    bits = tensor.view(BY_NAME["uint16"]) if tensor.dtype.name == "bfloat16" else tensor
    shared = np.asarray(memoryview(bits))
    return shared if bits is tensor else shared.view(dtype)


def readable_values(tensor: Tensor) -> Array:
    """The values as an array, in float32 for a bfloat16, which needs no ml_dtypes."""
    is_bfloat = tensor.dtype.name == "bfloat16"
    return to_numpy(tensor.to("cpu").astype(BY_NAME["float32"]) if is_bfloat else tensor)
