"""`sim` and `tinsmith check` refuse what Apple's compiler would."""

import pytest

import tinsmith as ts
from support import each, with_stdlib
from support.tools import clang
from tinsmith import cli

# By what the error says. The line that is marked is the one to blame.
BREACHES = {
    "'float\\*' needs an address space": "float first(float* p) { return *p; }  // <-\n$",
    "'Pair&' needs an address space": "struct Pair { int a; };\nvoid set(Pair& p) {}  // <-\n$",
    "'T\\*' needs an address space": "template <typename T>\nvoid set(T* p) {}  // <-\n$",
    "points to device memory.* threadgroup pointer": "$ threadgroup float* p = x + 1;  // <-",
    "points to threadgroup memory.* device": "$ threadgroup float own[4];\n x = &own[1];  // <-",
    "points to device memory.* thread pointer": "$ x[0] = ((thread float4*)x)->y;  // <-",
    "points to thread memory.* device pointer": "void clear(device float* p) { *p = 0; }\n"
    "$ float own[4];\n clear(own);  // <-",
    "'limit' is at program scope": "const float limit = 4;  // <-\n$",
    "'size' is a static member": "struct A {\n static constexpr int size = 4;  // <-\n};\n$",
    "constant": "$ int n = int(x[0]);\n float row[n];  // <-\n row[0] = 1; x[1] = row[0];",
    "'calls' is static": "$ static int calls = 0;  // <-\n x[0] = ++calls;",
    "only a kernel can declare": "void helper() {\n threadgroup int n;  // <-\n}\n$",
    "MSL has no goto": "$ goto end;  // <-\n end: x[0] = 1;",
    "as many components": "kernel void other(uint i [[thread_position_in_grid]],\n"
    " uint3 group [[threadgroup_position_in_grid]]) {  // <-",
    "can't be of type int": "kernel void other(int i [[thread_position_in_grid]]) {  // <-",
}


def source_and_line(breach):
    source = BREACHES[breach].replace("$", "kernel void probe(device float* x) {") + "\n}"
    return with_stdlib(source), 1 + source[: source.index("// <-")].count("\n")


@pytest.mark.devices("sim")
@each("breach", BREACHES)
def test_sim_refuses(device, breach):
    source, line = source_and_line(breach)
    library = ts.Library(source)
    with pytest.raises(ts.CompileError, match=rf"<source>:{line}: .*{breach}"):
        library.kernel(library.kernels[0].name)


@pytest.mark.devices("sim")
def test_what_only_looks_like_a_breach_is_taken(build):
    source = """
    typedef device float Far;
    using Near = thread float;
    constant constexpr int size = 2;
    constexpr sampler unused;
    struct Pair { device float* far; static constant constexpr int count = 2; };
    template <int N> constant constexpr int twice = 2 * N;
    template <typename T> T same(T value) { return value; }
    int area(const thread int& T, int width) { return same(T * width); }
    float first(const device float* p) { return *p; }
    float first(threadgroup float* p, int at) { return p[at]; }
    kernel void probe(device float* x, uint2 i [[thread_position_in_grid]],
                      ushort2 group [[threadgroup_position_in_grid]],
                      uint lane [[thread_index_in_simdgroup]]) {
      const int count = twice<size> * sizeof(float);
      float own[count] = {3};
      Far* far = x;
      Near* near = own;
      Pair pairs[1] = {{x}};
      { thread float* x = own; near = x; }
      device float *a = pairs[0].far, *b = lane > 0 ? far : (device float*)a + 1;
      *b = first(x) + *near * Pair::count * twice<1> * 1;
    }"""
    x = ts.ones(2)
    build(source)(x, grid=ts.grid.linear(1))
    assert x.tolist() == [1, 13]


def checked(tmp_path, capsys, source):
    file = tmp_path / "my $(kernel) file.metal"
    file.write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    return cli.main(["check", str(file), "--device=cpu"]), capsys.readouterr().err


def test_check_has_the_rules_of_sim_and_of_the_lint(tmp_path, capsys):
    clang()
    source, line = source_and_line("'calls' is static")
    status, said = checked(tmp_path, capsys, source)
    assert status == 1
    assert f"file.metal:{line}: 'calls' is static" in said
    clamps = "kernel void probe(device float* x) {\n x[0] = max(x[1], ZERO);\n}"
    status, said = checked(tmp_path, capsys, with_stdlib(clamps.replace("ZERO", "0")))
    assert status == 1
    assert "file.metal:2: call to 'max' is ambiguous" in said
    assert checked(tmp_path, capsys, with_stdlib(clamps.replace("ZERO", "0.0f"))) == (0, "")
