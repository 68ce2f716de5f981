"""Element-wise ops, on operands that broadcast and adapt."""

import numpy as np
from calls import Call, Operand, any_operand, assert_same_bits
from coverage_of_ops import each_op

import tinsmith as ts
from support import (
    ALL_DTYPES,
    ARITHMETIC,
    FLOATS,
    INTEGERS,
    assert_close,
    assert_same,
    exact,
    is_float,
    numpy_dtype,
    references,
)
from support.references import COMPARISONS, EXACT_UNARY, FUNCTIONS, TINY

NUMBERS = INTEGERS + FLOATS
DTYPES = {"negative": NUMBERS, "relu": NUMBERS, "subtract": NUMBERS}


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


def widened(operands, dtype):
    """Arithmetic reads whatever adapts at float32's precision."""
    return [
        exact(read_as(operand, "float32" if is_float(dtype) else dtype)) for operand in operands
    ]


def float_of(dtype):
    return dtype if is_float(dtype) else "float32"


def exact_arithmetic(draw, name):
    dtype = draw.dtype(DTYPES.get(name, ARITHMETIC))
    operands = draw_operands(draw, 1 if name in EXACT_UNARY else 2, dtype)
    expected = np.asarray((EXACT_UNARY.get(name) or getattr(np, name))(*widened(operands, dtype)))
    got = Call(draw, getattr(ts, name), *operands).result(expected.shape, dtype)
    if is_float(dtype):
        assert_close(got, expected.astype(np.float32), steps=0)
    else:
        assert_same(got, expected)


@each_op(*EXACT_UNARY, "add", "subtract", "multiply")
def test_arithmetic_is_correctly_rounded(for_all, name):
    for_all(exact_arithmetic, name)


def function(draw, name):
    dtype = draw.dtype(ARITHMETIC)
    operands = draw_operands(draw, 2 if name == "divide" else 1, dtype)
    expected = FUNCTIONS.get(name, np.divide)(*widened(operands, float_of(dtype)))
    got = Call(draw, getattr(ts, name), *operands).result(expected.shape, float_of(dtype))
    assert_close(got, expected)


@each_op(*FUNCTIONS, "divide")
def test_functions(for_all, name):
    for_all(function, name)


def gate(draw, name):
    dtype = draw.dtype(FLOATS)
    operands = draw_operands(draw, 2 if name == "swiglu" else 1, dtype)
    x, up = np.broadcast_arrays(*[*widened(operands, dtype), 1.0][:2])
    options = {"approximate": draw.choice(["none", "tanh"])} if name == "gelu" else {}
    gated, scale = references.gelu(x, **options) if name == "gelu" else references.silu(x)
    got = Call(draw, getattr(ts, name), *operands, **options).result(x.shape, dtype)
    # An infinite `up` makes NaN of a gate that has underflowed.
    known = np.isfinite(up) | ~(abs(gated) < TINY) | (x == 0)
    assert_close(got[known], (gated * up)[known], scale=(scale * abs(up))[known])


@each_op("silu", "gelu", "swiglu")
def test_gates(for_all, name):
    for_all(gate, name)


def comparison(draw, name):
    dtype = "bool" if name.startswith("logical") else draw.dtype(ARITHMETIC)
    operands = draw_operands(draw, 1 if name == "logical_not" else 2, dtype)
    values = [
        widened([operand], dtype)[0]
        if isinstance(operand, Operand)
        else exact(read_as(operand, dtype))
        for operand in operands
    ]
    expected = getattr(np, name)(*values)
    assert_same(Call(draw, getattr(ts, name), *operands).result(expected.shape, "bool"), expected)


@each_op(*COMPARISONS, "logical_and", "logical_or", "logical_xor", "logical_not")
def test_comparisons_and_logic(for_all, name):
    for_all(comparison, name)


def bound(draw, name):
    dtype = draw.dtype(ARITHMETIC)
    bounds = draw.choice([("min", "max"), ("min",), ("max",), ()]) if name == "clip" else ("y",)
    x, *others = draw_operands(draw, 1 + len(bounds), dtype)
    expected = exact(read_as(x, dtype))
    for argument, other in zip(bounds, others, strict=True):
        pick = np.maximum if argument == "min" or name == "maximum" else np.minimum
        expected = pick(expected, exact(read_as(other, dtype)))
    call = Call(draw, getattr(ts, name), x, **dict(zip(bounds, others, strict=True)))
    assert_same(call.result(expected.shape, dtype), expected.astype(numpy_dtype(dtype)))


@each_op("maximum", "minimum", "clip")
def test_bounds(for_all, name):
    for_all(bound, name)


def selection(draw):
    dtype, shape = draw.dtype(ALL_DTYPES), draw.shape()
    cond_dtype = draw.dtype(ALL_DTYPES) if draw.one_in(4) else "bool"
    cond = any_operand(draw, draw.broadcast_from(shape), cond_dtype)
    operands = draw_operands(draw, 2, dtype, shape)
    expected = np.where(exact(cond.values) != 0, *(read_as(each, dtype) for each in operands))
    got = Call(draw, ts.where, cond, *operands).result(expected.shape, dtype)
    is_moved = all(isinstance(each, Operand) for each in operands)
    (assert_same_bits if is_moved else assert_same)(got, expected)


@each_op("where")
def test_where(for_all, name):
    for_all(selection)
