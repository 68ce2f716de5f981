"""The methods and operators that Python adds to the native Tensor. `_core.pyi` declares them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from . import _core, _dlpack, _habits, _indexing, _ops, _pickling, _torch
from ._core import Tensor
from ._devices import raise_again_later
from ._errors import DeviceError
from ._inspection import API_VERSIONS
from ._numpy import Array, readable_values, to_numpy
from ._operands import shortcut

_Op = Callable[..., Tensor]

_ARITHMETIC: dict[str, _Op] = {
    "add": _ops.add,
    "sub": _ops.subtract,
    "mul": _ops.multiply,
    "truediv": _ops.divide,
    "matmul": _ops.matmul,
    "floordiv": _ops.floor_divide,
    "mod": _ops.remainder,
    "pow": _ops.pow,
    "and": _ops.bitwise_and,
    "or": _ops.bitwise_or,
    "xor": _ops.bitwise_xor,
    "lshift": _ops.bitwise_left_shift,
    "rshift": _ops.bitwise_right_shift,
}

_COMPARISONS: dict[str, _Op] = {
    "eq": _ops.equal,
    "ne": _ops.not_equal,
    "lt": _ops.less,
    "le": _ops.less_equal,
    "gt": _ops.greater,
    "ge": _ops.greater_equal,
}


_IN_NUMPY = {
    "pow": "power",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
}
_BY_UFUNC: dict[np.ufunc, _Op] = {
    getattr(np, _IN_NUMPY.get(op.__name__, op.__name__)): op
    for op in (_ARITHMETIC | _COMPARISONS).values()
}


def _is_operand(op: _Op, obj: object) -> bool:
    if op is _ops.multiply and isinstance(obj, np.matrix):
        raise TypeError("* with an np.matrix could mean either product; use @ or ts.multiply")
    if isinstance(obj, (Tensor, int, float, Sequence)):
        return not isinstance(obj, str)
    return hasattr(obj, "__array__") or hasattr(obj, "__dlpack__")


def _forward(op: _Op) -> Callable[[Tensor, Any], Any]:
    @shortcut(getattr(_core.ops, op.__name__))
    def operator(self: Tensor, other: Any) -> Any:
        return op(self, other) if _is_operand(op, other) else NotImplemented

    return operator


def _reflected(op: _Op) -> Callable[[Tensor, Any], Any]:
    return lambda self, other: op(other, self) if _is_operand(op, other) else NotImplemented


def _in_place(op: _Op) -> Callable[[Tensor, Any], Any]:
    return lambda self, other: (
        op(self, other, out=self) if _is_operand(op, other) else NotImplemented
    )


def _apply_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """`array + tensor` is our op. All else, `array += tensor` too, is left to NumPy."""
    if method == "__call__" and not options and ufunc in _BY_UFUNC:
        op = _BY_UFUNC[ufunc]
        # NumPy makes a 0-d array of a scalar on the left of a comparison.
        if op in _COMPARISONS.values() and type(inputs[0]) is np.ndarray and inputs[0].ndim == 0:
            return op(inputs[0][()], *inputs[1:])
        return op(*inputs)
    written = inputs[:1] if method == "at" else options.get("out", ())
    if any(isinstance(target, Tensor) for target in written):
        return NotImplemented
    if isinstance(options.get("where"), Tensor):
        options["where"] = to_numpy(options["where"])
    arrays = [to_numpy(obj) if isinstance(obj, Tensor) else obj for obj in inputs]
    return getattr(ufunc, method)(*arrays, **options)


def _mean(self: Tensor, axis: Any = None, *, dtype: Any = None, **options: Any) -> Tensor:
    """As `tinsmith.mean`, after a cast to `dtype` if there is one. np.mean passes that name."""
    return _ops.mean(self if dtype is None else self.astype(dtype), axis, **options)


def _spread(op: _Op) -> _Op:
    def method(
        self: Tensor, axis: Any = None, *, dtype: Any = None, ddof: float = 0, **options: Any
    ) -> Tensor:
        options.setdefault("correction", ddof)
        return op(self if dtype is None else self.astype(dtype), axis, **options)

    method.__doc__ = f"As `tinsmith.{op.__name__}`. It also takes NumPy's `dtype` and `ddof`."
    return method


def _namespace(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, *API_VERSIONS):
        raise ValueError(f"api_version is {api_version!r}, but must be among {API_VERSIONS}")
    return sys.modules[__package__]


def _to_device(self: Tensor, device: Any, /, *, stream: Any = None) -> Tensor:
    """As `to`."""
    if stream is not None:
        raise ValueError("to_device: it takes no stream; see cuda_stream")
    return self.to(device)


def _tolist(self: Tensor) -> Any:
    """The values as nested Python lists. Waits for the device."""
    return readable_values(self).tolist()


def _array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    is_cast = dtype is not None and self.dtype != dtype
    if is_cast and copy is False:
        raise ValueError(f"copy=False, but {self.dtype} must be cast to {dtype}")
    try:
        return readable_values(self).astype(dtype) if is_cast else to_numpy(self, copy)
    except (IndexError, DeviceError) as error:
        raise_again_later(self.device, error)  # np.array_equal swallows it.
        raise


def _length(self: Tensor) -> int:
    if self.ndim == 0:
        raise TypeError("a tensor of shape () has no length")
    return self.shape[0]


def _iterate(self: Tensor) -> Iterator[Tensor]:
    return (self[index] for index in range(len(self)))


def _index(self: Tensor) -> int:
    if self.ndim != 0 or "int" not in self.dtype.name:
        raise TypeError("only an integer tensor of shape () is an index")
    try:
        return int(self.item())
    except (IndexError, DeviceError) as error:
        raise_again_later(self.device, error)  # NumPy's indexing swallows it.
        raise


def _format(self: Tensor, spec: str) -> str:
    return format(self.item(), spec) if spec else str(self)


def _print(tensor: Tensor, threshold: int) -> str:
    return np.array2string(
        readable_values(tensor), separator=", ", prefix="Tensor(", threshold=threshold
    )


def _corners(tensor: Tensor, edge: int) -> Tensor:
    """Only the edges are shown, so only they are fetched, with one more to stand for the rest."""
    for axis, size in enumerate(tensor.shape):
        if size > 2 * edge + 1:
            ends = slice(edge + 1), slice(size - edge, None)
            parts = [_corners(tensor[(slice(None),) * axis + (end,)], edge) for end in ends]
            return _ops.concat(parts, axis)
    return tensor


def _contains(self: Tensor, value: Any) -> bool:
    if not _is_operand(_ops.equal, value):
        return False
    return bool(_ops.any(_ops.equal(self, value)))


def _represent(self: Tensor) -> str:
    facts = f"dtype={self.dtype}, device='{self.device}')"
    if self.device.kind == "meta" or self.size == 0 or _core.is_placeholder(self):
        return f"Tensor(shape={self.shape}, {facts}"
    options = np.get_printoptions()
    if self.size <= options["threshold"]:
        return f"Tensor({_print(self, self.size)}, {facts}"
    corners = _corners(self, options["edgeitems"])
    return f"Tensor({_print(corners, 0)}, shape={self.shape}, {facts}"


def _directory(self: Tensor) -> list[str]:
    return [name for name in object.__dir__(self) if name not in _habits.MISSING_METHODS]


def install() -> None:
    members: dict[str, Any] = {
        "numpy": to_numpy,
        "tolist": _tolist,
        "mean": _mean,
        "__array__": _array,
        "__array_ufunc__": _apply_ufunc,
        "__torch_function__": classmethod(_torch.apply_function),
        "__dir__": _directory,
        "__dlpack__": _dlpack.export,
        "__dlpack_device__": _dlpack.place,
        "__getitem__": _indexing.get_item,
        "__setitem__": _indexing.set_item,
        "__reduce__": _pickling.reduce,
        "__len__": _length,
        "__iter__": _iterate,
        "__contains__": _contains,
        "__bool__": lambda self: bool(self.item()),
        "__int__": lambda self: int(self.item()),
        "__float__": lambda self: float(self.item()),
        "__index__": _index,
        "__format__": _format,
        "__repr__": _represent,
        "__hash__": None,
        "__pos__": _ops.copy,
        "__neg__": _ops.negative,
        "__abs__": _ops.abs,
        "__invert__": _ops.bitwise_invert,
        "__complex__": lambda self: complex(self.item()),
        "__array_namespace__": _namespace,
        "to_device": _to_device,
        "var": _spread(_ops.var),
        "std": _spread(_ops.std),
    }
    for name in (
        "sum",
        "prod",
        "min",
        "max",
        "argmin",
        "argmax",
        "all",
        "any",
        "cumsum",
        "cumprod",
    ):
        members[name] = getattr(_ops, name)
    for name, op in (_ARITHMETIC | _COMPARISONS).items():
        members[f"__{name}__"] = _forward(op)
    for name, op in _ARITHMETIC.items():
        members[f"__r{name}__"] = _reflected(op)
        members[f"__i{name}__"] = _in_place(op)
    # Only so that a refusal is explained.
    for name in ("view", "to", "squeeze", "unsqueeze", "reshape", "permute"):
        members[name] = shortcut(getattr(Tensor, name))(getattr(Tensor, name))
    for name in _habits.MISSING_METHODS:
        members[name] = _habits.MissingMethod(name)
    for name, member in members.items():
        setattr(Tensor, name, member)
