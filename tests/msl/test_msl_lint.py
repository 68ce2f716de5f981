"""Calibrates the MSL lint both ways. `--msl-lint` is what turns it on the built-in shaders."""

import re
from pathlib import Path

import pytest

import tinsmith as ts
from support import each, run_python
from support.lint import by_source, compile_with_xcrun, lint_pipelines
from support.tools import clang
from support.wheels import MLX_KERNELS, mlx_includes, torch_includes
from tinsmith import _core
from tinsmith._lint import Rule, lint

SAMPLES = Path(__file__).parent / "samples"
START = "#include <metal_stdlib>\nusing namespace metal;\n"
INVALID = {
    sample.partition("\n")[0][3:]: sample
    for sample in re.split(r"\n(?=// \[)", (SAMPLES / "invalid.metal").read_text())[1:]
}


def rule_in(title):
    return Rule(title[1 : title.index("]")])


@each("title", INVALID)
def test_an_invalid_sample_is_refused_for_its_rule(title):
    source = INVALID[title].replace("STDLIB\n", START)
    (line,) = (n for n, text in enumerate(source.splitlines(), 1) if text.endswith("// <-"))
    (found,) = lint(source, re.findall("entry: (.*)", title), version=310)
    assert (found.rule, found.file, found.line) == (rule_in(title), "<source>", line)
    if "entry:" in title:
        assert lint(source) == []


def test_every_rule_has_a_sample():
    assert set(map(rule_in, INVALID)) == set(Rule)


def test_the_valid_sample_passes():
    assert lint((SAMPLES / "valid.metal").read_text(), ["scale<bfloat, 3>"]) == []


def test_the_version_decides_on_bfloat_and_lambdas():
    assert [found.rule for found in lint("bfloat f();", version=300)] == [Rule.COMPILE]
    assert lint("int f() { return [] { return 1; }(); }", version=320) == []


def test_the_library_needs_its_include():
    (found,) = lint("float f() { return metal::exp(1.0f); }")
    assert found.rule == Rule.COMPILE


@pytest.mark.devices("sim")
def test_a_fault_planted_in_a_built_in_shader_is_found(device, monkeypatch):
    ts.ones(8, ts.bfloat16) + 1, ts.ones(8) + 1
    pipelines = [name for name in _core.compiled_pipelines(device) if name[0] == "map.metal"]
    source = _core.shader_source("map.metal")

    def findings_with(right, wrong):
        assert right in source
        monkeypatch.setattr(_core, "shader_source", lambda _: source.replace(right, wrong))
        return {(found.file, found.rule) for found in lint_pipelines(pipelines)}

    uncast = findings_with("(float value) { return To(value); }", "(float value) { return value; }")
    assert uncast == {("lib/convert.h", Rule.BFLOAT_CONVERSION)}
    generic = findings_with("T at(int i) const thread {", "T at(int i) const {")
    assert generic == {("lib/pack.h", Rule.ADDRESS_SPACE)}
    assert findings_with("#if __METAL_VERSION__ >= 310", "#if 1") >= {("lib/types.h", Rule.COMPILE)}


@pytest.mark.devices("sim")
def test_apples_compiler_is_given_each_instance(device, tmp_path, monkeypatch):
    ts.ones(8, ts.bfloat16) + 1
    pipelines = [name for name in _core.compiled_pipelines(device) if name[0] == "map.metal"]
    (tmp_path / "xcrun").write_text('#!/bin/sh\necho "// $*" >&2; /bin/cat >&2; exit 1\n')
    (tmp_path / "xcrun").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (given,) = compile_with_xcrun(by_source(pipelines), "metal3.2")
    assert given.startswith("// metal -std=metal3.2")
    assert all(f"decltype({entry}) {entry};" in given for _, entry in pipelines)
    assert lint(given, version=320) == []


def test_the_suite_fails_on_a_finding():
    test = (
        f"{Path(__file__).parent}/../ops/test_known_faults.py::test_a_table_longer_than_the_input"
    )
    script = f"""
import pytest
source = ts._core.shader_source
ts._core.shader_source = lambda file: source(file) + "\\ndouble planted();" * (file == "rope.metal")
raise SystemExit(pytest.main([{test!r}, "--msl-lint", "--device=sim", "-p", "no:cacheprovider"]))
"""
    clang()  # Skips if there is none.
    done = run_python(script, check=False)
    assert done.returncode == 1
    assert "1 passed" in done.stdout
    assert re.search(r"rope.metal:\d+: 'double'.*wide-type", done.stdout)


def instances(*patterns, types=("float", "half", "bfloat")):
    return [pattern.replace("$", name) for pattern in patterns for name in types]


MLX_CORPUS = {
    "softmax logsumexp copy sort sdpa_vector": instances(
        *("softmax_single_row<$, float>", "softmax_looped<$>", "logsumexp<$>"),
        *("copy_g<$, float>", "copy_gg_nd3<int, $>", "copy_v<complex64_t, $>"),
        *("block_sort<$, uint, true, 64, 4>", "sdpa_vector<$, 64>", "sdpa_vector_2pass_2<$, 64>"),
    ),
    "unary_ops unary binary_ops binary": instances(
        *("unary_v<$, $, Erf>", "unary_g<$, $, Sigmoid>"),
        *("binary_g<$, $, LogAddExp>", "binary_vv<$, bool, Less>"),
    ),
    "reduce_utils reduce scan": instances(
        *("all_reduce<$, $, Max<$>>", "contiguous_scan<$, $, CumSum<$>, 4, true, false>"),
        types=("float", "half", "bfloat", "long"),
    ),
    "gemv steel/gemm/gemm steel/gemm/kernels/steel_gemm_fused": instances(
        "gemm<$, 32, 32, 16, 2, 2, false, true>"
    ),
}
TORCH_KERNELS = """
struct twice_functor { template <typename T> T operator()(T x) { return T(x + x); } };
struct plus_functor { template <typename T> T operator()(T x, T y) { return T(x + y); } };
REGISTER_UNARY_OP(twice, float, float);
REGISTER_UNARY_OP(twice, bfloat, bfloat);
REGISTER_BINARY_OP(plus, half, half);
"""


def lint_mlx(headers, entries):
    folder = mlx_includes()
    # Its bfloat math calls built-in functions that are private to Apple's compiler.
    math = (folder / MLX_KERNELS / "bf16_math.h").read_text()
    names = sorted(set(re.findall(r"__metal_\w+", math)))
    modes = sorted(set(re.findall("__METAL_.*_MATH__", math)))
    lines = [f"template <typename T, typename... Rest> T {name}(T, Rest...);" for name in names]
    lines += [f"enum MathMode {{ {', '.join(modes)} }};"]
    lines += [f'#include "{MLX_KERNELS}/{name}.h"' for name in ["utils", *headers.split()]]
    return lint("\n".join(lines), entries, include_folders=[folder])


@each("headers", MLX_CORPUS)
def test_mlx_is_not_blamed(headers):
    assert lint_mlx(headers, MLX_CORPUS[headers]) == []


def test_mlx_is_really_looked_at():
    """MLX makes no such instance, which would need a cast that the kernel lacks."""
    findings = lint_mlx("binary_ops binary", ["binary_vv<float, bfloat, Add>"])
    assert {(Path(found.file).name, found.rule) for found in findings} == {
        ("binary.h", Rule.BFLOAT_CONVERSION)
    }


def test_torch_is_not_blamed():
    torch = torch_includes()
    headers = sorted((torch / "c10/metal").glob("*.h"))
    assert headers
    source = "".join(f"#include <c10/metal/{header.name}>\n" for header in headers)
    reductions = ("threadgroup_sum<$>", "threadgroup_max<$>", "threadgroup_argmax<$, int>")
    entries = instances(*reductions, types=("float", "half", "bfloat", "long"))
    entries = [f"c10::metal::{entry}" for entry in entries + instances("digamma<$>", "i0<$>")]
    assert lint(source + TORCH_KERNELS, entries, include_folders=[torch]) == []
