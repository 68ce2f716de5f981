"""Ops on another library's CUDA stream."""

import functools
import itertools
import threading

import pytest

import tinsmith as ts
from support import each

on_cuda = pytest.mark.devices("cuda")
# About a tenth of a second.
STALL_CYCLES = 200_000_000


def stall(torch, stream):
    with torch.cuda.stream(stream):
        torch.cuda._sleep(STALL_CYCLES)


@pytest.fixture
def side(torch):
    return torch.cuda.Stream()


@pytest.fixture
def no_wait():
    """Checks that a stalled stream is still busy, on the second of a test's two runs."""
    runs = itertools.count()

    def check(stream):
        assert next(runs) == 0 or not stream.query(), "something waited"

    return check


def twice(test):
    """A kernel's first use takes so long that any stall would be over."""

    @functools.wraps(test)
    def both(**fixtures):
        ts.clear_cache()  # Memory that other tests lent to other streams would cause a wait.
        test(**fixtures)
        test(**fixtures)

    return both


def test_what_is_no_stream_is_refused():
    for stream, device, error, words in [
        ("side", "cuda", TypeError, "of type str"),
        (-1, "cuda", ValueError, "no stream's handle"),
        (0, "cpu", ValueError, "must be a cuda one"),
    ]:
        with pytest.raises(error, match=words), ts.cuda_stream(stream, device):
            pass


@on_cuda
@twice
@each("kind", ["side", "default"])
def test_ops_run_between_those_of_pytorch(device, torch, side, kind, no_wait):
    stream = side if kind == "side" else torch.cuda.default_stream()
    with torch.cuda.stream(stream), ts.cuda_stream(torch.cuda.current_stream()):
        x = torch.zeros(1000, device="cuda")
        shared = ts.from_dlpack(x)
        stall(torch, stream)
        x += 1
        shared *= 3
        x += 1
        no_wait(stream)
        assert shared.sum().item() == x.sum().item() == 4000


@on_cuda
@twice
def test_streams_are_ordered_through_their_tensors(device, torch):
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    x = ts.zeros(1000)
    stall(torch, first)
    with ts.cuda_stream(first):
        x += 1
    with ts.cuda_stream(second):
        x *= 2
        stall(torch, second)
        before = x.sum()
    x += 5
    with ts.cuda_stream(first):
        after = x.sum()
    assert (before.item(), after.item()) == (2000, 7000)


@on_cuda
@twice
def test_streams_that_only_read_a_tensor_do_not_wait(device, torch, side, no_wait):
    x = ts.ones(1000)
    ts.synchronize()
    stall(torch, side)
    with ts.cuda_stream(side):
        total = x.sum()
    assert x.sum().item() == 1000
    no_wait(side)
    assert total.item() == 1000


@on_cuda
@twice
@each("owner", ["tinsmith", "pytorch"])
def test_memory_that_the_stream_still_reads_is_not_reused(device, torch, side, owner):
    def make(value):
        if owner == "tinsmith":
            return ts.full(1000, value)
        return ts.from_dlpack(torch.full((1000,), value, device="cuda"))

    x = make(1.0)
    stall(torch, side)
    with ts.cuda_stream(side):
        total = x.sum()
    del x
    others = [make(0.0) for _ in range(4)]
    assert (total.item(), others[0].sum().item()) == (1000, 0)


@on_cuda
@twice
def test_a_loop_ahead_of_the_gpu_reuses_its_buffers(device, torch, side, no_wait):
    x = ts.zeros(2**20)
    ts.synchronize()
    start = ts.memory_stats().active
    stall(torch, side)
    for _ in range(100):
        with torch.cuda.stream(side), ts.cuda_stream(side):
            x = x + 1
            torch.from_dlpack(x).add_(1)
    assert ts.memory_stats().active - start <= 3 * x.nbytes
    no_wait(side)
    with ts.cuda_stream(side):
        assert x.max().item() == 200


@on_cuda
@pytest.mark.threaded
def test_products_graphs_and_profiles_on_several_threads(device, torch):
    weight = ts.full((256, 256), 1 / 256)
    step = ts.capture(lambda x: (x @ weight + 1) @ weight, weight)
    results = {}

    def work(number):
        with ts.cuda_stream(torch.cuda.Stream()):
            x = ts.full((256, 256), float(number))
            for _ in range(50):
                x = step(x) @ weight
            results[number] = x.mean().item()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: number + 50 for number in range(4)}
    with ts.cuda_stream(torch.cuda.Stream()), ts.profile() as profile:
        ts.exp(weight)
    assert [kernel.op for kernel in profile.kernels] == ["exp"]


@on_cuda
def test_a_bad_index_is_raised_at_the_streams_wait(device, torch):
    with ts.cuda_stream(torch.cuda.Stream()):
        ts.take(ts.ones(3), ts.asarray([3]))
        with pytest.raises(IndexError, match="take"):
            ts.synchronize()


@on_cuda
def test_ops_join_a_capture_and_a_wait_leaves_it_whole(device, torch):
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    x, y, doubled = torch.zeros(4, device="cuda"), ts.ones(4), ts.compile(lambda t: t + t * 1)
    doubled(y)
    with ts.cuda_stream(side):
        used = ts.from_dlpack(torch.ones(4, device="cuda"))
        used += 1
        with torch.cuda.graph(graph, stream=side):
            x += 1
            del used
            y += doubled(ts.from_dlpack(x)) + ts.asarray([1.0, 2, 3, 4])
            for call in (y.tolist, ts.synchronize):
                with pytest.raises(RuntimeError, match="is capturing"):
                    call()
    assert y.tolist() == [1] * 4
    graph.replay()
    graph.replay()
    torch.cuda.synchronize()
    assert (x.tolist(), y.tolist()) == ([2] * 4, [9, 11, 13, 15])
