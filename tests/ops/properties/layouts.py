"""Arrays with any strides and offset, in memory that has sentinels round and between them."""

import math
from dataclasses import dataclass, replace

import numpy as np

import tinsmith as ts
from support import GUARD, LAYOUTS, arrange, numpy_dtype

GUARD_BYTES = 8 * GUARD


@dataclass(frozen=True)
class Layout:
    shape: tuple
    dtype: str
    strides: tuple
    lead: int = 0  # elements between the guard and the lowest one
    may_repeat: bool = False

    @property
    def itemsize(self):
        return numpy_dtype(self.dtype).itemsize

    @property
    def spans(self):
        pairs = zip(self.shape, self.strides, strict=True)
        return [max(length - 1, 0) * stride for length, stride in pairs]

    @property
    def offset(self):
        return GUARD_BYTES // self.itemsize + self.lead - sum(min(span, 0) for span in self.spans)

    @property
    def bytes_needed(self):
        end = self.offset + sum(max(span, 0) for span in self.spans) + 1
        return math.ceil(end * self.itemsize / 16) * 16 + GUARD_BYTES

    def array_in(self, raw):
        strides = [stride * self.itemsize for stride in self.strides]
        offset = self.offset * self.itemsize
        return np.ndarray(self.shape, numpy_dtype(self.dtype), raw, offset, strides)

    def tensor_in(self, raw):
        return ts.as_strided(raw.view(self.dtype), self.shape, self.strides, self.offset)


def scrambled_strides(draw, shape):
    """The axes in any order and direction, with a step and a gap."""
    strides, stride = [0] * len(shape), draw.choice([1, 1, 2, 3])
    backwards, gap_after = draw.subset(len(shape)), draw.integer(-1, len(shape))
    for axis in draw.order(len(shape))[::-1]:
        strides[axis] = -stride if axis in backwards else stride
        stride *= max(shape[axis], 1)
        if axis == gap_after:
            stride += draw.choice([1, 3, 8, 16])
    return strides


def draw_layout(draw, shape, dtype, may_repeat=False):
    if draw.one_in(3):
        strides = scrambled_strides(draw, shape)
    else:
        strides, _, _ = arrange(shape, draw.choice(LAYOUTS))
    layout = Layout(tuple(shape), dtype, tuple(strides), draw.choice([0, 0, 0, 1, 2, 3, 5, 8]))
    if not (may_repeat and shape and draw.one_in(4)):
        return layout
    # A broadcast, or a window that slides over the same elements.
    for axis in {draw.integer(0, len(shape) - 1) for _ in range(2)}:
        strides[axis] = draw.choice([0, 0, 1, -1, 2, strides[axis] // 2])
    return replace(layout, strides=tuple(strides), may_repeat=True)


def filled(contents):
    """Bytes of all ones, NaN or -1, with the values of each (layout, values) laid over them."""
    raw = np.full(max(layout.bytes_needed for layout, _ in contents), 0xFF, np.uint8)
    for layout, values in contents:
        layout.array_in(raw)[...] = values
    return raw


class Memory:
    """One buffer, of the default device or of NumPy, which several arrays may share."""

    def __init__(self, contents, is_numpy=False):
        self.before, self.is_numpy = filled(contents), is_numpy
        self.raw = self.before.copy() if is_numpy else ts.asarray(self.before, copy=True)

    def view(self, layout):
        return layout.array_in(self.raw) if self.is_numpy else layout.tensor_in(self.raw)

    def now(self):
        return self.raw.copy() if self.is_numpy else self.raw.numpy(copy=True)

    def assert_untouched(self):
        assert np.array_equal(self.now(), self.before), "an input was written"

    def read(self, layout):
        """One array's values now. Fails if any other byte has changed."""
        after = self.now()
        values = layout.array_in(after).copy()
        layout.array_in(after)[...] = layout.array_in(self.before)
        assert np.array_equal(after, self.before), "memory round the output was written"
        return values
