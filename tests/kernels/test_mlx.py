"""Kernels from the headers of the mlx-metal wheel, unmodified. Only the instantiations are ours."""

import struct

import numpy as np
import pytest

import tinsmith as ts
from support import assert_close, each, random
from support.wheels import MLX_KERNELS, mlx_includes
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ROWS

pytestmark = pytest.mark.devices("sim", "cuda")

TYPES = {"float32": "float", "float16": "half", "bfloat16": "bfloat16_t"}


def mlx(*headers, more=""):
    lines = [f'#include "{MLX_KERNELS}/{header}.h"' for header in ("utils", *headers)]
    return ts.Library("\n".join([*lines, more]), include_dirs=[mlx_includes()])


def longs(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize(
    ("name", "dtype", "width"),
    [
        ("softmax_single_row", "float32", 1000),
        ("softmax_single_row", "bfloat16", 130),
        ("softmax_looped", "float16", 5000),
    ],
)
def test_softmax(build, name, dtype, width):
    instance = f'instantiate_kernel("chosen", {name}, {TYPES[dtype]}, float)'
    kernel = build(mlx("softmax", more=instance), "chosen")
    x = random((3, width), dtype, scale=3)
    out = ts.empty(x.shape, dtype)
    kernel(x, out, width, grid=ts.grid.rows(3, -(-width // 4)))
    weights = np.exp(exact(x) - exact(x).max(1, keepdims=True))
    assert_close(out, weights / weights.sum(1, keepdims=True), steps=32)


def test_copies(build):
    library = mlx("copy")
    x = random((5, 6, 7))
    cast = ts.empty(x.size - 3, ts.float16)
    build(library, "copy_v<float, half>")(
        x, cast, cast.size, grid=ts.grid.linear(-(-cast.size // 4))
    )
    assert np.array_equal(cast.numpy(), x.ravel()[:-3].astype(np.float16))
    permuted = ts.empty((7, 5, 6))
    general = build(library, "copy_g<float, float, 2>")
    general(x, permuted, permuted.shape, longs(1, 42, 7), 3, grid=ts.grid.tiles(3, 5, 7))
    assert np.array_equal(permuted.numpy(), x.transpose(2, 0, 1))


def test_ternary(build):
    library = mlx("ternary_ops", "ternary")
    x, y, mask = random((9, 11), "bfloat16"), random(11, "bfloat16", 1), random((9, 11), seed=2) > 0
    out = ts.empty(x.shape, ts.bfloat16)
    strided = build(library, "ternary_g_nd2<bfloat16_t, Select>")
    strided(mask, x, y, out, [11, 1], [11, 1], [0, 1], grid=ts.grid.tiles(11, 9))
    assert np.array_equal(out.numpy(), np.where(mask, x, y))
    flat = build(library, "ternary_v<bfloat16_t, Select, false, true>")
    flat(mask, x, y, out, x.size, grid=ts.grid.linear(-(-x.size // 4)))
    assert np.array_equal(out.numpy(), np.where(mask, x, y[0]))


@each("case", [("float32", "float", "Sum"), ("int64", "int64_t", "Max")])
def test_simple_row_reductions(build, case):
    dtype, element, op = case
    name = f"row_reduce_simple<{element}, {element}, {op}<{element}>>"
    x = (100 * random((12, 1001))).round().astype(dtype)
    out = ts.empty(12, dtype)
    build(mlx("reduce_utils", "reduce"), name)(x, out, 1001, 12, grid=ts.Grid((1, 3), 128))
    assert np.array_equal(out.numpy(), getattr(np, op.lower())(x, axis=1))


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("row_reduce_looped<half, half, Min<half>, int, 1>", ts.Grid((1, 6), 64)),
        ("row_reduce_small<half, half, Min<half>, int, 1>", ts.Grid((1, 6), 32)),
    ],
)
def test_row_reductions_over_two_axes(build, name, grid):
    x = random((40, 6, 37), "float16")
    out = ts.empty(6, ts.float16)
    kernel = build(mlx("reduce_utils", "reduce"), name)
    kernel(x, out, 37, 40, [6], [37], 1, [40], [6 * 37], 1, grid=grid)
    assert np.array_equal(out.numpy(), x.min(axis=(0, 2)))


@pytest.mark.devices("cpu", "sim", "cuda")
def test_a_scan(build, device):
    """It reads a sum for each of 32 SIMD-groups, and drops those that nothing wrote."""
    scan = build(
        mlx("binary_ops", "scan"), "contiguous_scan<int, int, CumSum<int>, 4, true, false>"
    )
    x = (100 * random((3, 700))).astype(np.int32)
    out = ts.empty(x.shape, ts.int32)
    if device.kind == "sim":
        with pytest.raises(ts.KernelFault, match=r"nothing wrote at .*scan\.h"):
            scan(x, out, 700, grid=ts.Grid((1, 3), 64))
    scan(x, out, 700, grid=ts.Grid((1, 3), 1024 if device.kind == "sim" else 64))
    assert np.array_equal(out.numpy(), x.cumsum(1))


def test_a_sort(build):
    x = random((2, 100))
    out = ts.empty(x.shape)
    kernel = build(mlx("sort"), "block_sort<float, float, false, 32, 4>")
    kernel(x, out, 100, 1, 1, 100, 100, grid=ts.Grid((1, 2), 32))
    assert np.array_equal(out.numpy(), np.sort(x))


@pytest.mark.long
@pytest.mark.devices("sim")
def test_a_product_on_the_m5s_matrix_units(device, monkeypatch):
    library = mlx("steel/gemm/gemm_nax", "steel/gemm/kernels/steel_gemm_fused_nax")
    constants = dict.fromkeys((10, 100, 110, 200, 201, 202), False)
    kernel = library.kernel("gemm<half, 64, 64, 64, 2, 2, false, true>", constants)
    m, n, k = 70, 40, 100
    a, b = (
        np.random.default_rng(rows).integers(-3, 4, (rows, k)).astype(np.float16) for rows in (m, n)
    )
    sizes = struct.pack("8i3q3i4x", m, n, k, k, k, n, 1, 2, 0, 0, 0, 0, k // 64, 0)
    out = ts.empty((m, n), ts.float16)
    kernel(a, b, out, sizes, grid=ts.Grid((1, 2), 128))
    assert np.array_equal(out.numpy(), a @ b.T)
    # It has the M5's layout built in.
    monkeypatch.setenv("TINSMITH_LANE_LAYOUT", "other")
    kernel(a, b, out, sizes, grid=ts.Grid((1, 2), 128))
    assert not np.array_equal(out.numpy(), a @ b.T)


@pytest.mark.devices("sim")
def test_attention_on_the_m5s_matrix_units(device):
    library = mlx("steel/attn/kernels/steel_attention_nax")
    constants = {200: False, 201: False, 300: False, 301: True, 302: False, 303: False, 304: 0}
    kernel = library.kernel("attention_nax<half, 64, 32, 64, 64, 4, 1>", constants)
    length, size = 75, 64
    q, k, v = (random((1, 1, length, size), "float16", seed) for seed in range(3))
    blocks = 2, 3, length // 64, length // 32, length % 64, length % 32, 0
    sizes = struct.pack(
        "6if7i12q", 1, 1, size, length, length, 1, size**-0.5, *blocks, *[0, 0, size] * 4
    )
    out = ts.empty(q.shape, ts.float16)
    kernel(q, k, v, out, sizes, grid=ts.Grid(2, (32, 4)))
    expected, scale = ROWS["attention"].expected(q, k, v, causal=True)
    assert_close(out, expected, 32, scale)
