"""Sharing memory with other libraries through DLPack."""

from __future__ import annotations

from typing import Any

from . import _core
from ._core import Tensor

_LEGACY_DEFAULT_STREAM = 1
_NO_ORDERING = -1


def from_dlpack(obj: Any) -> Tensor:
    """A tensor that shares the memory of another library's array, on that array's device.

    Work that the library has queued on the array finishes before ours starts.
    """
    if isinstance(obj, Tensor):
        return obj
    if not hasattr(obj, "__dlpack__"):
        return _core.from_capsule(obj)
    kind, index = obj.__dlpack_device__()
    stream = _core.stream_number(_core.dlpack_device(int(kind), int(index)))
    options = {} if stream is None else {"stream": stream}
    try:
        capsule = obj.__dlpack__(**options, max_version=(1, 0))
    except TypeError:  # The producer is older than DLPack 1.0.
        capsule = obj.__dlpack__(**options)
    return _core.from_capsule(capsule)


def export(
    tensor: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule, with the tensor's queued work ordered before the consumer's `stream`."""
    shared = tensor
    if dl_device is not None and tuple(dl_device) != place(tensor):
        if copy is False:
            raise BufferError(f"copy=False, but the tensor is on {tensor.device}")
        shared = tensor.to(_core.dlpack_device(int(dl_device[0]), int(dl_device[1])))
    elif copy:
        shared = _core.ops.copy(tensor)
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
