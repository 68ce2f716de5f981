"""The functions that mean something only inside a `@ts.kernel`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Annotated, Any, TypeAlias, TypeVar
from typing import cast as _cast

from .._core import Tensor
from .._dtypes import DTypeLike

constexpr: TypeAlias = Annotated[Any, "constexpr"]
"""Marks a parameter whose value is compiled into the kernel."""

Index: TypeAlias = int | Sequence[int]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Compilable:
    """Stands for its function when a kernel calls it."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function


def _in_kernels(function: _Function) -> _Function:
    @functools.wraps(function)
    def refuse(*args: object, **kwargs: object) -> None:
        raise RuntimeError(
            f"ts.{function.__name__} can be called only in a @ts.kernel or one of its helpers"
        )

    refuse.__module__ = "tinsmith"
    return _cast(_Function, refuse)


@_in_kernels
def program_id(axis: int = 0) -> Any:
    """This thread's position in the grid."""


@_in_kernels
def grid_size(axis: int = 0) -> Any:
    """The number of threads in the grid."""


@_in_kernels
def thread_id(axis: int = 0) -> Any:
    """This thread's position in its threadgroup."""


@_in_kernels
def threadgroup_size(axis: int = 0) -> Any:
    """The number of threads in this threadgroup, which may be fewer at the grid's edge."""


@_in_kernels
def threadgroup_id(axis: int = 0) -> Any:
    """This threadgroup's position in the grid."""


@_in_kernels
def threadgroup_count(axis: int = 0) -> Any:
    """The number of threadgroups in the grid."""


@_in_kernels
def simd_lane() -> Any:
    """This thread's position in its SIMD-group of 32."""


@_in_kernels
def simd_id() -> Any:
    """This SIMD-group's position in its threadgroup."""


@_in_kernels
def local_array(shape: Index, dtype: DTypeLike) -> Any:
    """An array of zeros that only this thread sees. Its shape is known at compile time."""


@_in_kernels
def threadgroup_array(shape: Index, dtype: DTypeLike) -> Any:
    """An array that the threadgroup shares, not initialised. Its shape is known at compile time."""


@_in_kernels
def barrier() -> None:
    """Waits for all of the threadgroup's threads, and makes their writes visible to each other."""


@_in_kernels
def simd_sum(value: Any) -> Any:
    """The sum over the lanes of this SIMD-group that make the call."""


@_in_kernels
def simd_max(value: Any) -> Any:
    """The greatest over the lanes of this SIMD-group that make the call. NaN propagates."""


@_in_kernels
def simd_min(value: Any) -> Any:
    """The least over the lanes of this SIMD-group that make the call. NaN propagates."""


@_in_kernels
def simd_shuffle(value: Any, lane: int) -> Any:
    """The value that another lane passes. That lane must make the call too."""


@_in_kernels
def threadgroup_sum(value: Any) -> Any:
    """The sum over the threadgroup, all of whose threads must make the call."""


@_in_kernels
def threadgroup_max(value: Any) -> Any:
    """The greatest over the threadgroup, all of whose threads must make the call."""


@_in_kernels
def threadgroup_min(value: Any) -> Any:
    """The least over the threadgroup, all of whose threads must make the call."""


@_in_kernels
def simd_prefix_sum(value: Any, inclusive: bool = True) -> Any:
    """The sum over the lower lanes that make the call, and over this one if `inclusive`."""


@_in_kernels
def atomic_add(target: Any, index: Index, value: float) -> Any:
    """Adds to an element of a tensor or threadgroup array, and gives the old value.

    Its dtype is int32, uint32 or float32.
    """


@_in_kernels
def atomic_max(target: Any, index: Index, value: float) -> Any:
    """As `atomic_add`, but keeps the greater. NaN propagates."""


@_in_kernels
def atomic_min(target: Any, index: Index, value: float) -> Any:
    """As `atomic_add`, but keeps the lesser. NaN propagates."""


@_in_kernels
def bitcast(value: Any, dtype: DTypeLike) -> Any:
    """The same bits as another dtype.

    A float's bits are those of the float of that dtype's width, and an int gives its lowest ones.
    From a float to 16 bits, `bitcast(x, ts.uint16)` takes those of a float16.
    """


@_in_kernels
def popcount(value: int) -> Any:
    """The number of bits that are set, among an int's 64. Cast a negative one to narrow it."""


@_in_kernels
def tile_team(dtype: DTypeLike, down: int, across: int = 1, resident: int = 0) -> Any:
    """The threadgroup as `down` by `across` SIMD-groups that multiply tiles of a float dtype.

    The kernel's threadgroups must have exactly that many threads. On CUDA, `resident` asks the
    compiler to leave registers for that many of them on a core. docs/tiles.md has its methods.
    """


@_in_kernels
def cast(value: Any, dtype: DTypeLike) -> Any:
    """The number as it would be read back from a tensor of that dtype."""


@_in_kernels
def load_chunk(values: Any, tensor: Tensor, index: Index, fill: float = 0) -> None:
    """Fills a 1-D local array from `tensor[index]` on, along the last axis.

    Places outside that row give `fill`, in the tensor's dtype. Where the layout allows, each load
    moves up to 16 bytes.
    """


@_in_kernels
def store_chunk(tensor: Tensor, index: Index, values: Any) -> None:
    """The reverse of `load_chunk`. Places outside the row are passed over."""
