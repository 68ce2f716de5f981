"""Every way to build a program against the library. tests/capi/ tests the C API itself."""

import ctypes
import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

import tinsmith as ts
from support import each, run_python
from support.installs import ROOT, STRICT, build_example, install, pkg_config, run
from support.tools import clang, missing, openblas
from support.wheels import dlpack_includes
from tinsmith import _core, cli
from tinsmith.bench.references import ELEMENTWISE, arity_of, op_of

EXAMPLE = ROOT / "examples/c/softmax.c"
SCORES = "0.090 0.245 0.665\n0.333 0.333 0.333\n"

on_linux = pytest.mark.skipif(os.uname().sysname != "Linux", reason="it needs the GNU tools")


def declared_functions(*headers):
    text = "".join((ROOT / "csrc/include" / name).read_text() for name in headers)
    return set(re.findall(r"^\w[\w *]* (ts_\w+)\(", text, re.MULTILINE))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("install"))


@pytest.fixture
def config(capsys):
    def printed(*options):
        assert cli.main(["config", *options]) == 0
        return capsys.readouterr().out.strip()

    if not Path(_core.__file__).with_name("lib").exists():
        missing("the wheel")
    return printed


def test_find_package(prefix, tmp_path):
    programs = build_example("c", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(programs / "softmax") == SCORES
    assert b"libtinsmith." not in (programs / "softmax_static").read_bytes()
    # The shaders are inside it.
    assert run(programs / "softmax_static", "sim") == SCORES


@on_linux
def test_pkg_config(prefix, tmp_path):
    assert pkg_config(prefix, "--modversion") == [ts.__version__]
    run("cc", EXAMPLE, "-o", tmp_path / "shared", *pkg_config(prefix, "--cflags", "--libs"))
    (libraries,) = pkg_config(prefix, "--variable=libdir")
    assert run(tmp_path / "shared", LD_LIBRARY_PATH=libraries) == SCORES
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    flags[flags.index("-ltinsmith")] = "-l:libtinsmith.a"
    run("cc", EXAMPLE, "-o", tmp_path / "static", *flags)
    assert run(tmp_path / "static") == SCORES


def test_the_first_program_of_the_docs(prefix, tmp_path):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/embedding.md").read_text(), re.DOTALL)[1]
    (tmp_path / "main.c").write_text(source)
    (libraries,) = pkg_config(prefix, "--variable=libdir")
    flags = [*STRICT, *pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{libraries}"]
    run("cc", tmp_path / "main.c", "-o", tmp_path / "main", *flags)
    assert run(tmp_path / "main") == "0.25\n"


@on_linux
def test_add_subdirectory_needs_no_python_and_leaks_no_setting(tmp_path):
    """It stops short of compiling the library again."""
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(app LANGUAGES C)
        add_subdirectory("{ROOT}" tinsmith)
        add_executable(app "{EXAMPLE}")
        target_link_libraries(app PRIVATE tinsmith::tinsmith)
    """)
    build = tmp_path / "build"
    settings = ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON"]
    settings += [f"-DTINSMITH_DLPACK={dlpack_includes()}"]
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, *settings)
    commands = json.loads((build / "compile_commands.json").read_text())
    (own,) = (entry["command"] for entry in commands if entry["file"] == str(EXAMPLE))
    flags = shlex.split(own)
    assert flags[1 : flags.index("-o")] == [f"-I{ROOT}/csrc/include"]
    assert "tinsmith/libtinsmith.so.1" in run("ninja", "-C", build, "-t", "commands", "-s", "app")


def test_the_wheel_serves_a_c_program(config, tmp_path):
    run("cc", EXAMPLE, "-o", tmp_path / "softmax", *shlex.split(config("--cflags", "--libs")))
    assert run(tmp_path / "softmax") == SCORES
    programs = build_example("c", tmp_path, f"-Dtinsmith_DIR={config('--cmake-dir')}")
    assert run(programs / "softmax") == SCORES
    package = Path(_core.__file__).parent
    assert len(list(package.rglob("libtinsmith*"))) == 1


LOADS_BLAS = """
#include <stdio.h>
#include <tinsmith.h>
int main(void) {
  const int64_t shape[] = {256, 256};
  ts_device* device;
  ts_stream* stream;
  ts_tensor *x, *y = NULL;
  if (ts_device_open("cpu", &device) || ts_device_stream(device, &stream) ||
      ts_full(stream, TS_FLOAT32, shape, 2, 1, &x) || ts_matmul(stream, x, x, &y)) return 1;
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int letter; (letter = fgetc(maps)) != EOF;) putchar(letter);
}
"""


@on_linux
def test_a_c_program_finds_the_libraries_of_pip(prefix, tmp_path):
    blas = openblas()
    (tmp_path / "main.c").write_text(LOADS_BLAS)
    run(
        "cc",
        tmp_path / "main.c",
        "-o",
        tmp_path / "main",
        *pkg_config(prefix, "--cflags", "--libs"),
    )
    (libraries,) = pkg_config(prefix, "--variable=libdir")

    def loads_blas(libraries, path=""):
        return blas.name in run(
            tmp_path / "main", LD_LIBRARY_PATH=libraries, TINSMITH_PACKAGE_PATH=path
        )

    assert not loads_blas(libraries)
    assert loads_blas(libraries, f"/nowhere:{blas.parents[2]}")
    # As in a wheel.
    (tmp_path / "tinsmith").mkdir()
    (tmp_path / "tinsmith/lib").symlink_to(libraries)
    (tmp_path / blas.parents[1].name).symlink_to(blas.parents[1])
    assert loads_blas(tmp_path / "tinsmith/lib")


@on_linux
def test_python_and_c_share_one_library():
    done = run_python("""
        import ctypes
        ctypes.CDLL("libtinsmith.so").ts_set_num_threads(37)
        print(ts.get_num_threads())
    """)
    assert done.stdout == "37\n"


@on_linux
def test_only_the_api_and_the_private_namespace_are_exported(prefix):
    (library,) = prefix.rglob("libtinsmith.so")
    symbols = set(run("nm", "-D", "--defined-only", "--format=just-symbols", library).split())
    public = {name for name in symbols if not re.match(r"_Z(T[IS])?NK?8tinsmith", name)}
    assert public == declared_functions("tinsmith.h", "tinsmith_cuda.h")


@pytest.mark.parametrize(
    ("file", "module", "function"),
    [("main.c", "tinsmith", "ts_cuda_stream"), ("main.mm", "tinsmith.Metal", "ts_metal_device")],
)
def test_the_module_map_imports(prefix, tmp_path, file, module, function):
    """Swift reads it through clang."""
    (tmp_path / file).write_text(
        f"#pragma clang module import {module}\nint use = sizeof &{function};"
    )
    flags = ["-fmodules", f"-fmodules-cache-path={tmp_path}", f"-I{prefix}/include/tinsmith"]
    on_double = [
        "-std=c++17",
        "-fobjc-runtime=objfw",
        "-fobjc-arc",
        "-fblocks",
        f"-I{ROOT}/tests/backends/metal/double",
    ]
    language = ["-xc"] if file == "main.c" else on_double
    assert run(clang(), "-fsyntax-only", *STRICT, *flags, *language, tmp_path / file) == ""


def test_the_api_has_every_op_and_each_function_has_a_test():
    functions = declared_functions(*(path.name for path in (ROOT / "csrc/include").glob("*.h")))
    assert {f"ts_{name}" for name in dir(_core.ops) if name[0] != "_"} <= functions
    files = [
        *(ROOT / "tests/capi").glob("*.[cm]*"),
        ROOT / "tests/backends/metal/test_metal_coreml.py",
    ]
    tests = "".join(path.read_text() for path in files)
    assert functions - {f"ts_{name}" for name in ELEMENTWISE} <= set(re.findall(r"ts_\w+", tests))


@each("name", [name for name in ELEMENTWISE if "-" not in name])
def test_an_elementwise_function_gives_what_python_does(name):
    api, pointer = ctypes.CDLL(_core.__file__), ctypes.c_void_p
    device, stream, out = pointer(), pointer(), pointer()
    dtypes = ELEMENTWISE[name].dtypes
    values = (
        [0.75, 1.5, 1.25] if "float32" in dtypes else [6, 3] if "int64" in dtypes else [True, False]
    )
    makers = {
        float: (api.ts_scalar_float, ctypes.c_double),
        int: (api.ts_scalar_int, ctypes.c_int64),
        bool: (api.ts_scalar_bool, ctypes.c_bool),
    }
    operands = [pointer() for _ in values[: arity_of(name)]]
    assert api.ts_device_open(b"cpu", ctypes.byref(device)) == 0
    assert api.ts_device_stream(device, ctypes.byref(stream)) == 0
    for value, operand in zip(values, operands, strict=False):
        make, in_c = makers[type(value)]
        assert make(in_c(value), ctypes.byref(operand)) == 0
    assert getattr(api, f"ts_{name}")(stream, *operands, ctypes.byref(out)) == 0
    first = ts.asarray(values[0], device="cpu")
    expected = op_of(name)(first, *values[1 : arity_of(name)]).numpy().tobytes()
    got = ctypes.create_string_buffer(len(expected))
    assert api.ts_tensor_read(stream, out, got, ctypes.c_size_t(len(got))) == 0
    assert got.raw == expected


@pytest.mark.devices("cuda")
def test_the_cuda_example(device, prefix, tmp_path):
    programs = build_example("cuda", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    path = ":".join(sys.path)
    assert run(programs / "stream", TINSMITH_PACKAGE_PATH=path) == "4194304\n" * 4 + "released\n"


def test_the_cuda_example_and_the_metal_header_are_c99(prefix):
    flags = ["-std=c99", "-pedantic", *STRICT, f"-I{prefix}/include/tinsmith"]
    flags += ["-include", "tinsmith_metal.h"]
    assert run("cc", "-fsyntax-only", *flags, ROOT / "examples/cuda/stream.c") == ""
