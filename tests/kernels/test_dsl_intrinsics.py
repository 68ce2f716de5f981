"""Atomics, prefix sums, bits, optional tensors and loops over tuples, in @ts.kernel."""

import numpy as np
import pytest
from dsl_support import load

import tinsmith as ts
from support import each, random

pytestmark = [
    pytest.mark.usefixtures("portable_python_kernels"),
    pytest.mark.devices("sim", "cuda", "metal"),
]


@ts.kernel
def extremes(reals: ts.Tensor, wholes: ts.Tensor, x: ts.Tensor):
    i = ts.program_id(0)
    own = ts.threadgroup_array(1, ts.float32)
    if ts.thread_id(0) == 0:
        own[0] = 0
    ts.barrier()
    ts.atomic_add(own, 0, x[i])
    ts.barrier()
    if ts.thread_id(0) == 0:
        ts.atomic_add(reals, 0, own[0])
    for slot, update in ((1, ts.atomic_max), (2, ts.atomic_min)):
        update(reals, slot, x[i])
        update(wholes, slot, int(x[i]))


def test_atomics(device):
    x = (40 * random(500) - 200).round()
    reals, wholes = ts.asarray([0, -np.inf, np.inf]), ts.asarray([0, -999, 999], dtype=ts.int32)
    extremes(reals, wholes, x, grid=ts.grid.linear(500, threads=64))
    assert reals.tolist() == [x.sum(), x.max(), x.min()]
    assert wholes.tolist() == [0, x.max(), x.min()]
    x[77] = np.nan
    extremes(reals, wholes, x, grid=ts.grid.linear(500, threads=64))
    assert np.isnan(reals.numpy()).all()


@ts.kernel
def bits_and_sums(out: ts.Tensor, back: ts.Tensor, x: ts.Tensor, n: ts.Tensor):
    i = ts.program_id(0)
    out[0, i], out[1, i] = ts.simd_prefix_sum(n[i]), ts.simd_prefix_sum(i % 3, inclusive=False)
    out[2, i], out[3, i] = ts.popcount(n[i]), ts.popcount(ts.cast(n[i], ts.uint8))
    out[4, i], out[5, i] = ts.bitcast(x[i], ts.int32), ts.bitcast(x[i], ts.uint16)
    back[0, i] = ts.bitcast(out[4, i], ts.float32)
    back[1, i] = ts.bitcast(out[4, i] >> 16, ts.bfloat16)
    back[2, i] = ts.simd_prefix_sum(round(x[i]) / 2)


def test_bits_and_prefix_sums(device):
    x, n = random(64), np.random.default_rng(0).integers(-(2**55), 2**55, 64)
    out, back = np.zeros((6, 64), np.int64), np.zeros((3, 64), np.float32)
    bits_and_sums(out, back, x, n, grid=ts.Grid(1, 64))
    steps = np.arange(64) % 3

    def in_groups(values):
        return values.reshape(2, 32).cumsum(1).ravel()

    counts = [np.bitwise_count(n.astype(each)) for each in (np.uint64, np.uint8)]
    words = [x.view(np.int32), x.astype(np.float16).view(np.uint16)]
    assert np.array_equal(out, [in_groups(n), in_groups(steps) - steps, *counts, *words])
    cut = (x.view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert np.array_equal(back, [x, cut, in_groups(x.round() / 2)])


@ts.kernel
def stencil(out: ts.Tensor, x: ts.Tensor, taps: ts.constexpr, bias: "ts.Tensor | None" = None):
    i, total = ts.program_id(0), 0
    for _ in range(2):
        for offset, weight in taps:
            assert weight != 0
            scaled = weight * x[(i + offset) % x.size]
            total += scaled
    out[i] = total if bias is None else total + bias[i]


def test_a_loop_over_a_tuple_and_an_optional_tensor(device):
    x, out = np.arange(8, dtype=np.int32), ts.empty(8)
    expected = 2 * (np.roll(x, 1) + 0.5 * np.roll(x, -2))
    for bias in (None, x * 100):
        stencil(out, x, ((-1, 1), (2, 0.5)), bias, grid=ts.grid.linear(8))
        assert np.array_equal(out.numpy(), expected if bias is None else expected + bias)


@pytest.mark.devices("sim")
@each(
    "line, complaint",
    [
        ("for n in (1, 2): break", "no `break`"),
        ("ts.bitcast(x[0], ts.int64)", "16 or 32 bits"),
        ("ts.popcount(x[0])", "must be an int"),
        ("ts.atomic_max(x, 0, 1)", "int32, uint32 or float32"),
    ],
)
def test_refusals(device, tmp_path, line, complaint):
    kernel = load(tmp_path, f"@ts.kernel\ndef f(x: ts.Tensor):\n    {line}\n")["f"]
    with pytest.raises(ts.CompileError, match=rf"\.py:6: .*{complaint}"):
        kernel.source(ts.empty(4, ts.float16))
