"""Puts tinsmith's work where PyTorch's own goes."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator

import torch

from .. import _core
from .._devices import cuda_stream


@functools.cache
def _openmp_entry() -> int:
    """Zero for a PyTorch that has a pool of another kind."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


@contextlib.contextmanager
def _on_its_threads() -> Iterator[None]:
    before = _core.borrow_threads(_openmp_entry(), torch.get_num_threads())
    try:
        yield
    finally:
        _core.borrow_threads(*before)


def beside_pytorch(device: torch.device) -> contextlib.AbstractContextManager[None]:
    """On its current stream, or on its threads."""
    if device.type == "cuda":
        return cuda_stream(torch.cuda.current_stream(device).cuda_stream, str(device))
    if device.type != "cpu":
        raise TypeError(f"a tensor is on {device}, but must be on the CPU or on CUDA")
    return _on_its_threads()
