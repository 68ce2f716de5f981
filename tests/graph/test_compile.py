"""ts.compile, and nested arguments and results."""

import collections
import gc
import types
import weakref

import numpy as np
import pytest

import tinsmith as ts

pytestmark = pytest.mark.devices("cpu", "cuda")

Pair = collections.namedtuple("Pair", "low high")


def counted(function):
    calls = []

    def counting(*args, **kwargs):
        calls.append(None)
        return function(*args, **kwargs)

    return ts.compile(counting), calls


def nested(x, params):
    low, high = params["bounds"]
    assert params["bias"] is None
    return {"y": [x * params["w"], None], "bounds": Pair(x - low, x + high), "x": x}


@pytest.mark.parametrize("make", [ts.capture, lambda function, *_: ts.compile(function)])
def test_tensors_may_be_nested_going_in_and_coming_out(device, make):
    def params(w):
        return {"w": ts.full(2, w), "bias": None, "bounds": Pair(ts.ones(2), ts.full(2, 2.0))}

    step, x = make(nested, ts.ones(2), params(0.0)), ts.full(2, 4.0)
    for w in (3.0, 5.0):
        result = step(x, params(w))
        assert result["x"] is x
        assert (result["y"][0].tolist(), result["y"][1]) == ([4 * w] * 2, None)
        assert result["bounds"].high.tolist() == [6, 6]


def test_a_graph_refuses_another_nesting(device):
    a, b = ts.ones(2), ts.zeros(2)
    step = ts.capture(lambda given: given["a"] - given["b"], {"a": a, "b": b})
    for arguments in [({"b": b, "a": a},), ([a, b],), (a, b), ({"a": a, "b": None},)]:
        with pytest.raises(TypeError, match="nested as its examples were"):
            step(*arguments)
    with pytest.raises(TypeError, match="nested as its examples were"):
        ts.capture(ts.add, a, b)([a, b])


def test_nesting_has_a_limit(device):
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="at most 64 deep"):
        ts.compile(len)(endless)


def test_it_captures_once_for_each_kind_of_call(device):
    scaled, calls = counted(lambda x, by=2: x * by)
    square = ts.arange(4, dtype=ts.float32).reshape(2, 2)
    kinds = [(square,), (square.T,), (square[0],), (square.astype(ts.int32),), (square, 3)]
    kinds += [(square, 0.0), (square, -0.0), (square, 0), (square, square)]
    for arguments in kinds * 2:
        wanted = arguments[0] * (*arguments, 2)[1]
        assert scaled(*arguments).numpy().tobytes() == wanted.numpy().tobytes()
    scaled(square, by=float("nan")), scaled(square, by=float("nan"))
    assert len(calls) == len(kinds) + 1


def test_a_broadcast_argument_is_used_as_it_is(device):
    row = ts.asarray(np.random.default_rng(0).normal(size=999).astype(np.float32))
    rows = ts.broadcast_to(row, (50, 999))
    total = ts.compile(ts.sum)
    with ts.profile() as profile:
        got = total(rows)
    assert {run.op for run in profile.kernels} == {"sum"}
    assert got.item() == rows.sum().item()


def test_the_graphs_that_were_used_last_are_kept(device):
    doubled, calls = counted(lambda x: x * 2)
    for size in range(2, 40):
        doubled(ts.ones(1)), doubled(ts.ones(size))
    assert len(calls) == 39
    doubled(ts.ones(39)), doubled(ts.ones(9))
    assert len(calls) == 39
    doubled(ts.ones(8))
    assert len(calls) == 40


def test_what_is_rebound_outside_is_seen(device):
    class Model:
        def __init__(self):
            self.gain, self.layers = 1.0, [types.SimpleNamespace(w=ts.ones(1))]

        @ts.compile
        def forward(self, x):
            return x * self.layers[0].w * self.gain + shift

    model, shift, x = Model(), 0.0, ts.ones(1)
    assert model.forward(x).item() == 1
    model.gain = 2.0
    assert model.forward(x).item() == 2
    shift = 10.0
    assert model.forward(x).item() == 12
    model.layers[0].w = model.layers[0].w + 1
    assert model.forward(x).item() == 14
    assert Model().forward(x).item() == 11


def test_one_inside_another_is_fused_with_it(device):
    inner = ts.compile(lambda x: x + 1)
    assert ts.capture(lambda x: inner(x) * 2, ts.ones(4)).launches == 1


def test_what_cannot_be_replayed_is_refused(device):
    x = ts.ones(2)
    with pytest.raises(RuntimeError, match=r"read a tensor's values .*ts\.compile.*ts\.where"):
        ts.compile(lambda x: x if x.sum() > 0 else -x)(x)
    with pytest.raises(RuntimeError, match="changes a list or dict"):
        ts.compile(lambda held: held.reverse())([x, x + 1])
    with pytest.raises(TypeError, match=r"must be hashable.*ndarray.*ts\.asarray"):
        ts.compile(ts.add)(x, np.ones(2))
    with pytest.raises(TypeError, match="must be callable"):
        ts.compile(3)


@pytest.mark.devices("cpu")
def test_it_keeps_no_argument_alive(device):
    array, doubled = np.ones(4, np.float32), ts.compile(lambda x: x * 2)
    owner = weakref.ref(array)
    doubled(ts.asarray(array))
    del array
    gc.collect()
    assert owner() is None
