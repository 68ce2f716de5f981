"""The math, integer, relational, geometric and pack functions."""

import numpy as np
import pytest
from expressions import assert_exact, evaluate, like, rounded

from support import EPS32, random
from tinsmith.bench.definitions import exact

pytestmark = pytest.mark.devices("sim", "cuda")


def assert_within(found, expression, expected, bound):
    error = np.abs(like(expected, found[expression]) - expected)
    assert np.all(error <= bound), f"{expression} is off by {np.max(error / bound)} of its bound"


def step_at(values, dtype):
    return np.spacing(np.abs(values).astype(dtype)).astype(np.float64)


def test_real_functions_are_as_accurate_as_the_specification_asks(build):
    inputs = {
        "x": random((64, 2), scale=2),
        "y": random((64, 2), seed=1, scale=2),
        "unit": np.tanh(random((64, 2), seed=2)),
        "big": 1 + np.exp(random((64, 2), seed=3)),
    }
    inputs = {name: values.astype(np.float16).astype(np.float32) for name, values in inputs.items()}
    x, y, unit, big = map(exact, inputs.values())
    # With the error that is allowed, in steps of float.
    cases = {
        "acos($unit)": (np.arccos(unit), 4),
        "acosh($big)": (np.arccosh(big), 4),
        "asin($unit)": (np.arcsin(unit), 4),
        "asinh($x)": (np.arcsinh(x), 4),
        "atan($x)": (np.arctan(x), 5),
        "atan2($y, $x)": (np.arctan2(y, x), 6),
        "atanh($unit)": (np.arctanh(unit), 5),
        "cos($x)": (np.cos(x), 4),
        "cosh($x)": (np.cosh(x), 4),
        "cospi($x)": (np.cos(np.pi * x).round(14), 4),
        "divide($x, $big)": (x / big, 0.5),
        "exp($x)": (np.exp(x), 4),
        "exp2($x)": (np.exp2(x), 4),
        "exp10($unit)": (10**unit, 4),
        "fma($x, $y, $big)": (x * y + big, 0.5),
        "log($big)": (np.log(big), 4),
        "log2($big)": (np.log2(big), 4),
        "log10($big)": (np.log10(big), 4),
        "pow($x, 3)": (x**3, 16),
        "powr($big, $unit)": (big**unit, 16),
        "rsqrt($big)": (big**-0.5, 2),
        "sin($x)": (np.sin(x), 4),
        "sinh($x)": (np.sinh(x), 4),
        "sinpi($x)": (np.sin(np.pi * x).round(14), 4),
        "sqrt($big)": (np.sqrt(big), 0.5),
        "tan($x)": (np.tan(x), 6),
        "tanh($x)": (np.tanh(x), 5),
        "tanpi($unit / 4)": (np.tan(np.pi * unit / 4), 6),
    }
    in_float, in_half = {}, {}
    for call, (values, steps) in cases.items():
        in_float[call.replace("$", "")] = values, steps
        in_half[call.replace("$", "half_")] = values[:, 0]
    in_float |= {
        "precise::exp(half_x)": (np.exp(x[:, 0]), 4),
        "precise::tanh(x)": cases["tanh($x)"],
        "fast::exp(x)": (np.exp(x), 3 + np.floor(np.abs(2 * x))),
        "fast::divide(x, big)": (x / big, 2.5),
        "fast::sqrt(big.x)": (np.sqrt(big[:, 0]), 0.5),
        "sincos(x, second)": cases["sin($x)"],
        "sincos(x, second), second": cases["cos($x)"],
    }
    setup = "float2 second;" + "".join(f"half half_{name} = {name}.x;" for name in inputs)
    found = evaluate(build, [*in_float, *in_half], inputs, setup=setup)
    for call, (values, steps) in in_float.items():
        assert_within(found, call, values, steps * step_at(values, np.float32))
    for call, values in in_half.items():
        assert_within(found, call, values, step_at(values, np.float16))


@np.errstate(all="ignore")
def test_exact_real_functions(build):
    special = [0, -0.0, np.inf, -np.inf, np.nan, 0.5, -0.5, 1.5, 2.5, -2.5, -1e-4, 1e-6, -1e-10]
    x = np.concatenate([special, np.round(random(51, scale=40)) / 16]).astype(np.float32)
    y, z, h = np.roll(x, 2), np.roll(x, 7), x.astype(np.float16)
    k = np.arange(64, dtype=np.int32) % 9 - 4
    finite = np.where(np.abs(x) < 99, np.round(x * 16) / 16, 1).astype(np.float32)
    share = np.clip((finite + 1) / 4, 0, 1)
    expected = {
        "abs(x)": np.abs(x),
        "ceil(x)": np.ceil(x),
        "floor(h)": np.floor(h),
        "rint(x)": np.rint(x),
        "round(x)": np.trunc(exact(x) + np.copysign(0.5, x)),
        "trunc(x)": np.trunc(x),
        "fract(x)": np.minimum(x - np.floor(x), 1 - 2**-24),
        "fract(h)": np.minimum(h - np.floor(h), 1 - 2**-11),
        "copysign(x, k)": np.copysign(x, k),
        "fdim(finite, 1)": np.maximum(finite - 1, 0),
        "fmod(x, y)": np.fmod(x, y),
        "max(x, y)": np.fmax(x, y),
        "fmin(x, h)": np.fmin(x, h),
        "max3(x, y, z)": np.fmax(x, np.fmax(y, z)),
        "fmin3(x, y, z)": np.fmin(x, np.fmin(y, z)),
        "median3(finite, 0.5f, float(k))": np.median([finite, np.full(64, 0.5), k], axis=0),
        "clamp(x, -1, 2)": np.fmin(np.fmax(x, -1), 2),
        "saturate(h)": np.fmin(np.fmax(h, 0), 1),
        "sign(x)": np.nan_to_num(np.sign(x)),
        "step(y, x)": ~(x < y),
        "mix(finite, 3.0f, 0.25f)": finite + (3 - finite) / 4,
        "smoothstep(-1.0f, 3.0f, finite)": share * share * (3 - 2 * share),
        "ldexp(x, k)": np.ldexp(x, k),
        "frexp(finite, power)": np.frexp(finite)[0],
        "frexp(finite, power), power": np.frexp(finite)[1],
        "ilogb(finite)": np.where(finite == 0, -(2**31), np.frexp(finite)[1] - 1),
        "modf(x, whole)": np.modf(x)[0],
        "modf(x, whole), whole": np.modf(x)[1],
        "nextafter(x, y)": np.nextafter(x, y),
        "nextafter(h, 1.0h)": np.nextafter(h, np.float16(1)),
        "bool3(isnan(x), isinf(h), isfinite(bfloat(x)))": np.stack(
            [np.isnan(x), np.isinf(x), np.isfinite(x)], axis=1
        ),
        "isnormal(x)": np.isfinite(x) & (x != 0),
        "isnormal(h)": np.isfinite(h) & (np.abs(h) >= 2**-14),
        "signbit(float2(x, y))": np.signbit(np.stack([x, y], axis=1)),
        "isordered(x, y)": ~np.isnan(x) & ~np.isnan(y),
        "select(x, y, k > 0)": np.where(k > 0, y, x),
    }
    inputs = {"x": x, "y": y, "z": z, "h": h, "k": k, "finite": finite}
    assert_exact(build, expected, inputs, setup="int power; float whole;")


def integer_functions(bits, low, high):
    """On Python's integers. Results wrap round to the type."""

    def unsigned(value):
        return value % 2**bits

    def saturated(value):
        return min(max(value, low), high)

    return {
        "abs($x)": lambda x, y, z: abs(x),
        "addsat($x, $y)": lambda x, y, z: saturated(x + y),
        "subsat($x, $y)": lambda x, y, z: saturated(x - y),
        "madsat($x, $y, $z)": lambda x, y, z: saturated(x * y + z),
        "hadd($x, $y)": lambda x, y, z: (x + y) >> 1,
        "rhadd($x, $y)": lambda x, y, z: (x + y + 1) >> 1,
        "mulhi($x, $y)": lambda x, y, z: x * y >> bits,
        "madhi($x, $y, $z)": lambda x, y, z: (x * y >> bits) + z,
        "decltype($x)(absdiff($x, $y))": lambda x, y, z: abs(x - y),
        "clz($x)": lambda x, y, z: bits - unsigned(x).bit_length(),
        "ctz($x)": lambda x, y, z: (x & -x).bit_length() - 1 if x else bits,
        "popcount($x)": lambda x, y, z: unsigned(x).bit_count(),
        "reverse_bits($x)": lambda x, y, z: int(f"{unsigned(x):0{bits}b}"[::-1], 2),
        "rotate($x, $y)": lambda x, y, z: x << y % bits | unsigned(x) >> bits - y % bits,
        "extract_bits($x, 2, 5)": lambda x, y, z: (x >> 2 & 31) - (x >> 1 & 32) * (low < 0),
        f"extract_bits($x, 0, {bits})": lambda x, y, z: x,
        "insert_bits($x, $y, 3, 4)": lambda x, y, z: x & ~0x78 | y << 3 & 0x78,
        "median3($x, $y, $z)": lambda x, y, z: sorted([x, y, z])[1],
        "clamp($x, min3($x, $y, $z), max($y, $z))": lambda x, y, z: min(x, max(y, z)),
    }


def test_integer_functions(build):
    inputs, expected = {}, {}
    for dtype in ("int8", "uint16", "int32", "uint32", "int64", "uint64"):
        limits = np.iinfo(dtype)
        edges = np.array([0, 1, limits.min, limits.max, limits.max // 2 + 1], dtype)
        for seed, (name, corners) in enumerate(zip("xyz", np.meshgrid(*[edges] * 3), strict=True)):
            shifts = (random(131, "uint8", seed) % limits.bits).astype(dtype)
            inputs[f"{dtype}_{name}"] = np.append(corners, random(131, dtype, seed) >> shifts)
        triples = list(zip(*(inputs[f"{dtype}_{name}"].tolist() for name in "xyz"), strict=True))
        for call, function in integer_functions(limits.bits, limits.min, limits.max).items():
            wrapped = np.array([function(*triple) % 2**64 for triple in triples], np.uint64)
            expected[call.replace("$", f"{dtype}_")] = wrapped.astype(dtype)
    x, y = inputs["int32_x"], inputs["int32_y"]
    expected["mad24(int32_x >> 20, int32_y >> 20, 5)"] = (x >> 20) * (y >> 20) + 5
    expected["max(int2(int32_x, int32_y), 3)"] = np.maximum(np.stack([x, y], axis=1), 3)
    expected["min(int32_x, integral_constant<int, 16777217>())"] = np.minimum(x, 16777217)
    assert_exact(build, expected, inputs, result="int64")


def test_geometric_and_pack_functions(build):
    inputs = {"a": random((64, 3)), "b": random((64, 3), seed=1), "word": random(64, "uint32")}
    inputs["colour"] = np.round(random((64, 4), seed=2) * 64) / 128
    a, b, word, colour = map(exact, inputs.values())
    normal = b / np.linalg.norm(b, axis=1, keepdims=True)
    along = np.sum(a * b, axis=1, keepdims=True)
    cosine = np.sum(normal * normal[:, ::-1], axis=1, keepdims=True)
    a_size, b_size = np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1)
    # With the size at which rounding errors arise.
    geometric = {
        "dot(a, b)": (along[:, 0], a_size * b_size),
        "cross(a, b)": (np.cross(a, b), (a_size * b_size)[:, None]),
        "length(a)": (a_size, a_size),
        "fast::distance(a, b)": (np.linalg.norm(a - b, axis=1), a_size + b_size),
        "distance_squared(a, b)": (np.sum((a - b) ** 2, axis=1), (a_size + b_size) ** 2),
        "normalize(b)": (normal, 1),
        "faceforward(a, a, b)": (np.where(along < 0, a, -a), 1),
        "reflect(a, b)": (a - 2 * along * b, (a_size * (1 + 2 * b_size**2))[:, None]),
        "refract(normalize(b).zyx, normalize(b), 0.5f)": (
            normal[:, ::-1] / 2 - (cosine / 2 + np.sqrt(1 - (1 - cosine**2) / 4)) * normal,
            2,
        ),
    }
    packed = {}
    formats = {"unorm4x8": [8] * 4, "snorm4x8": [8] * 4, "unorm2x16": [16] * 2}
    formats |= {"snorm2x16": [16] * 2, "unorm10a2": [10, 10, 10, 2], "unorm565": [5, 6, 5]}
    for name, widths in formats.items():
        is_signed, sizes = name[0] == "s", 2 ** np.array(widths)
        places, tops = np.cumprod(sizes) // sizes, (sizes - 1) >> is_signed
        fields = word[:, None] // places % sizes
        values = np.maximum((fields - sizes * (fields > tops)) / tops, -1)
        packed[f"unpack_{name}_to_float(word)"] = values.astype(np.float32)
        packed[f"unpack_{name}_to_half(word)"] = rounded(values, "float16")
        fields = np.rint(np.clip(colour[:, : len(widths)], -1 * is_signed, 1) * tops) % sizes
        words = (fields @ places).astype(np.uint32)
        call = f"as_type<ushort2>(uint(pack_float_to_{name}(colour.{'xyzw'[: len(widths)]})))"
        packed[call] = words.view(np.uint16).reshape(-1, 2)
    channels = word.view(np.uint8).reshape(-1, 4)
    stored = channels / 255
    linear = np.where(stored <= 0.04045, stored / 12.92, ((stored + 0.055) / 1.055) ** 2.4)
    linear[:, 3] = stored[:, 3]
    geometric["unpack_unorm4x8_srgb_to_float(word)"] = linear, 1
    round_trip = "as_type<uchar4>(pack_float_to_srgb_unorm4x8(unpack_unorm4x8_srgb_to_float(word)))"
    packed[round_trip] = channels

    found = evaluate(build, [*geometric, *packed], inputs)
    for call, (values, size) in geometric.items():
        assert_within(found, call, values, 4 * EPS32 * size)
    for call, values in packed.items():
        np.testing.assert_array_equal(like(values, found[call]), values, err_msg=call)
