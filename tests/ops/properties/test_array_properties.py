"""Scans, sorts, rearrangements and the ops that are made of others."""

import string

import numpy as np
import pytest
from calls import Call, any_operand, assert_same_bits, draw_operand
from laws import for_ops

import tinsmith as ts
from support import assert_close, assert_same, is_float, numpy_dtype
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import FLOATS, ROWS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def operand_for(draw, name, least_rank=1, is_summed=False, **limits):
    dtype = draw.dtype(ROWS[name].dtypes)
    return any_operand(draw, draw.shape(least_rank, **limits), dtype, is_summed)


def check(draw, name, *operands, dtype=None, steps=0, op=None, **options):
    """Against the row's reference. The result has the first operand's dtype unless it is given."""
    given = {key: getattr(value, "values", value) for key, value in options.items()}
    expected, scale = ROWS[name].expected(*(each.values for each in operands), **given)
    expected, dtype = np.asarray(expected), dtype or operands[0].layout.dtype
    call = Call(draw, op or getattr(ts, name), *operands, **options)
    got = call.result(expected.shape, dtype)
    if steps and is_float(dtype):
        assert_close(got, expected, call.steps(operands[0].values.size, steps), scale)
    else:
        assert_same(got, expected.astype(numpy_dtype(dtype)))


def some_axes(draw, x):
    axes = tuple(draw.spelling(axis, x.values.ndim) for axis in draw.subset(x.values.ndim))
    return {"axis": draw.choice([None, axes]), "keepdims": draw.one_in(2)}


@pytest.mark.simulated(name=["cumsum"])
@for_ops("cumsum", "cumprod", "cumulative_sum", "cumulative_prod")
def test_scans(draw, name):
    x = operand_for(draw, name, is_summed=True, most=500 if "prod" in name else 5000)
    options = {"axis": None if draw.one_in(5) else draw.axis(x.values.ndim)}
    if name.startswith("cumulative"):
        options["include_initial"] = draw.one_in(2)
    dtype = x.layout.dtype
    total = dtype if is_float(dtype) else "uint64" if dtype.startswith("u") else "int64"
    check(draw, name, x, dtype=total, steps=ROWS[name].steps, **options)


@pytest.mark.simulated(name=["var"])
@for_ops("var", "std", "logsumexp")
def test_statistics(draw, name):
    x = operand_for(draw, name, least_rank=0, is_summed=True)
    options = some_axes(draw, x)
    if name != "logsumexp":
        options["correction"] = draw.choice([0, 1, 0.5])
    if not is_float(x.layout.dtype):
        x = draw_operand(draw, (x.values % 100).astype(x.values.dtype))
    dtype = x.layout.dtype if is_float(x.layout.dtype) else "float32"
    check(draw, name, x, dtype=dtype, steps=ROWS[name].steps, **options)


@pytest.mark.simulated(name=[])
@for_ops("all", "any", "count_nonzero")
def test_truths(draw, name):
    x = operand_for(draw, name, least_rank=0)
    check(draw, name, x, dtype="int64" if name == "count_nonzero" else "bool", **some_axes(draw, x))


@pytest.mark.simulated(name=["argsort"])
@for_ops("sort", "argsort")
def test_sorts(draw, name):
    x = operand_for(draw, name)
    options = {"axis": draw.axis(x.values.ndim), "descending": draw.one_in(2)}
    check(draw, name, x, dtype="int64" if name == "argsort" else None, **options)


@pytest.mark.simulated(name=[])
@for_ops("topk", "nonzero", "unique_values", "unique_counts", "unique_inverse", "unique_all")
def test_several_results(draw, name):
    x, options = operand_for(draw, name), {}
    if name == "topk":
        axis = draw.axis(x.values.ndim)
        options = {
            "k": draw.integer(0, x.values.shape[axis]),
            "axis": axis,
            "largest": draw.one_in(2),
        }
    got = Call(draw, getattr(ts, name), x, **options).run({})
    expected = ROWS[name].result(x.values, **options)
    if name == "unique_values":
        got, expected = [got], [expected]
    for each, wanted in zip(got, expected, strict=True):
        np.testing.assert_array_equal(exact(each), wanted)
        assert each.shape == wanted.shape


@pytest.mark.simulated(name=[])
@for_ops("searchsorted", "isin")
def test_searches(draw, name):
    dtype = draw.dtype(ROWS[name].dtypes)
    pool = draw.values((draw.length(),), dtype)
    wanted = np.concatenate([pool, draw.values((5,), dtype)])
    values = draw_operand(draw, draw.generator().choice(wanted, draw.shape()))
    if name == "isin":
        return check(
            draw, name, values, draw_operand(draw, pool), dtype="bool", invert=draw.one_in(2)
        )
    order, options = (
        np.argsort(exact(pool), kind="stable"),
        {"side": draw.choice(["left", "right"])},
    )
    if draw.one_in(2):
        options["sorter"] = draw_operand(draw, order, may_repeat=False)
    x = draw_operand(draw, pool if "sorter" in options else pool[order], may_repeat=False)
    check(draw, name, x, values, dtype="int64", **options)


@pytest.mark.simulated(name=[])
@for_ops("tile", "repeat", "roll", "pad", "tril", "triu")
def test_rearrangements(draw, name):
    x = operand_for(draw, name, 2 if name.startswith("tri") else 1, most_rank=4, most=200)
    shape, axis = x.values.shape, draw.axis(x.values.ndim)

    def numbers(count, lowest, highest):
        return [draw.integer(lowest, highest) for _ in range(count)]

    if name == "tile":
        options = {"repetitions": numbers(draw.integer(0, 4), 0, 3)}
    elif name == "repeat":
        each = np.array(numbers(shape[axis], 0, 3), np.int32)
        options = {"repeats": draw.choice([0, 1, 3, each]), "axis": axis}
    elif name == "roll":
        axes = [draw.axis(len(shape)) for _ in range(draw.integer(1, 3))]
        options = {"shift": numbers(len(axes), -20, 20), "axis": None if draw.one_in(4) else axes}
    elif name == "pad":
        mode = "constant" if 0 in shape else draw.choice(["constant", "edge", "reflect"])
        options = {"pad_width": [numbers(2, 0, 7) for _ in shape], "mode": mode}
        options |= {"constant_values": 1} if mode == "constant" else {}
    else:
        options = {"k": draw.integer(-9, 9)}
    check(draw, name, x, **options)


@pytest.mark.simulated(name=[])
@for_ops("stack")
def test_stack(draw, name):
    x = operand_for(draw, name, 0, most_rank=4)
    others = [any_operand(draw, x.values.shape, x.layout.dtype) for _ in range(draw.integer(0, 2))]
    axis = draw.axis(x.values.ndim + 1)
    check(draw, name, x, *others, op=lambda *parts, **given: ts.stack(parts, **given), axis=axis)


@pytest.mark.simulated(name=[])
@for_ops("diff")
def test_diff(draw, name):
    x = operand_for(draw, name)
    options = {
        "n": 1 if is_float(x.layout.dtype) else draw.integer(1, 3),
        "axis": draw.axis(x.values.ndim),
    }
    for end in ("prepend", "append"):
        if draw.one_in(3):
            options[end] = any_operand(draw, draw.choice([(), x.values.shape]), x.layout.dtype)
    ends = {key: exact(getattr(value, "values", value)) for key, value in options.items()}
    expected = np.diff(exact(x.values), **ends)
    expected = expected.astype(np.float32) if is_float(x.layout.dtype) else expected
    got = Call(draw, ts.diff, x, **options).result(expected.shape, x.layout.dtype)
    assert_same(got, expected.astype(got.dtype))


@pytest.mark.simulated(name=[])
@for_ops("nextafter")
def test_nextafter(draw, name):
    dtype, shape = draw.dtype(FLOATS), draw.shape()
    x, y = any_operand(draw, shape, dtype), any_operand(draw, draw.broadcast_from(shape), dtype)
    expected = np.where(x.values == y.values, y.values, ROWS[name].reference(x.values, y.values))
    got = Call(draw, ts.nextafter, x, y).result(shape, dtype)
    is_number = ~np.isnan(exact(expected))
    assert_same(np.isnan(exact(got)), ~is_number)
    assert_same_bits(got[is_number], expected[is_number])


@pytest.mark.simulated(name=["scatter_add"])
@for_ops("scatter_add", "bincount")
def test_sums_by_index(draw, name):
    if name == "bincount":
        x = draw_operand(draw, draw.indices((draw.length(300),), 0, 99))
        return check(draw, name, x, dtype="int64", minlength=draw.choice([0, 50, 200]))
    dtype, shape = draw.dtype(ROWS[name].dtypes), draw.shape(1, 3, 300)
    axis = draw.axis(len(shape))
    size, before = shape[axis], shape[: axis % len(shape)]
    indices = draw_operand(
        draw, draw.indices(draw.shape(0, 2, 60) if size else (0,), -size, size - 1)
    )
    picked = (*before, *indices.values.shape, *shape[len(before) + 1 :])
    src = any_operand(draw, draw.broadcast_from(picked), dtype, is_summed=True)
    call = Call(draw, lambda *given, out: ts.scatter_add(out, *given, axis), indices, src)
    old, got = call.written(shape, dtype)
    expected, scale = ROWS[name].expected(old, indices.values, src.values, axis=axis)
    if is_float(dtype):
        assert_close(got, expected, call.steps(indices.values.size), scale)
    else:
        assert_same(got, expected)


@pytest.mark.simulated(name=[])
@for_ops("einsum", "tensordot", "vecdot")
def test_contractions(draw, name):
    dtype = draw.dtype(["float32", "int32", "uint8"])
    sizes = {
        letter: draw.integer(0, 4) or draw.integer(0, 4) for letter in string.ascii_lowercase[:5]
    }

    def operand(term):
        shape = [sizes[letter] for letter in term]
        return draw_operand(draw, draw.generator().integers(0, 5, shape).astype(dtype))

    if name == "vecdot":
        return check(draw, name, operand("abc"), operand("bc"))
    if name == "tensordot":
        return check(draw, name, operand("abc"), operand("cdb"), axes=([1, -1], [2, 0]))
    terms = [
        "".join(draw.choice([*sizes]) for _ in range(draw.integer(0, 3)))
        for _ in range(draw.integer(1, 4))
    ]
    used = sorted({*"".join(terms)})
    result = "".join(used[place] for place in draw.order(len(used)) if draw.one_in(2))
    lead = "e" * draw.one_in(3)
    subscripts = ",".join(f"...{term}" for term in terms) + draw.choice(["", f"->...{result}"])
    operands = [operand(lead * draw.one_in(2) + term) for term in terms]
    op = lambda *given, subscripts, **out: ts.einsum(subscripts, *given, **out)  # noqa: E731
    check(draw, name, *operands, op=op, subscripts=subscripts)
