"""The way of a call whose operands are not all tensors, plain arrays and Python numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Device, Tensor
from ._dlpack import share_operand, speaks_dlpack
from ._dtypes import DType, as_dtype, from_numpy
from ._habits import explain
from ._numpy import Array, host_array

Operand: TypeAlias = "Tensor | npt.ArrayLike"
Out: TypeAlias = "Tensor | npt.NDArray[Any]"

_Function = TypeVar("_Function", bound=Callable[..., Any])


def shortcut(native: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Makes a function try `native` first, which takes calls that need no Python."""

    def decorate(function: _Function) -> _Function:
        made = _core.Shortcut(native, function, explain)
        return cast(_Function, functools.update_wrapper(made, function))

    return decorate


def op_giving(results: type | None) -> Callable[[_Function], _Function]:
    """Makes a shortcut to the native op of the same name, which it puts in `_core.ops`.

    `results` is the named tuple of one that has several.
    """

    def decorate(function: _Function) -> _Function:
        native = _core.native_op(function, results)
        setattr(_core.ops, function.__name__, native)
        function.__module__ = "tinsmith"
        return shortcut(native)(function)

    return decorate


def op(function: _Function) -> _Function:
    return op_giving(None)(function)


class Call:
    """Wraps the foreign operands of one call of a native op, without copying them."""

    def __init__(self, name: str, lists_adapt_to: DType | None = None) -> None:
        self._name = name
        self._lists_adapt_to = lists_adapt_to
        self._keeps_strides = name == "copy_nd"
        self._foreign_gpu: Device | None = None
        self._write_back: list[tuple[Array, Array]] = []

    def read(self, argument: str, obj: Any, *, adapts: bool = True) -> Any:
        if isinstance(obj, (Tensor, int, float)):
            return obj
        if speaks_dlpack(obj):
            return self._shared(argument, obj)
        adapts_to = self._lists_adapt_to if adapts else None
        host = host_array(
            obj, f"{self._name}: {argument}", adapts_to, keeps_strides=self._keeps_strides
        )
        if isinstance(obj, np.generic):
            return obj.item()
        return _core.wrap_operand(host.array, host.dtype, host.is_literal)

    def written(self, argument: str, obj: Any) -> Tensor:
        if isinstance(obj, Tensor):
            return obj
        if speaks_dlpack(obj):
            _core.refuse_during_capture("write to another library's array")
            return self._shared(argument, obj)
        what = f"{self._name}: {argument}"
        if not isinstance(obj, np.ndarray):
            raise TypeError(
                f"{what} is of type {type(obj).__name__}, but must be a tensor or a NumPy array"
            )
        host = host_array(obj, what, keeps_strides=self._keeps_strides)
        if host.is_copy:
            if obj.flags.writeable:
                _core.check_no_repeats(what, obj.shape, obj.strides)
            host.array.flags.writeable = obj.flags.writeable
            self._write_back.append((obj, host.array))
        return _core.wrap_operand(host.array, host.dtype, False)

    def finish(self) -> None:
        """Hands the foreign operands back: the caller may now read or change them."""
        for original, copy in self._write_back:
            np.copyto(original, copy)
        if self._foreign_gpu is not None:
            _core.synchronize(self._foreign_gpu)

    def _shared(self, argument: str, obj: Any) -> Tensor:
        tensor = share_operand(obj, f"{self._name}: {argument}")
        if tensor.device.kind != "cpu":
            self._foreign_gpu = tensor.device
        return _core.as_operand(tensor)


def _dtype_of(obj: Any) -> DType | None:
    if isinstance(obj, np.ndarray):
        return from_numpy(obj.dtype)
    return obj.dtype if isinstance(obj, Tensor) else None


def _dtype_for_lists(name: str, given: dict[str, Any], out: Out | None) -> DType | None:
    """What a copy casts to, or a float that is among the operands."""
    if name in ("copy", "copy_nd"):
        return _dtype_of(given.get("dst", out))
    dtypes = map(_dtype_of, given.get("tensors", given.get("operands", given.values())))
    return next((dtype for dtype in dtypes if dtype and "float" in dtype.name), None)


def _as_list(what: str, items: Any) -> list[Any]:
    if not np.iterable(items):
        raise TypeError(f"{what} is of type {type(items).__name__}, but must be a sequence of them")
    return list(items)


def _run_in(dtype: DType, name: str, arguments: dict[str, Any]) -> Tensor:
    """An op that would widen its result, with its operand and its result both in `dtype`."""
    from ._creation import asarray

    x, out = arguments["x"], arguments["out"]
    device = out.device if isinstance(out, Tensor) and not isinstance(x, Tensor) else None
    total = run(name, arguments | {"x": asarray(x, dtype=dtype, device=device), "out": None})
    if out is None:
        return total.astype(dtype, copy=False)
    if tuple(out.shape) != total.shape or _dtype_of(out) not in (dtype, None):
        raise ValueError(f"{name}: out must be {dtype} of shape {total.shape}")
    return run("copy", {"src": total, "out": out})


def run(name: str, arguments: dict[str, Any]) -> Tensor:
    """Calls a native op. An `out` is returned as it was given, be it a tensor or not."""
    arguments = dict(arguments)
    for key, obj in arguments.items():
        if hasattr(type(obj), "__tinsmith_op__"):
            return cast(Tensor, obj.__tinsmith_op__(name, key, arguments))
    if (dtype := arguments.pop("dtype", None)) is not None:
        return _run_in(as_dtype(dtype), name, arguments)
    kinds, out = _core.operand_kinds(name), arguments.get("out")
    given = {
        key: _as_list(f"{name}: {key}", arguments[key]) if kind == "tensors" else arguments[key]
        for key, (kind, may_be_none) in kinds.items()
        if not (may_be_none and arguments[key] is None)
    }
    call, wrapped = Call(name, _dtype_for_lists(name, given, out)), dict(arguments)
    for key, obj in given.items():
        kind, _ = kinds[key]
        if kind == "tensors":
            wrapped[key] = [call.read(key, item) for item in obj]
        elif kind == "target":
            wrapped[key] = call.written(key, obj)
        else:
            wrapped[key] = call.read(key, obj, adapts=kind != "indices")
    if isinstance(out, tuple):
        wrapped["out"] = tuple(call.written("out", each) for each in out)
    elif out is not None:
        wrapped["out"] = call.written("out", out)
    result = getattr(_core.ops, name)(**wrapped)
    call.finish()
    return cast(Tensor, result if out is None else out)
