"""Weights in a few bits each."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

from . import _core, _ops
from ._core import Device, Tensor
from ._creation import asarray, empty
from ._devices import DeviceLike
from ._dtypes import DTypeLike, as_dtype
from ._operands import Operand

FORMAT_VERSION = 1
PANEL_ROWS = 16
AFFINE_GROUP = 64


class QuantizedTensor:
    """Weights [..., N, K] in a few bits each, for `linear`, `expert_linear` and `take`.

    `blocks` holds GGUF's bytes as uint8, with blocks along the last axis of `shape`. They are
    copied to a layout that the kernels read quickly, on `device`, or else on their own.
    """

    __module__ = "tinsmith"
    __slots__ = ("__weakref__", "_layout", "_packed", "_shape")
    _packed: Tensor
    _layout: str
    _shape: tuple[int, ...]

    def __init__(
        self,
        blocks: Operand,
        format: str,
        shape: Sequence[int],
        *,
        device: DeviceLike | None = None,
    ) -> None:
        shape = tuple(map(operator.index, shape))
        if not shape or min(shape) < 0:
            raise ValueError(f"QuantizedTensor: shape is {shape}, but needs sizes of 0 or more")
        place = blocks.device if device is None and isinstance(blocks, Tensor) else device
        given, rows = asarray(blocks, device="cpu"), _as_matrices(shape)[:-1]
        span, size = _core.quantized_block(format)
        if shape[-1] % span or given.size != math.prod(shape) // span * size:
            raise ValueError(
                f"QuantizedTensor: {given.size} bytes are not {format} of shape {shape}: "
                f"a row is whole blocks of {span} weights, in {size} bytes each"
            )
        by_row = given.reshape(*rows, shape[-1] // span * size)
        packed = _ops.pack_blocks(by_row, format)
        self._packed, self._layout, self._shape = packed.to(_core.get_device(place)), format, shape

    @classmethod
    def _of(cls, packed: Tensor, layout: str, shape: tuple[int, ...]) -> QuantizedTensor:
        made = cls.__new__(cls)
        made._packed, made._layout, made._shape = packed, layout, shape
        return made

    @classmethod
    def from_affine(
        cls, codes: Operand, scales: Operand, biases: Operand, *, bits: int, group_size: int
    ) -> QuantizedTensor:
        """From what `mx.quantize` returns. A weight is `scale * code + bias`."""
        packed = _ops.pack_affine(codes, scales, biases, bits, group_size)
        given = asarray(scales, device=packed.device)
        shape = (*given.shape[:-1], given.shape[-1] * group_size)
        return cls._of(packed, f"affine{bits}_{group_size}_{given.dtype.name}", shape)

    @classmethod
    def concat(cls, parts: Sequence[QuantizedTensor]) -> QuantizedTensor:
        """Matrices of one format, one below another. All but the last have rows in sixteens."""
        if not parts or not all(map(QuantizedTensor.can_precede, parts, parts[1:])):
            raise ValueError(f"concat: {list(parts)} are not matrices that can be joined")
        rows = sum(each._rows for each in parts)
        packed = _ops.concat([each._packed for each in parts], -2)
        return cls._of(packed, parts[0]._layout, (*parts[0].shape[:-2], rows, parts[0].shape[-1]))

    def can_precede(self, other: object) -> bool:
        """Whether `concat` can put `other` below this."""
        return (
            isinstance(other, QuantizedTensor)
            and (self._layout, self.shape[:-2]) == (other._layout, other.shape[:-2])
            and self.shape[-1] == other.shape[-1]
            and self._rows % PANEL_ROWS == 0
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def format(self) -> str:
        """GGUF's name in lower case, or "affine" and the bits."""
        return self._layout.partition("_")[0] if "affine" in self._layout else self._layout

    @property
    def nbytes(self) -> int:
        """In memory, which is within 4% of the blocks' size once rows are counted in sixteens."""
        return self._packed.nbytes

    @property
    def device(self) -> Device:
        return self._packed.device

    @property
    def _rows(self) -> int:
        return _as_matrices(self._shape)[-2]

    def to(self, device: DeviceLike) -> QuantizedTensor:
        return self._of(self._packed.to(device), self._layout, self._shape)

    def dequantize(self, dtype: DTypeLike = "float32") -> Tensor:
        if as_dtype(dtype).name not in ("float32", "float16", "bfloat16"):
            raise TypeError(f"dequantize: dtype is {dtype}, but must be a float of 16 or 32 bits")
        values = empty(_as_matrices(self._shape), dtype, device=self.device)
        _ops.dequantize(self._packed, self._layout, self._rows, out=values)
        return values.reshape(self._shape)

    def __repr__(self) -> str:
        return f"QuantizedTensor({self.format}, shape={self._shape}, device='{self.device}')"

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        """NumPy would otherwise make an array of one object."""
        raise TypeError("these weights are quantised; dequantize() gives their values")

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (FORMAT_VERSION, self._packed, self._layout, self._shape)

    def __tinsmith_op__(self, name: str, argument: str, given: dict[str, Any]) -> Tensor:
        """Runs an op that has this as its `argument`."""
        weights, out = (self._packed, self._layout, self._rows), given.get("out")
        if len(self._shape) == 1:
            raise ValueError(f"{name}: {argument} has shape {self._shape}, but must be a matrix")
        if (name, argument) == ("linear", "w"):
            return _ops.quantized_linear(given["x"], *weights, given["bias"], out=out)
        if (name, argument) == ("expert_linear", "w"):
            return _ops.quantized_expert_linear(given["x"], *weights, given["experts"], out=out)
        if (name, argument) == ("take", "x") and given["axis"] in (0, -2):
            return _ops.dequantize(*weights, given["indices"], out=out)
        raise TypeError(
            f"{name}: {argument} is quantised, which only the weights of linear and expert_linear "
            f"can be, and a matrix whose rows are taken; use {argument}.dequantize()"
        )


def _as_matrices(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape if len(shape) > 1 else (1, *shape)


def restore(version: int, *fields: Any) -> QuantizedTensor:
    """Stored pickles call this by its name, so it must never move."""
    if version != FORMAT_VERSION:
        raise ValueError(f"these weights were pickled in format {version}; upgrade tinsmith")
    return QuantizedTensor._of(*fields)


def quantize(x: Operand, format: str) -> QuantizedTensor:
    """Rounds weights [..., N, K] to "q8_0", "q4_0", "affine4" or "affine8", on their device.

    The first two follow ggml's rules. The others have groups of 64, and scales of x's dtype.
    """
    if format not in ("q8_0", "q4_0", "affine4", "affine8"):
        raise ValueError(
            f"quantize: format is {format!r}, but must be q8_0, q4_0, affine4 or affine8"
        )
    given = asarray(x)
    layout = f"{format}_{AFFINE_GROUP}_{given.dtype.name}" if "affine" in format else format
    packed = _ops.quantize(given[None] if given.ndim == 1 else given, layout)
    return QuantizedTensor._of(packed, layout, given.shape)
