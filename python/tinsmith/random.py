"""Random numbers, made on the device.

A generator's state is a tensor, so each replay of a capture draws anew. A seed gives the same
`random`, `integers` and `permutation` on every device.
"""

from __future__ import annotations

import operator
import os
from typing import Any, SupportsIndex

from . import _ops
from ._core import Device, Tensor
from ._creation import Shape, asarray, empty
from ._devices import DeviceLike
from ._dtypes import DTypeLike
from ._operands import Operand
from ._views import broadcast_shapes

__all__ = ["Generator", "default_rng"]


class Generator:
    """A stream of Philox4x32-10. With no `size`, a method gives a tensor of shape ()."""

    def __init__(self, seed: int | None = None, device: DeviceLike | None = None) -> None:
        key = int.from_bytes(os.urandom(8), "little") if seed is None else operator.index(seed)
        if not 0 <= key < 2**64:
            raise ValueError(f"default_rng: seed is {key}, but must be from 0 to 2^64 - 1")
        self.state = asarray([key, 0], dtype="uint64", device=device)
        """The key, and the number of draws so far. Copy it out and in to repeat a stretch."""

    @property
    def device(self) -> Device:
        return self.state.device

    def _drawn(self, fill: Any, size: Shape | None, dtype: DTypeLike, *bounds: float) -> Tensor:
        result = empty(() if size is None else size, dtype, device=self.device)
        fill(result, self.state, *bounds)
        return result

    def _shape_for(self, size: Shape | None, *operands: Tensor) -> tuple[int, ...]:
        shapes = [each.shape for each in operands]
        shape = broadcast_shapes(*shapes, () if size is None else size)
        if size is not None and shape != broadcast_shapes(size):
            raise ValueError(f"the parameters' shapes {shapes} don't broadcast to the size {size}")
        return shape

    def _parameters(self, *given: Operand) -> list[Tensor]:
        return [asarray(each, dtype="float32", device=self.device) for each in given]

    def random(self, size: Shape | None = None, dtype: DTypeLike = "float32") -> Tensor:
        """Uniform from 0 up to, but not including, 1."""
        return self._drawn(_ops.fill_uniform, size, dtype, 0.0, 1.0)

    def standard_normal(self, size: Shape | None = None, dtype: DTypeLike = "float32") -> Tensor:
        """Normal, with mean 0 and deviation 1."""
        return self._drawn(_ops.fill_normal, size, dtype, 0.0, 1.0)

    def uniform(
        self,
        low: Operand = 0.0,
        high: Operand = 1.0,
        size: Shape | None = None,
        dtype: DTypeLike = "float32",
    ) -> Tensor:
        """Uniform from `low` up to, but not including, `high`. Both may be arrays."""
        if isinstance(low, (int, float)) and isinstance(high, (int, float)):
            return self._drawn(_ops.fill_uniform, size, dtype, low, high)
        start, end = self._parameters(low, high)
        values = start + (end - start) * self.random(self._shape_for(size, start, end))
        highest = _ops.nextafter(end.astype(dtype), start.astype(dtype))
        return _ops.minimum(values.astype(dtype), highest)

    def normal(
        self,
        loc: Operand = 0.0,
        scale: Operand = 1.0,
        size: Shape | None = None,
        dtype: DTypeLike = "float32",
    ) -> Tensor:
        """Normal, with mean `loc` and deviation `scale`. Both may be arrays."""
        if isinstance(loc, (int, float)) and isinstance(scale, (int, float)):
            return self._drawn(_ops.fill_normal, size, dtype, loc, scale)
        mean, deviation = self._parameters(loc, scale)
        values = mean + deviation * self.standard_normal(self._shape_for(size, mean, deviation))
        return values.astype(dtype, copy=False)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Shape | None = None,
        dtype: DTypeLike = "int64",
        endpoint: bool = False,
    ) -> Tensor:
        """From `low` up to `high`, which `endpoint` includes. With one bound, from 0 up to it."""
        lowest, end = map(operator.index, (0, low) if high is None else (low, high))
        return self._drawn(_ops.fill_integers, size, dtype, lowest, end - (not endpoint))

    def permutation(self, x: int | Operand, axis: int = 0) -> Tensor:
        """The numbers below x, or x's slices along an axis, in a random order."""
        if isinstance(x, SupportsIndex) and not getattr(x, "shape", ()):
            return _ops.argsort(self.integers(2**64, size=operator.index(x), dtype="uint64"))
        given = asarray(x, device=self.device)
        return _ops.take(given, self.permutation(given.shape[axis]), axis)


def default_rng(seed: int | None = None, device: DeviceLike | None = None) -> Generator:
    """A generator on a device, by default the default one. With no seed, the system gives one."""
    return Generator(seed, device)
