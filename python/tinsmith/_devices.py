"""Choosing devices, waiting for them, and their memory."""

from __future__ import annotations

import atexit
import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from . import _core
from ._core import Device
from ._errors import DeviceError

DeviceLike: TypeAlias = Device | str


class MemoryStats(NamedTuple):
    """A device's memory, in bytes. Memory shared from other libraries is not counted."""

    active: int
    """Held by tensors."""
    cached: int
    """Freed, and kept for reuse."""
    peak: int
    """The most that `active` has been."""
    cache_limit: int
    """The most that `cached` may be."""


def devices() -> list[Device]:
    """The devices that can compute here, best first. "meta", which does not, is left out."""
    return _core.usable_devices()


def default_device() -> Device:
    """Where ops without tensors run: TINSMITH_DEVICE if it is set, else the best device."""
    return _core.get_device(None)


def set_default_device(d: DeviceLike) -> None:
    """Sets the default device, for all threads."""
    _core.set_default_device(d)


def synchronize(device: DeviceLike | None = None) -> None:
    """Waits for the work queued on a device, and raises any error that it met.

    Inside `cuda_stream` it waits for that stream, and outside for tinsmith's own.
    """
    _core.synchronize(device)


def raise_again_later(device: Device, error: IndexError | DeviceError) -> None:
    """For an error that the caller may swallow. The device's next wait, or the exit, raises it."""
    _core.raise_at_next_wait(device, isinstance(error, IndexError), str(error))
    _wait_at_exit(device)


@functools.cache
def _wait_at_exit(device: Device) -> None:
    atexit.register(synchronize, device)
    os.register_at_fork(after_in_child=lambda: atexit.unregister(synchronize))


@contextmanager
def cuda_stream(stream: Any, device: DeviceLike = "cuda") -> Iterator[None]:
    """Queues this thread's ops on another library's CUDA stream, and makes `device` its default.

    `stream` is PyTorch's or CuPy's, anything with `__cuda_stream__`, or a CUstream as an integer.
    It must be of `device`. Work on it is ordered with tinsmith's other work through the tensors
    that they share. If it is capturing, its graph keeps the memory that the ops use.
    """
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or isinstance(handle, bool):
        raise TypeError(
            f"cuda_stream: stream is of type {type(stream).__name__}, "
            "but must be a CUDA stream or its handle"
        )
    if not 0 <= handle < 2**63:
        raise ValueError(f"cuda_stream: stream is {handle}, which is no stream's handle")
    _core.enter_cuda_stream(_core.get_device(device), handle)
    try:
        yield
    finally:
        _core.leave_cuda_stream()


def memory_stats(device: DeviceLike | None = None) -> MemoryStats:
    """How much of a device's memory tinsmith holds."""
    return MemoryStats(*_core.memory_stats(device))


def clear_cache(device: DeviceLike | None = None) -> None:
    """Gives a device's cached memory back to the system."""
    _core.clear_cache(device)


def set_num_threads(n: int) -> None:
    """Sets how many threads a `cpu` op may use, from 1 to 1024."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """How many threads a `cpu` op may use. It starts as TINSMITH_NUM_THREADS, or the CPUs."""
    return _core.get_num_threads()
