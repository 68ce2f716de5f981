"""Translated shaders, and the compilers that the simulator finds."""

import re

import numpy as np
import pytest

import tinsmith as ts
from support import each, run_python
from support.tools import clang
from support.variants import limited
from tinsmith import _core
from tinsmith.bench.groups import USUAL_GROUPS

SOURCE = """#include <metal_stdlib>
using namespace metal;
constant const float half_step = 0.5;  // kernel void not_this(
template <typename T> inline T read(threadgroup const T* from, uint at) { return from[at]; }
kernel void probe(device float* out [[buffer(0)]], uint i [[thread_position_in_grid]],
                  uint t [[thread_index_in_threadgroup]]) {
  threadgroup float shared[64];
  BODY
}
"""
BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"
MIRROR = f"shared[t] = float(i); {BARRIER} out[i] = read(shared, 63 - t);"
MIRRORED = [*range(63, -1, -1), *range(127, 63, -1)]


def probe(body):
    out = ts.zeros(128)
    ts.Library(SOURCE.replace("BODY", body)).kernel("probe")(out, grid=ts.Grid(2, 64))
    return out.tolist()


@pytest.mark.devices("sim", "cuda", "metal")
def test_threadgroups_and_simdgroups(device):
    assert probe(MIRROR) == MIRRORED
    shuffled = probe("out[i] = simd_shuffle_xor(float(i), 5) + half_step;")
    assert shuffled == [(i ^ 5) + 0.5 for i in range(128)]
    assert probe("out[i] = sizeof(1.0) + sizeof(1e3) + sizeof(0xe);") == [12] * 128


# One product's result is the next one's operand, on either side.
CHAINED_PRODUCTS = f"""
  threadgroup T matrix[64];
  matrix[t] = T(float(t % 8 == (t / 8 + 1) % 8) + float(t == 3));
  {BARRIER}
  simdgroup_matrix<T, 8, 8> m, square, zero = make_filled_simdgroup_matrix<T, 8, 8>(T(0.0f));
  simdgroup_load(m, matrix);
  simdgroup_multiply_accumulate(square, m, m, zero);
  simdgroup_multiply_accumulate(m, square, square, zero);
  {BARRIER}
  if (t < 32) simdgroup_store(m, matrix);
  {BARRIER}
  out[i] = float(matrix[t]);
"""


@pytest.mark.devices("sim", "cuda", "metal")
@each("element", ["float", "half", "bfloat"])
def test_simdgroup_matrices(device, element):
    m = np.roll(np.eye(8), 1, axis=1)
    m[0, 3] = 1
    assert probe(f"using T = {element};" + CHAINED_PRODUCTS) == [*(m @ m @ m @ m).flat] * 2


@pytest.mark.devices("sim")
def test_the_simulator_holds_to_the_thread_limit(device):
    with limited(device, max_pipeline_threads=32), pytest.raises(ValueError, match="64, 1, 1"):
        probe(MIRROR)


@pytest.mark.devices("sim", "cuda")
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("out[i] = missing;", r"<source>.8.*missing"),
        ("/*", "<source>:8: a comment is never closed"),
    ],
)
def test_compile_errors_point_at_the_line(device, body, message):
    with pytest.raises(ts.CompileError, match=message):
        probe(body)


@pytest.mark.devices("sim")
def test_these_calls_reach_every_built_in_kernel(device, give_to_nvrtc):
    """With --nvrtc, each is compiled for one of three GPUs, and checked for the oldest.

    NVRTC has another code generator for those from sm_100 on.
    """
    x, long = ts.ones((40, 32), ts.bfloat16), ts.ones(70000, ts.bfloat16)
    heads, cache = x[None, None], long[:32000].reshape(1, 1, -1, 32)

    weights = ts.quantize(x.to("cpu"), "q4_0").to(device)

    def fused():
        turned = ts.rope(heads[:, :, :1], x[:, :16], x[:, :16])
        ts.put(cache, [0], turned, axis=2)
        return long * 2 + 1, x - x.max(1, keepdims=True), ts.linear(ts.rms_norm(x[0]), x)

    with ts.profile() as profile:
        ts.copy(x.T), x + x, x + x[0], x[[0]], ts.put(x, [0, 1], 1.0)
        x.sum(0), x.sum(1), long.sum(), ts.softmax(x), ts.softmax(x, 0), ts.softmax(long)
        ts.rope(heads, x[:, :16], x[:, :16]), x @ x.T, x[:, 0] @ x, long @ long
        ts.attention(heads, heads, heads, mask=x[:, 0]), ts.attention(heads[:, :, :1], cache, cache)
        ts.attention(heads[:, :, :6], cache, cache), ts.copy(x.astype(ts.float32).T)
        ts.cumulative_sum(x, axis=0), ts.cumulative_sum(x, axis=1), ts.sort(x), ts.sort(long)
        ts.searchsorted(long, x), ts.scatter_add(x, [0, 1], x[:2]), ts.topk(long, 3)
        ts.random.Generator(0).uniform(size=4), ts.max_pool2d(heads, 2)
        ts.max_pool2d(heads, 5), ts.group_norm(long.reshape(1, -1, 8), 2, channels_last=True)
        ts.pad(x, 1), ts.interpolate(heads, (8, 8)), ts.sample(x, ts.random.Generator(0))
        with limited(device, matrix_unit=_core.MatrixUnit.mma):
            ts.linear(x[0], weights), ts.linear(x[:2], weights), weights.dequantize()
        (graph := ts.capture(fused))()
    # Other tests' pipelines don't count.
    launched = {run.name for run in profile.kernels}
    reached = {
        entry.partition("<")[0]: (_core.shader_source(file), entry)
        for file, entry in _core.compiled_pipelines(device)
        if entry in launched
    } | {each[1].partition("<")[0]: each for each in _core.generated_shaders(graph)}
    launched_by_no_op = {"texture_matmul_array", "texture_matmul_2d", "unit_trial"}
    assert set(reached) == set(_core.built_in_kernels()) - launched_by_no_op
    for turn, (source, entry) in enumerate(reached.values()):
        assert not re.search(r'^#include "', source, re.MULTILINE)
        chosen = (90, 120, 75)[turn % 3]
        give_to_nvrtc(source, entry, f"built-in {turn}", sm=chosen)
        if chosen != 75:
            give_to_nvrtc(source, entry, sm=75)


def test_the_simulator_names_its_cure():
    done = run_python("ts.exp([0.0])", check=False, TINSMITH_DEVICE="sim", TINSMITH_CXX="absent")
    assert re.search("DeviceError.*is 'absent'.*install g[+][+] or clang", done.stderr)


def test_the_simulator_under_clang():
    groups = [f"--group={group}" for group in USUAL_GROUPS]
    cases = [
        "softmax",
        "sum-all",
        "addmm",
        "attention-prefill",
        "quantized-q4_k",
    ]
    command = ["bench", "--device=sim", "--check", "--dtype=bfloat16", *groups, *cases]
    run_python(None, "-m", "tinsmith", *command, TINSMITH_CXX=clang())
