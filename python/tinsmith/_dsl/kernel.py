"""The decorators. They load the compiler on first use, since it would double the import's time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, final

from ..grid import FittedGrid, Grid
from .language import Compilable

if TYPE_CHECKING:
    from .autotune import TunedKernel


@final
class PythonKernel(Compilable):
    """What `@ts.kernel` makes of a function."""

    __module__ = "tinsmith"

    def __init__(self, function: FunctionType) -> None:
        from .variants import Variants

        functools.update_wrapper(self, function)
        super().__init__(function)
        self._variants = Variants(function)

    def __call__(self, /, *args: Any, grid: Grid | FittedGrid, **kwargs: Any) -> None:
        """Queues the kernel, to run once for each thread of the grid."""
        self._variants.launch(args, kwargs, grid)

    def __getitem__(self, grid: Grid | FittedGrid) -> Callable[..., None]:
        """`kernel[grid](...)` is `kernel(..., grid=grid)`."""
        return functools.partial(self, grid=grid)

    def source(self, /, *args: Any, grid: Grid | FittedGrid | None = None, **kwargs: Any) -> str:
        """The MSL that a call with these arguments runs."""
        return self._variants.text(args, kwargs)

    def __repr__(self) -> str:
        return f"<tinsmith kernel {self.function.__qualname__}>"


def kernel(function: Callable[..., Any]) -> PythonKernel:
    """Compiles a function, which is the work of one thread, to MSL.

    >>> import tinsmith as ts
    >>> @ts.kernel
    ... def scale(x: ts.Tensor, factor: float) -> None:
    ...     x[ts.program_id(0)] *= factor

    It is called as `scale(x, 2.0, grid=ts.grid.linear(x.size))`. Each parameter is annotated
    `ts.Tensor`, `ts.constexpr`, `int`, `float`, `bool` or a dtype. What can't be compiled is a
    `CompileError` with the Python line. docs/python-kernels.md has the language.
    """
    if not isinstance(function, FunctionType):
        raise TypeError(f"kernel: function is of type {type(function).__name__}, but must be a def")
    return PythonKernel(function)


def autotune(choices: Sequence[Mapping[str, Any]]) -> Callable[[PythonKernel], TunedKernel]:
    """Put above `@ts.kernel`, picks the fastest of `choices` for its `ts.constexpr` parameters.

    Each choice is a dict of their values. They are timed on the first call for each device, dtypes,
    other constants, and sizes rounded up to a power of two, on copies of the tensors that the
    kernel writes. The winner is kept in the cache folder, until the kernel's code changes.
    """
    from .autotune import TunedKernel

    def decorate(kernel: PythonKernel) -> TunedKernel:
        if not isinstance(kernel, PythonKernel):
            raise TypeError("autotune: it goes above @ts.kernel")
        return TunedKernel(kernel, choices)

    return decorate
