"""<tinsmith/tiles.h> in users' kernels, and the built-in plans beside MLX's by `sim`'s counts."""

import numpy as np
import pytest

import tinsmith as ts
from support import assert_close, each, long, place, random
from support.variants import limited
from support.wheels import MLX_KERNELS, mlx_includes
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ROWS

SOURCE = """
#include <tinsmith/tiles.h>
#include <tinsmith/tiles.h>
using namespace tinsmith::tiles;

struct Doubled {
  device const T* values;
  void load(threadgroup T* to, int row, int column) const thread {
    for (uint i = 0; i < 16 / sizeof(T); ++i) to[i] = T(2.0f * values[32 * row + column + i]);
  }
};

TINSMITH_GROUPS_PER_CORE(2)
[[max_total_threads_per_threadgroup(128)]]
kernel void probe(device float* out, device const T* x, device const T* y,
                  threadgroup char* odd [[threadgroup(0)]],
                  threadgroup Page* memory [[threadgroup(1)]],
                  uint simd [[simdgroup_index_in_threadgroup]],
                  uint lane [[thread_index_in_simdgroup]]) {
  using Four = Team<T, 4>;
  const Stage<T, 64, 32> a = {memory};
  const Stage<T, 32, 32> b = {memory + a.pages};
  Four team = Four::of(simd, lane);
  auto first = Sum<Four, 16, 32>::zeros(team);
  auto second = Sum<Four, 16, 32>::zeros(team);
  team.fetch(a, Window<T, true>{x, 64, 32, 32, 1});
  team.fetch(b, Doubled{y});
  team.wait();
  team.multiply(first, a, transposed(b));
  team.finish(first);
  team.multiply(second, rounded(first), b);
  team.finish(second);
  team.wait(0);
  team.fetch(b, Doubled{x});
#pragma unroll
  for (int r = 0; r < second.rows; ++r) {
    second.scale_row(r, first.row_max(r) + first.row_sum(r));
    second.store_row(r, out + 32 * second.row(r), 32, 1, true);
  }
  team.wait();
}
"""


def run(build, source, element, dtype):
    x, y = (np.sign(random(shape, dtype, shape[0])) for shape in [(64, 32), (32, 32)])
    out = ts.empty((64, 32))
    kernel = build(f"using T = {element};" + source)
    kernel(out, x, y, grid=ts.Grid(1, 128), threadgroup_memory=[16, 12 << 10])
    first = exact(x) @ (2 * exact(y)).T
    factors = first.max(1, keepdims=True) + first.sum(1, keepdims=True)
    assert np.array_equal(out.numpy(), first @ (2 * exact(y)) * factors)


@pytest.mark.devices("sim", "cuda", "metal", "cpu")
@each("types", [("half", "float16"), ("float", "float32")])
def test_a_loader_and_chained_products(build, types):
    run(build, SOURCE, *types)


@pytest.mark.devices("sim")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wait();\n  team.multiply", "wait(1);\n  team.multiply", "fetch has not been waited for"),
        ("team.finish(first);", "", "a Sum before its finish"),
        ("team.finish(second);", "team.finish(second, 1);", "before its product's finish"),
        ("team.wait(0);", "", "before its product's finish and a wait"),
    ],
)
def test_a_missing_wait_is_a_fault(build, old, new, message):
    with pytest.raises(ts.KernelFault, match=f"a data race.*{message}"):
        run(build, SOURCE.replace(old, new), "half", "float16")


def counts_of(launch):
    with ts.profile() as profile:
        result = launch()
    (run,) = profile.kernels
    return result, run.counts


def steel(instance, *headers):
    paths = ["utils", *(f"steel/{header}" for header in headers)]
    source = "".join(f'#include "{MLX_KERNELS}/{path}.h"\n' for path in paths)
    return ts.Library(
        f'{source}instantiate_kernel("chosen", {instance})', include_dirs=[mlx_includes()]
    )


def struct(*fields):
    """Of (dtype, values...) runs, each aligned as in C."""
    layout = np.dtype(
        [(f"f{at}", kind, len(values)) for at, (kind, *values) in enumerate(fields)], align=True
    )
    return np.array([tuple(values for _, *values in fields)], layout).view(np.uint8)


def assert_no_more(ours, theirs):
    print(f"\ntinsmith {ours}\nMLX      {theirs}")
    assert all(own <= other for own, other in zip(ours, theirs, strict=True))
    assert min(ours) > 0


# MLX's tile shapes are those that its host picks for a large product, and for these head sizes.
@pytest.mark.devices("sim")
@each("case", [("float16", "half", 1), long(("float32", "float", 2))])
def test_a_product_costs_no_more_than_mlxs(device, case):
    (dtype, element, down), side = case, 128
    a, b = place(random((side, side), dtype)), place(random((side, side), dtype, 1))
    with limited(device, cores=1):
        got, ours = counts_of(lambda: ts.addmm(a, a, b))
    library = steel(
        f"gemm, {element}, 64, 64, 16, {down}, 2, false, false",
        "gemm/gemm",
        "gemm/kernels/steel_gemm_fused",
    )
    kernel = library.kernel(
        "chosen", {10: False, 100: True, 110: False, 200: True, 201: True, 202: True}
    )
    params = struct(("i4", *[side] * 6, 2, 2), ("i8", 0, 0, 0), ("i4", 0, side // 16, 1))
    of_c = struct(("i4", side, 1), ("i8", 0), ("f4", 1, 1))
    out = ts.empty(got.shape, dtype)
    _, theirs = counts_of(
        lambda: kernel(a, b, a, out, params, of_c, grid=ts.Grid((2, 2), (32, 2, down)))
    )
    assert np.array_equal(out.numpy(), got.numpy())
    assert_no_more(ours, theirs)


@pytest.mark.devices("sim")
@each("case", [(64, 32), long((128, 16))])
def test_a_prefill_costs_no_more_than_mlxs(device, case):
    (size, keys), length = case, 128
    arrays = [random((1, 1, length, size), "float16", seed) for seed in range(3)]
    q, k, v = map(place, arrays)
    _, ours = counts_of(lambda: ts.attention(q, k, v, causal=True))
    library = steel(
        f"attention, half, 32, {keys}, {size}, {size}, 4, 1", "attn/kernels/steel_attention"
    )
    options = {200: True, 201: True, 300: False, 301: True, 302: False, 303: False, 304: 0}
    blocks = (length // 32, length // keys)
    params = struct(
        ("i4", 1, 1, size, length, length, 1),
        ("f4", size**-0.5),
        ("i4", *blocks, *blocks, 0, 0, 0),
        ("i8", *[0, 0, size] * 4),
    )
    kernel, out = library.kernel("chosen", options), ts.empty(q.shape, q.dtype)
    _, theirs = counts_of(lambda: kernel(q, k, v, out, params, grid=ts.Grid(blocks[0], (32, 4))))
    expected, scale = ROWS["attention"].expected(*arrays, causal=True)
    assert_close(out, expected, 32, scale)
    assert_no_more(ours, theirs)
