"""What a user of PyTorch would write works, or the error names our spelling."""

import contextlib
import operator
import re

import pytest

import tinsmith as ts
from support import each

HABITS = {
    "ts.softmax(t, dim=1)": "write axis= for dim=",
    "t.sum(dim=1, keepdim=True)": "axis= for dim= and keepdims= for keepdim=",
    "t.sum(1, True)": "keepdims=True",
    "t.squeeze(dim=0)": "axis= for dim=",
    "t.view(-1)": "t.reshape",
    "t.view(3, 2)": "t.reshape",
    "t.to(ts.float16)": "t.astype(dtype)",
    "t.to(dtype='float16')": "t.astype(dtype)",
    "ts.max(t, t)": "ts.maximum",
    "ts.layer_norm(t, (3,), t[0], t[0])": "no normalized_shape",
    "ts.attention(t, t, t, is_causal=True)": "causal= for is_causal=",
    "ts.zeros(2, 3)": "ts.zeros((2, 3))",
    "t.float()": "t.astype(ts.float32)",
    "t.numel()": "t.size",
}


@each("call", HABITS)
def test_the_error_names_our_spelling(call):
    with pytest.raises((TypeError, ValueError, AttributeError), match=re.escape(HABITS[call])):
        eval(call, {"ts": ts, "t": ts.ones((2, 3))})


def test_what_is_missing_is_not_listed():
    assert not hasattr(ts.ones(1), "numel")
    assert "numel" not in dir(ts.ones(1))


@pytest.mark.devices("cpu", "sim", "cuda")
def test_torch_asarray_is_right_or_raises(device, torch):
    with contextlib.suppress(BufferError, RuntimeError):
        assert torch.asarray(ts.arange(4).reshape(2, 2)).tolist() == [[0, 1], [2, 3]]
    assert torch.from_dlpack(ts.arange(2)).tolist() == [0, 1]


@pytest.mark.devices("cpu", "sim", "cuda")
@each("name", ["iadd", "isub", "imul", "itruediv"])
def test_an_in_place_operator_updates_pytorchs_tensor(device, torch, name):
    x = torch.full((2,), 6.0, device="cuda" if device.kind == "cuda" else "cpu")
    assert getattr(operator, name)(x, ts.asarray([2.0, 3.0])) is x
    assert x.tolist() == [getattr(operator, name)(6.0, by) for by in (2, 3)]
    assert isinstance(x + ts.ones(2), ts.Tensor)
