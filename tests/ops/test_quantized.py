import pickle

import gguf
import ml_dtypes
import numpy as np
import pytest

import tinsmith as ts
from support import EPS32, LAYOUTS, assert_close, assert_same, each, place, random, run_op
from support.installs import ROOT
from support.tools import imported
from support.variants import limited
from tinsmith import _core
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import FLOATS, ROWS
from tinsmith.bench.weights import FORMATS, GGUF_FORMATS, seeded_blocks, seeded_weights


def kind_of(format):
    return gguf.GGMLQuantizationType[format.upper()]


def weights(format, *shape, dtype="float16"):
    return seeded_weights(format, shape, 0.1, dtype, ts.default_device(), np.random.default_rng(1))


def assert_quantized_product(name, got, x, w, *more):
    """With 16-bit activations, a GPU may round each weight to them, and the CPU them to 8 bits."""
    values = w.dequantize().numpy()
    # A weight is the difference of two terms, which may be summed apart.
    sizes = abs(values) + abs(values).max(-1, keepdims=True, initial=0) * np.ones_like(values)
    expected = ROWS[name].result(x, values, *more)
    scale = ROWS[name].expected(x, sizes, *more)[1]
    if x.itemsize == 4:
        return assert_close(got, expected, ROWS[name].steps, scale)
    rounding = float(ml_dtypes.finfo(x.dtype).eps)
    if ts.default_device().kind == "cpu":
        rounding += 2**-8
    assert_close(got, expected, rounding / EPS32, scale)
    if got.size >= 64:
        assert np.linalg.norm(exact(got) - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.unsampled
@each("format", GGUF_FORMATS)
def test_values_are_those_of_the_gguf_package(device, format):
    shape = (2, 19, 512)
    blocks = seeded_blocks(format, shape, 0.1, np.random.default_rng(0))
    w = ts.QuantizedTensor(blocks, format, shape)
    assert (w.shape, w.format, w.device) == (shape, format, device)
    assert_same(w.dequantize(), gguf.dequantize(blocks, kind_of(format)))


@pytest.mark.simulated(bits=[2, 6, 8])
@each("dtype", FLOATS)
@each("group_size", [32, 64, 128])
@each("bits", [2, 3, 4, 5, 6, 8])
def test_values_are_those_of_mlx(device, bits, group_size, dtype):
    mx = imported("mlx.core")
    sizes = {"bits": bits, "group_size": group_size}
    codes, *factors = mx.quantize(mx.array(random((21, 384))).astype(getattr(mx, dtype)), **sizes)
    wide = [each.astype(mx.float32) for each in factors]
    scales, biases = (ts.asarray(np.array(each), dtype=dtype) for each in wide)
    w = ts.QuantizedTensor.from_affine(np.array(codes), scales, biases, **sizes)
    assert (w.shape, w.format) == ((21, 384), f"affine{bits}")
    assert_same(w.dequantize(), np.array(mx.dequantize(codes, *wide, **sizes)))
    if device.kind != "sim":
        x = random((3, 384), dtype)
        assert_quantized_product("linear", ts.linear(ts.asarray(x), w).numpy(), x, w)


@each("dtype", FLOATS)
@each("format", ["q8_0", "q4_0"])
def test_rounding_is_that_of_the_gguf_package(device, format, dtype):
    x = random((2, 21, 96), dtype)
    x[0, 0, :32], x[0, 1, :32] = 0, -3
    blocks = gguf.quantize(x.astype(np.float32), kind_of(format))
    w = ts.quantize(place(x, "transposed"), format)
    assert_same(w.dequantize(), gguf.dequantize(blocks, kind_of(format)))


@each("dtype", FLOATS)
@each("bits", [4, 8])
def test_affine_codes_are_the_nearest(device, bits, dtype):
    x = random((18, 3, 64), dtype)
    x[0, 0], x[1, 1] = 0, 5
    got = ts.quantize(x.reshape(18, -1), f"affine{bits}").dequantize().numpy().reshape(x.shape)
    step = np.ptp(exact(x), axis=2, keepdims=True) / (2**bits - 1)
    rounding = float(ml_dtypes.finfo(x.dtype).eps) * 2**bits
    assert (abs(got - exact(x)) <= step * (0.501 + rounding)).all()


@pytest.mark.simulated(format=["q2_k", "q5_1", "q8_0", "iq4_xs", "affine3"])
@each("dtype", FLOATS)
@each("rows", [1, 2, 7, 20, 70])
@each("format", FORMATS)
def test_products(device, format, rows, dtype):
    w, x, bias = (
        weights(format, 37, 512, dtype=dtype),
        random((rows, 512), dtype),
        random(37, dtype),
    )
    got = run_op(lambda x, bias, **out: ts.linear(x, w.to(x.device), bias, **out), [x, bias])
    assert_quantized_product("linear", got, x, w, bias)


@pytest.mark.unsampled
@pytest.mark.devices("cpu", "cpu-avx2", "cpu-sse2", "cpu-neon")
@each("format", FORMATS)
def test_each_format_has_its_own_integer_products(device, format):
    w = weights(format, 50, 768)
    for rows in (1, 2, 3, 13):
        x = random((rows, 768), "float16")
        assert_quantized_product("linear", ts.linear(x, w).numpy(), x, w)


@pytest.mark.simulated(dtype=["bfloat16"])
@each("dtype", ["float32", "bfloat16"])
@each(
    "size", [(1, 32, 1), (1, 96, 300), (3, 4128, 20), (40, 160, 260), (140, 2080, 40), (0, 32, 5)]
)
@each("layout", LAYOUTS)
def test_shapes_and_layouts(device, layout, size, dtype):
    rows, depth, columns = size
    w, x = weights("q4_0", columns, depth), random((rows, depth), dtype)
    got = run_op(lambda x, **out: ts.linear(x, w.to(x.device), **out), [x], layout)
    assert_quantized_product("linear", got, x, w)


def test_vectors_batches_and_float32_results(device):
    w = weights("q8_0", 20, 64)
    for shape in [(64,), (2, 3, 64)]:
        x = random(shape, "bfloat16")
        got = ts.linear(ts.asarray(x), w, out=ts.empty((*shape[:-1], 20), ts.float32))
        assert_quantized_product("linear", got.numpy(), x, w)


@each("rows", [1, 5, 70])
def test_float32_activations_are_never_narrowed(device, rows):
    x = np.zeros((rows, 32), np.float32)
    x[:, :2] = 1 + 2**-20, -1
    assert (ts.linear(x, ts.quantize(ts.full((4, 32), -8.0), "q4_0")).numpy() == -(2**-17)).all()


@pytest.mark.simulated(dtype=["float16"])
@each("dtype", ["float16", "bfloat16"])
@each("rows", [1, 5, 70])
def test_what_is_not_finite_stays_in_its_row(device, rows, dtype):
    w, x = weights("q4_k", 20, 256), random((rows + 2, 256), dtype)
    x[0, 40], x[1, 7] = np.nan, np.inf
    got = ts.linear(ts.asarray(x), w).numpy()
    assert np.isnan(exact(got[0])).all()
    assert not np.isfinite(exact(got[1])).any()
    assert_quantized_product("linear", got[2:], x[2:], w)


@each("rows", [1, 3, 70])
def test_partial_sums_are_not_16_bit(device, rows):
    block = np.full(144, 0x11, np.uint8)
    block[:4] = np.array([1 / 32, 0], "<f2").view(np.uint8)
    block[4:16] = [1] * 4 + [0] * 4 + [1] * 4
    w = ts.QuantizedTensor(block, "q4_k", (1, 256))
    assert (w.dequantize().numpy() == 1 / 32).all()
    assert_same(
        ts.linear(ts.full((rows, 256), 3000, "float16"), w), np.full((rows, 1), 24000, "f2")
    )


@each("rows", [1, 33, 100])
def test_an_odd_tile(device, rows):
    scales, biases = (ts.full((96, 16), value, "float16") for value in (0.25, -0.5))
    codes = np.full((96, 128), 0x33333333, np.uint32)
    w = ts.QuantizedTensor.from_affine(codes, scales, biases, bits=4, group_size=64)
    assert_same(ts.linear(ts.ones((rows, 1024), "float16"), w), np.full((rows, 96), 256, "f2"))


@pytest.mark.simulated(format=[None, "q4_k"], dtype=["float16"])
@each("dtype", ["float32", "float16"])
@each("tokens", [1, 4, 50])
@each("format", [None, "q4_k", "mxfp4", "affine8"])
def test_experts(device, format, tokens, dtype):
    w = weights(format or "q8_0", 5, 19, 256)
    experts = np.random.default_rng(tokens).choice([0, 1, 1, 1, -1, 3], (tokens, 2))
    for x in random((tokens, 256), dtype), random((tokens, 2, 256), dtype):
        given = w if format else w.dequantize(dtype)
        got = ts.expert_linear(ts.asarray(x), given, ts.asarray(experts)).numpy()
        assert_quantized_product("expert_linear", got, x, w, experts)


@each("format", ["q6_k", "affine3"])
def test_rows_are_taken(device, format):
    w, indices = weights(format, 40, 256), np.array([[39, 0], [-1, 17]], np.int16)
    assert_same(ts.take(w, ts.asarray(indices)), w.dequantize().numpy()[indices])
    narrow = ts.take(w, indices, out=ts.empty((2, 2, 256), ts.bfloat16))
    assert_same(narrow, w.dequantize(ts.bfloat16).numpy()[indices])


def test_indices_out_of_range_are_reported(device):
    with pytest.raises(IndexError):
        ts.take(weights("q8_0", 3, 32), ts.asarray([3])).numpy()
    with pytest.raises(IndexError):
        ts.expert_linear(ts.ones((1, 32)), weights("q8_0", 2, 3, 32), ts.asarray([[2]])).numpy()


def test_weights_are_joined_moved_and_pickled(device):
    parts = [weights("q5_1", rows, 64) for rows in (32, 5)]
    joined = ts.QuantizedTensor.concat(parts)
    expected = np.concatenate([each.dequantize().numpy() for each in parts])
    for each_ in joined, joined.to("cpu"), pickle.loads(pickle.dumps(joined)):
        assert_same(each_.dequantize(), expected)
    with pytest.raises(ValueError, match="can be joined"):
        ts.QuantizedTensor.concat(parts[::-1])


def test_weights_pickled_in_format_1_open():
    """Each is stored with its values."""
    stored = pickle.loads((ROOT / "tests/data/quantized-v1.pickle").read_bytes())
    assert [w.format for w, _ in stored] == FORMATS
    for w, values in stored:
        assert_same(w.dequantize(), values.numpy())


@each("format", GGUF_FORMATS)
def test_packing_takes_little_more_room(format):
    blocks = seeded_blocks(format, (32, 512), 1, np.random.default_rng(0))
    assert (
        blocks.nbytes <= ts.QuantizedTensor(blocks, format, (32, 512)).nbytes < 1.04 * blocks.nbytes
    )


def affine(codes=(4, 8), scales=(4, 1), bits=4, group_size=64):
    factors = ts.ones(scales), ts.ones(scales)
    return ts.QuantizedTensor.from_affine(
        ts.zeros(codes, ts.uint32), *factors, bits=bits, group_size=group_size
    )


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "33 bytes", lambda: ts.QuantizedTensor(np.zeros(33, "u1"), "q8_0", (1, 32))),
        (
            ValueError,
            "whole blocks",
            lambda: ts.QuantizedTensor(np.zeros(34, "u1"), "q8_0", (2, 16)),
        ),
        (ValueError, "q9_9", lambda: ts.QuantizedTensor(np.zeros(34, "u1"), "q9_9", (1, 32))),
        (TypeError, "uint8", lambda: ts.QuantizedTensor(np.zeros(34, "i2"), "q8_0", (1, 32))),
        (ValueError, "q8_0, q4_0", lambda: ts.quantize(ts.ones((2, 256)), "q4_k")),
        (ValueError, "32", lambda: ts.quantize(ts.ones((2, 33)), "q4_0")),
        (TypeError, "int32", lambda: ts.quantize(ts.ones((2, 32), ts.int32), "q4_0")),
        (ValueError, "bits", lambda: affine(bits=7)),
        (ValueError, "group", lambda: affine(group_size=48)),
        (ValueError, "shape", lambda: affine(codes=(4, 9))),
        (ValueError, "shape", lambda: ts.linear(ts.ones((2, 32)), affine())),
        (TypeError, "int32", lambda: ts.linear(ts.ones((2, 64), ts.int32), affine())),
        (TypeError, "dequantize", lambda: ts.linear(affine(), ts.ones((2, 64)))),
        (TypeError, "dequantize", lambda: ts.take(affine(), [0], axis=1)),
        (TypeError, "x is quantised", lambda: ts.add(affine(), 1)),
        (TypeError, "dequantize", lambda: np.asarray(affine())),
        (TypeError, "float", lambda: affine().dequantize(ts.int8)),
        (ValueError, "E, N, K", lambda: ts.expert_linear(ts.ones((1, 64)), affine(), [[0]])),
    ],
)
def test_bad_arguments_are_named(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.devices("sim", "cuda")
@pytest.mark.parametrize(
    ("format", "dtype", "rows", "depth"),
    [
        ("q8_0", "bfloat16", 1, 352),
        ("q2_k", "float16", 1, 256),
        ("affine8", "bfloat16", 5, 192),
        ("q4_0", "float16", 35, 96),
        ("iq4_nl", "float16", 12, 160),
        ("q4_k", "bfloat16", 200, 256),
    ],
)
def test_the_plans_for_tensor_cores(device, format, dtype, rows, depth):
    w, x = weights(format, 101, depth), random((rows, depth), dtype)
    hopper = (
        {}
        if device.kind == "cuda"
        else {
            "matrix_unit": _core.MatrixUnit.wgmma,
            "threadgroup_memory": 227 << 10,
            "max_threads": 1024,
        }
    )
    with limited(device, **hopper, cores=1 if rows > 32 else 100), ts.profile() as profile:
        assert_quantized_product("linear", ts.linear(ts.asarray(x), w).numpy(), x, w)
    if rows > 128 and device.kind == "sim":
        tall_tile = f"{int(_core.MatrixUnit.wgmma)}, 16, 1, 16, 128, 64, 4, 1>"
        assert any(run.name.endswith(tall_tile) for run in profile.kernels)
