"""half, bfloat, vectors, matrices and the traits, and what the library refuses."""

import operator

import numpy as np
import pytest
from expressions import assert_exact, rounded

import tinsmith as ts
from support import each, numpy_dtype, random
from tinsmith.bench.definitions import exact

pytestmark = pytest.mark.devices("sim", "cuda")

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPARISONS = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt},
    **{">": operator.gt, "<=": operator.le, ">=": operator.ge},
}
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 65504, 65519.99, 65520, 1e-7, -3e-8, 2**-25, 1e38]
SPECIAL += [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 2**-14 - 2**-25, 1e-40]


CONVERSIONS = """
struct OnlyFloat { float value; operator float() const { return value; } };
struct FromAny { template <typename T> FromAny(T) {} };
int chosen(float x) { return 1; }
int chosen(bfloat x) { return 2; }
int chosen(FromAny x) { return 3; }
"""


def nearest_bfloat(integer):
    step = 2 ** max(abs(integer).bit_length() - 8, 0)
    quotient, rest = divmod(integer, step)
    return float((quotient + (2 * rest + quotient % 2 > step)) * step)


@np.errstate(all="ignore")
def test_16_bit_arithmetic_rounds_as_msl_says(build):
    wide = np.concatenate([SPECIAL, random(256 - len(SPECIAL), scale=30)]).astype(np.float32)
    # Just past a tie, by less than float can hold.
    large = np.resize([2**62 + 2**54 + 1, -(2**30 + 2**22 + 1), -(2**63), 257, 259], 256)
    large[5:] = random(251, "int64") >> np.arange(251) % 64
    whole = np.resize([2049, 257, -3, 7, 70000], 256).astype(np.int32)
    inputs = {"f": wide, "n": whole, "large": large}
    expected = {"bfloat(large)": [nearest_bfloat(int(value)) for value in large]}

    for name, dtype in (("half", "float16"), ("bfloat", "bfloat16")):
        x, y, t = (f"{name}_{letter}" for letter in "xyt")
        inputs[x] = inputs[t] = np.roll(wide, 3).astype(numpy_dtype(dtype))
        inputs[y] = np.roll(wide, 5).astype(numpy_dtype(dtype))
        a, b, n = exact(inputs[x]), exact(inputs[y]), rounded(whole, dtype)
        for symbol, function in ARITHMETIC.items():
            in_float = function(a.astype(np.float32), wide)
            expected |= {
                f"{x} {symbol} {y}": rounded(function(a, b), dtype),
                f"n {symbol} {x}": rounded(function(n, a), dtype),
                f"{x} {symbol} f": in_float,
                f"{t} = {x}, {t} {symbol}= {y}": rounded(function(a, b), dtype),
                f"{t} = {x}, {t} {symbol}= n": rounded(function(a, n), dtype),
                f"sum = f, sum {symbol}= {x}": function(wide, a.astype(np.float32)),
            }
        for symbol, function in COMPARISONS.items():
            expected[f"{x} {symbol} {y}"] = function(a, b)
            expected[f"{name}(n) {symbol} n"] = function(n, n)
        expected |= {
            f"{name}(f)": rounded(wide, dtype),
            f"{name}_table[thread_id % {len(SPECIAL)}]": np.resize(rounded(SPECIAL, dtype), 256),
            f"signbit({name}_table[1])": True,
            f"signbit(-{name}(0))": True,
            f"-{x}": -a,
            f"{t} = {x}, ++{t}": rounded(a + 1, dtype),
            f"{t} = {x}, {t}--": a,
            f"{t} = {x}, {t}--, {t}": rounded(a - 1, dtype),
            f"as_type<ushort>({x})": inputs[x].view(np.uint16),
            f"{name}(OnlyFloat{{f}})": rounded(wide, dtype),
        }
    expected["t = half_x, t *= f"] = rounded(inputs["half_x"].astype(np.float32) * wide, "float16")
    expected["10 * chosen(half_x) + chosen(bfloat_x)"] = 12
    expected["half(bfloat_x)"] = rounded(exact(inputs["bfloat_x"]), "float16")

    names = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
    literals = [names.get(str(value), f"{float(value)!r}f") for value in SPECIAL]
    declarations = CONVERSIONS
    for name in ("half", "bfloat"):
        table = ", ".join(f"{name}({literal})" for literal in literals)
        declarations += f"\nconstexpr constant {name} {name}_table[] = {{{table}}};"
    assert_exact(build, expected, inputs, declarations=declarations, setup="float sum; half t;")


FACTS = """
is_same_v<decltype(1.0h + 1), half> && is_same_v<decltype(1.0h + 1.0f), float>
is_same_v<decltype(2u * 1.0bf), bfloat> && is_same_v<decltype(half4(1) * 2.0f), half4>
is_same_v<decltype(exp(1.0h)), half> && is_same_v<decltype(precise::exp(1.0h)), float>
is_same_v<decltype(exp(1.0bf)), float> && is_same_v<decltype(pow(1.0h, 2)), half>
is_same_v<decltype(max(short(1), short(2))), short> && is_same_v<decltype(absdiff(1, 2)), uint>
is_convertible_v<int, bfloat> && is_convertible_v<bfloat, float> && is_convertible_v<float, half>
!is_convertible_v<float, bfloat> && !is_convertible_v<half, bfloat>
!is_convertible_v<bfloat, half> && !is_convertible_v<int4, float4>
is_convertible_v<packed_float3, float3> && is_convertible_v<float3, packed_float3>
(1.5h * 3 - 0.25h) / 2 == 2.125h && 2048.0h + 1 == 2048 && 256.0bf + 1 == 256
as_type<uint>(1.5f) == 0x3fc00000 && as_type<float>(0xc0200000u) == -2.5f
as_type<ushort>(M_PI_H) == 0x4248 && as_type<ushort>(M_PI_BF) == 0x4049
(float4(float2(1, 2), 3, 4) * 2)[2] == 6 && float3(1, 2, 3).zy.x == 3
sizeof(float3) == 16 && alignof(float3) == 16 && sizeof(half3) == 8 && sizeof(bool2) == 2
sizeof(packed_float3) == 12 && alignof(packed_float3) == 4 && alignof(packed_half4) == 2
sizeof(float3x3) == 48 && sizeof(half4x2) == 16 && sizeof(array<short, 3>) == 6
sizeof(vec<half, 8>) == 16 && sizeof(atomic_uint) == 4
numeric_limits<float>::max() == FLT_MAX && numeric_limits<float>::min() == FLT_MIN
numeric_limits<float>::epsilon() == FLT_EPSILON && numeric_limits<float>::infinity() == INFINITY
numeric_limits<half>::lowest() == -65504 && numeric_limits<half>::min() == HALF_MIN
numeric_limits<half>::epsilon() == HALF_EPSILON && numeric_limits<half>::denorm_min() == 0x1p-24f
numeric_limits<bfloat>::max() == BFLT_MAX && numeric_limits<bfloat>::epsilon() == 0x1p-7f
isnan(numeric_limits<half>::quiet_NaN()) && isinf(numeric_limits<bfloat>::infinity()) && isnan(NAN)
numeric_limits<char>::min() == -128 && numeric_limits<ushort>::max() == USHRT_MAX
numeric_limits<long>::lowest() == LONG_MIN && numeric_limits<ulong>::max() == ULONG_MAX
numeric_limits<bool>::max() && !numeric_limits<bool>::min() && numeric_limits<int>::digits == 31
is_integral_v<const uint> && is_integral_v<int2> && !is_integral_v<half> && !is_scalar_v<int2>
is_floating_point_v<bfloat> && is_signed_v<half> && is_unsigned_v<bool> && !is_unsigned_v<char>
is_same_v<make_unsigned_t<int3>, uint3> && is_same_v<make_signed_t<ulong>, long>
is_same_v<remove_cv_t<remove_reference_t<const thread int&>>, int> && is_pointer_v<device int*>
_disjunction<is_same<int, uint>, true_type>::value && !_disjunction<false_type>::value
__builtin_ctz(24) == 3 && vec_elements<half3>::value == 3
""".strip().splitlines()


def test_vectors(build):
    a, b = (np.round(random((64, 4), seed=seed, scale=9)) for seed in (0, 1))
    i, j = random((64, 4), "int32") >> 18, (random((64, 4), "int32", 1) >> 27 | 1)
    small, h = random((64, 4), "uint8"), b.astype(np.float16)
    x, y, z, w = a.T
    zero = np.zeros(64)

    def vector(*parts):
        return np.stack(np.broadcast_arrays(*parts), axis=1)

    expected = {
        "float4(a.x)": vector(x, x, x, x),
        "float4(1, a.zw, h.x)": vector(1, z, w, h[:, 0]),
        "float4(a.y, float3(a.wx, 2))": vector(y, w, x, 2),
        "float3{a.r, a.b, a.a}": vector(x, z, w),
        "float4{}": vector(zero, 0, 0, 0),
        "int4(a * 0.25f)": np.trunc(a / 4),
        "bool4(a)": a != 0,
        "~bool4(a)": a == 0,
        "static_cast<half4>(i)": i.astype(np.float16),
        "a.wzyx + b.rrga": a[:, ::-1] + b[:, [0, 0, 1, 3]],
        "a[thread_id % 4]": a[np.arange(64), np.arange(64) % 4],
        "v = a, v[thread_id % 4] = 7, v": np.where(np.arange(64)[:, None] % 4 == range(4), 7, a),
        "v = a, v.xy = v.yx, v": vector(y, x, z, w),
        "v = a, v.wx *= v.xw, v.gb = 1, v": vector(x * w, 1, 1, x * w),
        "k = i, k.zx++, --k.yz, k.xw <<= 1, k": (i + np.array([1, -1, 0, 0])) * [2, 1, 1, 2],
        "k = i, k += j, k *= 2, k--": (i + j) * 2,
        "2 - a * b": 2 - a * b,
        "-a / 4": -a / 4,
        "h * 0.1f": h * np.float16(0.1),
        "i / j": np.trunc(i / j),
        "abs(i) % abs(j)": abs(i) % abs(j),
        "(i & j) | (~i ^ 5)": (i & j) | (~i ^ 5),
        "i >> uint4(0, 1, 2, 35)": i >> np.array([0, 1, 2, 3]),
        "1 << (j & 7)": 1 << (j & 7),
        "small + small": small + small,
        "small << 9": small << 1,
        "(a < b && i >= 0) || !(a != 1)": (a < b) & (i >= 0) | (a == 1),
        "select(a, b, i > 0)": np.where(i > 0, b, a),
        "bool2(all(a > -5), any(a > 9))": vector((a > -5).all(1), (a > 9).any(1)),
        "as_type<uchar4>(i.x)": i.view(np.uint8)[:, :4],
        "as_type<half4>(as_type<uint2>(h))": h,
        "p = a.xyz, p.zx += 1, p[1] = 5, p + p * b.xyz": vector(x + 1, 5, z + 1) * (1 + b[:, :3]),
        "vec<float, 8>(a, b)[5]": b[:, 1],
        "list[1] + list.size()": y + 3,
        "scales.both = h.zw, scales.second": h[:, 3],
    }
    m = np.stack([a[:, :3], b[:, :3]], axis=2)
    square = np.stack([a, b, j, small % 4], axis=2).astype(np.float64)
    expected |= {
        "m * a.zw": np.einsum("trc,tc->tr", m, a[:, 2:]),
        "b.yzw * m": np.einsum("tr,trc->tc", b[:, 1:], m),
        "(transpose(m) * m)[1]": (m.swapaxes(1, 2) @ m)[:, :, 1],
        "(2 * m - float2x3(1) + m)[1]": 3 * m[:, :, 1] - [0, 1, 0],
        "float2x2(1, 2, 3, a.x)[1]": vector(3, x),
        "half2x3(m)[0][2]": z,
        "determinant(float4x4(a, b, float4(j), float4(small % 4)))": np.linalg.det(square).round(),
    }
    setup = "float4 v; int4 k; packed_float3 p; float2x3 m(a.xyz, b.xyz);"
    setup += "array<float, 3> list = {a.x, a.y, a.z}; Scales scales;"
    declarations = "".join(f'static_assert({fact}, "");\n' for fact in FACTS)
    declarations += """typedef struct {
      union { struct { half first; half second; }; half2 both; };
    } Scales;"""
    inputs = {"a": a, "b": b, "i": i, "j": j, "small": small, "h": h}
    assert_exact(build, expected, inputs, declarations=declarations, setup=setup)


@each(
    ("statement", "message"),
    [
        ("float2 v = 0; out[0] = v.xz.x;", "a component that this vector lacks"),
        ("float2 v = 0; v.xx = 1;", "names a component twice"),
        ("out[0] = as_type<float>(short(1));", "two types of one size"),
        ("out[0] = simd_sum(long(1));", "simd_sum"),
    ],
)
def test_what_msl_forbids_does_not_compile(build, statement, message):
    source = f"kernel void wrong(device float* out) {{ {statement} }}"
    with pytest.raises(ts.CompileError, match=message):
        build(source, "wrong")
