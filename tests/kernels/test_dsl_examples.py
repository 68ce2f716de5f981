"""The kernels of examples/python_kernels.py."""

import numpy as np
import pytest

import python_kernels as examples
import tinsmith as ts
from support import assert_close, place, random
from tinsmith._lint import lint
from tinsmith.bench.definitions import exact

pytestmark = pytest.mark.usefixtures("portable_python_kernels")
everywhere = pytest.mark.devices("cpu", "sim", "cuda", "metal")


@everywhere
def test_the_examples_check_themselves(device, capsys):
    examples.check()
    assert "agree with NumPy" in capsys.readouterr().out


@everywhere
@pytest.mark.parametrize(
    ("dtype", "width", "layout"),
    [
        pytest.param("bfloat16", 2040, "padded", id="aligned"),
        pytest.param("float16", 1025, "reversed", id="ragged"),
        pytest.param("float32", 32769, "contiguous", id="past the registers"),
    ],
)
def test_softmax(device, dtype, width, layout):
    x = random((4, width), dtype, scale=3)
    x[1], x[2, 5], x[3, :-1] = -np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        expected = examples.softmax_in_numpy(exact(x))
    assert_close(examples.softmax(place(x, layout)), expected, steps=32)


def test_the_examples_pass_the_lint():
    x = ts.empty((8, 64), ts.bfloat16, device="meta")
    cube = ts.empty((2, 3, 4), ts.int8, device="meta")
    for source in (
        examples.padded_copy.source(x, x.T),
        examples.strided_copy.source(cube, cube.T, 3),
        examples.softmax_rows.source(x, x[:, 1:], threads=32, items=16),
        examples.softmax_long_rows.source(x, x),
    ):
        assert lint(source) == []
