"""Element-wise ops, on operands that broadcast and adapt."""

import numpy as np
import pytest
from calls import Call, Operand, any_operand, assert_same_bits
from checks import assert_elementwise, result_dtype
from laws import for_all, for_ops

import tinsmith as ts
from support import assert_same, is_float, numpy_dtype
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import (
    ALL_DTYPES,
    ARITHMETIC,
    ELEMENTWISE,
    INTEGERS,
    ROWS,
    arity_of,
    op_of,
)


def draw_adapting(draw, shape, dtype):
    """A scalar, a list, or a tensor of a lower kind: what takes the dtype of another operand."""
    kind = draw.choice(["scalar", "numpy scalar", "list", "tensor"])
    if kind == "tensor" and dtype != "bool":
        return any_operand(
            draw, shape, draw.dtype(["bool", *INTEGERS] if is_float(dtype) else ["bool"])
        )
    shape = shape[-1:] if kind == "list" and 0 not in shape else ()
    values = draw.values(shape, "float32" if is_float(dtype) else dtype)
    return values[()] if kind == "numpy scalar" else values.tolist()


def draw_operands(draw, count, dtype, shape=None):
    """At least one has the dtype."""
    shape = draw.shape() if shape is None else shape
    operands = [any_operand(draw, draw.broadcast_from(shape) if count > 1 else shape, dtype)]
    for _ in range(count - 1):
        maker = draw_adapting if draw.one_in(3) else any_operand
        operands.append(maker(draw, draw.broadcast_from(shape), dtype))
    return [operands[place] for place in draw.order(count)]


def read_as(operand, dtype):
    """The values as an op sees them that reads them in this dtype."""
    if not isinstance(operand, Operand):
        return np.array(
            np.asarray(operand, object).tolist(), "f8" if is_float(dtype) else dtype
        ).astype(numpy_dtype(dtype))
    is_adapted = is_float(dtype) and dtype != "float64" and not is_float(operand.values.dtype)
    return (operand.values.astype("f4") if is_adapted else operand.values).astype(
        numpy_dtype(dtype)
    )


@pytest.mark.simulated(name=["exp", "subtract", "less", "clip"])
@for_ops(*ELEMENTWISE)
def test_elementwise(draw, name):
    dtype = draw.dtype(ROWS[name].dtypes)
    operands, gives = draw_operands(draw, arity_of(name), dtype), result_dtype(name, dtype)
    if name == "pow" and not is_float(dtype) and np.isscalar(operands[1]):
        operands[1] = int(operands[1]) % 128  # A negative one is refused.
    # What adapts keeps float32's precision, but for a scalar or a list in a comparison.
    precise = "float32" if is_float(dtype) or is_float(gives) else dtype
    values = [
        read_as(each, precise if gives != "bool" or isinstance(each, Operand) else dtype)
        for each in operands
    ]
    shape = np.broadcast_shapes(*(each.shape for each in values))
    assert_elementwise(name, Call(draw, op_of(name), *operands).result(shape, gives), *values)


@for_all
def test_clip_with_a_bound_missing(draw):
    dtype, bounds = draw.dtype(ARITHMETIC), draw.choice([("min",), ("max",), ()])
    x, *others = draw_operands(draw, 1 + len(bounds), dtype)
    values = [read_as(each, dtype) for each in (x, *(others or [x]))]
    call = Call(draw, ts.clip, x, **dict(zip(bounds, others, strict=True)))
    got = call.result(np.broadcast_shapes(*(each.shape for each in values)), dtype)
    assert_elementwise("minimum" if "max" in bounds else "maximum", got, *values)


@for_ops("where")
def test_where(draw, name):
    dtype, shape = draw.dtype(ALL_DTYPES), draw.shape()
    cond_dtype = draw.dtype(ALL_DTYPES) if draw.one_in(4) else "bool"
    cond = any_operand(draw, draw.broadcast_from(shape), cond_dtype)
    operands = draw_operands(draw, 2, dtype, shape)
    expected = np.where(exact(cond.values) != 0, *(read_as(each, dtype) for each in operands))
    got = Call(draw, ts.where, cond, *operands).result(expected.shape, dtype)
    is_moved = all(isinstance(each, Operand) for each in operands)
    (assert_same_bits if is_moved else assert_same)(got, expected)
