"""What real MSL uses of the language, and what is refused by name."""

import numpy as np
import pytest
from expressions import assert_exact

import tinsmith as ts
from support import with_stdlib
from tinsmith import _core

pytestmark = pytest.mark.devices("sim", "cuda", "metal")
# Apple's compiler refuses other things, in other words.
translated = pytest.mark.devices("sim", "cuda")


def outputs(kernel, count, dtype=np.float32, threads=1):
    out = np.zeros(count, dtype)
    kernel(out, grid=ts.Grid(1, threads))
    return out.tolist()


FAMILY = """
#define CAT(a, b) a##b
#define DECLARE(name, ...) \\
  kernel void CAT(give_, name)(device int* out) { int all[] = {__VA_ARGS__}; out[0] = all[1]; }
DECLARE(two, 1, 2, 3)

namespace outer { namespace inner {
template <typename T, int N = 3>
[[kernel]] [[max_total_threads_per_threadgroup(N * 32)]] void give(device T* out) {
  out[0] = T(N) + T(::metal::min(1, 2));
}
template [[host_name("in" "side")]] kernel void give<int, 4>(device int*);
}}
template [[host_name("by_decltype")]] [[kernel]]
decltype(outer::inner::give<int, 5>) outer::inner::give<int, 5>;
typedef decltype(outer::inner::give<int, 6>) give_t;
template [[host_name("by_typedef")]] kernel give_t outer::inner::give<int, 6>;
template kernel void ::outer::inner::give<int, 7>(device int* out [[buffer(0)]]);

template <typename T> kernel void deduced(device T* out) { out[0] = sizeof(T); }
template [[host_name("deduced_int")]] kernel void deduced(device int*);
[[host_name("renamed")]] kernel void plain(device int* out) { out[0] = 11; }
"""


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("give_two", 2),
        ("give<int>", 4),
        ("inside", 5),
        ("by_decltype", 6),
        ("by_typedef", 7),
        ("outer::inner::give<int, 7>", 8),
        ("deduced_int", 4),
        ("renamed", 11),
    ],
)
def test_ways_to_name_a_kernel(build, name, value):
    assert outputs(build(FAMILY, name), 1, np.int32) == [value]


def test_a_users_function_is_not_taken_for_the_entry_points(build):
    source = """
        struct Cell { int value; };
        template <typename T> inline T element_of(T given) { return given; }
        kernel void probe(device Cell* cell) { cell->value = element_of(7); }
    """
    assert outputs(build(source), 1, np.int32) == [7]


def test_an_array_stays_one_where_arguments_are_put_in_order(build):
    source = """
        template <int N> int total(thread int (&terms)[N], int a, int b) {
          return terms[N - 1] + 10 * a + b;
        }
        kernel void probe(device int* out) {
          int terms[2] = {0, 100}, n = 1;
          out[0] = total(terms, n++, n++);
        }
    """
    assert outputs(build(source), 1, np.int32) == [112]


def test_a_declared_thread_limit(build):
    assert build(FAMILY, "inside").max_threads() == 128


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent", "no kernel 'absent'; it has give_two, outer::inner::give<...>, deduced<...>"),
        ("give", "'give' is a template"),
        ("give<int>; int x<int>", "not of the form"),
        ("give<nothing>", "nothing"),
    ],
)
def test_names_that_are_refused(build, name, message):
    with pytest.raises(ts.CompileError, match=message):
        build(FAMILY, name)


CONSTANTS = """
enum Slots { offsets = 3, result };
constant uint first = 10;
constant bool shifts [[function_constant(first)]];
constant float scale [[function_constant(first + 1)]];
constant int2 pair [[function_constant(12)]];
constant bool stays = !shifts;
constant float factor = is_function_constant_defined(scale) ? scale : 100.0;
kernel void probe(device float* out [[buffer(Slots::result)]],
                  constant float& shift [[buffer(offsets), function_constant(shifts)]],
                  constant int& other [[buffer(offsets), function_constant(stays)]]) {
  out[0] = factor * (pair.x - pair.y) + (shifts ? shift : float(other));
}
"""


def test_function_constants(build):
    out = np.zeros(1, np.float32)
    shifted = build(CONSTANTS, constants={"shifts": True, 11: 0.1, "pair": (3, -(2**20))})
    shifted(0.0, out, grid=ts.Grid(1, 1))
    assert out[0] == np.float32(0.1) * np.float32(3 + 2**20)
    plain = build(CONSTANTS, constants={10: False, "pair": [2, 1]})
    plain(7, out, grid=ts.Grid(1, 1))
    assert out[0] == 107
    assert [(each.name, each.slot) for each in plain.parameters] == [("other", 3), ("out", 4)]


@pytest.mark.parametrize(
    ("constants", "error", "message"),
    [
        ({"shifts": True}, ts.CompileError, "needs a value for the function constant 'pair'"),
        ({"typo": 1}, ValueError, "no function constant 'typo'"),
        ({9: 1}, ValueError, "no function constant of index 9"),
        ({"shifts": True, 10: True}, ValueError, "given twice"),
        ({"shifts": 2}, OverflowError, "can't hold 2"),
        ({"pair": (1.5, 2)}, TypeError, "can't hold 1.5"),
        ({"pair": (1, 2, 3)}, ValueError, "got 3 values"),
        ({"scale": "1"}, TypeError, "a real number"),
    ],
)
def test_bad_function_constants(build, constants, error, message):
    with pytest.raises(error, match=message):
        build(CONSTANTS, constants=constants)


def test_threadgroup_memory(build):
    kernel = build("""
    struct Cell { float value; Cell() threadgroup {} };
    float mirrored(threadgroup const float (&all)[8], uint i) { return all[7 - i]; }
    kernel void probe(device float* out, threadgroup uchar* flags [[threadgroup(0)]],
                      threadgroup float4* wide [[threadgroup(2)]],
                      uint i [[thread_index_in_threadgroup]]) {
      alignas(16) threadgroup float a[8], b[2][4];
      threadgroup Cell cell;
      threadgroup float* row = b[i / 4];
      a[i] = i; row[i % 4] = 10 * i; flags[i] = 1; wide[i] = float4(100 * i);
      if (i == 0) cell.value = sizeof(b);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out[i] = mirrored(a, i) + b[0][1] + cell.value + flags[7 - i] + wide[7 - i].w;
    }""")
    out = ts.zeros(8)
    kernel(out, grid=ts.Grid(1, 8), threadgroup_memory=[9, 128])
    assert out.tolist() == [101 * (7 - i) + 10 + 32 + 1 for i in range(8)]
    with pytest.raises(TypeError, match=r"got 1 lengths .* takes 2 \(flags, wide\)"):
        kernel(out, grid=ts.Grid(1, 8), threadgroup_memory=np.int64(9))
    for lengths in ([9, 1 << 20], [-1, 128], [9, 8]):
        with pytest.raises(ValueError, match="bytes"):
            kernel(out, grid=ts.Grid(1, 8), threadgroup_memory=lengths)


def test_swizzles_beside_members_of_the_same_names(build):
    kernel = build("""
    struct Pixel { float3 rgb; union { int xy; float bar; }; int ab(int x) const { return x; } };
    kernel void probe(device float* out) {
      float4 v = float4(1, 2, 3, 4);
      v.xy = v.yx;
      v.wz += float2(10, 20);
      Pixel p = {v.rgb};
      thread Pixel* q = &p;
      q->xy = 5; q->xy++; q->rgb.bg = v.xx;
      float4 all = float4(q->rgb.zyx.zy, p.ab(p.xy), v.wzyx[0]);
      for (int i = 0; i < 4; ++i) out[i] = all[i];
    }""")
    assert outputs(kernel, 4) == [2, 2, 6, 14]


def test_literals_and_conditionals_of_mixed_types(build):
    kernel = build("""
    template <typename T> struct Of { static const constant T tenth = T(0.1); };
    kernel void probe(device float* out) {
      const half h = 2049.0h;
      const bool yes = out[0] == 0;
      out[0] = sizeof(1.0) + sizeof(1e3h) + sizeof(0x1p3) + sizeof(1.5bf) + sizeof(0xbf);
      out[1] = yes ? 2049.5f : h;
      out[2] = yes ? 2049 : h;
      out[3] = !yes ? 0 : h > 1 ? half(0.5) : 1;
      out[4] = Of<float>::tenth;
      float a = 0, b = 0;
      thread float& chosen = yes ? a : b;
      chosen = 3;
      out[5] = a;
    }""")
    assert outputs(kernel, 6) == [16, 2049.5, 2048, 0.5, np.float32(0.1), 3]


SHIFTS = """
template <typename T> struct Box { T value; };
struct Bits { uint low : 4; Bits operator<<(int n) const { return {low + uint(n)}; } };
enum { one = 1, wrapped = one << 33 };
"""


def test_a_shift_takes_its_count_modulo_the_width(build):
    n = np.arange(-2, 68, dtype=np.int32)
    count, long_count = n.astype(np.int64) % 32, n.astype(np.int64) % 64
    expected = {
        "(1u << n) - 1": 2**count - 1,
        "-77 >> n + 1": -77 >> (count + 1) % 32,
        "LONG_MAX >> n": (2**63 - 1) >> long_count,
        "uchar(200) >> n": 200 >> count,
        "(1u << 32) + (1ul << 65) + wrapped": 5,
        "word = 1, word <<= n, word": 2**count,
        "box.value.value.x = 99, box.value.value.x >>= n": 99 >> count,
        "pair = 1, pair <<= n, pair.yx >>= n, (pair << n).y": 2**count,
        "bits.low << n": 2**count,
        "(bits << n).low": (1 + n) % 16,
    }
    setup = "uint word; uint2 pair; Box<Box<int2>> box; Bits bits = {1};"
    assert_exact(build, expected, {"n": n}, result="int64", declarations=SHIFTS, setup=setup)


CASTS = """
template <typename T> T by_parentheses(float x) { return (T)x; }
template <typename T> T by_name(float x) { return T(x); }
struct Five { explicit operator int() const { return 5; } };
"""


@translated
def test_a_cast_to_an_integer_saturates(build):
    x = np.float32([np.nan, np.inf, -np.inf, -0.9, -1.5, 127.9, 300, 2**31, -3e9, 5e9, 1e19])

    def nearest(dtype):
        limits = np.iinfo(dtype)
        return [min(max(int(each), limits.min), limits.max) for each in np.nan_to_num(x)]

    expected = {
        "uint(x)": nearest(np.uint32),
        "(unsigned int)x": nearest(np.uint32),
        "(int)x": nearest(np.int32),
        "static_cast<long>(x)": nearest(np.int64),
        "by_parentheses<uchar>(x)": nearest(np.uint8),
        "by_name<short>(x)": nearest(np.int16),
        "char(half(x))": nearest(np.int8)[:5] + [127] * 3 + [-128, 127, 127],
        "uint2(float2(x)).y": nearest(np.uint32),
        "int2(x).y": nearest(np.int32),
        "ushort2(1, x).y": nearest(np.uint16),
        "(int(2.5f)) * 2 + (int)Five() + sizeof(int) * 2 + uchar(257)": 18,
        "4 * by_name<float>(0.25f)": 1,
    }
    assert_exact(build, expected, {"x": x}, result="int64", declarations=CASTS)


INITIALIZERS = """
#include <simd/simd.h>
struct Shared { vector_float3 a; matrix_float2x2 b; simd_uint2 c; simd::half4 d; };
struct Record { float a; int b; int c = 7; };
constant Record fixed = {.b = 2};
int next(thread int& state) { return ++state; }
#if __LITTLE_ENDIAN__ && __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__
constexpr float root(float x) { return sqrt(x); }
#endif
auto both(float x) -> metal::float2 { return x; }

template <typename T, typename U> U doubled(T x) = delete;
template <> float doubled<float, float>(float x) { return 2 * x; }
template <> int doubled<float, int>(float x) { return 2 * x; }
template <> struct _numeric_limits_impl<Record> { static constexpr int max() { return 9; } };
static_assert(__is_valid_simdgroup_type<half2>::value, "");
static_assert(!__is_valid_simdgroup_type<long>::value, "");

typedef struct __attribute__((packed)) { half scale; uchar codes[3]; } Block;
struct __attribute__((packed, aligned(4))) Padded { char c; int i; };
#pragma pack(push, 2)
struct Tight { char c; float f; };
#pragma pack(pop)
static_assert(sizeof(Block) == 5 && sizeof(Padded) == 8 && sizeof(Tight) == 6, "");
static_assert(sizeof(Shared) == 48, "");
"""


@translated
def test_what_clang_takes_beyond_the_standard(build):
    x = np.float32([3])
    expected = {
        "few": [[3, 2, 0, 0]],
        "float2{x}": [[3, 0]],
        "(vec<int, 3>){1, 2}": [[1, 2, 0]],
        "float4{few.wzyx}": [[0, 0, 2, 3]],
        "both(root(x * x))": [[3, 3]],
        "drawn": [[1, 2]],
        "int3(next(state), state++, next(state))": [[3, 3, 5]],
        "float4(ranged[0], ranged[1], ranged[2], ranged[3])": [[0, -3, -3, 0]],
        "float4(record.a, record.b, record.c, fixed.b)": [[3, 4, 7, 2]],
        "((Record){.c = 1}).c": 1,
        "float2(1e40, 1e-50)": [[np.inf, 0]],
        "doubled<float, int>(x) + numeric_limits<Record>::max()": 15,
        "cleared[2] + also": 0,
    }
    setup = """assert(x > 0);
    float4 few = {x, 2};
    int state = 0;
    int2 drawn(next(state), next(state));
    float ranged[4] = {[1 ... 4 - 2] = -x};
    Record record = {.b = 4, .a = x};
    threadgroup half cleared[3] = {0}, also = 0;"""
    assert_exact(build, expected, {"x": x}, declarations=INITIALIZERS, setup=setup)


CONVERSIONS = """
typedef ushort Index;
struct Counter {
  uchar low;
  uint bits : 5;
  Counter(float x) : low(x), bits(1) {}
  void set(short value) { low = value / 128; }
};
uint returned(float x) { return x; }
template <typename T> T generic(float x) { T kept = x; return kept; }
long taken(Index at, float, int sign = 1) { return at * sign; }
constant uchar limit = 300.0f;
"""


@translated
def test_every_conversion_to_an_integer_saturates(build):
    setup = """uint declared = x, direct(x);
    uchar assigned[2], summed = 10;
    assigned[1] = x;
    summed += x;
    Counter counter(x), other(0);
    other.set(x);
    counter.bits <<= 32 + (x > 0);"""
    expected = {
        "declared + direct": [0, 2**32 - 2],
        "assigned[1]": [0, 255],
        "summed": [0, 255],
        "counter.low": [0, 255],
        "other.low": [0, 255],
        "counter.bits": [1, 2],
        "returned(x)": [0, 2**32 - 1],
        "generic<char>(x)": [-128, 127],
        "taken(x, x)": [0, 65535],
        "Index(x)": [0, 65535],
        "limit": 255,
    }
    inputs = {"x": np.float32([-1e10, 1e10])}
    assert_exact(build, expected, inputs, result="int64", declarations=CONVERSIONS, setup=setup)


IN_ORDER = """
int next(thread int& state) { return ++state; }
half2 pair(thread int& state) { return half2(++state, 0); }
int digits(int a, int b, int c) { return 100 * a + 10 * b + c; }
int bump(thread int& target, int by) { return target += by; }
namespace by { template <typename T> T twice(T x) { return 2 * x; } }
namespace alias = by;
struct Two { int a, b; Two(int a, int b) : a(a), b(b) {} };
struct Stream {
  int at;
  Two first;
  Stream(int start) : at(start), first(at++, at++) {}
  int operator()() { return ++at; }
  int take() { return ++at; }
  int three() { return digits(at, take(), take()); }
};
"""


@translated
def test_arguments_and_operands_are_evaluated_from_the_left(build):
    setup = """int a = x, b = x, c = x, d = x, e = x, f = x, g = x;
    namespace local = alias;
    Two two(next(c), next(c));
    Stream stream(x), member(x);"""
    expected = {
        "digits(next(a), next(a), next(a))": 234,
        "digits(b, b++, b)": 112,
        "10 * two.a + two.b": 23,
        "(pair(d) - pair(d) * 2).x": -4,
        "bump(e, next(e))": 4,
        "max(next(f), 0) * 10 + min(next(f), next(f) - 3)": 21,
        "10 * stream.first.a + stream.first.b": 12,
        "digits(stream(), stream(), 0)": 450,
        "member.three()": 345,
        "alias::twice<int>(next(g) + g)": 8,
    }
    inputs = {"x": np.int32([1])}
    assert_exact(build, expected, inputs, result="int32", declarations=IN_ORDER, setup=setup)


@pytest.mark.devices("sim")
def test_an_order_that_can_not_be_kept_is_refused(device):
    source = "int f(int, int2);\nkernel void k(device int* out) { int n = 0; f(n++, {n, n}); }"
    with pytest.raises(ts.CompileError, match=r"<source>:2: .*order of evaluation"):
        ts.Library(source).kernel("k")


LISTS = """
using Alias = float2;
struct Holder { float2 vector; bfloat real; half small; };
float2 returned(float x) { return {x}; }
float2 taken(float2 v) { return v; }
template <typename T> T made() { return T{1}; }
"""


@translated
def test_one_number_in_braces_is_a_vectors_first_component(build):
    setup = """Alias aliased = {x};
    float2 assigned, table[2] = {{1}, {half(x)}};
    assigned = {x};
    const float reals[2] = {x};
    Holder holder = {{x}, {1}, {x}};"""
    padded = ["returned(x)", "taken({x})", "aliased", "assigned", "table[1]", "holder.vector"]
    expected = dict.fromkeys(padded, ((3, 0),)) | {
        "made<float2>()": [[1, 0]],
        "float2(reals[0], reals[1])": [[3, 0]],
        "made<half>() + made<int>() + float(holder.real) + holder.small": 6,
    }
    assert_exact(build, expected, {"x": np.float32([3])}, declarations=LISTS, setup=setup)


OVERLOADS = """
struct Sum {
  float total;
  Sum() thread {}
  Sum() constant {}
  float get() const thread { return total; }
  float get() const device { return total; }
};
float first(const device float* from) { return from[0]; }
float first(constant float* table) { return table[0]; }
float which(device float*) { return 1; }
float which(threadgroup float*) { return 2; }
constant float table[] = {5};
kernel void probe(device float* out) { Sum s; s.total = first(table); out[0] = s.get(); }
kernel void clash(device float* out) { out[0] = which(out); }
"""


@translated
def test_overloads_by_address_space(build):
    assert outputs(build(OVERLOADS), 1) == [5]
    with pytest.raises(ts.CompileError, match=r":12: overloads of 'which' .*address space.*:11"):
        build(OVERLOADS, "clash")


def test_what_a_kernel_does_not_reach_may_be_unsupported(build):
    source = """
    float4 fetch(texture3d<float> t) { return t.read(uint3(0)); }
    fragment float4 paint(texture2d<float> t [[texture(0)]]) { return fetch(t); }
    kernel void other(texture3d<float> t) {}
    kernel void probe(device float* out) { out[0] = 1; }"""
    assert outputs(build(source), 1) == [1]


def in_body(statement):
    return f"\n\nkernel void probe(device float* out) {{ {statement} }}"


def as_parameter(parameter):
    return f"kernel void probe(\ndevice float* out [[buffer(0)]],\n{parameter}) {{}}"


@translated
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (in_body("double x = 0;"), "no double"),
        (in_body("long long x = 0;"), "no long long"),
        (in_body('asm("nop");'), "assembly"),
        (in_body("texture3d<float> volume;"), "3-D textures"),
        (in_body("typedef float v __attribute__((ext_vector_type(4)));"), "ext_vector_type"),
        (in_body("threadgroup float x = 1;"), "initializer"),
        (in_body("if (out[0]) return; threadgroup float x = 0;"), "initializer"),
        (in_body("{ threadgroup float x = 0; }"), "initializer"),
        (in_body("struct [[gnu::aligned(16)]] A {};"), "gnu::aligned"),
        ("\n\nstruct A { half h __attribute__((packed)); };" + in_body(""), "not on a member"),
        (in_body("typedef threadgroup float shared; shared x;"), "alias of a threadgroup"),
        (in_body("out[0] = missing;"), "missing"),
        (in_body("float2 v = 0; v.xx = float2(1);"), "names a component twice"),
        (in_body("/*"), "comment is never closed"),
        (in_body("out[0] = (1;"), "is closed by"),
        (in_body("out[0] = @;"), "stray"),
        (as_parameter("texture3d<float> t"), "texture3d"),
        (as_parameter("array<texture2d<float>, 2> t"), "arrays of textures"),
        (as_parameter("array<sampler, 2> s [[sampler(0)]]"), "samplers"),
        (as_parameter("uint2 p [[stage_in]]"), "stage_in"),
        (as_parameter("uint n"), "uint n"),
        (as_parameter("float* p [[buffer(1)]]"), "address space"),
        (as_parameter("device float* p [[buffer(31)]]"), "from 0 to 30"),
        (as_parameter("device float* p [[buffer(0)]]"), "both in"),
        (
            "\n\nstruct A { texture2d<float> t [[id(0)]]; };" + as_parameter("constant A& a"),
            "argument b",
        ),
        ("\n\nuint at [[thread_position_in_grid]];" + in_body("out[at] = 0;"), "only on a kernel"),
        ('\n\n#include "absent.h"', "absent.h"),
        ("\n\n#error no good", "no good"),
    ],
)
def test_refusals_name_the_feature_and_the_line(device, build, request, source, message):
    line_first = f"(?s)<source>:3.*{message}"
    # This one arises inside a template, and there NVRTC gives the caller's line last.
    from_nvrtc = f"(?s){message}.*<source>:3" if "component twice" in message else line_first
    with pytest.raises(ts.CompileError, match=from_nvrtc if device.kind == "cuda" else line_first):
        build(source)
    if device.kind == "sim" and request.config.getoption("nvrtc"):
        with pytest.raises(ts.CompileError, match=from_nvrtc):
            _core.compile_for_cuda(
                with_stdlib(source), "probe", request.config.option.sm, is_built_in=False
            )
