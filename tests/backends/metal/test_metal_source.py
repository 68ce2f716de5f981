"""What Apple's compiler is given of a user's library, and what it tells of the kernels."""

from pathlib import Path

import numpy as np
import pytest

import tinsmith as ts
from backends.metal.controls import double, on_another_mac
from support import each

pytestmark = pytest.mark.devices("metal")


def storing(value: str, name: str = "probe") -> str:
    return f"kernel void {name}(device int* out) {{ out[0] = {value}; }}\n"


def result(kernel: ts.Kernel, *arguments: object, device: str = "metal") -> int:
    out = ts.zeros(1, ts.int32, device=device)
    kernel(*arguments, out, grid=ts.grid.linear(1))
    return out.item()


@each(("macos", "version"), [(13, 300), (14, 310), (15, 320), (16, 400), (26, 400), (27, 410)])
def test_the_language_is_the_system_s_newest(macos: int, version: int) -> None:
    guarded = f"#if __METAL_VERSION__ == {version}\n{storing('1')}#endif"
    source = f"""
    assert ts.Library({guarded!r}).kernels
    print(dict(ts._core.device_facts(ts.default_device()))["shading language"])
    """
    assert on_another_mac({"macos": macos}, source).stdout == f"{version / 100}\n"


def test_apple_s_macros_decide(device: ts.Device) -> None:
    library = ts.Library(f"""
    #if defined(__HAVE_SIMDGROUP_MATRIX__) && __has_builtin(__builtin_expect) && LEVEL > 1
    {storing("__METAL_VERSION__ + METAL_MAX_BUFFERS * LEVEL")}
    #else
    #error It's not Apple's
    #endif
    #ifdef __HAVE_TENSOR__
    {storing("0", "newer")}
    #endif
    #undef __HAVE_SIMDGROUP_MATRIX__
    #ifndef __HAVE_SIMDGROUP_MATRIX__
    {storing("0", "undefined")}
    #endif
    """, defines={"LEVEL": 2})  # fmt: skip
    assert [kernel.name for kernel in library.kernels] == ["probe", "undefined"]
    assert result(library.kernel("probe")) == 320 + 62


def test_only_the_user_s_includes_are_resolved(device: ts.Device, tmp_path: Path) -> None:
    (tmp_path / "once.h").write_text("#pragma once\nconstant int base = \\\n 100;")
    (tmp_path / "apple.h").write_text('#include "once.h"\n#define MORE 20\n')
    (tmp_path / "main.metal").write_text(f"""#include "once.h" /* over
    two lines */
    #ifdef __HAVE_SIMDGROUP_MATRIX__
    #define NAME "apple.h"
    #include NAME
    #else
    #include "absent.h"
    #endif
    #if __has_include("once.h") && !__has_include(<absent.h>)
    {storing("base + MORE + __LINE__ * 1000")}
    #endif
    """)
    library = ts.Library.from_file(tmp_path / "main.metal")
    assert result(library.kernel("probe")) == 10_120


def test_other_headers_are_left_to_apple_s_compiler(device: ts.Device) -> None:
    library = ts.Library("#include <Absent/Absent.h>\n" + storing("1"))
    with pytest.raises(ts.CompileError, match=r"(?s)did not compile.*<source>:1: .*Absent.h"):
        library.kernel("probe")
    with pytest.raises(ts.CompileError, match=r"<source>:2: the condition did not compile"):
        ts.Library("\n#if __METAL_VERSION__ >\n#endif")


def test_each_device_has_its_own_macros(device: ts.Device, tmp_path: Path) -> None:
    header = tmp_path / "kernel.h"
    header.write_text(f"""
    {storing("__METAL_VERSION__")}
    kernel void differs(
    #if __METAL_VERSION__ < 400
        device int* more,
    #endif
        device int* out) {{}}
    """)
    libraries = []
    for default in ("cpu", "metal"):
        ts.set_default_device(default)
        libraries.append(ts.Library('#include "kernel.h"', include_dirs=[tmp_path]))
    header.unlink()
    for library in libraries:
        kernel = library.kernel("probe")
        assert [result(kernel, device=kind) for kind in ("metal", "cpu")] == [320, 400]
    with pytest.raises(ts.CompileError, match="differs has other parameters on metal"):
        libraries[0].kernel("differs")


def test_a_parameter_that_only_apple_s_compiler_sees_is_refused(device: ts.Device) -> None:
    library = ts.Library("""kernel void probe(
    #ifdef METAL_MAX_BUFFERS
        device int* hidden,
    #endif
        device int* out) {}""")
    with pytest.raises(ts.CompileError, match="finds the parameter 'hidden'"):
        library.kernel("probe")


def test_the_kernels_of_a_library_share_a_compile(device: ts.Device) -> None:
    library = ts.Library("""
    template <int N> kernel void count(device int* out) { out[0] = N; }
    template [[host_name("one")]] kernel void count<1>(device int*);
    template kernel void count<2>(device int*);
    """)
    before = double["libraries"]
    assert [result(library.kernel(name)) for name in ("one", "count< 1 >", "count<2>")] == [1, 1, 2]
    assert double["libraries"] == before + 1
    assert result(library.kernel("count<3>")) == 3


def test_function_constants_go_through_metal(device: ts.Device) -> None:
    library = ts.Library("""
    using Steps = short3;
    constant bool is_given [[function_constant(0)]];
    constant Steps steps [[function_constant(7)]];
    kernel void probe(device const int* given [[function_constant(is_given)]], device int* out) {
      out[0] = (is_given ? given[0] : 0) + steps.x + steps.z;
    }""")
    assert result(library.kernel("probe", {"is_given": False, 7: (1, 2, -30)})) == -29
    assert result(library.kernel("probe", {0: True, "steps": 4}), np.int32([100])) == 108


def test_an_atomic_has_a_dtype_and_a_struct_has_none(device: ts.Device) -> None:
    kernel = ts.Library("""#include <metal_stdlib>
    struct Box { float first; };
    kernel void probe(device metal::atomic_uint* count, device Box* box) {}""").kernel("probe")
    assert [parameter.dtype for parameter in kernel.parameters] == [ts.uint32, None]
    with pytest.raises(TypeError, match="is float32, but must be uint32"):
        kernel(ts.zeros(1), ts.zeros(1), grid=ts.grid.linear(1))
