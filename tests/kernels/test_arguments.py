"""What a user's kernel takes, and how it reaches the device."""

import ctypes
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinsmith as ts
from support import LAYOUTS, each, place, random
from tinsmith import bench

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")

SCALE = """
template <typename T>
kernel void scale(const device T* x, device T* out, constant T& by,
                  uint i [[thread_position_in_grid]]) {
  out[i] = x[i] * by;
}"""
SIX = ts.grid.linear(6)


@pytest.fixture
def scale(build):
    return build(SCALE, "scale<float>")


@each("layout", LAYOUTS)
def test_tensors_of_any_layout(scale, layout):
    values = random((5, 7))
    x, out = place(values, layout), place(np.zeros_like(values), layout)
    scale(x, out, np.float32(2), grid=ts.grid.linear(x.size))
    assert np.array_equal(out.numpy(), 2 * values)
    scale(x, x, 3, grid=ts.grid.linear(x.size))
    assert np.array_equal(x.numpy(), 3 * values)


def test_host_arrays_are_written_where_they_lie(scale):
    whole = np.arange(12, dtype=np.float32)
    scale(whole[::2], whole[1::2], 10.0, grid=SIX)
    assert whole.tolist() == [0, 0, 2, 20, 4, 40, 6, 60, 8, 80, 10, 100]
    swapped = np.ones(6, ">f4")
    scale([1, 2, 3, 4, 5, 6], swapped, np.array([2], np.float32), grid=SIX)
    assert swapped.tolist() == [2, 4, 6, 8, 10, 12]


def test_a_constant_may_lie_on_the_device(scale):
    x = ts.arange(6, dtype=ts.float32)
    scale(x, x, x.sum(), grid=SIX)
    assert x.tolist() == [0, 15, 30, 45, 60, 75]


@each("on_host", [False, True])
def test_strided_arguments_are_not_copied(scale, on_host):
    whole = np.arange(11, dtype=np.float32)
    whole = whole if on_host else ts.asarray(whole)
    out = ts.zeros(6)
    scale(ts.strided(whole[8:2:-2]), out, 1, grid=ts.grid.linear(5))
    assert out.tolist() == [4, 5, 6, 7, 8, 0]


def test_an_input_without_const_undoes_no_write(build):
    kernel = build("""
    kernel void probe(device float* in, device float* out, uint i [[thread_position_in_grid]]) {
      out[i] = in[i] + 100;
    }""")
    four = ts.grid.linear(4)
    host = np.arange(8, dtype=np.float32)
    kernel(host, host[4:], grid=four)
    assert host.tolist() == [0, 1, 2, 3, 100, 101, 102, 103]
    x = ts.arange(4, dtype=ts.float32)
    kernel(x[::-1], x, grid=four)
    assert x.tolist() == [103, 102, 101, 100]
    ts.capture(lambda a, b: kernel(a, b, grid=four), ts.empty(4), ts.empty(4))(x[::-1], x)
    assert x.tolist() == [200, 201, 202, 203]


def test_what_would_be_misread_is_refused(scale):
    out = ts.zeros(6)
    with pytest.raises(ValueError, match="byte order"):
        scale(ts.strided(np.ones(12, ">f4")[::2]), out, 1, grid=SIX)
    with pytest.raises(ValueError, match="has 8 bytes, but that type takes 4"):
        scale(out, out, struct.pack("d", 2), grid=SIX)


def read_only():
    array = np.zeros(6, np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({0: lambda: ts.zeros(6, ts.int32)}, TypeError, "'x' .* is int32, but must be float32"),
        ({0: lambda: np.zeros(6)}, TypeError, "'x' .* is float64, but must be float32"),
        ({0: lambda: "text"}, TypeError, "'x'"),
        ({0: lambda: None}, TypeError, "'x'"),
        ({1: read_only}, ValueError, "'out' .* is read-only"),
        ({1: lambda: ts.broadcast_to(ts.zeros(1), 6)}, ValueError, "'out' .* is read-only"),
        ({1: lambda: [0.0] * 6}, TypeError, "'out'"),
        ({1: lambda: 1.0}, TypeError, "'out' .* is a number"),
        ({1: lambda: bytes(24)}, TypeError, "'out' .* is bytes"),
        ({2: lambda: np.int32(2)}, TypeError, "'by' .* is int32, but must be float32"),
        ({2: lambda: np.float64(2)}, TypeError, "'by' .* is float64"),
        ({2: lambda: b"ab"}, ValueError, "'by' .* has 2 bytes"),
        ({2: lambda: ts.zeros(0)}, ValueError, "'by' .* has 0 bytes"),
        ({3: lambda: 1}, TypeError, r"got 4 arguments, but takes 3 \(x, out, by\)"),
        ({0: lambda: ts.zeros(6, device="meta")}, ValueError, "two devices"),
    ],
)
def test_bad_arguments(scale, change, error, message):
    out = ts.ones(6)
    arguments = {0: ts.zeros(6), 1: out, 2: 2.0} | {key: make() for key, make in change.items()}
    with pytest.raises(error, match=message):
        scale(*arguments.values(), grid=SIX)
    assert out.tolist() == [1] * 6


class Record(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("weight", ctypes.c_float))


RECORD = np.dtype([("count", np.int32), ("weight", np.float32)])
MIXED = """
struct Record { int count; float weight; };
struct Table { float entries[2000]; };
kernel void probe(constant short* list [[buffer(5)]], device Record* out [[buffer(1)]],
                  constant Record& one, constant Table& table, constant uchar& small,
                  device const char* raw, const device float4* wide [[buffer(9)]]) {
  out[0].count = one.count + list[2] + small;
  out[0].weight = one.weight + table.entries[1999] + *(device const float*)raw + wide[1].y;
}"""


def test_structs_arrays_and_the_order_of_buffers(build):
    kernel = build(MIXED)
    assert [(each.name, each.slot, each.dtype, each.writable) for each in kernel.parameters] == [
        ("one", 0, None, False),
        ("out", 1, None, True),
        ("table", 2, None, False),
        ("small", 3, ts.uint8, False),
        ("raw", 4, None, False),
        ("list", 5, ts.int16, False),
        ("wide", 9, ts.float32, False),
    ]
    table, floats = np.arange(2000, dtype=np.float32), ts.arange(9, dtype=ts.float32)

    def run(one=bytes(8), small=200, shorts=(1, 2, 30), wide=floats):
        out = np.zeros(1, RECORD)
        kernel(one, out, table, small, floats[3:], shorts, wide, grid=ts.Grid(1, 1))
        return out.tolist()

    for one in (Record(4, 0.5), struct.pack("if", 4, 0.5), np.array((4, 0.5), RECORD)[()]):
        assert run(one) == [(234, 0.5 + 1999 + 3 + 5)]
    for change, error, message in [
        ({"one": 1}, TypeError, "is a number"),
        ({"one": bytes(4)}, ValueError, "has 4 bytes, but that type takes 8"),
        ({"small": 256}, OverflowError, "256"),
        ({"small": 1.5}, TypeError, "must be uint8"),
        ({"shorts": [1, 2, 2**15]}, OverflowError, "32768"),
        ({"shorts": [1.5]}, TypeError, "must be int16"),
        ({"wide": floats[1:]}, ValueError, "misaligned"),
    ]:
        with pytest.raises(error, match=message):
            run(**change)


TEXTURES = """
kernel void probe(texture2d_array<half, access::write> out [[texture(1)]],
                  texture2d<float> picture [[texture(0)]], constant float& gain,
                  uint3 at [[thread_position_in_grid]]) {
  if (at.x + 1 < out.get_width()) out.write(half4(picture.read(at.xy) * gain + at.z), at.xy, at.z);
}"""


@each("stored", ["float32", "float16", "uint8"])
def test_textures(build, stored):
    kernel = build(TEXTURES)
    picture = np.arange(30).reshape(3, 5, 2).astype(stored)
    out = ts.full((2, 3, 5, 4), -1, ts.float16)
    kernel(255 if stored == "uint8" else 1, picture, out, grid=ts.grid.tiles(5, 3, 2))
    texels = np.dstack(
        [picture, np.zeros((3, 5)), np.full((3, 5), 255 if stored == "uint8" else 1)]
    )
    expected = np.stack([texels, texels + 1])
    expected[:, :, -1] = -1
    assert np.array_equal(out.numpy(), expected)
    with pytest.raises(ValueError, match="1, 2 or 4 channels"):
        kernel(1, np.zeros((3, 5, 3), stored), out, grid=SIX)
    with pytest.raises(TypeError, match="int32, which such a texture"):
        kernel(1, np.zeros((3, 5), np.int32), out, grid=SIX)


def test_kernels_in_a_graph(build):
    factors = np.array([2], np.float32)

    def step(x):
        y = ts.empty(x.shape)
        # The kernel is dropped at once, and the graph must keep what it needs.
        kernel = build(SCALE, "scale<float>")
        kernel(x + 1, y, factors, grid=ts.grid.linear(300))
        kernel(x.T, x.T, -1, grid=ts.grid.linear(300))
        return y

    graph = ts.capture(step, ts.zeros((15, 20)))
    factors[0] = 99
    for seed in range(2):
        values = random((15, 20), seed=seed)
        x = ts.asarray(values, copy=True)
        assert np.array_equal(graph(x).numpy(), 2 * (values + 1))
        assert np.array_equal(x.numpy(), -values)
    with pytest.raises(RuntimeError, match="write to a host array"):
        ts.capture(lambda x: build(SCALE, "scale<float>")(x, factors, 1, grid=SIX), ts.zeros(6))


@pytest.mark.threaded
def test_threads_share_a_kernel(scale):
    def work(factor):
        x = ts.ones(100)
        for _ in range(3):
            scale(x, x, factor, grid=ts.grid.linear(100))
        return x.sum().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [100 * factor**3 for factor in range(8)]


def test_a_profile_names_the_kernel(scale):
    x = ts.ones(6)
    with ts.profile() as profile:
        scale(x, x, 2, grid=SIX)
    assert [run.op for run in profile.kernels] == ["scale<float>"]


@pytest.mark.devices("cpu")
def test_meta_runs_nothing(device):
    kernel = ts.Library(SCALE).kernel("scale<float>", device="meta")
    x = ts.empty(6, device="meta")
    assert kernel(x, x, 1, grid=SIX) is None
    assert [each.writable for each in kernel.parameters] == [False, True, False]


@pytest.mark.devices("cpu", "cuda")
def test_a_kernel_in_the_benchmark_harness(scale, device):
    def doubled(x):
        out = ts.empty(x.shape)
        scale(x, out, 2, grid=ts.grid.linear(x.size))
        return out

    right = bench.Case("double", [(64, 65)], doubled, lambda x: 2 * x, tolerance=0)
    wrong = bench.Case("triple", [(64, 65)], doubled, lambda x: 3 * x, tolerance=1e-3)
    report = bench.run([right, wrong], device=device, peers=[], seconds=0)
    assert [each.outcomes["tinsmith"].status for each in report.results[-2:]] == ["ok", "wrong"]


TRIPLES = """kernel void probe(device uint* out, constant uint3& size, device const uint3* rows,
                               constant packed_uint3& packed, constant uint4& four) {
  out[0] = 100 * size.x + 10 * size.y + size.z;
  out[1] = rows[1].x + packed[2] + four.w;
}"""


def test_three_values_for_a_vector_of_three(build):
    kernel, out, rows = build(TRIPLES), ts.zeros(2, ts.uint32), [[1, 2, 3], [400, 5, 6]]
    for size in ([5, 6, 7], np.uint32([5, 6, 7]), ts.asarray(np.uint32([5, 6, 7])), [5, 6, 7, 0]):
        out[...] = 0
        kernel(out, size, rows, [0, 0, 30], [0, 0, 0, 2], grid=ts.Grid(1, 1))
        assert out.tolist() == [567, 432]
    with pytest.raises(ValueError, match=r"'four' .* has 12 bytes"):
        kernel(out, [5, 6, 7], rows, [0, 0, 0], [5, 6, 7], grid=ts.Grid(1, 1))
