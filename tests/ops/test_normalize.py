import numpy as np
import pytest
from checks import assert_right, check_normalize

import tinsmith as ts
from support import LAYOUTS, assert_same, each, numpy_dtype, place, random, run_op
from tinsmith import _core
from tinsmith.bench.references import FLOATS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = ["softmax", "log_softmax", "rms_norm", "layer_norm"]

# One thread to a row; a part-filled team; one SIMD-group; ragged ends; several SIMD-groups; a full
# threadgroup's registers; and slices, ragged or not. Short odd rows take no vector loads.
LENGTHS = [1, 8, 33, 384, 1001, 4096, 32768, 65544, 70001]
# Each further pipeline that a length can pick, for one op and dtype.
MORE_LENGTHS = [2, 3, 7, 16, 32, 64, 65, 128, 132, 256, 260, 1023, 1024, 2048, 2049, 4100, 8192]
MORE_LENGTHS += [16384, 16385]


@each("dtype", FLOATS)
@each("name", NAMES)
@each("length", LENGTHS)
def test_row_lengths(device, dtype, name, length):
    check_normalize(name, random((3 if length > 1000 else 37, length), dtype, scale=3))


@each("length", MORE_LENGTHS)
def test_every_team_size(device, length):
    check_normalize("softmax", random((5, length), scale=3))


@each("layout", LAYOUTS)
@each("name", NAMES)
@each("shape", [(3, 11, 33), (2, 384), (2, 65544)])
def test_layouts(device, layout, name, shape):
    check_normalize(name, random(shape), layout)


@each("dtype", ["float32", "bfloat16"])
@each("name", ["softmax", "log_softmax"])
def test_outer_axes(device, dtype, name):
    for shape, axis in [((3, 100), 0), ((4, 70, 19), 1), ((2500, 9), 0), ((33, 3), 0)]:
        check_normalize(name, random(shape, dtype, scale=3), axis=axis)


@each("dtype", FLOATS)
@each("weight_dtype", ["same", "float32"])
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((9, 384), "contiguous"), ((20, 33), "transposed"), ((2, 65544), "padded")],
)
def test_weight_and_bias(device, dtype, weight_dtype, shape, layout):
    x = random(shape, dtype)
    weight, bias = (
        random(shape[-1:], dtype if weight_dtype == "same" else "float32", seed) for seed in (1, 2)
    )
    got = run_op(ts.layer_norm, [x, weight, bias], layout, eps=0.1)
    assert_right("layer_norm", got, x, weight, bias, eps=0.1)
    got = ts.layer_norm(place(x, layout), bias=place(bias, "stepped"))
    assert_right("layer_norm", got, x, bias=bias)
    assert_right("rms_norm", ts.rms_norm(place(x, layout), place(weight, "offset")), x, weight)


@each("dtype", ["float32", "bfloat16"])
@each("length", [515, 66003])
def test_ragged_rows_start_at_every_alignment(device, dtype, length):
    """Nine long rows are also enough for Apple's limits to give each to one threadgroup."""
    x, weight, bias = random((9, length), dtype), random(length, dtype, 1), random(length, dtype, 2)
    assert_right("layer_norm", run_op(ts.layer_norm, [x, weight, bias], "offset"), x, weight, bias)
    t = place(x)
    assert_right("softmax", ts.softmax(t, out=t), x)
    assert_right("softmax", run_op(ts.softmax, [x], "offset", "contiguous"), x)


@pytest.mark.large
@each("dtype, weight_dtype", [("float32",) * 2, ("bfloat16",) * 2, ("float16", "float32")])
@pytest.mark.devices("cpu", "cuda", "cuda-apple")
@each("shape", [(8200, 515), (70, 66003)])
def test_many_ragged_rows_share_copies_of_the_weights(device, dtype, weight_dtype, shape):
    x, weight, bias = random(shape, dtype), *(random(shape[1], weight_dtype, i) for i in (1, 2))
    assert_right("layer_norm", run_op(ts.layer_norm, [x, weight, bias], "offset"), x, weight, bias)


@pytest.mark.large
@pytest.mark.devices("cpu", "cuda")
@each("dtype", ["float32", "bfloat16"])
@each("name", NAMES)
@each("length", [20001, 50257, 151936, 600000])
def test_rows_that_span_threadgroups(device, dtype, name, length):
    """In a graph too, whose tensors move. The last row of a norm must be measured twice."""
    x = random((5, length), dtype, scale=3)
    x[-1] *= x.dtype.type(1e30 if "norm" in name else 1)
    step = ts.capture(getattr(ts, name), ts.empty(x.shape, dtype))
    first, second = (step(ts.asarray(x, copy=True)) for _ in range(2))
    assert_right(name, first, x)
    assert_same(second, getattr(ts, name)(ts.asarray(x, copy=True)).numpy())


def test_a_cluster_compiles_for_cuda(request):
    if not request.config.getoption("nvrtc"):
        pytest.skip("this needs --nvrtc")
    entry = "normalize_rows<LayerNorm, half, half, 8, 8, 1280, true, int32_t, 256>"
    for architecture in (90, 120):
        code = _core.compile_for_cuda(_core.shader_source("normalize.metal"), entry, architecture)
        assert code.startswith(b"\x7fELF")


@each("name", ["softmax", "log_softmax"])
@each("length", [8, 33, 1001, 4096, 50257])
def test_infinities_and_nan(device, name, length):
    x = random((9, length))
    x[0] = -np.inf
    x[1, :-1] = -np.inf
    x[2, 1:] = -np.inf
    x[3, -1], x[4, 0] = np.nan, np.inf
    x[5] = np.finfo(np.float32).min
    x[6] += 1e4
    check_normalize(name, x)
    check_normalize(name, x.T[:4096], axis=0)


@each("length", [33, 4096, 50257])
def test_layer_norm_far_from_zero(device, length):
    x = random((3, length)) + np.float32(1e5)
    x[1] = 12345.678
    check_normalize("layer_norm", x)


@each("name", ["rms_norm", "layer_norm"])
def test_norms_pass_nan_on(device, name):
    x = random((3, 384))
    x[1, 5] = np.nan
    check_normalize(name, x)


@each("name", NAMES)
def test_in_place(device, name):
    for length in (384, 65544):
        x = random((3, length))
        for step in (1, -1):
            t = ts.asarray(x, copy=True)
            assert_right(name, getattr(ts, name)(t, out=t[::step]), x)


@pytest.mark.simulated(dtype=["float32"])
@each("dtype", FLOATS)
def test_a_row_does_not_depend_on_its_batch(device, dtype):
    x = place(random((70, 384), dtype))
    assert_same(ts.softmax(x[17]), ts.softmax(x).numpy()[17])


def test_empty_and_scalar(device):
    for name in NAMES:
        assert getattr(ts, name)(ts.zeros((0, 4))).shape == (0, 4)
        assert getattr(ts, name)(ts.zeros((4, 0))).shape == (4, 0)
    assert_same(ts.softmax(ts.asarray(3.0)), np.array(1, numpy_dtype("float32")))
