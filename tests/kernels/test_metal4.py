"""What MSL 3.2 and 4.0 add: fences, logs, samplers, argument buffers and tensor operations."""

import re

import numpy as np
import pytest

import tinsmith as ts
from support import each, random, with_stdlib
from tinsmith._lint import lint

pytestmark = pytest.mark.devices("sim", "cpu", "cuda")
on_sim = pytest.mark.devices("sim")
on_gpus = pytest.mark.devices("sim", "cuda")

LAST_ONE_SUMS = """
kernel void probe(coherent(device) device float* parts, device atomic_uint* done, device float* out,
                  constant int& flaw, uint group [[threadgroup_position_in_grid]],
                  uint groups [[threadgroups_per_grid]], uint i [[thread_index_in_threadgroup]]) {
  threadgroup bool is_last;
  const auto fence = [&](int unless) {
    if (flaw == 3) return atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst,
                                              thread_scope_threadgroup);
    if (flaw != unless) atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
  };
  parts[32 * group + i] = float(group + i);
  fence(1);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (i == 0) is_last = atomic_fetch_add_explicit(done, 1u, memory_order_relaxed) == groups - 1;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (!is_last) return;
  fence(2);
  float total = 0;
  for (uint g = 0; g < groups; ++g) total += parts[32 * g + 31 - i];
  if constexpr (__METAL_VERSION__ >= 400) out[i] = total;
}"""


def sum_by_the_last(kernel, flaw):
    out = ts.zeros(32)
    kernel(ts.zeros(32 * 40), ts.zeros(1, ts.uint32), out, flaw, grid=ts.Grid(40, 32))
    return out.tolist()


def test_fences_hand_memory_to_another_threadgroup(build, device):
    kernel = build(LAST_ONE_SUMS)
    assert sum_by_the_last(kernel, 0) == [780 + 40 * (31 - i) for i in range(32)]
    for flaw in (1, 2, 3) if device.kind == "sim" else ():
        with pytest.raises(ts.KernelFault, match=r"a data race.*'parts'"):
            sum_by_the_last(kernel, flaw)


@on_sim
@each("order", ["seq_cst", "acquire"])
def test_only_a_fence_takes_an_order(build, order):
    load = f"atomic_load_explicit(n, memory_order_{order});"
    source = f"kernel void probe(device atomic_uint* n) {{ {load} }}"
    with pytest.raises(ts.CompileError, match=r"<source>:\d+: .*MSL 4.1"):
        build(source)


LOGS = r"""
#include <metal_logging>
constant os_log logger("package", "kernel");
kernel void probe(device float* out, constant uint& every, uint i [[thread_position_in_grid]]) {
  float unwritten;
  if (i % every == 0) logger.log_debug("%u: %5.2f %d %x %lu", i, half(i) / 4, -7, -1, 1ul << 40);
  if (i == 9) os_log_default.log_info("%v3hlf 100%% %s %n %999999d %d\n", float3(1, 2, i), 1);
  out[i] = i > 1000000 ? unwritten : 1;
}"""


def test_logs_are_printed_once_with_their_thread(build, capsys):
    kernel = build(LOGS)
    kernel(ts.zeros(10), 6, grid=ts.grid.linear(10, threads=4))
    ts.synchronize()
    assert sorted(capsys.readouterr().err.splitlines()) == [
        "thread (0, 0, 0) of threadgroup (0, 0, 0): 0:  0.00 -7 ffffffff 1099511627776",
        "thread (1, 0, 0) of threadgroup (2, 0, 0): "
        "1.000000,2.000000,9.000000 100% %s %n %999999d 1",
        "thread (2, 0, 0) of threadgroup (1, 0, 0): 6:  1.50 -7 ffffffff 1099511627776",
    ]
    kernel(ts.zeros(5000), 1, grid=ts.grid.linear(5000))
    ts.synchronize()
    lines = capsys.readouterr().err.splitlines()
    assert (len(lines), lines[-1]) == (4097, "and 905 more lines that kernels logged")


SAMPLES = """
constexpr sampler by_pixel(coord::pixel, address::clamp_to_zero, filter::linear);
kernel void probe(device float4* out, const device float2* places, texture2d<float> image,
                  sampler given [[sampler(3)]], uint i [[thread_position_in_grid]]) {
  out[3 * i] = image.sample(given, places[i]);
  out[3 * i + 1] = image.sample(by_pixel, places[i] * float2(7, 5), level(0));
  out[3 * i + 2] = image.gather(given, float2(2.0f / 7, 1.0f / 5), 0, component::y);
}"""


def test_samplers(build, torch):
    kernel, image = build(SAMPLES), random((5, 7, 4))
    places = np.random.default_rng(0).uniform(-1.3, 2.3, (200, 2)).astype(np.float32)

    def as_in_pytorch(at, filter, padding):
        pixels = torch.from_numpy(image).permute(2, 0, 1)[None]
        grid = torch.from_numpy(2 * at - 1)[None, None]
        mode = filter.replace("linear", "bilinear")
        return torch.nn.functional.grid_sample(pixels, grid, mode, padding, False)[0, :, 0].T

    for address, filter, padding in [
        ("clamp_to_edge", "linear", "border"),
        ("clamp_to_border", "nearest", "zeros"),
        ("mirrored_repeat", "linear", "reflection"),
        ("repeat", "nearest", "border"),
    ]:
        out = np.zeros((200, 3, 4), np.float32)
        kernel(
            out, places, image, ts.sampler(address=address, filter=filter), grid=ts.grid.linear(200)
        )
        at = places % 1 if address == "repeat" else places
        np.testing.assert_allclose(out[:, 0], as_in_pytorch(at, filter, padding), atol=2e-5)
        np.testing.assert_allclose(out[:, 1], as_in_pytorch(places, "linear", "zeros"), atol=2e-5)
        assert (out[:, 2] == image[[1, 1, 0, 0], [1, 2, 2, 1], 1]).all()
    with pytest.raises(TypeError, match=r"must come from ts\.sampler"):
        kernel(out, places, image, 3, grid=ts.grid.linear(1))
    with pytest.raises(ValueError, match="filter is 'cubic'"):
        ts.sampler(filter="cubic")


ARGUMENT_BUFFER = """
struct Sources {
  uint count [[id(0)]];
  const device float* terms[2] [[id(1)]];
  half scale [[id(3)]];
  device float* out [[id(4)]];
};
kernel void probe(constant Sources& all, uint i [[thread_position_in_grid]]) {
  if (i < all.count) all.out[i] = all.scale * (all.terms[0][i] + all.terms[1][i]);
}"""


def test_an_argument_buffer(build, device):
    kernel, x, out = build(ARGUMENT_BUFFER), ts.arange(12.0), ts.zeros(12)

    def run(count):
        members = np.uint32(count), x[:6], x[::2], np.float16(0.5), out[1::2]
        kernel(ts.argument_buffer(*members), grid=ts.grid.linear(32))

    run(6)
    assert out.tolist() == [0, 0, 0, 1.5, 0, 3, 0, 4.5, 0, 6, 0, 7.5]
    with pytest.raises(ValueError, match="has 8 bytes, but that type takes 40"):
        kernel(ts.argument_buffer(x), grid=ts.grid.linear(1))
    with pytest.raises(RuntimeError, match="argument buffer during a capture"):
        ts.capture(lambda: run(6))
    if device.kind == "sim":
        with pytest.raises(ts.KernelFault, match=r"out of bounds.*the pointer at byte 8 of all"):
            run(7)


TENSOR_OPS = """
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace mpp::tensor_ops;
using Extents = dextents<int32_t, 2>;

kernel void whole(tensor<device half, Extents> a [[buffer(0)]],
                  tensor<device half, Extents> b [[buffer(1)]],
                  tensor<device float, Extents> c [[buffer(2)]],
                  device float* twice [[buffer(3)]], uint2 group [[threadgroup_position_in_grid]]) {
  constexpr auto shape = matmul2d_descriptor(32, 24, static_cast<int>(dynamic_extent), false, true);
  matmul2d<shape, execution_simdgroups<2>> product;
  auto left = a.slice(0, group.y * 32);
  auto right = b.slice(0, group.x * 24);
  auto target = c.slice(group.x * 24, group.y * 32);
  product.run(left, right, target);

  auto sums = product.get_destination_cooperative_tensor<decltype(left), decltype(right), float>();
  product.run(left, right, sums);
  for (ushort i = 0; i < sums.get_capacity(); ++i) {
    if (!sums.get_mask(i)) continue;
    const auto at = sums.get_multidimensional_index(i);
    sums[i] = 2 * sums[i] + 100 * at[1] + at[0] + b[1, 2];
  }
  auto other = tensor(twice, Extents(c.get_extent(0), c.get_extent(1)));
  sums.store(other.slice(group.x * 24, group.y * 32));
}

kernel void chained(device half* x, device float* out, device float* peaks) {
  auto square = tensor(x, extents<int, 32, 32>());
  auto top = square.slice<32, 16>(0, 0);
  matmul2d<matmul2d_descriptor(16, 32, 32), execution_simdgroup> product;
  auto first = product.get_destination_cooperative_tensor<decltype(top), decltype(square), half>();
  product.run(top, square, first);
  auto left = product.get_left_input_cooperative_tensor<half, half, float>(first);
  auto right = product.get_right_input_cooperative_tensor<half, half, float>();
  right.load(square);
  using Left = decltype(left);
  using Right = decltype(right);
  auto second = product.get_destination_cooperative_tensor<Left, Right, float>();
  product.run(left, right, second);
  second.store(tensor(out, Extents(32, 16), array<int, 2>({1, 32})));
  auto largest = product.get_row_reduction_destination_cooperative_tensor<Left, Right, float>();
  reduce_rows(second, largest, reduction_operation::max, -INFINITY);
  largest.store(tensor(peaks, dextents<int, 1>(16)));
}"""


def whole_numbers(shape, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float16)


@pytest.fixture(params=["m5", "other"])
def lane_layout(request, monkeypatch):
    monkeypatch.setenv("TINSMITH_LANE_LAYOUT", request.param)


@pytest.mark.unsampled
def test_matmul2d_with_ragged_edges(build, lane_layout):
    kernel, a, b = build(TENSOR_OPS, "whole"), whole_numbers((45, 19)), whole_numbers((50, 19), 1)
    c, twice = ts.empty((45, 50)), ts.empty((45, 50))
    kernel(a, b, c, twice, grid=ts.Grid((3, 2), 64))
    rows, columns = np.indices(c.shape)
    assert (c.numpy() == a @ b.T).all()
    assert (twice.numpy() == 2 * (a @ b.T) + 100 * (rows % 32) + columns % 24 + b[2, 1]).all()
    with pytest.raises(ValueError, match="must have 2 axes"):
        kernel(a.ravel(), b, c, twice, grid=ts.Grid(1, 64))


@on_gpus
@pytest.mark.unsampled
def test_cooperative_inputs_and_reductions(build, lane_layout):
    x, out, peaks = whole_numbers((32, 32)), ts.empty((16, 32)), ts.empty(16)
    build(TENSOR_OPS, "chained")(x, out, peaks, grid=ts.Grid(1, 32))
    expected = np.linalg.matrix_power(x.astype(np.float32), 3)[:16]
    assert (out.numpy() == expected).all()
    assert (peaks.numpy() == expected.max(1)).all()


def test_the_lint_takes_it_all():
    sources = [LAST_ONE_SUMS, LOGS, SAMPLES, ARGUMENT_BUFFER, TENSOR_OPS]
    named = (re.sub("probe", f"probe{number}", each) for number, each in enumerate(sources))
    assert lint(with_stdlib("\n".join(named))) == []
    assert lint(with_stdlib(LAST_ONE_SUMS), version=310) != []
