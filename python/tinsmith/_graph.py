"""Recording a function's ops once, to replay them in one call."""

from __future__ import annotations

from collections.abc import Callable

from . import _core
from ._core import Graph, Tensor


def capture(
    fn: Callable[..., Tensor | tuple[Tensor, ...] | None], *example_tensors: Tensor
) -> Graph:
    """Records the ops of `fn(*example_tensors)` without running them.

    Calling the graph on tensors of the same shapes and dtypes does what calling `fn` would, writes
    to its arguments included, and returns results that the next call leaves alone.

    Tensors that `fn` closes over are used in place and kept alive; scalars and host arrays are
    frozen now. `fn` runs just this once, and can't read a tensor's values or write to a NumPy
    `out`. Only the calling thread is recorded.
    """
    if not callable(fn):
        raise TypeError(f"capture: fn is of type {type(fn).__name__}, but must be callable")
    return _core.capture(fn, example_tensors)
