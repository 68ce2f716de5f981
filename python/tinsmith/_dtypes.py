"""The dtypes, and how NumPy's and Python's types map to them."""

from __future__ import annotations

from typing import Any, TypeAlias, final

import numpy as np
import numpy.typing as npt

from . import _core


@final
class DType:
    """The type of a tensor's elements. It equals NumPy's dtype of the same name, and that name."""

    __module__ = "tinsmith"
    __slots__ = ("itemsize", "name")

    def __init__(self, name: str, itemsize: int) -> None:
        self.name = name
        self.itemsize = itemsize

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's dtype. NumPy looks for this name, so it takes a DType as a `dtype=`."""
        if self.name != "bfloat16":
            return np.dtype(self.name)
        import ml_dtypes  # Only here: it takes a second to import.

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"tinsmith.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


DTypeLike: TypeAlias = "DType | npt.DTypeLike"

BY_NAME = {name: DType(name, itemsize) for name, itemsize in _core.dtype_rows()}

# NumPy's `name` is slow to work out, so each dtype is looked up only once.
_by_numpy: dict[np.dtype[Any], DType] = {}


def from_numpy(dtype: np.dtype[Any]) -> DType | None:
    """The dtype that holds the same values, whatever the byte order."""
    known = _by_numpy.get(dtype)
    if known is None and (known := BY_NAME.get(dtype.name)) is not None:
        _by_numpy[dtype] = known
    return known


def as_dtype(spec: Any) -> DType:
    """The dtype that a DType, a NumPy dtype, a name or a Python type stands for."""
    if isinstance(spec, DType):
        return spec
    if spec is float:
        return BY_NAME["float32"]
    if isinstance(spec, str) and spec in BY_NAME:
        return BY_NAME[spec]
    try:
        dtype = None if spec is None else from_numpy(np.dtype(spec))
    except (TypeError, ValueError):
        dtype = None
    if dtype is None:
        raise TypeError(f"dtype is {spec!r}, but must be {_wanted(spec)}")
    return dtype


def _wanted(spec: object) -> str:
    name = str(spec).removeprefix("torch.")
    if name in BY_NAME:
        return f"tinsmith's or NumPy's; write ts.{name}"
    cure = "; a shape is one argument, as in ts.zeros((2, 3))" if type(spec) is int else ""
    return f"one of {', '.join(BY_NAME)}{cure}"
