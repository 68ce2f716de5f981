"""The Core ML layer and ts_metal_texture_matmul, on the doubles of Core ML and Metal."""

import ctypes
import gc

import numpy as np
import pytest

import tinsmith as ts
from backends.metal.controls import double
from backends.metal.coreml.driver import (
    TEXTURE_2D,
    TEXTURE_3D,
    USAGE_READ,
    USAGE_UNKNOWN,
    USAGE_WRITE,
    CommandBuffer,
    Layer,
    LayerError,
    MultiArray,
    Texture,
    bridged,
    call,
)
from support import Placed, assert_close, each, random
from support.textures import assert_texels_hold_product, to_texels
from tinsmith.bench.definitions import exact

TS_OK, TS_ERROR_TYPE, TS_ERROR_VALUE, TS_ERROR_RUNTIME = 0, 1, 2, 11

# (images, channels, m, k, n)
SIZES = [
    (1, 6, 1, 27, 301),  # one row, longer than a threadgroup
    (1, 37, 1, 5, 3),  # one short row, so that a threadgroup spans slices
    (3, 5, 11, 7, 45),  # a batch, with padding inside the texture and edges on two axes
    (1, 1, 1, 1, 1),
]


@pytest.fixture(autouse=True)
def on_cpu():
    """An MLMultiArray is the host's memory."""
    before = ts.default_device()
    ts.set_default_device("cpu")
    yield
    ts.set_default_device(before)


def operands(sizes, dtypes):
    """a, b, and an output that is all NaN."""
    *batch, m, k, n = sizes
    a, b = random((*batch, m, k), dtypes[0]), random((*batch, k, n), dtypes[1], seed=1)
    return a, b, np.full((*batch, m, n), np.nan, dtypes[2])


def textures_of(a, b, out, stored=4, **options):
    inputs = [Texture(to_texels(each)[..., :stored], **options) for each in (a, b)]
    return [*inputs, Texture(to_texels(out)[..., :stored], **({"usage": USAGE_WRITE} | options))]


def run_on_gpu(a, b, out, queries=(), **options):
    """The output's texels, once the layer was asked about shapes. The operands' padding is NaN."""
    layer, commands = Layer(), CommandBuffer()
    *inputs, output = textures_of(a, b, out, **options)
    for shapes in queries:
        layer.output_shapes(shapes)
    if not queries:
        assert layer.output_shapes([(1, *a.shape), (1, *b.shape)]) == [(1, *out.shape)]
    commits = double["commits"]
    layer.encode(commands, inputs, [output])
    assert double["commits"] == commits
    assert np.isnan(output.texels).all()
    commands.run()
    return output.texels.copy()


def check_on_gpu(sizes, dtypes, **options):
    a, b, out = operands(sizes, dtypes)
    assert_texels_hold_product(run_on_gpu(a, b, out, **options), a, b)


@each("dtype", ["float16", "float32"])
@each("sizes", SIZES)
def test_the_gpu_method(sizes, dtype):
    check_on_gpu(sizes, [dtype] * 3)


def test_a_query_about_unknown_sizes_leaves_the_padding_zero():
    queries = [(0, 0, 0)] * 2, [(6, 1, 3), (6, 3, 5)], [(0, 0, 0)] * 2
    check_on_gpu((1, 6, 1, 3, 5), ["float32"] * 3, queries=queries)


def test_a_query_about_fewer_channels_loses_none():
    a, b, out = operands((1, 6, 1, 3, 5), ["float32"] * 3)
    texels = run_on_gpu(a, b, out, [[(channels, 1, 3), (channels, 3, 5)] for channels in (6, 5)])
    np.testing.assert_array_equal(texels[1, ..., :2], run_on_gpu(a, b, out)[1, ..., :2])


@each("dtypes", [("float16", "float32", "float16"), ("float16", "float16", "float32")])
def test_textures_of_mixed_precision(dtypes):
    check_on_gpu(SIZES[2], dtypes)


@each("dtype", ["float16", "float32"])
@each(("channels", "stored"), [(1, 1), (2, 2), (1, 4), (3, 4), (4, 4)])
def test_plain_2d_textures(channels, stored, dtype):
    check_on_gpu((1, channels, 3, 5, 37), [dtype] * 3, stored=stored, kind=TEXTURE_2D)


def test_textures_of_unknown_usage():
    check_on_gpu(SIZES[1], ["float16"] * 3, usage=USAGE_UNKNOWN)


@each(
    ("sizes", "limit", "threadgroup"),
    [
        (SIZES[0], 1024, (256, 1, 1)),
        (SIZES[0], 100, (96, 1, 1)),
        (SIZES[0], 32, (32, 1, 1)),
        ((1, 22, 1, 3, 70), 1024, (96, 1, 2)),
        (SIZES[1], 1024, (4, 1, 10)),
        (SIZES[1], 16, (4, 1, 4)),
        (SIZES[2], 1024, (32, 8, 1)),
        (SIZES[2], 96, (32, 3, 1)),
    ],
)
def test_the_threadgroup_fits_the_pipeline_and_the_grid(sizes, limit, threadgroup):
    double["pipeline threads"] = limit
    try:
        check_on_gpu(sizes, ["float32"] * 3)
    finally:
        double["pipeline threads"] = 0
    assert tuple(double[f"threadgroup {x}"] for x in ("width", "height", "depth")) == threadgroup


def run_on_cpu(a, b, out, layout="contiguous"):
    *inputs, output = (Placed(each[None], layout) for each in (a, b, out))
    Layer().evaluate([MultiArray(each) for each in inputs], [MultiArray(output, moves=True)])
    for placed, given in zip(inputs, (a, b), strict=True):
        assert placed.read().tobytes() == given.tobytes()
    return output.read()[0]


def check_on_cpu(sizes, dtypes, layout):
    a, b, out = operands(sizes, dtypes)
    left, right = exact(a), exact(b)
    assert_close(run_on_cpu(a, b, out, layout), left @ right, scale=abs(left) @ abs(right))


@each("layout", ["contiguous", "padded", "stepped", "transposed"])
@each("dtype", ["float16", "float32", "float64"])
def test_the_cpu_method(dtype, layout):
    for sizes in SIZES:
        check_on_cpu(sizes, [dtype] * 3, layout)


@each("bits", [(16, 16, 64), (16, 16, 32), (64, 32, 16)])
def test_arrays_of_mixed_precision(bits):
    check_on_cpu(SIZES[2], [f"float{width}" for width in bits], "padded")


def test_both_methods_sum_halves_in_float32():
    """A float16 sum of ones would stop at 2048."""
    a, b, out = operands((1, 4, 1, 3000, 1), ["float16"] * 3)
    a[...] = b[...] = 1
    assert (run_on_gpu(a, b, out) == 3000).all()
    assert (run_on_cpu(a, b, out) == 3000).all()


@each(
    "shapes",
    [
        [(2, 3, 5, 1, 7), (2, 3, 5, 7, 9), (2, 3, 5, 1, 9)],
        [(5, 2, 7), (5, 7, 9), (5, 2, 9)],
        [(2, 7), (7, 9), (2, 9)],
        [(0, 0, 0, 0, 0)] * 3,
    ],
)
def test_the_shape_rule(shapes):
    assert Layer().output_shapes(shapes[:2]) == shapes[2:]


@each(
    ("shapes", "message"),
    [
        ([(1, 1, 5, 1, 7), (1, 1, 5, 8, 9)], r"\(1, 1, 5, 8, 9\), but a's 7 columns must match"),
        ([(1, 1, 5, 1, 7), (1, 1, 6, 7, 9)], "last two sizes must be equal"),
        ([(1, 1, 5, 1, 7), (1, 2, 5, 7, 9)], "last two sizes must be equal"),
        ([(5, 1, 7), (1, 1, 5, 7, 9)], "same number of axes"),
        ([(7,), (7,)], "same number of axes"),
        ([(5, -1, 7), (5, 7, 9)], "negative"),
        ([(5, 1, 7)], "inputs is 1, but must be 2"),
    ],
)
def test_shapes_that_do_not_fit(shapes, message):
    with pytest.raises(LayerError, match=f"^TinsmithMatmul: .*{message}"):
        Layer().output_shapes(shapes)


def test_it_takes_no_weights():
    layer = Layer()
    layer.set_weights([])
    with pytest.raises(LayerError, match="weights is 1, but must be 0"):
        layer.set_weights([0])
    assert not call("coreml_accepts_weights", layer, bridged([0]), returns=ctypes.c_bool)


def test_arrays_that_do_not_fit():
    def placed(*shape, dtype="float32"):
        return Placed(random(shape, dtype), "padded")

    out = placed(5, 2, 9, dtype="float64")
    before = out.read()
    a, b, output = MultiArray(placed(5, 2, 7)), MultiArray(placed(5, 7, 9)), MultiArray(out)
    for inputs, outputs, message in [
        ([a, a], [output], "columns must match"),
        ([MultiArray(placed(5, 1, 7)), b], [output], r"out has shape \(5, 2, 9\), but must have"),
        ([a, MultiArray(placed(5, 7, 9, dtype="int32"))], [output], "DataType is 131104"),
        ([a, b], [MultiArray(out, size=64)], "leave the buffer"),
        ([a], [output], "inputs is 1"),
        ([a, b], [], "outputs is 0"),
    ]:
        with pytest.raises(LayerError, match=message):
            Layer().evaluate(inputs, outputs)
    assert (out.read() == before).all()


def texture_matmul(commands, a, b, out, channels=0):
    status = call("ts_metal_texture_matmul", commands, a, b, out, channels, returns=ctypes.c_int)
    return status, call("ts_last_error", returns=ctypes.c_char_p).decode() if status else ""


def test_products_follow_one_another_in_a_command_buffer():
    a, b, out = operands((2, 8, 1, 6, 6), ["float32"] * 3)
    left, right, last = textures_of(a, b, out)
    middle = Texture(last.texels, usage=USAGE_READ | USAGE_WRITE)
    commands = CommandBuffer()
    assert texture_matmul(commands, left, right, middle) == (TS_OK, "")
    assert texture_matmul(commands, middle, right, last) == (TS_OK, "")
    commands.run()
    assert_texels_hold_product(middle.texels, a, b)
    assert_texels_hold_product(last.texels, middle.texels.transpose(0, 3, 1, 2).reshape(a.shape), b)


def blank(slices=2, rows=3, columns=3, channels=4, dtype="float32", usage=USAGE_UNKNOWN, **options):
    return Texture(np.zeros((slices, rows, columns, channels), dtype), usage=usage, **options)


@each(
    ("name", "options", "status", "message"),
    [
        ("a", {"dtype": "uint8"}, TS_ERROR_TYPE, "a's MTLPixelFormat is 70"),
        ("b", {"slices": 1, "kind": TEXTURE_3D}, TS_ERROR_TYPE, "b's MTLTextureType is 7"),
        ("a", {"usage": USAGE_WRITE}, TS_ERROR_VALUE, "a's usage lacks MTLTextureUsageShaderRead"),
        ("out", {"usage": USAGE_READ}, TS_ERROR_VALUE, "lacks MTLTextureUsageShaderWrite"),
        ("b", {"is_foreign": True}, TS_ERROR_VALUE, "b is not of the command buffer's MTLDevice"),
        ("a", {"slices": 3}, TS_ERROR_VALUE, "a has 3 by 3 texels of 4 in an array of 3"),
        ("b", {"channels": 2}, TS_ERROR_VALUE, "must agree"),
        ("a", {"columns": 4}, TS_ERROR_VALUE, "a's columns must match b's rows"),
        ("out", {"rows": 4}, TS_ERROR_VALUE, "out must have a's rows"),
        ("out", {"columns": 2}, TS_ERROR_VALUE, "out must have a's rows"),
    ],
)
def test_textures_that_do_not_fit(name, options, status, message):
    textures = {"a": blank(), "b": blank(), "out": blank()} | {name: blank(**options)}
    encoders = double["encoders"]
    got, reason = texture_matmul(CommandBuffer(), **textures)
    assert (got, double["encoders"]) == (status, encoders)
    assert message in reason


def test_calls_that_are_refused():
    commands, a, b, out = CommandBuffer(), blank(), blank(), blank()
    for arguments, message in [
        ((None, a, b, out), "commands is NULL"),
        ((commands, a, b, None), "out is NULL"),
        ((commands, a, b, b), "neither a nor b"),
        ((commands, blank(1), blank(1, kind=TEXTURE_2D), blank(1)), "must agree in type"),
        ((commands, a, b, out, 9), "no whole number of images of 9 channels"),
        ((commands, a, b, out, -1), "no whole number of images"),
        ((commands, *(blank(channels=2) for _ in range(3)), 3), "images of 3 channels"),
    ]:
        status, reason = texture_matmul(*arguments)
        assert status == TS_ERROR_VALUE
        assert message in reason
    commands.run()
    assert texture_matmul(commands, a, b, out)[0] == TS_ERROR_RUNTIME


def test_the_gpu_method_reports_failures():
    layer, commands, inputs, outputs = Layer(), CommandBuffer(), [blank(), blank()], [blank()]
    with pytest.raises(LayerError, match="outputs is 2"):
        layer.encode(commands, inputs, outputs * 2)
    with pytest.raises(LayerError, match="a's columns must match"):
        layer.encode(commands, [blank(columns=4), blank()], outputs)
    double["fail encoder"] = 1
    with pytest.raises(LayerError, match="could not make an encoder"):
        layer.encode(commands, inputs, outputs)
    layer.encode(commands, inputs, outputs)
    commands.run()


def test_no_object_leaks():
    def live_after_use():
        a, b, out = operands(SIZES[1], ["float32"] * 3)
        run_on_gpu(a, b, out)
        run_on_cpu(a, b, out)
        with pytest.raises(LayerError):
            Layer().output_shapes([])
        gc.collect()
        return double["live objects"]

    assert live_after_use() == live_after_use()
