import operator

import numpy as np
import pytest
from checks import assert_elementwise, result_dtype

import tinsmith as ts
from support import (
    LAYOUTS,
    ONE_OF_EACH_WIDTH,
    assert_close,
    assert_same,
    each,
    is_float,
    numpy_dtype,
    place,
    random,
    run_op,
)
from tinsmith import _core
from tinsmith._lint import lint
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ARITHMETIC, ELEMENTWISE, INTEGERS, ROWS, arity_of, op_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 1e-5, 0.49, 0.51, 20, -20, 88.5, -87, 100, -110, 6e4]
SPECIAL += [np.inf, -np.inf, np.nan]


def samples(dtype, seed=0):
    """Ordinary and special values. Two seeds give every pairing of the special ones."""
    if is_float(dtype):
        special = np.array(SPECIAL).astype(numpy_dtype(dtype))
    else:
        special = np.array(
            [0, 1] if dtype == "bool" else [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype
        )
    paired = np.tile(special, len(special)) if seed else np.repeat(special, len(special))
    return np.concatenate([paired, random((1003,), dtype, seed, scale=4)])


def operands_for(name, dtype):
    return [samples(dtype), samples(dtype, 1), np.roll(samples(dtype, 1), 7)][: arity_of(name)]


def of_every_exponent():
    x = random((20000,), "uint32").view(np.float32)
    return x[np.abs(x) >= 2.0**-126]


@pytest.mark.unsampled
@pytest.mark.simulated(name=["abs", "divide", "greater", "clip"])
@each("dtype", ARITHMETIC)
@each("name", ELEMENTWISE)
def test_awkward_values(device, dtype, name):
    operands = operands_for(name, dtype)
    if dtype not in ROWS[name].dtypes:
        with pytest.raises(TypeError, match=f"is {dtype}, but must be"):
            op_of(name)(*operands)
        return
    got = run_op(op_of(name), operands)
    assert got.dtype.name == result_dtype(name, dtype)
    assert_elementwise(name, got, *operands)


@pytest.mark.unsampled
@pytest.mark.simulated(name=[])
@each("name", [name for name, row in ELEMENTWISE.items() if row.steps and name != "swiglu"])
def test_every_exponent(device, name):
    x = of_every_exponent()
    for operands in ([x, x[::-1]], [x, random(x.shape, scale=2)]):
        operands = operands[: arity_of(name)]
        assert_elementwise(name, op_of(name)(*map(place, operands)).numpy(), *operands)


def functor_of(name):
    """Its name, and whether it takes only floats. An op that is made of others has none."""
    return _core.functors().get({"gelu-erf": "gelu"}.get(name, name.replace("-", "_")))


def functor_call(name):
    """An op's functor on the first of x, y and z."""
    operands = "yx" if name.startswith("greater") else "xyz"[: arity_of(name)]
    return f"{functor_of(name)[0]}::apply({', '.join(operands)})"


@pytest.mark.devices("sim")
@each("dtype", ["bool", *INTEGERS, "float32"])
def test_every_functor_in_one_shader(build, request, dtype):
    """A simulated pipeline is slow to make, so each op does not get one of its own."""
    names = [
        n
        for n, row in ELEMENTWISE.items()
        if dtype in row.dtypes and functor_of(n) and (is_float(dtype) or not functor_of(n)[1])
    ]
    operands = operands_for("clip", dtype)
    if is_float(dtype):
        operands = [
            np.r_[operands[0], of_every_exponent()],
            *(np.r_[each, np.ones_like(of_every_exponent())] for each in operands[1:]),
        ]
    count, element = len(operands[0]), {"bool": "bool", "float32": "float"}.get(dtype, f"{dtype}_t")
    source = "".join(map(_core.shader_source, ["lib/values.h", "lib/elementwise.h"]))
    source += f"""using T = {element};
    kernel void probe(device T* out, device const T* xs, device const T* ys, device const T* zs,
                      uint i [[thread_position_in_grid]]) {{
      const T x = xs[i], y = ys[i], z = zs[i];
      {" ".join(f"out[{k * count} + i] = T({functor_call(n)});" for k, n in enumerate(names))}
    }}"""
    assert not request.config.getoption("msl_lint") or lint(source) == []
    out = ts.empty((len(names), count), dtype)
    build(source)(out, *operands, grid=ts.grid.linear(count))
    for name, got in zip(names, out.numpy(), strict=True):
        assert_elementwise(name, got, *operands[: arity_of(name)])


@each("dtype", ["float32", "float16", "int16"])
def test_a_lower_kind_is_cast_as_it_is_loaded(device, dtype):
    x, other = random((300, 70), dtype), random((300, 70), "int8" if is_float(dtype) else "bool")
    tensors = place(x), place(other)
    with ts.profile() as profile:
        got = ts.multiply(*tensors).numpy()
        picked = ts.where(*tensors[::-1], 0).numpy()
    assert [run.op for run in profile.kernels] == ["multiply", "where"]
    assert_same(got, (exact(x) * other).astype(x.dtype))
    assert_same(picked, np.where(other, x, x.dtype.type(0)))


def test_clip_with_missing_bounds(device):
    x = ts.asarray([-3, 0, 100], dtype=ts.int8)
    assert ts.clip(x, -1, None).tolist() == [-1, 0, 100]
    assert ts.clip(x, None, 5).tolist() == [-3, 0, 5]
    assert ts.clip(x, None, None).tolist() == [-3, 0, 100]
    assert ts.clip(x, -1000, 1000).tolist() == [-3, 0, 100]


def test_signs_in_division_and_shifts_past_the_width(device):
    x, y = ts.asarray([-9, 9, 125], dtype=ts.int8), ts.asarray([4, -4, -30], dtype=ts.int8)
    assert ((x // y).tolist(), (x % y).tolist()) == ([-3, -3, -5], [3, -3, -25])
    assert (ts.asarray(200, dtype=ts.uint8) >> [3, 8, 33]).tolist() == [25, 0, 0]


@pytest.mark.devices("cpu", "cuda")
def test_powers_and_logarithms_that_are_whole(device):
    counts = np.arange(11)
    assert (
        ts.log2(2.0 ** counts.astype("f4")).tolist()
        == ts.log10(10.0 ** counts.astype("f4")).tolist()
        == [*counts]
    )
    assert (ts.asarray([-2.0, 3, 10]) ** [3, 2, 4]).tolist() == [-8, 9, 10000]
    assert ts.cos([0.0, -0.0]).tolist() == [1, 1]
    with pytest.raises(ValueError, match="power -1 is no integer"):
        ts.arange(3) ** -1


@pytest.mark.simulated(first=["int8"], second=["uint8"])
@each("first", ARITHMETIC)
@each("second", ARITHMETIC)
def test_dtypes_promote(device, first, second):
    x, y = (
        abs(random(9, dtype, scale=9)) % 99 if dtype != "bool" else random(9, dtype)
        for dtype in (first, second)
    )
    x, y = x.astype(numpy_dtype(first)), y.astype(numpy_dtype(second))
    floats = {dtype for dtype in (first, second) if is_float(dtype)}
    wanted = (
        np.result_type(first, second).name
        if not floats
        else min(floats)
        if len(floats) == 1
        else "float32"
    )
    if wanted == "float64":
        with pytest.raises(TypeError, match="no dtype holds both"):
            ts.add(x, y)
        return
    assert ts.result_type(first, second) == wanted
    assert_same(ts.add(place(x), place(y)), (exact(x) + exact(y)).astype(numpy_dtype(wanted)))


def test_logic(device):
    x, y = random((77,), "bool"), random((77,), "bool", 1)
    a, b = place(x), place(y)
    for got, expected in [(a & b, x & y), (a | b, x | y), (a ^ b, x ^ y), (~a, ~x), (abs(a), x)]:
        assert_same(got, expected)


BROADCASTS = [
    ((), (5,)),
    ((7, 1), (1, 9)),
    ((40, 64), (64,)),
    ((40, 64), (40, 1)),
    ((300, 3), (3,)),
    ((2, 1, 3, 33), (5, 1, 1)),
    ((0, 4), (1, 4)),
]


@each("dtype", ["float32", "bfloat16", "int8"])
@each("layout", LAYOUTS)
def test_broadcasting(device, dtype, layout):
    for x_shape, y_shape in BROADCASTS:
        x, y = random(x_shape, dtype), random(y_shape, dtype, 1)
        expected = np.asarray(exact(x) - exact(y)).astype(x.dtype)
        assert_same(run_op(ts.subtract, [x, y], layout), expected)
        assert_same(run_op(ts.less, [y, x], layout, "contiguous"), exact(y) < exact(x))


@each("dtype", ONE_OF_EACH_WIDTH)
@each("layout", LAYOUTS)
def test_where(device, dtype, layout):
    for shapes in [[(6, 35)] * 3, [(4, 1, 1), (5, 1), (33,)], [(9, 16), (), (16,)], [(), (3,), ()]]:
        cond, x, y = (
            random(shapes[0], "bool"),
            random(shapes[1], dtype),
            random(shapes[2], dtype, 1),
        )
        assert_same(run_op(ts.where, [cond, x, y], layout), np.where(cond, x, y))


def test_where_with_scalars(device):
    cond, x = random((50,), "bool"), random((50,), "float16")
    assert_same(ts.where(place(cond), place(x), -np.inf), np.where(cond, x, np.float16(-np.inf)))
    assert_same(ts.where(place(cond), 1, 2.5), np.where(cond, 1, 2.5).astype(np.float32))
    assert_same(ts.where(False, 0, place(x)), x)
    assert ts.where([2, 0], [1, 2], [3, 4]).tolist() == [1, 4]


def test_scalars_are_not_rounded_before_arithmetic(device):
    x = ts.asarray([1e-3, 0.1], dtype=ts.float16)
    assert_close(x * 1e5, exact(x) * 1e5)
    assert_close(1 / x, 1 / exact(x))
    assert (x == 0.1).tolist() == [False, True]


def test_comparisons_with_integers_out_of_range(device):
    x = np.array([0, 200], np.uint8)
    for name in COMPARISONS:
        for bound in (-1, 256):
            assert_same(getattr(ts, name)(place(x), bound), getattr(np, name)(x.astype(int), bound))
            assert_same(getattr(ts, name)(bound, place(x)), getattr(np, name)(bound, x.astype(int)))


@pytest.mark.simulated(dtype=["int64"])
@each("dtype", ["bool", "uint8", "int32", "int64", "uint64"])
def test_integers_are_compared_with_a_float_scalar_exactly(device, dtype):
    wanted = [0, 1, -1, -2, 255, 2**24 + 1, 1_700_000_000, 1_700_000_001, 2**53 + 1, 2**63 + 1]
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = [low, high, *(value for value in wanted if low <= value <= high)]
    x = place(np.array(values, dtype))
    reals = [-0.0, 0.5, -1.5, 1 + 1e-12, 255.5, 1.7e9, 2.0**24, 2.0**53, 2.0**63, -(2.0**63)]
    for real in [*reals, 2.0**64, 1e300, np.inf, -np.inf, np.nan]:
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            compare = getattr(operator, name)  # Python's is exact.
            assert compare(x, real).tolist() == [compare(n, real) for n in values], (name, real)
        for name in COMPARISONS:
            expected = getattr(np, name)(np.array(real, object), np.array(values, object))
            assert getattr(ts, name)(real, x).tolist() == expected.tolist(), (name, real)


def test_out_may_overlap_the_inputs(device):
    x = random((60, 60))
    for pick in [
        lambda t: t,
        lambda t: t.T,
        lambda t: t[::-1],
        lambda t: t[3],
        lambda t: t[:, 5:6],
    ]:
        t = ts.asarray(x, copy=True)
        assert_same(ts.add(t, pick(t), out=t), x + pick(x))


def test_integers_and_lists_are_not_rounded_before_arithmetic(device):
    x = ts.asarray([4000, 2048], dtype=ts.float16)
    for count in (ts.asarray([70000, 2049]), [70000.0, 2049]):
        assert_close(x / count, [4000 / 70000, 2048 / 2049])
        assert_close(count - x * 2, [62000, -2047])
    assert (x < ts.asarray([0, 2049])).tolist() == [False, True]


@each("dtype", ["float16", "bfloat16", "float32"])
def test_a_nan_has_a_sign(device, dtype):
    nans = ts.asarray(np.array([np.nan, -np.nan], dtype))
    assert ts.signbit(nans).tolist() == [False, True]
    assert ts.copysign(ts.ones(2, dtype), nans).tolist() == [1, -1]
