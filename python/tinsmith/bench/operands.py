"""Random operands, made on the device so that half a gigabyte takes milliseconds."""

from __future__ import annotations

import functools
import math
import zlib
from typing import NamedTuple

import numpy as np

import tinsmith as ts

from .case import Case, Input, Shape
from .weights import seeded_weights

POOL_SIZE = 1 << 20
# A prime, so that no row length lines up with the segments.
SEGMENT = 1021


class Layout(NamedTuple):
    """A view of a buffer, in elements."""

    shape: Shape
    strides: Shape
    offset: int


class Operand(NamedTuple):
    stored: ts.Tensor
    layout: Layout | None
    quantized: ts.QuantizedTensor | None = None
    """What tinsmith gets in place of `stored`, which holds its values."""

    @property
    def tensor(self) -> ts.Tensor:
        return self.stored if self.layout is None else ts.as_strided(self.stored, *self.layout)

    @property
    def bytes_read(self) -> int:
        return min(self.stored.nbytes, (self.quantized or self.tensor).nbytes)

    def duplicate(self) -> Operand:
        quantized = self.quantized and ts.QuantizedTensor.concat([self.quantized])
        return Operand(ts.copy(self.stored), self.layout, quantized)


def _layout_of(spec: Input) -> Layout | None:
    if spec.view is None:
        return None
    # Its pages are never touched, so it costs nothing.
    whole = np.empty(spec.shape, np.uint8)
    view = spec.view(whole)
    if not np.may_share_memory(whole, view) or min(view.strides, default=0) < 0:
        raise ValueError("an Input's view must return a view, with no negative stride")
    return Layout(view.shape, view.strides, view.ctypes.data - whole.ctypes.data)


@functools.cache
def _pool(device: ts.Device) -> ts.Tensor:
    values = np.random.default_rng(0).standard_normal(POOL_SIZE, np.float32)
    return ts.asarray(values - values.mean(), device=device)


def _normal(spec: Input, dtype: str, device: ts.Device, rng: np.random.Generator) -> ts.Tensor:
    count = math.prod(spec.shape)
    if count <= POOL_SIZE:
        drawn = rng.standard_normal(spec.shape, np.float32) * spec.deviation + spec.mean
        return ts.asarray(drawn, dtype=dtype, device=device, copy=True)
    # Each segment comes from a random place in the pool and has a scale of its own, so no two
    # rows are alike and the largest value occurs once.
    segments, places = math.ceil(count / SEGMENT), POOL_SIZE - SEGMENT
    windows = ts.as_strided(_pool(device), (places, SEGMENT), (1, 1))
    values = ts.take(windows, ts.asarray(rng.integers(places, size=segments), device=device))
    scales = rng.uniform(0.75, 1.25, (segments, 1)) * spec.deviation
    values *= ts.asarray(scales, dtype=ts.float32, device=device)
    if spec.mean:
        values += spec.mean
    return values.reshape(-1)[:count].reshape(spec.shape).astype(dtype, copy=False)


def _stored(spec: Input, dtype: str, device: ts.Device, rng: np.random.Generator) -> ts.Tensor:
    if spec.values == "ascending":
        return ts.linspace(-3, 3, spec.shape[0], dtype, device=device)
    if spec.values == "permutation":
        order = rng.permutation(math.prod(spec.shape)).reshape(spec.shape)
        return ts.asarray(order, device=device)
    if spec.values == "bool":
        return _normal(spec, "float32", device, rng) > 0
    return _normal(spec, spec.dtype or dtype, device, rng)


def _operand(spec: Input, dtype: str, device: ts.Device, rng: np.random.Generator) -> Operand:
    if spec.format is None:
        return Operand(_stored(spec, dtype, device, rng), _layout_of(spec))
    weights = seeded_weights(spec.format, spec.shape, spec.deviation, dtype, device, rng)
    return Operand(weights.dequantize(dtype), None, weights)


def make_operands(case: Case, dtype: str, device: ts.Device) -> list[Operand]:
    """Each case has its own values, so a result left in a reused buffer can't pass for right."""
    rng = np.random.default_rng(zlib.crc32(f"{case.name} {case.size} {dtype}".encode()))
    return [_operand(spec, dtype, device, rng) for spec in case.operands]
