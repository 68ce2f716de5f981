"""To and from NumPy arrays, and whatever NumPy can read."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Tensor
from ._dtypes import BY_NAME, DType, from_numpy

Array = npt.NDArray[Any]

_LITERAL_TYPES = (list, tuple, range, int, float, np.generic)


class HostArray(NamedTuple):
    """An array that the native side can take as it is."""

    array: Array
    dtype: DType
    is_literal: bool
    """It came from a list or a scalar, so its dtype is only NumPy's guess."""
    is_copy: bool


def host_array(obj: Any, what: str, wants_floats: bool = False) -> HostArray:
    """Reads anything that NumPy can, sharing its memory if possible. `what` names it in errors."""
    is_literal = isinstance(obj, _LITERAL_TYPES)
    array = obj if type(obj) is np.ndarray else _as_array(obj, what)
    if is_literal and array.size and array.dtype.kind in "fO":
        array = _keep_large_integers(obj, array, what, wants_floats)
    dtype = from_numpy(array.dtype)
    if dtype is None:
        held = f"has dtype {array.dtype}" if array.ndim else f"is of type {type(obj).__name__}"
        raise TypeError(f"{what} {held}, but must hold booleans, integers or real floats")
    if array.dtype.isnative and array.flags.aligned:
        return HostArray(array, dtype, is_literal, is_literal)
    return HostArray(array.astype(array.dtype.newbyteorder("=")), dtype, is_literal, True)


def _as_array(obj: Any, what: str) -> Array:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(obj, masked.MaskedArray):
        raise TypeError(f"{what} is a masked array, whose mask would be lost; pass its .filled()")
    try:
        return np.asarray(memoryview(obj) if isinstance(obj, bytes) else obj)
    except ValueError as error:
        raise ValueError(f"{what} is no array: {error}") from None


def _keep_large_integers(obj: Any, array: Array, what: str, wants_floats: bool) -> Array:
    """NumPy makes floats or objects of a list with an integer past int64."""
    if array.dtype.kind == "f" and not float(array.max()) >= 2.0**63:
        return array
    items = np.array(obj, dtype=object).ravel().tolist()
    if not all(isinstance(item, (int, float)) for item in items):
        return array
    if wants_floats or not all(isinstance(item, int) for item in items):
        return array.astype(np.float64)
    if min(items) < 0 or max(items) >= 2**64:
        raise OverflowError(f"{what} holds integers that neither int64 nor uint64 can")
    return np.array(obj, dtype=np.uint64)


def to_numpy(tensor: Tensor, copy: bool | None = None) -> Array:
    """The tensor as a NumPy array. Waits for the device.

    On `cpu` the array shares the tensor's memory, unless copy=True. From a GPU it is a copy,
    unless copy=False, which raises ValueError where the host can't see the memory.
    """
    dtype = tensor.dtype.dtype
    if copy is not False and tensor.device.kind != "cpu":
        tensor = tensor.to("cpu")
    elif copy:
        tensor = _core.ops.copy(tensor)
    bits = tensor.view(BY_NAME["uint16"]) if tensor.dtype.name == "bfloat16" else tensor
    _core.synchronize(tensor.device)
    try:
        shared = np.asarray(memoryview(bits))
    except BufferError as error:
        raise ValueError(f"numpy: copy=False, but {error}") from None
    return shared if bits is tensor else shared.view(dtype)


def readable_values(tensor: Tensor) -> Array:
    """The values as an array, in float32 for a bfloat16, which needs no ml_dtypes."""
    is_bfloat = tensor.dtype.name == "bfloat16"
    return to_numpy(tensor.to("cpu").astype(BY_NAME["float32"]) if is_bfloat else tensor)
