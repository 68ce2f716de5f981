"""Reductions over any set of axes."""

import math

import numpy as np
import pytest
from calls import Call, any_operand, draw_operand
from laws import for_ops

import tinsmith as ts
from support import assert_close, assert_same, is_float, random
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ARITHMETIC, ROWS

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty slice")


def draw_axes(draw, rank):
    """The argument, and the axes that it means."""
    kind = draw.choice(["all", "one", "one", "several"])
    if kind == "all":
        return None, range(rank)
    if kind == "one" and rank:
        axis = draw.axis(rank)
        return axis, [axis % rank]
    axes = draw.order(rank)[: draw.integer(0, rank)]
    return tuple(draw.spelling(axis, rank) for axis in axes), sorted(axes)


def draw_reduction(draw, name, x):
    """The call, the axes that it reduces, and whether it keeps them."""
    (axis, axes), keepdims = draw_axes(draw, x.values.ndim), draw.one_in(2)
    return Call(draw, getattr(ts, name), x, axis, keepdims=keepdims), tuple(axes), keepdims


@for_ops("min", "max", "argmin", "argmax")
def test_extremes(draw, name):
    x = any_operand(draw, draw.shape(), draw.dtype(ARITHMETIC))
    call, axes, keepdims = draw_reduction(draw, name, x)
    if any(x.values.shape[axis] == 0 for axis in axes):
        draw.skip_if_idle(0)
        with pytest.raises(ValueError, match="empty axis"):
            call.run({})
        return
    expected = ROWS[name].result(x.values, axis=axes, keepdims=keepdims)
    dtype = "int64" if name.startswith("arg") else x.layout.dtype
    got = call.result_or_float32(expected.shape, dtype)
    assert_same(got, expected.astype(got.dtype))


def draw_factors(draw, shape, dtype):
    """Mostly such that a long product is neither zero nor infinite, even in float64."""
    values = random(shape, dtype, draw.integer(0, 255))
    if is_float(dtype):
        spread = min(1, 50 / max(values.size, 1))
        values = np.asarray(np.sign(exact(values)) * np.exp(exact(values) * spread)).astype(
            values.dtype
        )
    elif dtype != "bool":
        values |= 1
    return draw_operand(draw, draw.with_special_values(values, is_summed=True))


@for_ops("sum", "mean", "prod")
def test_sums_and_products(draw, name):
    dtype, shape = draw.dtype(ARITHMETIC), draw.shape()
    x = (
        draw_factors(draw, shape, dtype)
        if name == "prod"
        else any_operand(draw, shape, dtype, True)
    )
    call, axes, keepdims = draw_reduction(draw, name, x)
    expected = ROWS[name].result(x.values, axis=axes, keepdims=keepdims)
    if not is_float(expected.dtype):
        assert_same(call.result(expected.shape, expected.dtype.name), expected)
        return
    got = call.result_or_float32(expected.shape, dtype if is_float(dtype) else "float32")
    terms = math.prod(shape[axis] for axis in axes)
    if name == "prod":
        # Each factor adds a rounding. Those of repeated factors need not cancel.
        assert_close(got, expected, steps=terms / 2)
    else:
        sizes = np.abs(x.values.astype(np.float64))
        assert_close(
            got, expected, call.steps(terms), ROWS[name].result(sizes, axis=axes, keepdims=keepdims)
        )
