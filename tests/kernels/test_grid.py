"""Grids, and what each thread is told of its place."""

import itertools
import math
import pickle

import numpy as np
import pytest

import tinsmith as ts
from support import each

on_devices = pytest.mark.devices("cpu", "sim", "sim-tight", "cuda", "cuda-tight", "metal")

PLACES = """
kernel void probe(device uint* out, uint3 at [[thread_position_in_grid]],
                  uint3 size [[threads_per_grid]],
                  ushort3 member [[thread_position_in_threadgroup]],
                  uint3 members [[threads_per_threadgroup]],
                  uint3 full [[dispatch_threads_per_threadgroup]],
                  uint3 group [[threadgroup_position_in_grid]],
                  uint3 groups [[threadgroups_per_grid]],
                  uint index [[thread_index_in_threadgroup]],
                  ushort lane [[thread_index_in_simdgroup]],
                  uint simd [[simdgroup_index_in_threadgroup]],
                  uint simds [[simdgroups_per_threadgroup]],
                  uint full_simds [[dispatch_simdgroups_per_threadgroup]],
                  uint width [[threads_per_simdgroup]],
                  uint quad [[quadgroup_index_in_threadgroup]]) {
  threadgroup atomic_uint arrived;
  if (index == 0) atomic_store_explicit(&arrived, 0, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  const uint3 triples[] = {uint3(member), members, full, group, groups, uint3(at.x, size.xy),
                           uint3(index, lane, simd), uint3(simds, full_simds, width),
                           uint3(quad, simd_sum(index),
                                 atomic_load_explicit(&arrived, memory_order_relaxed))};
  out += 27 * ((at.z * size.y + at.y) * size.x + at.x);
  for (int i = 0; i < 27; ++i) out[i] += triples[i / 3][i % 3];
}"""


def expected_places(size, full):
    groups = [-(-whole // part) for whole, part in zip(size, full, strict=True)]
    for z, y, x in itertools.product(*map(range, reversed(size))):
        group, member = zip(*map(divmod, (x, y, z), full), strict=True)
        members = [min(f, s - g * f) for f, s, g in zip(full, size, group, strict=True)]
        index = (member[2] * members[1] + member[1]) * members[0] + member[0]
        count, first = math.prod(members), index - index % 32
        yield [
            *(*member, *members, *full, *group, *groups, x, *size[:2]),
            *(index, index % 32, index // 32, -(-count // 32), -(-math.prod(full) // 32), 32),
            *(index // 4, sum(range(first, min(first + 32, count))), count),
        ]


@on_devices
@each(
    "grid",
    [
        ts.grid.linear(1),
        ts.grid.linear(1000),
        ts.grid.tiles(45, 19),
        ts.grid.tiles(7, 5, 9, threads=(4, 3, 5)),
        ts.grid.tiles(1, 1, 300),
        ts.grid.rows(3, 70),
        ts.Grid(groups=(2, 3), threads=(5, 7)),
    ],
)
def test_each_thread_runs_once_and_knows_its_place(build, grid):
    kernel = build(PLACES)
    size, threads = grid.plan(kernel.max_threads())
    out = ts.zeros((math.prod(size), 27), ts.uint32)
    kernel(out, grid=grid)
    assert out.tolist() == list(expected_places(size, threads))


COUNT = """kernel void probe(device int* out, uint3 at [[thread_position_in_grid]]) {
  out[at.x + at.y + at.z] += 1;
}"""


@on_devices
@each("groups", [(1, 70000), (1, 1, 70000)])
def test_more_threadgroups_than_cuda_has_along_an_axis(build, groups):
    out = ts.zeros(70001, ts.int32)
    build(COUNT)(out, grid=ts.Grid(groups, 1))
    assert out.tolist() == [1] * 70000 + [0]


@on_devices
def test_empty_and_impossible_grids(build):
    kernel, out = build(COUNT), ts.zeros(1, ts.int32)
    for grid in ts.grid.linear(0), ts.grid.tiles(3, 0), ts.grid.rows(0, 5), ts.Grid((4, 0), 8):
        kernel(out, grid=grid)
    limited = build(COUNT.replace("kernel", "[[max_total_threads_per_threadgroup(32)]] kernel"))
    with pytest.raises(ValueError, match=r"\(11, 3, 1\) threads is impossible.* 1 to 32"):
        limited(out, grid=ts.Grid(1, (11, 3)))
    with pytest.raises(ValueError, match="2\\^40"):
        kernel(out, grid=ts.grid.tiles(2**31, 2**31, 2**31))
    with pytest.raises(TypeError, match="must be a ts\\.Grid"):
        kernel(out, grid=(4,))
    assert out.item() == 0


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: ts.grid.linear(-1), ValueError),
        (lambda: ts.grid.linear(2**32), ValueError),
        (lambda: ts.grid.linear(1.0), TypeError),
        (lambda: ts.grid.linear(8, threads=0), ValueError),
        (lambda: ts.grid.rows(2**27, 1), ValueError),
        (lambda: ts.grid.tiles(1, 1, -1), ValueError),
        (lambda: ts.Grid(1, (32, 33)), ValueError),
        (lambda: ts.Grid((1, 1, 1, 1), 1), ValueError),
        (lambda: ts.Grid((), 1), ValueError),
        (lambda: ts.Grid(2**24, 256), ValueError),
    ],
)
def test_grids_that_no_device_could_run(make, error):
    with pytest.raises(error):
        make()


def test_fitted_threadgroups_keep_to_any_limit():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        limit = int(rng.choice([1, 20, 32, 96, 896, 1024]))
        size = tuple(int(each) for each in 2 ** rng.uniform(0, 12, 3))
        covered, threads = ts.grid.tiles(*size).plan(limit)
        assert covered == size
        assert min(threads) >= 1
        assert min(limit, 256, math.prod(size)) / 4 <= math.prod(threads) <= limit
        (total, *_), (members, *_) = ts.grid.rows(*size[:2]).plan(limit)
        assert total == size[0] * members
        assert members.bit_count() == 1
        assert members <= limit
        assert members >= size[1] or 2 * members > limit


@pytest.mark.parametrize(
    "grid", [ts.grid.linear(70, threads=32), ts.grid.tiles(5, 9, 2), ts.grid.rows(3, 100)], ids=repr
)
def test_a_fitted_grid_pickles(grid):
    loaded = pickle.loads(pickle.dumps(grid))
    assert (repr(loaded), loaded.plan(256)) == (repr(grid), grid.plan(256))
