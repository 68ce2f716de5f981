"""NumPy arrays and buffers, as operands and as shared memory."""

import gc
import weakref
import zlib

import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each, numpy_dtype, random, run_python
from tinsmith.bench.references import ALL_DTYPES

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")
shares_host_memory = pytest.mark.devices("cpu", "sim", "metal")


@each("dtype", ALL_DTYPES)
def test_round_trip(device, dtype):
    x = random((5, 6), dtype)
    for view in (x, x.T, x[::-1, 1::2], x[:0], x[2, 3, ...]):
        assert_same(ts.asarray(view), view)
        assert_same(np.asarray(ts.asarray(view)), view)
        assert ts.asarray(view).tolist() == view.tolist()


def test_only_cpu_shares_by_default(device):
    x = random((4, 6))[::-1, ::2]
    t = ts.asarray(x)
    assert np.shares_memory(t.numpy(), x) == (device.kind == "cpu")
    assert np.shares_memory(t.numpy(), t.numpy()) == (device.kind == "cpu")
    assert not np.shares_memory(t.numpy(copy=True), x)
    assert not np.shares_memory(ts.asarray(x, copy=True).numpy(), x)


@shares_host_memory
def test_copy_false_shares_strides_and_all(device):
    x = np.zeros((4, 6), np.float32)
    t = ts.asarray(x[::-1, ::2], copy=False)
    assert (t.device, t.strides) == (device, (-6, 2))
    t += 1
    assert np.shares_memory(t.numpy(copy=False), x)
    assert x[0].tolist() == [1, 0] * 3


def test_copy_false_raises_where_it_must_copy(device):
    x = np.zeros(2, np.float32)
    calls = [
        lambda: ts.asarray([1], copy=False),
        lambda: ts.asarray(x, dtype="int32", copy=False),
        lambda: ts.asarray(x.astype(">f4"), copy=False),
    ]
    if device.kind == "cuda":
        calls += [lambda: ts.asarray(x, copy=False), lambda: ts.zeros(2).numpy(copy=False)]
    for call in calls:
        with pytest.raises(ValueError, match="copy=False"):
            call()


@shares_host_memory
def test_shared_memory_keeps_its_owner_alive_and_no_longer(device):
    x = np.arange(4.0, dtype=np.float32)
    owner, view = weakref.ref(x), ts.asarray(x, copy=False)[1:]
    del x
    gc.collect()
    assert owner() is not None
    assert view.sum().item() == 6
    del view
    ts.synchronize()
    assert owner() is None

    shared = ts.full(1000, 3.0).numpy(copy=False)
    ts.zeros(1000)
    assert (shared == 3).all()


@shares_host_memory
def test_read_only_stays_read_only(device):
    x = np.zeros(3, np.float32)
    x.flags.writeable = False
    t = ts.asarray(x, copy=False)
    assert not t[1:].numpy(copy=False).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        t[0] = 1


@pytest.mark.devices("cpu")
def test_the_buffer_protocol(device):
    t = ts.arange(6, dtype=ts.int16).reshape(2, 3) + 1
    view = memoryview(t.T)
    assert (view.format, view.shape, view.strides) == ("h", (3, 2), (2, 6))
    view[0, 1] = 9
    assert t.tolist() == [[1, 2, 3], [9, 5, 6]]
    assert b"".join([memoryview(t)]) == t.numpy().tobytes()
    with pytest.raises(BufferError, match=r"plain bytes.*memoryview\(t\)"):
        zlib.crc32(t)
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(ts.zeros(1, ts.bfloat16))


def test_an_array_as_out_is_ready_on_return(device):
    x, base = random((4, 3)), np.zeros((3, 8), np.float32)
    out = base[:, ::2].T
    assert ts.add(ts.asarray(x), x, out=out) is out
    assert_same(out, 2 * x)
    assert not base[:, 1::2].any()
    ts.put(base, ts.asarray([1]), 5.0)
    assert_same(base[:, ::2].T, np.where([0, 1, 0], np.float32(5), 2 * x))


@each("size", [16, 30_000, 300_000])
def test_an_array_operand_may_change_on_return(device, size):
    x, total = np.zeros(size, np.float32), ts.zeros(size)
    for step in range(1, 101 if device.kind in ("cpu", "cuda") else 4):
        x[:] = step
        total += x
    assert set(total.numpy()) == {step * (step + 1) / 2}


def test_two_views_of_one_array_are_seen_to_overlap(device):
    x = np.arange(5000, dtype=np.float32)
    ts.negative(x[:-1], out=x[1:])
    assert_same(x[1:], -np.arange(4999, dtype=np.float32))


def test_bfloat16_needs_ml_dtypes_only_to_go_to_numpy():
    run_python("""
        import pickle, sys
        assert "ml_dtypes" not in sys.modules
        sys.modules["ml_dtypes"] = None
        t = pickle.loads(pickle.dumps(ts.asarray([1.5, 2], dtype="bfloat16", device="cpu")))
        assert t.tolist() == [1.5, 2] and "1.5" in repr(t) and t.dtype != np.float16
    """)


def test_numpys_own_functions(device):
    t, x = ts.asarray([1.0, 4]), np.ones(2, np.float32)
    alias = x
    x += t
    assert x is alias
    assert x.tolist() == [2, 5]
    assert_same(np.sqrt(t), np.float32([1, 2]))
    assert [float(function(t)) for function in (np.mean, np.sum, np.max)] == [2.5, 5, 4]
    with pytest.raises(TypeError):
        np.sqrt(x, out=t)


@each("dtype", ["int32", "bfloat16"])
def test_a_numpy_scalar_adapts_on_the_left_of_a_comparison(device, dtype):
    t = ts.asarray([1, 3], dtype=dtype)
    for scalar in (np.mean([1, 2]), np.float32(2), np.int64(2)):
        assert (scalar < t).tolist() == [False, True]
        assert (scalar != t).tolist() == [True, True]


def test_an_out_that_is_unaligned_or_byte_swapped(device):
    for out in (np.zeros(2, ">f4"), np.zeros(2, [("flag", "u1"), ("x", "f4")])["x"]):
        assert ts.negative(ts.ones(2), out=out) is out
        ts.put(out, 0, 5)
        assert out.tolist() == [5, -1]
        out.flags.writeable = False
        with pytest.raises(ValueError, match="read-only"):
            ts.negative(ts.ones(2), out=out)


def test_as_strided_walks_the_arrays_own_memory(device):
    t = ts.as_strided(np.arange(8)[::2], (3,), (1,))
    assert (t.tolist(), t.device) == ([0, 1, 2], device)


def test_strides_are_never_applied_to_a_packed_copy(device):
    strides = {"src_strides": (1,), "dst_strides": (1,)}
    swapped = np.arange(6, dtype=">f4")
    for what, call in {
        "as_strided: t": lambda: ts.as_strided(swapped[::2], (3,), (1,)),
        "copy_nd: src": lambda: ts.copy_nd(swapped[::2], ts.zeros(3), (3,), **strides),
        "copy_nd: dst": lambda: ts.copy_nd(ts.zeros(3), swapped[::2], (3,), **strides),
    }.items():
        with pytest.raises(ValueError, match=f"{what} is not contiguous.*pass a contiguous"):
            call()
    assert ts.as_strided(swapped.reshape(2, 3).T, (3,), (1,)).tolist() == [0, 1, 2]
    ts.copy_nd(ts.zeros(3), swapped.reshape(2, 3).T, (3,), **strides)
    assert swapped.tolist() == [0, 0, 0, 3, 4, 5]
    stepped = memoryview(np.arange(6, dtype=np.float32))[::2]
    assert ts.as_strided(stepped, (3,), (1,)).tolist() == [0, 1, 2]


@each("dtype", ALL_DTYPES)
def test_a_numpy_scalar_is_the_python_number_of_its_value(dtype):
    extremes = [np.inf, -0.0, np.nan, 6e-8] if "float" in dtype else []
    for scalar in [*random((9,), dtype), *np.array(extremes, numpy_dtype(dtype))]:
        for op in (ts.copy, ts.sum):
            got, wanted = op(scalar).numpy(), op(scalar.item()).numpy()
            assert (got.dtype, repr(got)) == (wanted.dtype, repr(wanted))


def test_a_numpy_scalar_that_speaks_dlpack_is_still_a_number():
    """Those of the newest NumPy do."""

    class Scalar(np.float16):
        __dlpack__ = np.ones((), np.float16).__dlpack__
        __dlpack_device__ = np.ones(()).__dlpack_device__

    assert ts.copy(Scalar(1)).dtype == ts.float32
    assert ts.capture(lambda x: x * Scalar(3), ts.ones(1))(ts.ones(1)).tolist() == [3]


def test_a_product_with_an_np_matrix_must_say_which(device):
    t = ts.asarray([[1, 2], [3, 4]])
    matrix = t.numpy().view(np.matrix)
    for call in (lambda: matrix * t, lambda: t * matrix):
        with pytest.raises(TypeError, match=r"use @ or ts\.multiply"):
            call()
    assert (t @ matrix).tolist() == [[7, 10], [15, 22]]
    assert ts.multiply(matrix, t).tolist() == [[1, 4], [9, 16]]
