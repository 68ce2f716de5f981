"""Making tensors, and views of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from . import _core, _ops
from ._core import Device, Tensor
from ._devices import DeviceLike
from ._dlpack import share, share_operand, speaks_dlpack
from ._dtypes import BY_NAME, DType, DTypeLike, as_dtype
from ._numpy import Array, HostArray, host_array
from ._operands import Operand

Shape: TypeAlias = int | Sequence[int]

_FLOAT32 = BY_NAME["float32"]


def asarray(
    obj: Operand,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor from a tensor, a NumPy array, a buffer, a DLPack array, a list or a scalar.

    A tensor, or an array on a GPU, stays on its device unless `device` is given; all else goes to
    the default device. Python floats, and float64 in a list, become float32; Python integers int64.

    With copy=None, memory that is on the device already is shared, and host memory is copied to a
    GPU. copy=True always copies. copy=False always shares, or raises ValueError.
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if isinstance(obj, Tensor):
        return _convert(obj, wanted, _core.get_device(device or obj.device), copy)
    if speaks_dlpack(obj):
        shared = (share if copy is False else share_operand)(obj, "asarray: obj")
        if shared.device.kind == "cpu":
            return _from_host(shared, wanted, _core.get_device(device), copy)
        return _convert(shared, wanted, _core.get_device(device or shared.device), copy)
    host = host_array(obj, "asarray: obj", wanted)
    if copy is False and host.is_copy:
        raise ValueError(
            "asarray: copy=False, but obj is a list or a scalar, is not aligned, "
            "or has the other byte order"
        )
    if host.is_literal and not isinstance(obj, np.generic):
        return _adapt_literal(host, wanted, _core.get_device(device))
    source = _core.wrap_host(host.array, host.dtype)
    return _from_host(source, wanted, _core.get_device(device), None if host.is_copy else copy)


@contextmanager
def _renaming_overflow(inner: str, name: str) -> Iterator[None]:
    try:
        yield
    except OverflowError as error:
        raise OverflowError(str(error).replace(inner, name, 1)) from None


def _fill(name: str, target: Tensor, values: Array, dtype: DTypeLike) -> None:
    """Unlike a cast, this refuses an integer that does not fit."""
    with _renaming_overflow("copy", name):
        _core.ops.copy(_core.wrap_operand(values, dtype, True), out=target)


def _adapt_literal(host: HostArray, dtype: DType | None, device: Device) -> Tensor:
    dtype = dtype or (_FLOAT32 if host.dtype.name == "float64" else host.dtype)
    adapted = _core.empty(host.array.shape, dtype, device if _core.is_capturing() else "cpu")
    _fill("asarray", adapted, host.array, host.dtype)
    return adapted.to(device)


def _from_host(source: Tensor, dtype: DType | None, device: Device, copy: bool | None) -> Tensor:
    if copy is False or not _core.is_capturing():
        return _convert(source, dtype, device, copy)
    # The op freezes the values, and each replay starts from them, whatever it then writes.
    result = _core.empty(source.shape, dtype or source.dtype, device)
    return _core.ops.copy(_core.as_operand(source), out=result)


def _convert(source: Tensor, dtype: DType | None, device: Device, copy: bool | None) -> Tensor:
    dtype = dtype or source.dtype
    if copy is False:
        if dtype is not source.dtype:
            raise ValueError(f"asarray: copy=False, but {source.dtype} must be cast to {dtype}")
        return source if source.device is device else _core.share_with(source, device)
    result = source.astype(dtype, copy=False).to(device)
    return source.astype(dtype) if copy and result is source else result


def empty(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor whose values are not set. float32 by default."""
    return _core.empty(shape, _FLOAT32 if dtype is None else dtype, device)


def zeros(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of zeros. float32 by default."""
    return _core.full("zeros", shape, 0.0, dtype, device)


def ones(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of ones. float32 by default."""
    return _core.full("ones", shape, 1.0, dtype, device)


def full(
    shape: Shape,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor filled with a value, or with an array that broadcasts. By default, of its dtype."""
    value = fill_value
    if dtype is not None and isinstance(value, np.integer) and value.dtype.kind != "m":
        value = int(value)
    if isinstance(value, (int, float)) and not isinstance(value, np.generic):
        return _core.full("full", shape, value, dtype, device)
    return _core.ops.copy(broadcast_to(asarray(value, dtype=dtype, device=device), shape))


def _like(x: Operand, dtype: DTypeLike | None, device: DeviceLike | None) -> dict[str, Any]:
    given = asarray(x, device=None if isinstance(x, Tensor) else device)
    return {"shape": given.shape, "dtype": dtype or given.dtype, "device": device or given.device}


def empty_like(
    x: Operand, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """As `empty`, in x's shape, and by default in its dtype and on its device."""
    return empty(**_like(x, dtype, device))


def zeros_like(
    x: Operand, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """As `zeros`, in x's shape, and by default in its dtype and on its device."""
    return zeros(**_like(x, dtype, device))


def ones_like(
    x: Operand, /, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Tensor:
    """As `ones`, in x's shape, and by default in its dtype and on its device."""
    return ones(**_like(x, dtype, device))


def full_like(
    x: Operand,
    /,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """As `full`, in x's shape, and by default in its dtype and on its device."""
    return full(fill_value=fill_value, **_like(x, dtype, device))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A matrix with ones on its kth diagonal, and zeros elsewhere. float32 by default."""
    matrix = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype, device=device)
    corner = matrix[max(-k, 0) :, max(k, 0) :]
    _core.ops.copy(1, out=_core.as_strided(corner, min(corner.shape), matrix.shape[1] + 1, 0))
    return matrix


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values, worked out in 64 bits and cast. float32 by default."""
    result = empty(num, dtype, device=device)
    ends = _number("linspace: start", start), _number("linspace: stop", stop)
    values = np.linspace(float(ends[0]), float(ends[1]), num, endpoint)
    _fill(
        "linspace", result, np.floor(values) if "int" in result.dtype.name else values, values.dtype
    )
    return result


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """Values `step` apart from `start` up to `stop`; with one argument, from 0 up to it.

    They are worked out in 64 bits and cast to `dtype`: by default int64, or float32 if an
    argument is a float. There are as many as NumPy gives, which counts in the arguments' own dtype.
    """
    if stop is None:
        start, stop = 0, start
    given = start, stop, step
    start, stop, step = map(_number, ("arange: start", "arange: stop", "arange: step"), given)
    if step == 0 or any(isinstance(x, float) and not math.isfinite(x) for x in (start, stop, step)):
        raise ValueError(f"arange: got {start}, {stop}, {step}, but needs finite ones and a step")
    is_whole = all(isinstance(bound, int) for bound in (start, stop, step))
    steps = -((start - stop) // step) if is_whole else _float_steps(given, (start, stop, step))
    if steps > 2**62:
        raise ValueError(f"arange: the range from {start} to {stop} by {step} is too large")
    count = math.ceil(max(steps, 0))
    default = BY_NAME["int64"] if is_whole else _FLOAT32
    result = empty(count, default if dtype is None else dtype, device=device)
    is_meta = result.device.kind == "meta"
    if count == 0 or (is_meta and not is_whole):
        return result
    if (
        is_whole
        and result.dtype.name not in ("bool", "float64")
        and max(abs(start), abs(stop), abs(step)) < 2**63
    ):
        with _renaming_overflow("fill_range", "arange"):
            _ops.fill_range(result, int(start), int(step))
        return result
    target = result
    if is_meta:  # It holds no values, but its two ends must fit the dtype.
        target, step, count = empty(2, result.dtype, device="meta"), step * (count - 1), 2
    values = (
        _whole_steps(int(start), int(step), count)
        if is_whole
        else float(start) + float(step) * np.arange(count)
    )
    _fill("arange", target, values, values.dtype)
    return result


def _number(name: str, bound: Any) -> float:
    """An int if it is of an integer type. Arrays have `__index__` whatever they hold."""
    try:
        return operator.index(bool(bound) if isinstance(bound, np.bool_) else bound)
    except TypeError:
        if hasattr(bound, "__float__") and not isinstance(bound, (str, bytes)):
            return float(bound)
    raise TypeError(f"{name} is of type {type(bound).__name__}, but must be a real number")


def _float_steps(given: tuple[Any, ...], values: tuple[float, ...]) -> float:
    """`(stop - start) / step`, rounded as the given scalars round it, unless it overflows."""
    start, stop, step = map(_as_own_scalar, given, values)
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise", under="ignore"):
            span = stop - start
            steps = float(span / step)
    except (FloatingPointError, OverflowError):
        span, step = float(values[1]) - float(values[0]), values[2]
        steps = span / step
    # The quotient may underflow.
    return 1 if steps == 0 and span != 0 and (span > 0) == (step > 0) else steps


def _as_own_scalar(given: Any, value: float) -> Any:
    name = str(getattr(given, "dtype", "")).rpartition(".")[2]
    return np.dtype(name).type(value) if name in BY_NAME.keys() - {"bool", "bfloat16"} else value


def _whole_steps(start: int, step: int, count: int) -> Array:
    ends = host_array([start, start + step * (count - 1)], "arange: the range").array
    # Unsigned arithmetic wraps round, so it gives the right bits for either sign.
    steps = np.arange(count, dtype=np.uint64) * np.uint64(step % 2**64)
    return (steps + np.uint64(start % 2**64)).view(ends.dtype)


def broadcast_to(t: Operand, shape: Shape) -> Tensor:
    """A view of `t` in a shape that it broadcasts to. It is read-only if it repeats elements."""
    return _core.broadcast_to(asarray(t), shape)


def as_strided(t: Operand, shape: Shape, strides: Shape, offset: int = 0) -> Tensor:
    """Any view of the buffer under `t`, which it must not leave.

    `strides` and `offset` count elements, and `offset` starts at `t`'s first element.
    """
    if isinstance(t, Tensor):
        return _core.as_strided(t, shape, strides, offset)
    # In the array's own memory: a move to a GPU would pack its elements first.
    if speaks_dlpack(t):
        whole = share_operand(t, "as_strided: t")
    else:
        host = host_array(t, "as_strided: t", keeps_strides=True)
        if host.is_literal:
            return _core.as_strided(asarray(t), shape, strides, offset)
        whole = _core.wrap_host(host.array, host.dtype)
    view = _core.as_strided(whole, shape, strides, offset)
    if view.device.kind != "cpu":
        return view
    return _from_host(view, None, _core.get_device(None), None)
