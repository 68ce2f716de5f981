"""Calls an op on operands of any layout and kind, with an `out` that may lie over one of them."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from hypothesis import note
from layouts import Layout, Memory, draw_layout, filled

import tinsmith as ts
from support import assert_same, random

# The most terms that a kernel may add to one running sum.
LONGEST_RUN = 1024


@dataclass(eq=False)
class Operand:
    layout: Layout
    is_numpy: bool
    values: np.ndarray = field(repr=False)

    def repeats_values(self):
        some = self.values.flat[:64]
        return self.layout.may_repeat or len(np.unique(bits(some))) < 0.75 * len(some)


def draw_operand(draw, values, may_repeat=True):
    """Where its strides repeat elements, its values are no longer all those given."""
    layout = draw_layout(draw, values.shape, values.dtype.name, may_repeat)
    if layout.may_repeat:
        values = layout.array_in(filled([(layout, values)])).copy()
    return Operand(layout, draw.one_in(6), values)


def any_operand(draw, shape, dtype, is_summed=False):
    return draw_operand(draw, draw.values(shape, dtype, is_summed))


def draw_target(draw, shape, dtype, inputs):
    """Where to write, and the input whose memory that is, if any."""
    alike = [
        operand
        for operand in inputs
        if (operand.layout.shape, operand.layout.dtype) == (shape, dtype)
        and not operand.layout.may_repeat
    ]
    kind = draw.choice(["apart", "apart", "same", "same", "shifted", "across"])
    if kind in ("same", "shifted") and alike:
        under = draw.choice(alike)
        shift = draw.choice([1, -1, 4, -16]) if kind == "shifted" else 0
        return replace(under.layout, lead=under.layout.lead + shift), under
    # Another dtype's bytes would not be booleans.
    inputs = [operand for operand in inputs if dtype != "bool" or operand.layout.dtype == dtype]
    under = draw.choice(inputs) if kind in ("shifted", "across") and inputs else None
    return draw_layout(draw, shape, dtype), under


class Call:
    """The arguments of one call. Those that are Operands are given memory when it runs."""

    def __init__(self, draw, op, *arguments, **options):
        self.draw, self.op, self.arguments, self.options = draw, op, arguments, options
        given = [*arguments, *options.values()]
        self.inputs = [value for value in given if isinstance(value, Operand)]

    def result(self, shape, dtype, needs_out=False):
        """What the op returns, or writes to `out`. It must have this shape and dtype."""
        if needs_out or not self.draw.one_in(4):
            return self.written(shape, dtype)[1]
        self.draw.skip_if_idle(math.prod(shape))
        result = self.run({})
        assert (result.shape, result.dtype.name) == (tuple(shape), dtype)
        assert result.is_contiguous()
        return result.numpy()

    def written(self, shape, dtype):
        """The values of `out`, before the call and after it."""
        layout, under = draw_target(self.draw, tuple(shape), dtype, self.inputs)
        is_numpy = under.is_numpy if under else self.draw.one_in(6)
        self.draw.skip_if_idle(math.prod(shape))
        note(f"out: {layout}, is_numpy={is_numpy}, over {under}")
        contents = [(layout, random(layout.shape, dtype, seed=99))]
        memory = Memory([*contents, (under.layout, under.values)] if under else contents, is_numpy)
        out = memory.view(layout)
        returned = self.run({under: memory}, out=out)
        assert returned is out or returned is None
        return layout.array_in(memory.before), memory.read(layout)

    def steps(self, terms, usual=4):
        """The tolerance for a sum. Equal terms round the same way each time, so where an operand
        has many, their errors of half a step add up, and do not cancel."""
        is_biased = any(operand.repeats_values() for operand in self.inputs)
        return usual + is_biased * min(terms, LONGEST_RUN) / 2

    def result_or_float32(self, shape, dtype):
        """For the ops that can leave a 16-bit result unrounded."""
        is_widened = dtype in ("float16", "bfloat16") and self.draw.one_in(3)
        return self.result(shape, "float32" if is_widened else dtype, needs_out=is_widened)

    def run(self, shared, **out):
        note(f"{self.op}: {self.arguments}, {self.options}")
        own = {
            operand: Memory([(operand.layout, operand.values)], operand.is_numpy)
            for operand in self.inputs
            if operand not in shared
        }

        def given(value):
            return (own | shared)[value].view(value.layout) if isinstance(value, Operand) else value

        options = {name: given(value) for name, value in self.options.items()}
        returned = self.op(*map(given, self.arguments), **options, **out)
        for memory in own.values():
            memory.assert_untouched()
        return returned


def bits(array):
    array = array.numpy() if isinstance(array, ts.Tensor) else np.asarray(array)
    return array.view(f"u{array.itemsize}")


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    assert_same(bits(actual), bits(expected))


def assert_put(before, after, places, src, slice_axes=()):
    """Each of the flat places holds one of the values sent to it, from a slice that won whole."""
    before, after = bits(before).ravel(), bits(after).ravel()
    has_won = np.asarray(after[places] == bits(src)).all(slice_axes, keepdims=True)
    is_right = before == after
    is_right[places] = False
    is_right[places[np.broadcast_to(has_won, places.shape)]] = True
    assert is_right.all(), f"wrong at flat places {np.flatnonzero(~is_right)}"
