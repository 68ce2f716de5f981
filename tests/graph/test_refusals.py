"""Where a replay could not equal the call, the capture or the replay is refused with the cause."""

import itertools
import types

import numpy as np
import pytest

import tinsmith as ts
from support import each
from support.tools import imported

pytestmark = pytest.mark.devices("cpu", "cuda")


def test_rebinding_outside_state(device):
    w = first = ts.ones(2)
    holder = types.SimpleNamespace(w=w)

    def rebinds(g):
        nonlocal w
        w = w - g

    def sets_attribute(g):
        holder.w = holder.w - g

    for function, name in [(rebinds, "`w`"), (sets_attribute, "`holder.w`")]:
        with pytest.raises(RuntimeError, match=f"rebinds {name}"):
            ts.capture(function, ts.ones(2))
    assert w is holder.w is first

    state = {"w": w}
    with pytest.raises(RuntimeError, match="outlives it"):
        ts.capture(lambda g: state.update(w=state["w"] - g), ts.ones(2))

    def updates(g):
        nonlocal w
        w -= g

    step = ts.capture(updates, ts.ones(2))
    step(ts.ones(2)), step(ts.ones(2))
    assert w.tolist() == [-1, -1]


def test_garbage_is_not_taken_for_state(device):
    def leaves_a_cycle(x):
        cycle = [x + 1]
        cycle.append(cycle)
        return cycle[0] * 2

    assert ts.capture(leaves_a_cycle, ts.ones(1))(ts.ones(1)).item() == 4


def test_another_librarys_array_on_the_host(device):
    x = imported("torch").ones(2)
    for function in (lambda: ts.asarray(x) * 2, lambda: ts.multiply(x, 2)):
        with pytest.raises(RuntimeError, match="a replay would miss changes"):
            ts.capture(function)
    if device.kind == "cpu":
        step = ts.capture(lambda: ts.from_dlpack(x) * 2)
        x += 1
        assert step().tolist() == [4, 4]


def counting(*shape):
    return ts.arange(np.prod(shape), dtype=ts.float32).reshape(shape)


LAYOUTS = [
    lambda: counting(4, 6),
    lambda: counting(6, 4).T,
    lambda: counting(4, 8)[:, :6],
    lambda: counting(4, 6)[::-1, ::-1],
]


def write_after(x):
    flat = x.reshape(-1)
    x += 1
    return flat * 2


FUNCTIONS = {
    "writes to a reshape": lambda x: ts.negative(x.reshape(-1)[:3], out=x.reshape(-1)[3:6]) * 1,
    "writes to contiguous": lambda x: ts.copy(7.0, out=x.contiguous()) * 1,
    "writes after a reshape": write_after,
    "returns a reshape": lambda x: x.reshape(-1),
    "returns a part": lambda x: x[1:, ::2].T,
    "only reads": lambda x: x.reshape(-1) + x.contiguous().reshape(24),
}


@each("name", FUNCTIONS)
def test_other_strides_give_the_calls_effects_or_an_error(device, name):
    function = FUNCTIONS[name]

    def effects(call, x):
        result = call(x)
        before = result.tolist()
        result[...] = -5
        return before, x.tolist()

    for example, given in itertools.product(LAYOUTS, repeat=2):
        step, x = ts.capture(function, example()), given()
        try:
            replayed = effects(step, x)
        except ValueError as error:
            may_be_refused = example is not given and name not in ("only reads", "returns a part")
            if not may_be_refused or "capture with an example of these strides" not in str(error):
                raise
            assert x.tolist() == given().tolist()
        else:
            assert replayed == effects(function, given())
