"""Sharing memory with other libraries through DLPack."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core
from ._core import Device, Tensor
from ._numpy import refuse_masked

_LEGACY_DEFAULT_STREAM = 1
_NO_ORDERING = -1
_CPU, _METAL = 1, 8
_REFUSALS = (BufferError, TypeError, ValueError)


def from_dlpack(
    obj: Any, *, device: Device | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor that shares the memory of another library's array, on that array's device.

    Work that the library has queued on the array finishes before ours starts. Another `device`, or
    copy=True, gives a copy; copy=False refuses to.
    """
    if isinstance(obj, Tensor):
        shared = obj
    else:
        has_protocol = hasattr(obj, "__dlpack__")
        shared = share(obj, "from_dlpack: obj") if has_protocol else _core.from_capsule(obj)
    if device is None or _core.get_device(device) is shared.device:
        return shared.astype(shared.dtype) if copy else shared
    if copy is False:
        raise ValueError(f"from_dlpack: copy=False, but obj is on {shared.device}, not {device}")
    return shared.to(device)


def speaks_dlpack(obj: object) -> bool:
    """Whether it is an array that NumPy's own protocols may not read: PyTorch's or CuPy's, say."""
    return not isinstance(obj, (np.ndarray, np.generic)) and hasattr(obj, "__dlpack__")


def share(obj: Any, what: str) -> Tensor:
    """Imports an array that has `__dlpack__`. `what` names it in errors."""
    refuse_masked(obj, what)
    try:
        return _core.from_capsule(_capsule_of(obj))
    except _REFUSALS as error:
        kind = next(kind for kind in _REFUSALS if isinstance(error, kind))
        raise kind(f"{what} can't be shared: {error}") from None


def share_operand(obj: Any, what: str) -> Tensor:
    """As `share`, for a call that may copy what is in the host's memory."""
    tensor = share(obj, what)
    if tensor.device.kind == "cpu" and _core.is_capturing():
        raise RuntimeError(
            f"{what} is another library's array in host memory, and a replay would miss changes to "
            "it; make a tensor of it before the capture, with ts.from_dlpack or ts.asarray"
        )
    return tensor


def _capsule_of(obj: Any) -> Any:
    # PyTorch may put a negation off, as in `z.conj().imag`, and exports the values without it.
    if hasattr(obj, "is_neg") and obj.is_neg():
        raise BufferError("its negation is pending; pass its .resolve_neg()")
    if "sparse" in str(getattr(obj, "layout", "")):
        raise BufferError("it is sparse, and not strided; pass its .to_dense()")
    kind, index = obj.__dlpack_device__()
    if kind == _METAL:
        return _host_capsule_of(obj)
    stream = _core.stream_number(_core.dlpack_device(int(kind), int(index)))
    options = {} if stream is None else {"stream": stream}
    try:
        return obj.__dlpack__(**options, max_version=(1, 0))
    except TypeError:  # The producer is older than DLPack 1.0.
        return obj.__dlpack__(**options)


def _host_capsule_of(obj: Any) -> Any:
    """Apple silicon has one memory, and MLX gives the CPU's view of it once its work is done."""
    try:
        return obj.__dlpack__(max_version=(1, 0), dl_device=(_CPU, 0), copy=False)
    except _REFUSALS as error:
        raise BufferError(
            f"it is on Metal, and its library gives no view for the CPU ({error}); "
            "pass a NumPy array or a CPU tensor of it"
        ) from None


def _shares_safely(tensor: Tensor) -> bool:
    """PyTorch aborts on a reversed axis, and writes to what is read-only. Nothing would order a
    consumer on the CPU with a GPU's later work."""
    is_reversed = tensor.size > 0 and any(
        size > 1 and stride < 0 for size, stride in zip(tensor.shape, tensor.strides, strict=True)
    )
    return tensor.device.kind in ("cpu", "cuda") and not (is_reversed or tensor.readonly)


def export(
    tensor: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule, with the tensor's queued work ordered before the consumer's `stream`.

    Unless copy=False, it holds a copy of a reversed or read-only tensor, or of one on `metal` or
    `sim`.
    """
    shared, own = tensor, place(tensor)
    kind, index = own if dl_device is None else map(int, dl_device)
    if copy is False:
        if (kind, index) != own:
            raise BufferError(f"copy=False, but the tensor is on {tensor.device}")
    elif copy or (kind, index) != own or not _shares_safely(tensor):
        device = _core.dlpack_device(kind, index)
        shared = _core.ops.copy(tensor) if device is tensor.device else tensor.to(device)
    if stream is not None and stream < _NO_ORDERING:
        raise ValueError(f"__dlpack__: stream is {stream}, but must be -1 or a stream's number")
    versioned = max_version is not None and max_version[0] >= 1
    # PyTorch has passed 0 for the legacy default stream.
    return _core.to_capsule(
        shared, stream or _LEGACY_DEFAULT_STREAM, versioned, shared is not tensor
    )


def place(tensor: Tensor) -> tuple[int, int]:
    """DLPack's device type and index."""
    return _core.dlpack_place(tensor.device)
