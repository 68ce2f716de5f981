"""Arrays as people have them give the right values, or an error with the cause and the cure."""

import array
import collections
import ctypes

import ml_dtypes
import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each
from support.tools import imported
from tinsmith.bench.definitions import exact

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")

X = np.arange(6, dtype=np.float32).reshape(2, 3)
MASKED = np.ma.array(X, mask=X > 3)


def unaligned():
    values = np.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3)
    values[:] = X
    return values


def field():
    records = np.zeros((2, 3), [("flag", "u1"), ("x", "f4")])
    records["x"] = X
    return records["x"]


class Wrapper:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def assert_read_as(source, expected):
    assert_same(ts.asarray(source), expected)
    np.testing.assert_array_equal(exact(ts.negative(source)), -exact(expected))


def assert_refused(source, error, message):
    with pytest.raises(error, match=f"asarray: obj.*{message}"):
        ts.asarray(source)
    with pytest.raises(error, match=f"add: y.*{message}"):
        ts.add(1, source)


SAME_AS_X = {
    "Fortran order": lambda: np.asfortranarray(X),
    "the other byte order": lambda: X.astype(">f4"),
    "unaligned": unaligned,
    "a field": field,
    "read-only": lambda: np.frombuffer(X.tobytes(), np.float32).reshape(2, 3),
    "a subclass": lambda: X.view(np.recarray),
    "__array__": lambda: Wrapper(X),
    "memoryview": lambda: memoryview(X.tobytes()).cast("f", (2, 3)),
    "a reversed memoryview": lambda: memoryview(X[::-1].copy())[::-1],
    "big-endian ctypes": lambda: (ctypes.c_float.__ctype_be__ * 3 * 2)((0, 1, 2), (3, 4, 5)),
    "lists": X.tolist,
    "a tuple of rows": lambda: tuple(X),
    "a deque": lambda: collections.deque(X.tolist()),
    "lists of NumPy scalars": lambda: [list(row) for row in X],
}


@each("name", SAME_AS_X)
def test_matrices(device, name):
    assert_read_as(SAME_AS_X[name](), X)


def test_scalars_and_vectors(device):
    for scalar in (np.array(2, np.float32), np.float32(2), np.array(2, ">f4"), np.int8(2), 2.0):
        assert_read_as(scalar, np.array(2, np.int8 if type(scalar) is np.int8 else np.float32))
    assert_read_as(array.array("f", X.flat), X.ravel())
    assert_read_as(array.array("q", [1, -2]), np.int64([1, -2]))
    assert_same(ts.asarray(range(3)), np.arange(3))
    assert_same(ts.asarray(b"\x01\x02"), np.uint8([1, 2]))


LARGE = 2**60 + 1


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([np.uint64(LARGE), 1], "uint64", [LARGE, 1]),
        ([[np.uint64(LARGE)], [np.int8(-1)]], "int64", [[LARGE], [-1]]),
        ([-LARGE, 1.9, -1e30, np.nan], "int64", [-LARGE, 1, -(2**63), 0]),
        ([2**63 + 1, -1.0, np.inf], "uint64", [2**63 + 1, 0, 2**64 - 1]),
        ([np.uint64(2**24 + 1), 1], None, [2**24 + 1, 1]),
        ([2**70, 1], "float32", [2**70, 1]),
    ],
)
def test_a_mixed_list_keeps_its_integers_whole(device, values, dtype, expected):
    assert ts.asarray(values, dtype=dtype).tolist() == expected
    for key in (slice(None), list(range(len(values)))):
        t = ts.zeros(np.shape(expected), dtype or "int64")
        t[key] = values
        assert t.tolist() == expected


def test_a_list_of_large_integers_as_an_operand(device):
    assert ts.add(ts.ones(2, ts.uint64), [np.uint64(LARGE), 1]).tolist() == [LARGE + 1, 2]
    assert ts.add(ts.ones(2), [2**70, 1]).tolist() == [2**70, 2]
    assert ts.concat([ts.ones(1), [2**70]]).tolist() == [1, 2**70]
    with pytest.raises(OverflowError, match=f"asarray: {LARGE} is out of range for int32"):
        ts.asarray([LARGE, 1.0], dtype=ts.int32)
    assert ts.equal([2**24 + 1, 0], [np.uint64(2**24), 0]).tolist() == [False, True]
    for values in ([np.uint64(5), -1], [300, 0.5]):
        with pytest.raises(OverflowError, match="out of range for uint8"):
            ts.asarray(values, dtype=ts.uint8)


def test_strides_walk_the_memory_behind_any_wrapper(device):
    assert ts.as_strided(Wrapper(X.T), (3,), (1,), 1).tolist() == [1, 2, 3]
    assert ts.as_strided([1.0, 2, 3], (2,), (2,)).dtype == ts.float32
    swapped = Wrapper(X.astype(">f4")[:, ::2])
    with pytest.raises(ValueError, match="pass a contiguous"):
        ts.as_strided(swapped, (2,), (1,))
    with pytest.raises(ValueError, match="pass a contiguous"):
        ts.copy_nd(swapped, ts.zeros(2), (2,), src_strides=(1,), dst_strides=(1,))


@pytest.mark.parametrize("wrap", [np.array, np.float32, ts.asarray])
def test_arange_takes_any_kind_of_number(device, wrap):
    assert_same(ts.arange(wrap(0.5), 3), np.float32([0.5, 1.5, 2.5]))
    assert_same(ts.arange(wrap(2.5)), np.float32([0, 1, 2]))
    assert_same(ts.arange(np.array(0), ts.asarray(1), wrap(0.5)), np.float32([0, 0.5]))
    assert_same(ts.arange(np.array(1), ts.asarray(3)), np.int64([1, 2]))


def test_bfloat16(device):
    values = X.astype(ml_dtypes.bfloat16)
    assert_read_as(values, values)
    assert_read_as(values.byteswap().view(values.dtype.newbyteorder()), values)
    assert_read_as(values[1, 1], values[1, 1])


def test_a_mapped_file(device, tmp_path):
    (tmp_path / "x").write_bytes(b"h" + X.tobytes())
    assert_read_as(np.memmap(tmp_path / "x", np.float32, "r", offset=1, shape=(2, 3)), X)
    X.tofile(tmp_path / "x")
    read_only = np.memmap(tmp_path / "x", np.float32, "r", shape=(2, 3))
    assert_read_as(read_only, X)
    with pytest.raises(ValueError, match="out is read-only"):
        ts.negative(X, out=read_only)
    ts.negative(X, out=np.memmap(tmp_path / "x", np.float32, "r+", shape=(2, 3)))
    assert_same(np.asarray(read_only), -X)


def test_any_byte_but_zero_is_true(device):
    flags = np.tile(np.uint8([0, 2, 255, 1]), 16).view(np.bool_)
    plain = flags.view(np.uint8) != 0
    assert (ts.sum(flags).item(), ts.argmax(flags).item()) == (48, 1)
    assert_same(ts.asarray(flags).astype(ts.int32), plain.astype(np.int32))
    assert_same(ts.equal(flags, True), plain)
    assert_same(ts.logical_and(flags, np.roll(flags, 2)), plain & np.roll(plain, 2))
    assert_same(ts.logical_not(flags), ~plain)
    assert_same(ts.where(flags, 1, 0), plain.astype(np.int64))


REFUSED = {
    "masked": (MASKED, "mask would be lost.*filled"),
    "masked rows": ([[MASKED[0], MASKED[1]]], "mask would be lost.*filled"),
    "masked behind __array__": (Wrapper(MASKED), "mask would be lost.*filled"),
    "complex": (X + 1j, r"complex64.*\.real"),
    "a complex number": (1j, r"complex.*\.real"),
    "objects": (X.astype(object), "object.*cast"),
    "None among numbers": ([1, None], "object.*cast"),
    "text": (np.array(["1"]), "<U1.*cast"),
    "a NumPy string": (np.bytes_(b"12"), "bytes_.*cast"),
    "dates": (np.array([1], "M8[D]"), "datetime64"),
    "records": (np.zeros(2, [("x", "f4"), ("y", "f4")]), r"one field, such as \['x'\]"),
    "float8": (X.astype(ml_dtypes.float8_e4m3fn), "float8_e4m3fn.*cast"),
}


@each("name", REFUSED)
def test_refusals(device, name):
    source, message = REFUSED[name]
    assert_refused(source, TypeError, message)


def test_ragged_lists(device):
    assert_refused([[1], [2, 3]], ValueError, "inhomogeneous")


def test_a_masked_out_is_refused(device):
    with pytest.raises(TypeError, match="out is a masked array"):
        ts.negative(X, out=MASKED.copy())


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_pytorch(device):
    torch = imported("torch")
    x = torch.tensor(X)
    assert_read_as(x.T, X.T)
    assert_read_as(x[0].expand(2, 3), X[[0, 0]])
    assert_read_as(x[1, 1], X[1, 1])
    assert_read_as(x.bfloat16(), X.astype(ml_dtypes.bfloat16))
    assert_read_as(list(x), X)

    assert ts.as_strided(x.T, (3,), (1,)).tolist() == [0, 1, 2]
    assert ts.arange(x[0, 1] / 2, x[1, 0].int()).tolist() == [0.5, 1.5, 2.5]

    negated = (x * 1j).conj().imag
    assert_refused(negated, BufferError, "resolve_neg")
    assert_read_as(negated.resolve_neg(), -X)
    assert_refused(torch.nn.Parameter(x), BufferError, "detach")
    assert_refused([torch.nn.Parameter(x)], RuntimeError, "detach")
    assert_refused(list(x.bfloat16()), TypeError, "stack them")
    assert_refused(x * 1j, TypeError, "complex; pass its real part")
    assert_refused(x.to(torch.float8_e4m3fn), TypeError, "cast it to float32")
    assert_refused(torch.masked.masked_tensor(x, x > 3), TypeError, "mask would be lost")
    assert_refused(x.to_sparse(), BufferError, "to_dense")
    odd = torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)
    assert_refused(odd, BufferError, "not aligned.*pass a copy")
