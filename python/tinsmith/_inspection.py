"""What the array API standard lets a program ask of dtypes, and of the library."""

from __future__ import annotations

import builtins
import functools
from typing import Any, NamedTuple

import numpy as np

from . import _core, _devices
from ._core import Device, Tensor
from ._dtypes import BY_NAME, DType, DTypeLike, as_dtype

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

_SIGNED = {"int8", "int16", "int32", "int64"}
_UNSIGNED = {f"u{name}" for name in _SIGNED}
# The bits of each one's fraction, and its largest exponent.
_FLOATS = {"float16": (10, 15), "bfloat16": (7, 127), "float32": (23, 127), "float64": (52, 1023)}
_KINDS = {
    "bool": {"bool"},
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED | _UNSIGNED,
    "real floating": set(_FLOATS),
    "complex floating": set(),
    "numeric": _SIGNED | _UNSIGNED | set(_FLOATS),
}

Kind = DType | str | tuple[DType | str, ...]


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(given: Tensor | DTypeLike) -> DType:
    return as_dtype(given.dtype if isinstance(given, (Tensor, np.ndarray)) else given)


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """The limits of a float dtype."""
    dtype = _dtype_of(type)
    if dtype.name not in _FLOATS:
        raise ValueError(f"finfo: {dtype} is no float")
    fraction, exponent = _FLOATS[dtype.name]
    eps, largest = 2.0**-fraction, (2 - 2.0**-fraction) * 2.0**exponent
    return FloatInfo(8 * dtype.itemsize, eps, largest, -largest, 2.0 ** (1 - exponent), dtype)


def iinfo(type: Tensor | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if not isdtype(dtype, "integral"):
        raise ValueError(f"iinfo: {dtype} is no integer")
    limits = np.iinfo(dtype.name)
    return IntegerInfo(limits.bits, limits.max, limits.min, dtype)


def isdtype(dtype: DTypeLike, kind: Kind) -> builtins.bool:
    """Whether it is that dtype, or of that kind, or any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) is as_dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: kind is {kind!r}, but must be a dtype or among {list(_KINDS)}")
    return as_dtype(dtype).name in _KINDS[kind]


def _promoted(first: DType, second: DType) -> DType:
    if (both := _core.promoted(first, second)) is None:
        raise TypeError(f"result_type: no dtype holds both {first} and {second}")
    return both


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that an op on these works in. A Python scalar counts only if its kind is higher."""
    defaults = {float: "float32", int: "int64", bool: "bool"}
    scalars = {type(each) for each in arrays_and_dtypes} & defaults.keys()
    dtypes = [_dtype_of(each) for each in arrays_and_dtypes if type(each) not in defaults]
    if not dtypes:
        raise ValueError("result_type: it needs at least one tensor or dtype")
    floats = [dtype for dtype in dtypes if dtype.name in _FLOATS]
    found = functools.reduce(_promoted, floats or dtypes)
    if float in scalars and not floats:
        return BY_NAME["float32"]
    return BY_NAME["int64"] if int in scalars and found.name == "bool" else found


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether the first promotes to the second, and is of its kind."""
    source, target = _dtype_of(from_), as_dtype(to)
    kinds = ("bool", "integral", "real floating")
    is_alike = all(isdtype(source, kind) == isdtype(target, kind) for kind in kinds)
    return is_alike and _core.promoted(source, target) is target


class NamespaceInfo:
    """The standard's `__array_namespace_info__()`."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> Device:
        return _devices.default_device()

    def devices(self) -> tuple[Device, ...]:
        return tuple(_devices.devices())

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType | None]:
        whole, real = BY_NAME["int64"], BY_NAME["float32"]
        return {
            "real floating": real,
            "complex floating": None,
            "integral": whole,
            "indexing": whole,
        }

    def dtypes(self, *, device: Device | None = None, kind: Kind | None = None) -> dict[str, DType]:
        """Those of the standard's that ops compute in."""
        names = ["bool", *sorted(_SIGNED | _UNSIGNED), "float32"]
        return {name: BY_NAME[name] for name in names if kind is None or isdtype(name, kind)}
