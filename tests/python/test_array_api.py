"""The array API standard's views, indexing and questions, and a library that rests on them."""

import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each, place
from support.tools import imported

X = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
MASK = np.arange(12).reshape(3, 4) % 3 == 0
pytestmark = pytest.mark.devices("cpu", "cuda")

CALLS = {
    "flip": lambda xp, x: xp.flip(x, axis=(0, -1)),
    "moveaxis": lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)),
    "expand_dims": lambda xp, x: xp.expand_dims(x, axis=(1, -1)),
    "reshape": lambda xp, x: xp.reshape(xp.matrix_transpose(x), (6, -1)),
    "unstack": lambda xp, x: xp.unstack(x, axis=2)[3],
    "meshgrid": lambda xp, x: xp.meshgrid(x[0, 0, 0], x[0, 0, :, 0], x[:, 0, 0, 0])[0],
    "broadcast_arrays": lambda xp, x: xp.broadcast_arrays(x[0, :, :1], x)[0],
    "eye": lambda xp, x: xp.eye(3, 5, k=-1, dtype=x.dtype),
    "eye past its corner": lambda xp, x: xp.eye(3, 5, k=7, dtype=x.dtype),
    "linspace": lambda xp, x: xp.linspace(-1, 2, 7, dtype=x.dtype, endpoint=False),
    "full_like": lambda xp, x: xp.full_like(x, fill_value=2),
    "sum in a dtype": lambda xp, x: xp.sum(x, axis=(1, 2, 3), dtype=xp.int8),
    "operators": lambda xp, x: (~xp.astype(x**2 // 3 % 7, xp.int16) << 2 ^ 5) >> 1,
    "std": lambda _, x: np.std(x[:, 0, 0, 0], ddof=1) // 1,
}

KEYS = [
    (slice(None), MASK),
    (..., MASK, 2),
    (1, slice(None), [0, -1], [[1], [2]]),
    ([1, 0], slice(None), [3, 2]),
    ([1], None, slice(1, None), ..., [4, 0]),
    (slice(None), MASK, [0, 1, 2, 3]),
    (np.array([False, True]), ..., np.array(2)),
    (True, 0),
    (..., False),
    (X > 100,),
    ([], [], 1),
]


@each("name", CALLS)
def test_as_in_numpy(device, name):
    assert_same(CALLS[name](ts, place(X)), CALLS[name](np, X))


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@each("layout", ["contiguous", "transposed"])
def test_indexing(device, key, layout):
    on_device = tuple(place(item) if isinstance(item, np.ndarray) else item for item in key)
    assert_same(place(X, layout)[key], X[key])
    for value in (-1.0, -X[key]):
        t, expected = place(X, layout), X.copy()
        t[on_device] = expected[key] = value
        assert_same(t, expected)


def test_a_bad_index_among_several_writes_nothing(device):
    t = ts.zeros((3, 4))
    with pytest.raises(IndexError):  # noqa: PT012
        t[ts.asarray([0]), ts.asarray([4])] = 1
        ts.synchronize()
    for key in (MASK.T, ([0, 1], [0, 1, 2]), [0.5]):
        with pytest.raises(IndexError):
            ts.zeros((3, 4))[key]


def test_one_value_goes_through_a_mask_in_a_capture(device):
    def cap(x):
        x[x > 3] = 3

    t = place(X)
    ts.capture(cap, t)(t)
    assert_same(t, np.minimum(X, 3))


def test_views_and_copies(device):
    t = ts.zeros((2, 3))
    ts.reshape(t, (6,), copy=False)[0] = 1
    ts.reshape(t, (6,), copy=True)[1] = 1
    assert t.sum().item() == 1
    with pytest.raises(ValueError, match="copy=False"):
        ts.reshape(t.T, (6,), copy=False)
    assert ts.astype(t, ts.float32, copy=False) is t


def test_questions(device):
    assert ts.zeros(1).__array_namespace__(api_version="2025.12") is ts
    assert ts.__array_namespace_info__().default_device() == device
    assert ts.finfo(ts.bfloat16)[:3] == (16, 2**-7, 3.3895313892515355e38)
    assert ts.iinfo(ts.zeros(1, ts.int8)).min == -128
    assert ts.isdtype(ts.uint8, ("bool", "integral"))
    assert ts.result_type(ts.int8, 2.0) == ts.result_type(ts.float16, ts.bfloat16) == ts.float32
    assert [ts.can_cast(ts.uint8, to) for to in (ts.int16, ts.int8, ts.float32)] == [
        True,
        False,
        False,
    ]


def test_einops(device):
    einops = imported("einops.array_api")
    for call in (
        lambda x: einops.rearrange(x, "b c (h p) w -> b (h w) (p c)", p=2),
        lambda x: einops.reduce(x, "b c h w -> c", "max"),
        lambda x: einops.repeat(x, "b c h w -> b c (h 2) w"),
        lambda x: einops.pack([x, x[:, 0]], "b * h w")[0],
    ):
        assert_same(call(place(X)), call(X))


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("shape", "mask_shape"), [((0, 1), (0, 0)), ((3, 4), (0,)), ((3, 4, 2), (3, 0))]
)
def test_a_mask_may_have_an_empty_axis(device, shape, mask_shape):
    x, mask = ts.ones(shape), ts.zeros(mask_shape, ts.bool)
    assert x[mask].shape == (0, *shape[len(mask_shape) :])
    x[mask] = 5
    assert ts.all(x == 1).item()
    with pytest.raises(IndexError, match="a mask of shape"):
        x[ts.zeros((7, 0), ts.bool)]
