"""DLPack in and out, against NumPy and PyTorch."""

import gc
import weakref

import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each, random, run_python
from tinsmith.bench.references import ALL_DTYPES

on_cuda = pytest.mark.devices("cuda")
# About a tenth of a second on the GPU, so that work that is not ordered shows.
STALL_CYCLES = 200_000_000


@each("dtype", [dtype for dtype in ALL_DTYPES if dtype != "bfloat16"])
def test_numpy_both_ways(dtype):
    x = random((4, 6), dtype)[::-1, ::2]
    t = ts.from_dlpack(x)
    back = np.from_dlpack(t, copy=False)
    assert (t.device, t.strides, back.strides) == ("cpu", (-6, 2), x.strides)
    assert np.shares_memory(back, x)
    assert_same(back, x)


def test_read_only_stays_read_only():
    t = ts.from_dlpack(np.broadcast_to(np.float32(1), (2, 3)))
    assert t.readonly
    assert not np.from_dlpack(t, copy=False).flags.writeable
    assert ts.from_dlpack(t).readonly
    with pytest.raises(BufferError, match="read-only"):
        t.__dlpack__(copy=False)


@pytest.mark.devices("cpu", "cuda")
def test_pytorch_gets_a_copy_of_what_it_would_abort_on_or_spoil(device, torch):
    t = ts.arange(4)
    assert torch.from_dlpack(t[::-1]).tolist() == [3, 2, 1, 0]
    assert torch.from_dlpack(t[None][::-1]).data_ptr() == torch.from_dlpack(t).data_ptr()
    torch.from_dlpack(ts.broadcast_to(t, (2, 4)))[0] = 9
    assert t.tolist() == [0, 1, 2, 3]


@pytest.mark.devices("sim", "metal")
def test_a_gpu_shares_with_the_host_only_if_told_to(device):
    t = ts.zeros(3)
    copies = np.asarray(t), np.from_dlpack(t), t.numpy()
    views = np.asarray(t, copy=False), np.from_dlpack(t, copy=False), t.numpy(copy=False)
    t += 1
    ts.synchronize()
    assert [each.sum() for each in copies + views] == [0, 0, 0, 3, 3, 3]
    with pytest.raises(BufferError, match=r"pass t\.numpy"):
        memoryview(t)


class OnMetal:
    """As an MLX array is on a Mac."""

    def __init__(self, values, has_host_view):
        self.values, self.has_host_view = values, has_host_view

    def __dlpack_device__(self):
        return 8, 0

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0) or not self.has_host_view:
            raise BufferError("only on Metal")
        return self.values.__dlpack__(dl_device=dl_device, **options)


def test_an_array_on_metal_is_asked_for_the_cpus_view():
    x = np.arange(3.0)
    assert np.shares_memory(ts.from_dlpack(OnMetal(x, True)).numpy(), x)
    with pytest.raises(BufferError, match="no view for the CPU"):
        ts.from_dlpack(OnMetal(x, False))


@pytest.mark.large
@each("trip", ["ts.asarray(t.numpy())", "ts.from_dlpack(np.from_dlpack(t)[:])"])
def test_round_trips_make_no_chain_of_owners(trip):
    source = f"""
        import gc
        t = ts.arange(9)
        for turn in range(40_000):
            t = {trip}
            if turn in (100, 39_999):
                print(len(gc.get_objects()), __import__("sys").getallocatedblocks())
        assert t.tolist() == [*range(9)]
        del t
    """
    early, late = np.array(run_python(source, TINSMITH_DEVICE="cpu").stdout.split(), int).reshape(
        2, 2
    )
    assert (late - early < 1000).all()


def test_capsules_own_their_memory_until_used():
    x = np.zeros(3)
    owner = weakref.ref(x)
    unused, used = (ts.from_dlpack(x).__dlpack__(max_version=version) for version in ((1, 0), None))
    t = ts.from_dlpack(used)
    with pytest.raises(TypeError, match="never used"):
        ts.from_dlpack(used)
    del x, used, t
    gc.collect()
    assert owner() is not None
    del unused
    assert owner() is None


def test_what_can_not_be_shared():
    with pytest.raises(TypeError, match="complex"):
        ts.from_dlpack(np.zeros(2, np.complex64))
    with pytest.raises(BufferError, match="aligned"):
        ts.from_dlpack(np.zeros(9, np.uint8)[1:].view(np.float32))
    with pytest.raises(BufferError, match="meta"):
        np.from_dlpack(ts.empty(2, device="meta"))


@pytest.mark.devices("cpu", "sim", "cuda", "metal")
def test_a_copy_for_the_cpu(device):
    t = ts.arange(3) + 1
    np.from_dlpack(t, device="cpu", copy=True)[:] = 0
    assert np.from_dlpack(t, device="cpu").tolist() == [1, 2, 3]


@pytest.mark.devices("cpu", "cuda")
@each("dtype", ["bool", "int8", "int64", "float16", "bfloat16", "float32", "float64"])
def test_pytorch_both_ways(device, torch, dtype):
    x = torch.zeros(4, 6, dtype=getattr(torch, dtype), device=str(device))
    t = ts.from_dlpack(x.T[1::2])
    assert (t.device, t.dtype, t.strides) == (device, dtype, (2, 6))
    t[...] = 1
    assert x[0].tolist() == [0, 1] * 3
    back = torch.from_dlpack(t)
    assert (back.data_ptr(), back.stride(), back.dtype) == (x[0, 1:].data_ptr(), (2, 6), x.dtype)


@pytest.mark.devices("cpu", "sim", "cuda", "metal")
def test_pytorch_tensors_as_operands(device, torch):
    x = torch.arange(3, dtype=torch.bfloat16)
    result = ts.add(x, x)
    assert (result.device, result.tolist()) == (device, [0, 2, 4])
    assert ts.negative(result, out=x) is x
    assert x.tolist() == [0, -2, -4]


@pytest.fixture(params=["default", "side"])
def torch_stream(request, torch):
    with torch.cuda.stream(torch.cuda.Stream() if request.param == "side" else None):
        yield


def stall():
    """Queues slow work on our own stream."""
    x = ts.empty(2**28)
    for _ in range(100):
        ts.exp(x, out=x)


def twice(test):
    """A kernel's first use takes so long that any stall would be over."""
    test()
    test()


@on_cuda
def test_we_wait_for_pytorch(device, torch, torch_stream):
    @twice
    def _():
        x = torch.zeros(1000, device="cuda")
        torch.cuda._sleep(STALL_CYCLES)
        x += 1
        assert ts.from_dlpack(x).sum().item() == 1000


@on_cuda
def test_pytorch_waits_for_us(device, torch, torch_stream):
    @twice
    def _():
        t = ts.zeros(1000)
        stall()
        t += 1
        assert torch.from_dlpack(t).sum().item() == 1000


@on_cuda
@each("owner", ["tinsmith", "pytorch"])
def test_memory_that_pytorch_still_reads_is_not_reused(device, torch, torch_stream, owner):
    def make(value):
        if owner == "tinsmith":
            return ts.full(1000, value)
        with torch.cuda.stream(torch.cuda.default_stream()):
            return ts.from_dlpack(torch.full((1000,), value, device="cuda"))

    @twice
    def _():
        x = torch.from_dlpack(make(1.0))
        torch.cuda._sleep(STALL_CYCLES)
        total = x.sum()
        del x
        make(0.0)
        assert total.item() == 1000


@on_cuda
def test_memory_that_we_still_read_is_not_given_back(device, torch, torch_stream):
    @twice
    def _():
        gc.collect()
        before = torch.cuda.memory_allocated()
        t = ts.from_dlpack(torch.ones(1000, device="cuda"))
        stall()
        total = t.sum()
        del t
        torch.zeros(1000, device="cuda")
        assert total.item() == 1000
        assert torch.cuda.memory_allocated() == before


@on_cuda
def test_a_pytorch_operand_may_change_on_return(device, torch, torch_stream):
    @twice
    def _():
        x = torch.ones(1000, device="cuda")
        stall()
        total = ts.sum(x)
        x.zero_()
        assert total.item() == 1000
