"""tinsmith.torch: compile_shader and custom_op."""

import functools
import gc
import sys
import time

import numpy as np
import pytest

import tinsmith as ts
from support import run_python
from support.tools import imported

pytestmark = pytest.mark.devices("cpu", "cuda")

SHADERS = """
#include <c10/metal/special_math.h>
kernel void fill(device float* x, constant long& first, constant half& step [[buffer(3)]],
                 constant int2& pair [[buffer(4)]], uint2 i [[thread_position_in_grid]],
                 uint2 size [[threads_per_grid]]) {
  x[i.y * size.x + i.x] = first + step * i.x + pair.y * i.y + c10::metal::erf(9.0f);  // the write
}
struct Terms { const device float* at[2]; };
kernel void add(device uchar* bytes, constant Terms& terms, uint i [[thread_position_in_grid]]) {
  ((device float*)bytes)[i] = terms.at[0][i] + terms.at[1][i];
}"""


def place_of(device):
    return "cuda" if device.kind == "cuda" else "cpu"


@pytest.mark.devices("sim", "cuda")
def test_compile_shader(device, torch):
    library = imported("tinsmith.torch").compile_shader(SHADERS)
    assert dir(library) == ["add", "fill"]
    x = torch.zeros(8, device=place_of(device))
    fill = functools.partial(library.fill, arg_casts={3: "fp16", 4: "int32"})
    fill(x[1:], 10, None, 0.5, [0, 100], threads=(3, 2), group_size=(2, 2))
    assert x.tolist() == [0, 11, 11.5, 12, 111, 111.5, 112, 0]
    total = torch.empty_like(x)
    library.add(total, [x, torch.ones_like(x)])
    assert total.tolist() == (x + 1).tolist()
    assert library.add.max_threads_per_threadgroup == 1024
    with pytest.raises(AttributeError, match="no kernel 'other'"):
        library.other(x)
    with pytest.raises(TypeError, match="no argument for 'first'"):
        library.fill(x)
    if device.kind == "sim":
        with open(__file__) as own:
            line = next(n for n, text in enumerate(own, 1) if text.endswith("// the write\n"))
        with pytest.raises(ts.KernelFault, match=rf"out of bounds at .*bridge\.py:{line},"):
            fill(x, 10, None, 0.5, [0, 100], threads=9)


def normed(
    x: ts.Tensor, weight: ts.Tensor | None, *, scale: float = 2.0
) -> tuple[ts.Tensor, ts.Tensor]:
    y = ts.softmax(x) * scale + ts.asarray([1.0], device=x.device)
    return (y if weight is None else y @ weight).T, x


@functools.cache
def operator():
    return imported("tinsmith.torch").custom_op("tinsmith_tests::normed", normed)


def in_pytorch(x, weight):
    return ((x.softmax(-1) * 2 + 1) @ weight).T


def test_custom_op(device, torch):
    x, weight = (torch.randn(shape, device=place_of(device)) for shape in [(5, 8), (8, 3)])
    got, same = operator()(x, weight)
    torch.testing.assert_close(got, in_pytorch(x, weight))
    assert got.is_contiguous()
    assert torch.equal(same, x)
    assert same.data_ptr() != x.data_ptr()
    assert operator()(x, None, scale=0.0)[0].tolist() == [[1] * 5] * 8
    assert operator()(x.to("meta"), weight.to("meta"))[0].shape == (3, 5)

    registered = operator()
    compiled = torch.compile(
        lambda x: registered(x + 1, weight)[0] * 2, fullgraph=True, backend="aot_eager"
    )
    for rows in (x, x[1:]):
        torch.testing.assert_close(compiled(rows), 2 * in_pytorch(rows + 1, weight))


@pytest.mark.devices("cpu")
def test_bad_operators(device, torch):
    custom_op = imported("tinsmith.torch").custom_op

    def takes_a_dict(x, options: dict): ...

    with pytest.raises(TypeError, match="options of a::b is annotated"):
        custom_op("a::b", takes_a_dict)
    with pytest.raises(ValueError, match="must be like"):
        custom_op("plain", normed)
    with pytest.raises(TypeError, match="must return tinsmith tensors"):
        custom_op("tinsmith_tests::numpy", lambda x: np.ones(1))(torch.ones(1))


@pytest.mark.devices("cpu")
def test_an_operator_starts_no_threads_of_its_own(device, torch):
    script = """
    import os, torch, tinsmith.torch
    torch.set_num_threads(2)
    ts.set_num_threads(2)
    x = torch.rand(1000, 1000).exp()
    threads = lambda: len(os.listdir("/proc/self/task"))
    operator = tinsmith.torch.custom_op("tests::softmax", lambda x: ts.softmax(x))
    before = threads()
    torch.testing.assert_close(operator(x), x.softmax(-1))
    print(threads() - before)
    ts.softmax(x)
    print(threads() - before)
    """
    if not torch.backends.openmp.is_available() or not sys.platform.startswith("linux"):
        pytest.skip("this counts the threads of Linux's OpenMP")
    assert run_python(script, TINSMITH_DEVICE="cpu").stdout.split() == ["0", "1"]


@pytest.mark.devices("cuda")
def test_an_operator_follows_the_current_stream(device, torch):
    weight = torch.randn(8, 3, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in range(3):
            x = torch.zeros(5, 8, device="cuda")
            torch.cuda._sleep(20_000_000)
            x[:, 0] = value
            torch.testing.assert_close(operator()(x, weight)[0], in_pytorch(x, weight))


@pytest.mark.devices("cuda")
def test_an_operator_in_a_cuda_graph(device, torch):
    x, weight = torch.zeros(500, 800, device="cuda"), torch.randn(800, 300, device="cuda") / 30
    operator()(x, weight)
    gc.collect()
    ts.synchronize()
    before, graph = ts.memory_stats().active, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = operator()(x * 2, weight)[0] + 1
    for _ in range(3):
        # They would take the graph's memory, if it were free.
        others = [ts.full(shape, np.nan) for shape in [(500, 800), (500, 300), (1,)] * 4]
        x.normal_()
        graph.replay()
        torch.testing.assert_close(out, in_pytorch(x * 2, weight) + 1, atol=1e-4, rtol=1e-4)
        assert all(np.isnan(each.numpy()).all() for each in others)
    del others, graph
    deadline = time.monotonic() + 5
    while ts.memory_stats().active > before and time.monotonic() < deadline:
        torch.cuda.synchronize()
        ts.synchronize()
    assert ts.memory_stats().active <= before


def test_an_operators_memory_does_not_wait_for_the_collector(device, torch):
    x, weight = (torch.ones(64, 64, device=str(device)) for _ in range(2))
    operator()(x, weight)
    gc.collect()
    ts.synchronize()
    before = ts.memory_stats().active
    gc.disable()
    try:
        operator()(x, weight)
        ts.synchronize()
        assert ts.memory_stats().active == before
    finally:
        gc.enable()
