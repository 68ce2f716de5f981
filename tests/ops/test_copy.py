import itertools

import numpy as np
import pytest

import tinsmith as ts
from support import (
    LAYOUTS,
    ONE_OF_EACH_WIDTH,
    Placed,
    assert_same,
    each,
    numpy_dtype,
    place,
    random,
    run_op,
)
from support.casts import awkward_values, cast_by_hand
from tinsmith import _core
from tinsmith._lint import lint
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ALL_DTYPES, INTEGERS

# Scalars, tails of a pack, short runs, runs past a CPU block, and part-filled transposing tiles.
SHAPES = [(), (0, 3), (1,), (37,), (50, 3), (3, 1100), (17, 20), (70, 131), (3, 4, 5, 6)]
SHAPES += [(2, 65, 3, 33)]


@each("dtype", ONE_OF_EACH_WIDTH)
@each("layout", LAYOUTS)
def test_copy_between_layouts(device, dtype, layout):
    for shape, out_layout in itertools.product(SHAPES, ["contiguous", "padded", layout]):
        x = random(shape, dtype)
        assert_same(run_op(ts.copy, [x], layout, out_layout), x)


@each("dtype", ONE_OF_EACH_WIDTH)
def test_copy_keeps_every_bit(device, dtype):
    bits = random((40, 50), f"uint{8 * numpy_dtype(dtype).itemsize}")
    moved = ts.copy(ts.asarray(bits).view(dtype).T)
    assert_same(moved.view(bits.dtype), bits.T)


def test_every_permutation(device):
    x = random((3, 18, 2, 21))
    for axes in itertools.permutations(range(4)):
        assert_same(ts.asarray(x).permute(*axes).contiguous(), x.transpose(axes))


@each("dtype", ["uint8", "bfloat16"])
def test_narrow_elements_are_transposed_in_blocks(device, dtype):
    x = random((3, 136, 152), dtype)
    for layout in ("contiguous", "padded"):
        assert_same(run_op(lambda t, **out: ts.copy(t.mT, **out), [x], layout), x.swapaxes(1, 2))


def test_rank_16(device):
    x = random((2,) * 16)
    axes = np.random.default_rng(0).permutation(16)
    assert_same(ts.copy(ts.asarray(x).permute(axes)), x.transpose(axes))


def test_enough_for_every_thread(device):
    x = random((301, 517))
    assert_same(ts.copy(place(x)), x)
    assert_same(ts.copy(place(x).T), x.T)
    assert_same(ts.copy(place(x)[:, 1:]), x[:, 1:])
    assert_same(ts.copy(place(x).reshape(-1, 11)[:, :5]), x.reshape(-1, 11)[:, :5])


@each("shape", [(), (5,), (4, 1), (3, 1, 5), (1, 1, 1, 4, 5)])
def test_copy_broadcasts(device, shape):
    x, out = random(shape), Placed(random((3, 4, 5)), "padded")
    ts.copy(place(x), out=out.tensor)
    assert_same(out.read(), np.broadcast_to(x.reshape(shape[-3:]), (3, 4, 5)))


@pytest.mark.unsampled
@each("dtype", ALL_DTYPES)
@each("target", ALL_DTYPES[4:] + ALL_DTYPES[:4])
def test_every_cast(device, dtype, target):
    x = awkward_values(dtype)
    assert_same(ts.asarray(x).astype(target), cast_by_hand(exact(x).tolist(), target))


MSL_TYPES = {"bool": "Flag", "float16": "half", "bfloat16": "bfloat", "float32": "float"}
MSL_TYPES |= {"float64": "Float64"} | {name: f"{name}_t" for name in INTEGERS}


@pytest.mark.devices("sim")
@each("dtype", ALL_DTYPES)
def test_every_cast_in_one_shader(build, request, dtype):
    """A simulated pipeline is slow to make, so each pair of dtypes does not get one of its own."""
    x, targets = awkward_values(dtype), [name for name in ALL_DTYPES if name != dtype]
    kinds = [MSL_TYPES[name] for name in targets]
    casts = "".join(
        f"reinterpret_cast<device {kind}*>(out + {row * len(x)})[i] = convert<{kind}>(value);"
        for row, kind in enumerate(kinds)
    )
    source = f"""{_core.shader_source("lib/convert.h")}
    kernel void probe(device ulong* out, device const char* x,
                      uint i [[thread_position_in_grid]]) {{
      const auto value = widen(reinterpret_cast<device const {MSL_TYPES[dtype]}*>(x)[i]);
      {casts}
    }}"""
    assert not request.config.getoption("msl_lint") or lint(source) == []
    out = ts.zeros((len(targets), len(x)), ts.uint64)
    build(source)(out, ts.asarray(x), grid=ts.grid.linear(len(x)))
    for row, name in zip(out, targets, strict=True):
        assert_same(row.view(name)[: len(x)], cast_by_hand(exact(x).tolist(), name))


@pytest.mark.devices("cpu")
@each("dtype", ALL_DTYPES)
def test_a_scalar_is_cast_like_an_element(device, dtype):
    values = awkward_values("float64").tolist()
    expected = cast_by_hand(values, dtype)
    assert_same(ts.concat([ts.full(1, value, dtype) for value in values]), expected)
    np.testing.assert_array_equal([t.item() for t in ts.asarray(expected)], exact(expected))


@each("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_survives_float32(device, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(numpy_dtype(dtype))
    wide = ts.asarray(x).astype(ts.float32)
    with np.errstate(invalid="ignore"):
        assert_same(wide, x.astype(np.float32))
        assert_same(wide.astype(dtype), x)


@each("layout", ["transposed", "stepped", "reversed"])
def test_casts_of_strided_tensors(device, layout):
    x = random((40, 70), scale=50)
    for target in ["float16", "float64", "int16"]:
        assert_same(place(x, layout).astype(target), x.astype(target))


def test_any_byte_but_zero_is_true(device):
    flags = ts.asarray(np.array([0, 1, 2, 128], np.uint8)).view(ts.bool)
    assert flags.astype(ts.int32).tolist() == [0, 1, 1, 1]
    assert ts.equal(flags, True).tolist() == [False, True, True, True]
    assert flags.sum().item() == 3


@each("dtype", ONE_OF_EACH_WIDTH)
@each("axis", [0, 1, -1])
def test_concat(device, dtype, axis):
    parts = [np.moveaxis(random((size, 6, 19), dtype), 0, axis) for size in (3, 0, 1, 32)]
    for layout in LAYOUTS:
        joined = run_op(lambda *xs, **kw: ts.concat(xs, axis, **kw), parts, layout)
        assert_same(joined, np.concatenate(parts, axis))


def test_concat_into_one_of_its_inputs(device):
    x = ts.arange(6)
    ts.concat([x[3:], x[:3]], out=x)
    assert x.tolist() == [3, 4, 5, 0, 1, 2]


def test_copy_nd(device):
    src, dst = np.arange(100, dtype=np.float32), ts.full(40, -1.0)
    offsets = {"src_offset": 45, "dst_offset": 2}
    ts.copy_nd(place(src), dst, (3, 4), src_strides=(-20, 2), dst_strides=(1, 10), **offsets)
    expected = np.full((4, 10), -1, np.float32)
    expected[:, 2:5] = src.reshape(5, 20)[2::-1, 5:13:2].T
    assert_same(dst, expected.ravel())


@each("shift", [1, -1, 17])
def test_overlapping_copy_reads_first(device, shift):
    x = random((5000,))
    t = ts.asarray(x, copy=True)
    t[100 + shift : 4900 + shift] = t[100:4900]
    x[100 + shift : 4900 + shift] = x[100:4900].copy()
    assert_same(t, x)


def test_transpose_in_place(device):
    x = random((70, 70))
    t = ts.asarray(x, copy=True)
    assert_same(ts.copy(t.T, out=t), x.T)
