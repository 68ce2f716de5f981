"""Making tensors, their views, and the Python protocols."""

import copy
import inspect
import itertools
import pickle

import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each, place, random
from support.variants import is_simulated
from tinsmith.bench.references import ALL_DTYPES

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")


def test_properties(device):
    t = ts.zeros((2, 3), ts.float16).T
    assert (t.shape, t.strides, t.ndim, t.size, t.nbytes) == ((3, 2), (1, 3), 2, 6, 12)
    assert t.device is device
    assert t.dtype is ts.float16
    assert not t.is_contiguous()
    assert t.T.contiguous().is_contiguous()


@each("dtype", ALL_DTYPES)
def test_dtypes_equal_numpys(dtype):
    ours, theirs = getattr(ts, dtype), random((1,), dtype).dtype
    assert ours == theirs == ours == dtype
    assert ours == theirs.type
    assert np.dtype(ours) == theirs
    assert ours != "complex64"
    assert ts.empty(1, theirs, device="meta").dtype is ours is pickle.loads(pickle.dumps(ours))


@pytest.mark.devices("cpu", "cuda")
def test_default_dtypes(device):
    made = {
        ts.float32: [
            ts.zeros(1),
            ts.empty(1),
            ts.asarray([1, 2.5]),
            ts.asarray(1.5),
            ts.full(1, 2.0),
            ts.arange(3.0),
            ts.zeros(1, float),
            ts.asarray([]),
            ts.arange(3) / 2,
            ts.arange(3) * 0.5,
            ts.exp([1]),
            ts.softmax([1, 2]),
        ],
        ts.float64: [ts.asarray(np.zeros(1)), ts.asarray(np.float64(1))],
        ts.float16: [
            ts.ones(1, ts.float16) * np.float64(2),
            ts.arange(2) + ts.ones(2, "float16"),
            ts.add(ts.ones(2, "float16"), [1.5, 2]),
            ts.concat([ts.ones(1, "float16"), [2.0]]),
        ],
        ts.int64: [ts.asarray([1]), ts.arange(3), ts.full(1, 2), ts.asarray([True]) + 1],
        ts.int8: [ts.ones(1, ts.int8) + np.int64(1), ts.ones(1, ts.int8) * ts.asarray([True])],
        ts.uint64: [ts.asarray([2**64 - 1, 1]), ts.ones(2, ts.uint8).sum()],
        ts.bool: [ts.asarray([True]), ts.full(1, False)],
    }
    for dtype, tensors in made.items():
        assert [t.dtype for t in tensors] == [dtype] * len(tensors)


def test_creation(device):
    assert ts.full((2, 2), [1, 2], ts.int8).tolist() == [[1, 2], [1, 2]]
    assert ts.asarray([2**64 - 1, 1]).tolist() == [2**64 - 1, 1]
    assert ts.asarray([0.1], dtype=ts.float64).item() == 0.1
    assert ts.full(1, 2**63).item() == ts.asarray([2**70], dtype=ts.float32).item() / 128 == 2**63
    for bounds in [
        (0, 365 * 10**14 + 1, 10**14),
        (np.uint32(5), 0, -1),
        (np.int8(-100), np.int8(100)),
    ]:
        assert ts.arange(*bounds).tolist() == list(range(*bounds))
    assert ts.arange(2**63 - 1, 2**63 + 1, dtype=ts.uint64).tolist() == [2**63 - 1, 2**63]
    assert ts.asarray([2**70, 0.5]).tolist() == [2.0**70, 0.5]
    for arguments in [(5,), (2, 9, 3), (5, 0, -2), (3, 1), (0.5, 2, 0.25), (2**60, 2**60 + 3)]:
        assert ts.arange(*arguments).tolist() == np.arange(*arguments).tolist()


S = np.s_
KEYS = [
    S[1],
    S[-1, 2],
    S[1:, ::-2, None],
    S[..., 0],
    S[None, ..., None],
    S[5:2],
    S[::-1, :, 10**30 :],
    S[()],
    S[np.int8(1), np.int64(2)],
    S[[2, 0]],
    S[:, [[1], [-1]]],
    S[..., np.array([4, 0]), None],
    S[1, [0, 2]],
    S[1, :, [0, 2]],
    S[None, 1:, [0, 2], 3],
    S[[1, 2], ..., 0],
    S[np.array(1)],
    S[[]],
]


@each("key", KEYS)
def test_indexing(device, key):
    x = random((3, 4, 5))
    t = ts.asarray(x, copy=True)
    assert_same(t[key], x[key])
    for value in (7, random(x[key].shape, "float64"), place(random(x[key].shape[-1:], "int16"))):
        t[key] = value
        x[key] = value
        assert_same(t, x)


@each("key", [3, -4, 10**30, (0, 0, 0), (..., ...), 1.5, "a", ([0], [2]), np.array([True] * 2)])
def test_bad_keys(device, key):
    with pytest.raises(IndexError):
        ts.zeros((3, 2))[key]


def test_views_share_memory(device):
    t = ts.zeros((2, 3))
    for count, view in enumerate([t.T, t[::-1], t.reshape(-1), t.unsqueeze(1).squeeze(1), t.mT], 1):
        view += 1
        assert t.tolist() == [[count] * 3] * 2
    assert t.to(device) is t.contiguous() is t.astype(t.dtype, copy=False) is ts.asarray(t) is t
    for other in (t.astype(t.dtype), ts.asarray(t, copy=True), copy.copy(t), copy.deepcopy(t)):
        other[...] = 0
    assert t.min().item() == 5


@pytest.mark.devices("cpu")
def test_reshape_is_a_view_exactly_where_numpys_is(device):
    base = random((4, 6, 2))
    views = [
        base.transpose(axes)[key]
        for axes in itertools.permutations(range(3))
        for key in (S[:], S[::2], S[:, ::-1], S[:, None, :, :1])
    ]
    for x in [*views, np.broadcast_to(base[0, 0], (3, 4, 2))]:
        for shape in [(-1,), (2, -1), (-1, 2), (2, 1, -1, 2), (1, -1, x.shape[-1])]:
            if x.size % abs(np.prod(shape)) == 0:
                ours, theirs = ts.asarray(x).reshape(shape).numpy(), x.reshape(shape)
                assert_same(ours, theirs)
                assert np.shares_memory(ours, base) == np.shares_memory(theirs, base)


def test_view_as_another_dtype(device):
    assert ts.asarray([0x3F80], dtype=ts.uint16).view(ts.bfloat16).item() == 1
    x = random((3, 8), "uint8")
    assert_same(ts.asarray(x).view("int32"), x.view(np.int32))
    assert_same(ts.asarray(x).view("int64").view("int16"), x.view(np.int16))
    for view in (ts.asarray(x).T, ts.asarray(x)[:, :6], ts.asarray(x)[:, 1:5]):
        with pytest.raises(ValueError, match="view"):
            view.view("int32")


def test_as_strided_stays_in_its_buffer(device):
    t = ts.arange(10)[4:6]
    assert ts.as_strided(t, (2, 2), (-4, 5)).tolist() == [[4, 9], [0, 5]]
    for shape, strides, offset in [
        ((7,), (1,), 0),
        ((1,), (1,), -5),
        ((2,), (-5,), 0),
        ((3,), (2**62,), 0),
        ((1,), (1,), 2**63 - 1),
        ((2,), (1, 1), 0),
    ]:
        with pytest.raises(ValueError, match="strides"):
            ts.as_strided(t, shape, strides, offset)


def test_operators(device):
    x, y = random((3, 3)), random((3, 3), seed=1)
    expressions = ["a + b", "a - b", "a * b", "a < b", "a >= b", "a == b", "a != b", "-a - abs(b)"]
    # Which op an operator stands for is the same on every device.
    for expression in expressions[: 1 if is_simulated(device.kind) else None]:
        expected = eval(expression, {"a": x, "b": y})
        for a, b in [(place(x), place(y)), (place(x), y), (x, place(y))]:
            result = eval(expression, {"a": a, "b": b})
            assert result.device is device
            assert_same(result, expected)
    t = ts.asarray([[1.0, 2], [3, 4]])
    assert (np.float32(12) / t).tolist() == [[12, 6], [4, 3]]
    assert ([1, 1] @ t).tolist() == [4, 6]
    assert (t == None) is False  # noqa: E711
    with pytest.raises(TypeError):
        t + "a"


def test_python_numbers(device):
    t = ts.arange(3)
    assert (len(t), [int(item) for item in t]) == (3, [0, 1, 2])
    assert (float(t[1]), bool(t[0]), "abc"[t[2]]) == (1, False, "c")
    assert (2 in t[None], 3 in t[None]) == (True, False)
    assert f"{t.mean():.2f}" == "1.00"
    with pytest.raises(ValueError, match="one element"):
        bool(t)


def test_repr(device):
    assert repr(ts.asarray([[1, 2], [3, 4]], dtype=ts.bfloat16)) == (
        f"Tensor([[1., 2.],\n        [3., 4.]], dtype=bfloat16, device='{device}')"
    )
    assert repr(ts.arange(5000)) == (
        "Tensor([   0,    1,    2, ..., 4997, 4998, 4999], "
        f"shape=(5000,), dtype=int64, device='{device}')"
    )
    assert repr(ts.empty(2, device="meta")) == "Tensor(shape=(2,), dtype=float32, device='meta')"


def test_repr_reads_only_the_corners(device):
    x = np.arange(9 * 5 * 40).reshape(9, 5, 40)
    assert np.array2string(x, separator=", ", prefix="Tensor(") in repr(ts.asarray(x))
    assert "[1., 1., 1., ..., 1., 1., 1.]]" in repr(ts.broadcast_to(ts.ones(()), (2**29, 2**29)))


def test_small_courtesies_of_numpy(device):
    t = ts.asarray([1, -2])
    copied = +t
    t[0] = 5
    assert copied.tolist() == [1, -2]
    assert (5 in t, 1 in t, None in t) == (True, False, False)
    assert ts.zeros((0, 4))[:, ::2].view(ts.uint8).shape == (0, 8)
    assert ts.arange(np.True_).dtype == ts.int64


@each("dtype", ["bool", "int16", "bfloat16", "float64"])
@each("shape", [(), (0, 2), (3, 4)])
def test_pickling(device, dtype, shape):
    x = random(shape, dtype)
    restored = pickle.loads(pickle.dumps(place(x, "transposed")))
    assert (restored.device, restored.readonly) == (device, False)
    assert_same(restored, x)


# Format 1, as it was first written: float16 [[1, 2, 3]], from a device that no machine has.
STORED = (
    b"\x80\x04ctinsmith._pickling\nrestore\n(K\x01\x8c\x07float16K\x01K\x03\x86"
    b"\x8c\x08cuda:999C\x06\x00<\x00@\x00BtR."
)


def test_a_stored_pickle_opens_without_its_device():
    with pytest.warns(RuntimeWarning, match="cuda:999"):
        t = pickle.loads(STORED)
    assert (t.tolist(), t.dtype, t.device) == ([[1, 2, 3]], ts.float16, ts.default_device())
    with pytest.raises(ValueError, match="upgrade"):
        pickle.loads(STORED.replace(b"(K\x01", b"(K\x02"))


@pytest.mark.parametrize("data", [None, b"", b"1234567", b"123456789"])
def test_a_pickle_without_all_its_data_is_refused(data):
    restore, (*fields, _) = ts.zeros(2, device="cpu").__reduce__()
    with pytest.raises(ValueError, match="damaged"):
        restore(*fields, data)


def test_ops_look_like_functions():
    assert list(inspect.signature(ts.softmax).parameters) == ["x", "axis", "out"]
    assert pickle.loads(pickle.dumps(ts.softmax)) is ts.softmax
    assert all(getattr(ts, name).__doc__ for name in ts.__all__ if name != "newaxis")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((), {}, "missing 1 required positional argument: 'x'"),
        ((1.0, 0, None), {}, "takes from 1 to 2 positional arguments but 3"),
        ((1.0, 0), {"axis": 0}, "multiple values for argument 'axis'"),
        ((1.0,), {"along": 0}, "unexpected keyword argument 'along'"),
        ((1.0,), {"\ud800": 0}, "unexpected keyword argument"),
    ],
)
def test_a_call_that_does_not_fit_gets_pythons_own_error(arguments, options, message):
    with pytest.raises(TypeError, match=message):
        ts.softmax(*arguments, **options)
    assert ts.softmax(out=None, axis=0, x=1.0).item() == 1
