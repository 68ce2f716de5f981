"""What kernels written in Python compute. A compile is slow, so each kernel tries many things."""

from __future__ import annotations

import itertools
import math
import re

import numpy as np
import pytest
from dsl_support import load

import tinsmith as ts
from support import Placed, assert_close, assert_same, place, random, run_python
from tinsmith.bench.references import ARITHMETIC

pytestmark = [
    pytest.mark.devices("sim", "cuda"),
    pytest.mark.usefixtures("portable_python_kernels"),
]

ONE_THREAD = ts.grid.linear(1)


def formulas_in(text):
    return [formula.strip() for formula in re.split("[;\n]", text)]


def table(folder, formulas, *columns, dtype):
    """Each formula of a, b and so on at each row of the columns."""
    names = "abc"[: len(columns)]
    lines = [
        f"def table(out: ts.Tensor, {', '.join(f'all_{name}: ts.Tensor' for name in names)}):",
        "i = ts.program_id(0)",
        *(f"{name} = all_{name}[i]" for name in names),
        *(f"out[{row}, i] = {formula}" for row, formula in enumerate(formulas)),
    ]
    out = np.zeros((len(formulas), len(columns[0])), dtype)
    kernel = load(folder, "@ts.kernel\n" + "\n    ".join(lines))["table"]
    kernel(out, *columns, grid=ts.grid.linear(out.shape[1]))
    return zip(formulas, out, strict=True)


def test_floats(device, tmp_path):
    values = np.float32([-7.5, -3, -1, -0.3, -1e-4, 0, 0.1, 0.5, 1, 2.5, 3, 9])
    a, b = (each.ravel() for each in np.meshgrid(values, values))
    of_one = (
        "acos acosh asin asinh atan atanh cos cosh exp expm1 erf erfc fabs log log2 log10 log1p"
    )
    of_one += " sin sinh sqrt tan tanh floor ceil trunc degrees radians isnan isinf isfinite"
    others = """a // b; a % b; a / b; a ** b; a ** 2; 2 ** a; a ** -1; round(a); int(a); abs(a)
    min(a, b, 1); max(a, 0); a or b; a and 2; int(a) / 2; -a < b <= 1; divmod(a, 2)[1]
    a in (1, 2.5); a > float('-inf'); sum((a, 1, True)); (0.5, 2, b)[int(a) % 3]"""
    in_python = [
        *(f"math.{name}(a)" for name in of_one.split()),
        *(f"math.{name}(a, b)" for name in ("atan2", "copysign", "fmod", "pow", "hypot", "log")),
        *formulas_in(others),
    ]
    sigmoid = "1 / (1 + math.exp(-a))"
    ours = {
        "ts.sigmoid(a)": sigmoid,
        "ts.swiglu(a, b)": f"a * b * {sigmoid}",
        "ts.gelu(a)": "a * math.erfc(-a / 2**0.5) / 2",
        "ts.gelu(a, approximate='tanh')": "a / (1 + math.exp(-1.59576912 * (a + 0.044715 * a**3)))",
        "ts.rsqrt(a)": "1 / math.sqrt(a)",
        "ts.clip(ts.relu(a), None, b)": "min(max(a, 0), b)",
        "ts.clip(a, min=1)": "max(a, 1)",
        "ts.clip(a, max=1)": "min(a, 1)",
        "ts.where(ts.less(a, b), ts.exp(a), ts.negative(b))": "math.exp(a) if a < b else -b",
    }
    for formula, row in table(tmp_path, [*in_python, *ours], a, b, dtype=np.float32):
        compared = 0
        for x, y, got in zip(a.tolist(), b.tolist(), row, strict=True):
            try:
                expected = float(eval(ours.get(formula, formula), {"math": math, "a": x, "b": y}))
            except (ArithmeticError, TypeError, ValueError):
                continue
            error = 0 if "ts.clip" in formula else 2e-5
            assert got == pytest.approx(expected, rel=error, abs=1e-30), (formula, x, y)
            compared += 1
        assert compared >= len(row) / 10, formula


def test_unsigned_and_signed_meet_as_in_python(device, tmp_path):
    pairs = list(itertools.product([0, 1, 7, 2**63, 2**64 - 1], [-(2**63), -1, 0, 3, 2**63 - 1]))
    unsigned, signed = zip(*pairs, strict=True)
    formulas = [f"{x} {op} {y}" for op in ("<", "==", ">=", "&") for x, y in ("ab", "ba")]
    formulas += formulas_in("""a // 3; a % (b & 7 | 1); a >> 63; a << (b & 127); ~a; max(a, 5)
    b * b * 31; (a ^ a >> 30) * 0xBF58476D1CE4E5B9; b ** 5; -1 < out.size; i - out.size < 0""")
    columns = np.array(unsigned, np.uint64), np.array(signed, np.int64)
    for formula, row in table(tmp_path, formulas, *columns, dtype=np.uint64):
        names = ({"a": a, "b": b, "out": row, "i": 0} for a, b in pairs)
        assert row.tolist() == [eval(formula, each) % 2**64 for each in names], formula


def test_casts_follow_astype_and_nothing_traps(device, tmp_path):
    a = np.float32([np.nan, np.inf, -np.inf, -1e30, 300.7, -128.9, 2**31, 2**63, 1.00390625, -0.5])
    b = np.array([0, -1, 255, 256, -129, 2**31, -(2**63), 2**40 + 5, 65537, 2049], np.int64)
    casts = {
        f"ts.cast({name}, ts.{dtype})": ts.asarray(column, device="cpu").astype(dtype)
        for dtype in ARITHMETIC
        for name, column in (("a", a), ("b", b))
    }
    zeros = ts.zeros(a.shape, device="cpu")
    expected = casts | {"b // (b - b)": zeros, "b % (b - b)": zeros, "b % (b - b - 1)": zeros}
    for formula, row in table(tmp_path, list(expected), a, b, dtype=np.float32):
        np.testing.assert_array_equal(row, expected[formula].astype(ts.float32).numpy(), formula)


WEIGHTS = (1, 10, 100)


def next_count(x):
    x[0] += 1
    return x[0]


def sorted_pair(a, b=5):
    if a > b:
        return b, a
    return a, b


def walk(out, x, ints, n):
    total = 0
    for i in range(n):
        total += x[i]
    out[1], out[2] = total, i
    count = 0
    for i in range(n):
        count += ints[i]
        i = 100
    out[3] = count % 10 + i
    count /= 2**40
    out[4] = round(count)
    for k in range(n, 0, -2):
        if k < n:
            out[5] += previous * WEIGHTS[k % 3]  # noqa: F821
        previous = k  # noqa: F841
        n = 0
    out[6] = out[0] + next_count(out) * 10 + next_count(out) * 100
    out[7] = n > 0 and next_count(out) > 0
    while next_count(out) < 5 < next_count(out) + 9:
        out[8] += 1
    low, high = sorted_pair(x[0] * 100)
    out[9], out[10] = out[10], out[9] = sorted_pair(b=low, a=-high)
    out[int(next_count(out)) + 5] += next_count(out)
    out[-1] = x[-1] + len(x) + x.shape[-1] * x.ndim


def test_statements_and_helpers_act_as_in_python(device):
    @ts.kernel
    def call(out: ts.Tensor, x: ts.Tensor, ints: ts.Tensor, n: int):
        walk(out, x, ints, n)

    x, ints = np.float32([0.25, 1.5, -3.125, 8, 0.5]), np.arange(5) + 2**40
    out, expected = np.zeros(16, np.float32), np.zeros(16, np.float32)
    call(out, x, ints, 5, grid=ONE_THREAD)
    walk(expected, x, ints.tolist(), 5)
    assert_same(out, expected)


def test_awkward_names_and_paths(device, tmp_path):
    text = """
        def fmax(half, _Half, __half, thread=1):
            return half + _Half + __half + thread

        @ts.kernel
        def main(device: ts.Tensor, kernel: int, args: float, größe: ts.int8, NAN: bool):
            '''A docstring.'''
            max, xy, float4, program_id, linux = 1, kernel, args, ts.program_id(0), größe
            for long in range(kernel):
                lesser = min(long, linux)
                max += lesser
            变量 = _ = Sum = fmax(max, xy, float4) + program_id + NAN
            device[0] = 变量 + _ + ts.simd_sum(Sum)
    """
    out = ts.zeros(1)
    load(tmp_path, text, stem='a "b" \\ é')["main"](out, 3, 0.5, -2, True, grid=ONE_THREAD)
    assert out.item() == 3 * (1 - 6 + 3 + 0.5 + 1 + 1)


@ts.kernel
def gather(flat: ts.Tensor, indexed: ts.Tensor, facts: ts.Tensor, x: ts.Tensor, start: int):
    i = ts.program_id(0)
    flat[i] = x[start + i]
    rest, column = divmod(start + i, x.shape[2])
    indexed[i] = x[rest // x.shape[1], rest % x.shape[1], column]
    if i < x.ndim:
        facts[0, i], facts[1, i] = x.shape[i], x.strides[i - x.ndim]


def check_gather(x, start, expected):
    flat, indexed = (Placed(np.zeros_like(expected), "reversed") for _ in range(2))
    facts = np.zeros((3, 2), np.int64).T
    gather(flat.tensor, indexed.tensor, facts, x, start, grid=ts.grid.linear(expected.size))
    assert_same(flat.read(), expected)
    assert_same(indexed.read(), expected)
    assert facts.tolist() == [list(x.shape), list(x.strides)]


def test_indices_follow_the_view(device):
    values = random((3, 4, 5), "bfloat16")
    for layout in ("padded", "transposed", "reversed", "stepped"):
        check_gather(place(values, layout), 0, values.ravel())


def test_indices_past_32_bits(device):
    values = random((7, 1, 5), "int16")
    x = ts.broadcast_to(place(values), (7, 2**33, 5))
    check_gather(x, x.size - 10, np.tile(values[6, 0], 2))


@ts.kernel
def together(out: ts.Tensor, x: ts.Tensor):
    i, lane = ts.program_id(0), ts.simd_lane()
    value = x[i]
    out[0, i], out[1, i], out[2, i] = ts.simd_sum(value), ts.simd_max(value), ts.simd_min(value)
    for _ in range(2):
        out[3, i] = ts.threadgroup_sum(value)
    out[4, i], out[5, i] = ts.threadgroup_max(value), ts.threadgroup_min(value)
    out[6, i] = ts.simd_shuffle(value, lane ^ 1)
    shared = ts.threadgroup_array(128, x.dtype)
    shared[ts.thread_id(0)] = value
    ts.barrier()
    out[7, i] = shared[ts.threadgroup_size(0) - 1 - ts.thread_id(0)]
    out[8, i] = ts.threadgroup_sum(lane == 0) + 10 * ts.simd_id() + 100 * ts.threadgroup_id(0)
    out[9, i] = ts.grid_size(0) + 1000 * ts.threadgroup_count(0)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_threads_together(device, dtype):
    size, threads = 128 + 66, 128  # The last SIMD-group has fewer lanes than there are groups.
    x = random(size, "int64") >> (8 if dtype == "int64" else 54)
    x = x.astype(dtype)
    if dtype == "float32":
        x[40] = np.nan
    out = np.zeros((10, size), dtype)
    together(out, x, grid=ts.grid.linear(size, threads=threads))

    def over(width, function):
        groups = np.split(x, range(width, size, width))
        return np.concatenate([np.broadcast_to(function(group), group.shape) for group in groups])

    i = np.arange(size)
    expected = [
        *(over(width, op) for width in (32, threads) for op in (np.sum, np.max, np.min)),
        x[i ^ 1],
        over(threads, np.flip),
        np.where(i < threads, 4, 103) + i % threads // 32 * 10,
        np.full(size, size + 2000),
    ]
    assert_same(out, np.array(expected, dtype))


@ts.kernel
def shift_by_chunks(out: ts.Tensor, x: ts.Tensor, by: int):
    values = ts.local_array(24, float)
    row, column = ts.program_id(1), ts.program_id(0) * 24
    ts.load_chunk(values, x, (row, column - by), fill=9)
    ts.store_chunk(out, (row, column - 8), values)


@pytest.mark.parametrize(("dtype", "layout"), [("float16", "padded"), ("int8", "offset")])
def test_chunks_stay_in_their_rows(device, dtype, layout):
    x = random((3, 48), dtype)
    for by in (-3, 0, 16):
        out = Placed(np.zeros_like(x), layout)
        shift_by_chunks(out.tensor, place(x, layout), by, grid=ts.grid.tiles(3, 3))
        padded = np.pad(x, ((0, 0), (32, 32)), constant_values=9)
        assert_same(out.read(), padded[:, 40 - by :][:, :48])


@ts.kernel
def scale(x: ts.Tensor, factor: float = 2.0):
    x[ts.program_id(0)] *= factor


def test_in_place_in_graphs_and_on_numpy_arrays(device):
    grid, values = ts.grid.linear(6), random((2, 3))
    x = ts.asarray(values, copy=True)
    step = ts.capture(lambda x: scale[grid](x, factor=3), ts.empty(x.shape))
    step(x)
    step(x)
    assert_close(x, values * 9.0)

    array = values.copy()
    scale(array.T, grid=grid)
    assert_same(array, values * 2)
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        scale(array, grid=grid)


@pytest.mark.devices("sim")
def test_a_fault_names_the_python_line(device):
    line = scale.function.__code__.co_firstlineno + 2
    with pytest.raises(ts.KernelFault, match=rf"test_dsl\.py:{line}\b"):  # noqa: PT012
        scale(ts.zeros((2, 3)), grid=ts.grid.linear(7))
        ts.synchronize()


@pytest.mark.devices("sim")
def test_a_fault_inside_a_reduction_names_the_line_that_calls_it(device):
    @ts.kernel
    def diverge(x: ts.Tensor):
        if ts.program_id(0) < 5:
            x[0] = ts.threadgroup_sum(1)

    line = diverge.function.__code__.co_firstlineno + 3
    with pytest.raises(ts.KernelFault, match=rf"barrier.*test_dsl\.py:{line}\b"):  # noqa: PT012
        diverge(ts.zeros(1), grid=ts.grid.linear(64))
        ts.synchronize()


@pytest.mark.devices("sim")
@pytest.mark.parametrize(
    ("which", "index", "message"),
    [
        (0, -1, "element -1 of axis 1 of 'x', which has 2"),
        (0, 2, "element 2 of axis 1 of 'x', which has 2"),
        (0, 2**32 + 1, "element 4294967297 of axis 1 of 'x'"),
        (1, 6, "element 6 of 'x', which has 6"),
        (2, 2, "element 2 of an axis of 'own', which has 2"),
        (3, 2, "element 2 of a tuple"),
    ],
)
def test_an_index_past_an_axis_is_a_fault_even_inside_the_memory(device, which, index, message):
    @ts.kernel
    def poke(x: ts.Tensor, which: int, at: ts.int64):
        own = ts.local_array((2, 2), ts.float32)
        if which == 0:
            x[1, at] = 1
        elif which == 1:
            x[at] = 1
        else:
            x[0, 0] = own[0, at] if which == 2 else x.shape[at]

    whole = ts.zeros((3, 4))
    with pytest.raises(ts.KernelFault, match=rf"test_dsl\.py:\d+.*{message}"):
        poke(whole[:, :2], which, index, grid=ts.grid.linear(1))
    assert not whole.numpy().any()
    poke(whole[:, :2], which, 1, grid=ts.grid.linear(1))
    assert "within" not in poke.source(whole[:, :2], which, 1)


def test_what_makes_a_new_variant():
    offset = 1

    @ts.kernel
    def fill(x: ts.Tensor, value: ts.constexpr, n: int = 0):
        x[0] = value if n else offset

    def source(size=4, value=1, n=0):
        return fill.source(ts.empty(size, ts.int32, device="meta"), value, n)

    assert source(4, n=1) == source(1000, n=-7)
    assert len({source(value=value) for value in (1, True, 1.0, 0.0, -0.0)}) == 5
    before, offset = source(), 2
    assert source() != before


def test_the_compiler_loads_with_the_first_kernel():
    run_python("""
        import sys
        assert "tinsmith._dsl.unit" not in sys.modules
        # Python has no quick way to the names of a module that has this.
        assert "__getattr__" not in vars(ts)
        ts.kernel(ts.quantize)
        assert "tinsmith._dsl.unit" in sys.modules
    """)
