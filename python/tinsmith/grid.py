"""How many threads a kernel runs, and in what threadgroups.

`linear`, `rows` and `tiles` leave the threadgroup open until the launch, since a pipeline's thread
limit is known only once it is compiled. `Grid` fixes everything.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import SupportsIndex, TypeAlias

__all__ = ["FittedGrid", "Grid", "linear", "rows", "tiles"]

Triple: TypeAlias = tuple[int, int, int]
Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Plan: TypeAlias = tuple[Triple, Triple]
"""The threads of the whole grid, and those of a threadgroup."""

_SIMD_WIDTH = 32
_USUAL_THREADS = 256
_MAX_THREADS = 1024
_MAX_AXIS = 2**32 - 1


def _count(value: SupportsIndex, what: str, lowest: int = 0, highest: int = _MAX_AXIS) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} is {value!r}, but must be an integer") from None
    if not lowest <= count <= highest:
        raise ValueError(f"{what} is {count}, but must be from {lowest} to {highest}")
    return count


def _triple(sizes: Sizes, what: str, lowest: int = 0) -> Triple:
    items = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    if not 1 <= len(items) <= 3:
        raise ValueError(f"{what} has {len(items)} axes, but must have 1 to 3")
    x, y, z = (_count(item, f"an axis of {what}", lowest) for item in (*items, 1, 1)[:3])
    return x, y, z


def _threadgroup(threads: Sizes, what: str) -> Triple:
    shape = _triple(threads, what, lowest=1)
    _count(math.prod(shape), f"the product of {what}", 1, _MAX_THREADS)
    return shape


@dataclass(frozen=True, init=False)
class Grid:
    """Exactly `groups` threadgroups of `threads` threads, each along 1 to 3 axes."""

    groups: Triple
    threads: Triple

    def __init__(self, groups: Sizes, threads: Sizes) -> None:
        object.__setattr__(self, "groups", _triple(groups, "Grid: groups"))
        object.__setattr__(self, "threads", _threadgroup(threads, "Grid: threads"))
        _triple(self.plan(_MAX_THREADS)[0], "Grid: groups times threads")

    def plan(self, max_threads: int) -> Plan:
        """The threads of the grid and of a threadgroup, whatever the limit."""
        x, y, z = map(operator.mul, self.groups, self.threads)
        return (x, y, z), self.threads


class FittedGrid:
    """A grid whose threadgroup follows from the kernel's thread limit."""

    def __init__(self, description: str, plan: Callable[[int], Plan]) -> None:
        self._description = description
        self.plan = functools.cache(plan)
        """From a thread limit to the threads of the grid and of a threadgroup."""

    def __repr__(self) -> str:
        return self._description


class _Recalled(FittedGrid):
    """It pickles as the public call that made it, which later releases will still have."""

    def __init__(self, call: functools.partial[FittedGrid], plan: Callable[[int], Plan]) -> None:
        super().__init__(f"grid.{call.func.__name__}({', '.join(map(str, call.args))})", plan)
        self._call = call

    def __reduce__(self) -> tuple[Callable[[], FittedGrid], tuple[()]]:
        return self._call, ()


def _whole_simdgroups(threads: int) -> int:
    return threads - threads % _SIMD_WIDTH or threads


def _fit_tile(size: Triple, max_threads: int) -> Plan:
    """Wide enough for neighbouring threads to read neighbouring memory, and else squarish."""
    budget = min(_USUAL_THREADS, _whole_simdgroups(max_threads))
    width, height, depth = (max(each, 1) for each in size)
    across = min(width, _SIMD_WIDTH, budget)
    down = min(height, budget // across)
    deep = min(depth, budget // (across * down))
    return size, (min(width, _whole_simdgroups(budget // (down * deep))), down, deep)


# Loops make the same grids again and again.
@functools.lru_cache(maxsize=256)
def _covering(
    maker: Callable[..., FittedGrid], axes: tuple[int, ...], threads: Triple | None
) -> FittedGrid:
    size, call = _triple(axes, "a grid"), functools.partial(maker, *axes, threads=threads)
    if threads is None:
        return _Recalled(call, functools.partial(_fit_tile, size))
    return _Recalled(call, lambda _: (size, threads))


def linear(n: SupportsIndex, *, threads: SupportsIndex | None = None) -> FittedGrid:
    """Exactly `n` threads along x. The last threadgroup may be smaller than the others."""
    count = _count(n, "grid.linear: n")
    group = None if threads is None else _threadgroup(threads, "grid.linear: threads")
    return _covering(linear, (count,), group)


def tiles(
    width: SupportsIndex,
    height: SupportsIndex,
    depth: SupportsIndex = 1,
    *,
    threads: Sizes | None = None,
) -> FittedGrid:
    """Exactly `width` by `height` by `depth` threads. Threadgroups at the edges may be smaller."""
    size = (
        _count(width, "grid.tiles: width"),
        _count(height, "grid.tiles: height"),
        _count(depth, "grid.tiles: depth"),
    )
    group = None if threads is None else _threadgroup(threads, "grid.tiles: threads")
    return _covering(tiles, size, group)


def _fit_rows(count: int, width: int, max_threads: int) -> Plan:
    wanted = max(1 << (width - 1).bit_length(), _SIMD_WIDTH)
    room = min(max_threads, _MAX_AXIS // max(count, 1))
    threads = min(wanted, 1 << room.bit_length() - 1)
    return (count * threads if width else 0, 1, 1), (threads, 1, 1)


@functools.lru_cache(maxsize=256)
def _rows(count: int, width: int) -> FittedGrid:
    return _Recalled(
        functools.partial(rows, count, width), functools.partial(_fit_rows, count, width)
    )


def rows(rows: SupportsIndex, width: SupportsIndex) -> FittedGrid:
    """One threadgroup for each row, along x.

    It has the least power of two of threads that is at least `width` and 32, or else the most that
    the kernel takes. So a kernel must both guard the row's end, and loop over a long row.
    """
    count = _count(rows, "grid.rows: rows", highest=_MAX_AXIS // _SIMD_WIDTH)
    return _rows(count, _count(width, "grid.rows: width", highest=2**63 - 1))
