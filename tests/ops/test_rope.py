import numpy as np
from checks import assert_right, check_rope

import tinsmith as ts
from support import LAYOUTS, each, place, random
from tinsmith.bench.references import FLOATS


@each("dtype", FLOATS)
@each("interleaved", [False, True])
@each("layout", ["bhtd", "bthd"])
def test_forms(device, dtype, interleaved, layout):
    # With vector loads, without, with features that pass through, and past a CPU block.
    for features, pairs in [(64, 32), (10, 5), (48, 16), (7, 2), (1200, 600)]:
        x = random((2, 5, 6, features), dtype)
        for table_shape, table_dtype in [((6, pairs), dtype), ((2, 9, pairs), "float32")]:
            check_rope(x, table_shape, table_dtype, interleaved=interleaved, layout=layout)


@each("memory", LAYOUTS)
@each("interleaved", [False, True])
def test_layouts_and_positions(device, memory, interleaved):
    x = random((2, 9, 3, 32))
    for positions in [None, np.array([7, 0, 7]), np.array([[1, 2, 3], [6, 5, 4]], np.int32)]:
        for table_shape in [(8, 16), (2, 8, 16), (1, 8, 8)]:
            check_rope(x, table_shape, memory=memory, positions=positions, interleaved=interleaved)


@each("interleaved", [False, True])
def test_in_place(device, interleaved):
    x, cos, sin = random((2, 5, 70, 48)), random((70, 16), seed=1), random((70, 16), seed=2)
    t = ts.asarray(x, copy=True)
    ts.rope(t, place(cos), place(sin), interleaved=interleaved, out=t)
    assert_right("rope", t, x, cos, sin, interleaved=interleaved)


def test_nothing_to_turn(device):
    assert ts.rope(ts.ones((1, 2, 0, 4)), ts.ones((0, 2)), ts.ones((0, 2))).shape == (1, 2, 0, 4)
    assert ts.rope(ts.ones((1, 1, 1, 2)), ts.ones((1, 0)), ts.ones((1, 0))).tolist() == [[[[1, 1]]]]
