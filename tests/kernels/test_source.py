"""Source as people save it, and source that is random, truncated, huge or deeply nested."""

import itertools
import os
import random
import re
import sys
import time

import numpy as np
import pytest

import tinsmith as ts
from support import each
from support.tools import preprocessed
from tinsmith import _core
from tinsmith.cli import main

on_compilers = pytest.mark.devices("sim", "cuda", "metal")

MAIN = """#include <metal_stdlib>
// Größe, 大きさ
#include "parts/near.h"
#include <far.h>
#include "parts/near.h"
#define TWICE(x) \\
  (2 * (x))
kernel void probe(device int* out [[buffer(0)]]) {
  out[0] = TWICE(near()) + FAR + GIVEN * FLAG; /* é */ BAD
}
"""


def write_project(folder, encode):
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/near.h").write_bytes(encode("#pragma once\nint near() { return 1 WORSE; }"))
    (folder / "parts/far.h").write_bytes(encode("#define FAR 10\n"))
    (folder / "main.metal").write_bytes(encode(MAIN))
    return folder / "main.metal"


@on_compilers
@pytest.mark.parametrize(
    ("name", "encode"),
    [
        (
            'it\'s "my" $(touch x) `y` \\ é',
            lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        ),
        (
            os.fsdecode(b"\xff") if sys.platform == "linux" else "plain",
            lambda text: text.replace("\n", "\r").encode("latin-1", "replace"),
        ),
    ],
)
def test_files_as_people_save_them(build, tmp_path, name, encode):
    path = write_project(tmp_path / name, encode)

    def kernel(**changes):
        defines = {"GIVEN": 100, "FLAG": None, "BAD": "", "WORSE": ""} | changes
        return build(ts.Library.from_file(path, [path.parent / "parts"], defines))

    out = np.zeros(1, np.int32)
    kernel()(out, grid=ts.grid.linear(1))
    assert out[0] == 112
    with pytest.raises(ts.CompileError, match=r"main\.metal:9\b.*missing"):
        kernel(BAD="missing;")
    with pytest.raises(ts.CompileError, match=r"near\.h:2\b.*missing"):
        kernel(WORSE="+ missing")


def test_files_that_can_not_be_read(tmp_path):
    with pytest.raises(FileNotFoundError):
        ts.Library.from_file(tmp_path / "absent.metal")
    with pytest.raises(ValueError, match="can't read"):
        ts.Library.from_file(tmp_path)
    with pytest.raises(TypeError, match="from_file"):
        ts.Library(tmp_path)
    with pytest.raises(ts.CompileError, match="UTF-16"):
        ts.Library(MAIN.encode("utf-16"))
    with pytest.raises(ValueError, match="no macro's name"):
        ts.Library("", defines={"-o x": 1})
    os.mkfifo(tmp_path / "pipe.h")
    (tmp_path / "self.h").write_text('#include "self.h"')
    for name, message in [("pipe.h", "not found"), ("self.h", "limit of 100")]:
        with pytest.raises(ts.CompileError, match=message):
            ts.Library(f'#include "{name}"', [tmp_path])


def test_check_lists_kernels(tmp_path, capsys):
    path = tmp_path / "two.metal"
    path.write_text("""constant int n [[function_constant(3)]];
    template <typename T> kernel void fill(device T* out, constant T& value) { out[n] = value; }
    template [[host_name("fill_half")]] kernel void fill<half>(device half*, constant half&);
    kernel void other(device int* out) { out[0] = VALUE; }""")
    assert main(["check", str(path), "-DVALUE=1", "--device", "sim"]) == 0
    listing = capsys.readouterr().out
    assert "function constant 3: int n" in listing
    assert re.search(r"fill_half\n +buffer\(0\) +device T\* out: float16, written", listing)
    assert "fill<...> is a template" in listing
    assert main(["check", str(path), "--kernel", "other", "--constant", "n=2"]) == 1
    assert "two.metal:4" in capsys.readouterr().err
    assert main(["check", str(tmp_path / "absent")]) == 2


def translated(source):
    return _core.translate(ts.Library(source).kernel("probe", device="meta")._native)


def in_body(statements):
    return f"kernel void probe(device int* out) {{ int x = 0; {statements} }}"


DOUBLINGS = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))


@pytest.mark.parametrize(
    "make",
    [
        lambda: " " * (17 << 20),
        lambda: ";" * 2_000_001,
        lambda: "x" * 5000,
        lambda: "(" * 100_000,
        lambda: "namespace a {" * 200 + "}" * 200,
        lambda: "#if 1\n" * 100_000,
        lambda: "#if " + "-(" * 100_000 + "\n#endif",
        lambda: "#if " + "1 ? 1 : " * 100_000 + "1\n#endif",
        lambda: "#define M0 ;\n" + DOUBLINGS + "M60",
        lambda: "#define M0\n" + DOUBLINGS + "M60",
        lambda: "#define F(x) x\n" + "F(" * 20_000 + ")" * 20_000,
        lambda: "#define P(x) x##x\n#define Q(x) P(x)\n" + "Q(" * 40 + "a" + ")" * 40,
        lambda: "#define S(x) #x #x\n#define T(x) S(x)\n" + "T(" * 40 + "a" + ")" * 40,
        lambda: in_body("x = " + "-" * 100_000 + " 1;"),
        lambda: in_body("if (x) " * 1000 + ";"),
    ],
)
@pytest.mark.timed
def test_source_past_a_limit_is_refused_quickly(make):
    start = time.process_time()
    with pytest.raises(ts.CompileError, match="limit of"):
        translated(make())
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    "make",
    [
        lambda: in_body("x = x < 1, " * 50_000 + "0;"),
        lambda: "int " + "a < b, " * 50_000 + "c;" + in_body(""),
        lambda: (
            "".join(f"int f{n}() {{ return f{n + 1}(); }}" for n in range(20_000)) + in_body("")
        ),
        lambda: "int f(device int*) { return 1; }" * 20_000 + in_body(""),
        lambda: "template <int> kernel void k() {} template void k<1>();" * 2000 + in_body(""),
        lambda: in_body("if (x) x = simd_sum(x); else " * 20_000 + ";"),
    ],
)
@pytest.mark.timed
def test_long_source_takes_no_quadratic_time(make):
    start = time.process_time()
    assert b"tinsmith_entry" in translated(make())
    assert time.process_time() - start < 5


@on_compilers
def test_the_longest_expression_compiles(build):
    out = np.zeros(1, np.int32)
    build(in_body(f"out[0] = x{' + 1' * 4000};"))(out, grid=ts.grid.linear(1))
    assert out[0] == 4000


SAMPLE = """#include <metal_stdlib>
using namespace metal;
#define SUM(a, ...) (a + __VA_ARGS__)
constant int n [[function_constant(0)]];
enum { slot = 1 };
namespace space {
template <typename T, enable_if_t<sizeof(T) < 8, bool> = true>
struct Box { T xy; Box(T v) thread : xy{v} {} T operator()() const device { return xy; } };
}
#if defined(SUM) && __METAL_VERSION__ >= 300
float read(const device float* p) { return p[0]; }
float read(constant float* q) { return q[0]; }
#endif
template <int N>
[[kernel, max_total_threads_per_threadgroup(N)]] void body(device float4* out [[buffer(slot)]],
    texture2d<half> t, uint i [[thread_position_in_grid]]) {
  threadgroup float shared[N], other;
  _Pragma("unroll") for (int k = 0; k < N; ++k) if (k) out[i].xy = SUM(1.0h, 2.0); else break;
  do { switch (i) { case 1: simd_sum(i ? 1 : 2); default: ; } } while (::space::Box<int>(0).xy);
}
template [[host_name("probe")]] kernel void body<32>(device float4*, texture2d<half>, uint);
"""
PIECES = re.findall(r'\s+|"[^"]*"|[\w.]+|\[\[|\]\]|::|&&|>=|\+\+|.', SAMPLE)


def damaged(rng):
    pieces = list(PIECES)
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(pieces)), rng.choice(PIECES)
        junk = chr(rng.randrange(256))
        pieces[at : at + rng.randint(0, 2)] = rng.choice([[], [other], [other, " ", other], [junk]])
    return "".join(pieces)


def test_damaged_source_gives_only_compile_errors(request):
    usual, step = (60, 29) if request.config.getoption("sample") else (300, 7)
    rng, count = random.Random(0), request.config.getoption("examples") or usual
    sources = itertools.chain(
        (SAMPLE[:length] for length in range(0, len(SAMPLE), step)),
        (rng.randbytes(rng.randrange(200)) for _ in range(count)),
        (" ".join(rng.choices(PIECES, k=rng.randrange(40))) for _ in range(count)),
        (damaged(rng) for _ in range(count)),
    )
    outcomes = set()
    for source in sources:
        try:
            outcomes.add(bool(translated(source)))
        except ts.CompileError:
            outcomes.add(False)
    assert outcomes == {False, True}


@each("seed", range(3))
def test_comments_and_joined_lines_change_no_token(seed):
    rng = random.Random(seed)
    fillers = [" ", "\t", "/* ' \" */", " \\\n", "/*\n*/ ", " \\\r\n "]
    source = re.sub(" ", lambda _: rng.choice(fillers), SAMPLE.replace("#include ", "#include"))
    assert _core.preprocess(source) == _core.preprocess(SAMPLE)


def random_macros(rng, case):
    names = [f"{letter}{case}" for letter in "ABCD"]
    arity = {name: rng.randrange(3) for name in names}

    def phrase(words, depth):
        name = rng.choice([*names, *words])
        if arity.get(name) and depth and rng.random() < 0.8:
            return f"{name}({', '.join(phrase(words, depth - 1) for _ in range(arity[name]))})"
        return name + (f" + {phrase(words, depth - 1)}" if depth and rng.random() < 0.5 else "")

    lines = []
    for name in names:
        parameters = ["p", "q"][: arity[name]]
        extra = [*parameters, *parameters, "1", "x", *(f"#{p}" for p in parameters), "x ## y"]
        head = f"({', '.join(parameters)})" if parameters else ""
        lines.append(f"#define {name}{head} {phrase(extra, 2)}")
    return "\n".join([*lines, phrase(["2", "z"], 2), ";"])


def random_condition(rng, depth=4):
    if depth == 0:
        return rng.choice(["0", "1", "7", "3u", "0x10", "010", "defined(X)", "X", "-2"])
    a, b, c = (random_condition(rng, rng.randrange(depth)) for _ in range(3))
    op = rng.choice(["+", "-", "*", "&", "|", "^", "&&", "||", "<", ">=", "==", "!="])
    return rng.choice(
        [f"{a} {op} {b}", f"({a} {op} {b})", f"({a} ? {b} : {c})", f"!{a}", f"~({a}) / 3 % 5 >> 1"]
    )


def test_the_preprocessor_agrees_with_clangs():
    rng = random.Random(0)
    cases = [random_macros(rng, case) for case in range(400)]
    cases += [f"#if {random_condition(rng)}\nyes\n#else\nno\n#endif\n;" for _ in range(400)]
    cases.append("#define V(a, ...) f(a, ## __VA_ARGS__) a ## __VA_ARGS__\nV(1) V(,) V(x, y, z);")
    source = "\n".join(cases)
    theirs = _core.preprocess(preprocessed(source, "-P", "-w"))
    ours = _core.preprocess(source)
    assert "".join(ours).replace(" ", "").split(";") == "".join(theirs).replace(" ", "").split(";")


def test_an_error_names_a_path_that_is_not_ascii(device, tmp_path):
    path = tmp_path / "Café.metal"
    path.write_text("kernel void k(device float* out) { out[0] = missing; }")
    with pytest.raises(ts.CompileError, match=r"Café\.metal"):
        ts.Library.from_file(path).kernel("k")(ts.zeros(1), grid=ts.Grid(1, 1))


def test_a_long_chain_of_conditionals_is_refused_at_once():
    with pytest.raises(ts.CompileError, match=r"conditionals \(\?:\) .* past the limit of 256"):
        ts.Library("int f(int x) { return " + "x ? 1 : " * 2000 + "0; }")
