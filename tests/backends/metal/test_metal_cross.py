"""Compiles and links every native source for arm64 macOS 13, through CMake's Apple branch."""

import fcntl
import json
import re
import shlex
import struct
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from backends.metal.cross.stand_ins import FRAMEWORKS, framework_path, write_stand_ins
from support.installs import ROOT, run
from support.tools import missing

HERE = Path(__file__).resolve().parent
BUILD = ROOT / "build/macos"
STAND_INS = BUILD / "stand-ins"


@pytest.fixture(scope="module")
def built():
    zig = Path((find_spec("ziglang") or missing("ziglang")).origin).parent / "zig"
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Other test processes share the build.
        write_stand_ins(STAND_INS, zig)
        settings = {
            "CMAKE_TOOLCHAIN_FILE": HERE / "cross/toolchain.cmake",
            "CMAKE_BUILD_TYPE": "Check",
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            "STAND_INS": STAND_INS,
            "TINSMITH_COREML": "ON",
            "TINSMITH_PYTHON": "ON",
            "TINSMITH_WERROR": "ON",
            "Python_EXECUTABLE": sys.executable,
            "Python_INCLUDE_DIR": STAND_INS / "python",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        run("cmake", "-G", "Ninja", "-S", ROOT, "-B", BUILD, *options)
        run("cmake", "--build", BUILD, "--", "-k", "0")
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    return {
        source: shlex.split(command["command"])
        for command in commands
        for source in sources_in(Path(command["file"]))
    }


def sources_in(unit):
    """CMake joins a folder's sources in a file of its own."""
    is_joined = unit.parent.name == "Unity"
    return map(Path, re.findall('#include "(.*)"', unit.read_text())) if is_joined else [unit]


def load_commands(binary):
    """The Mach-O file's CPU type, and the bytes of its load commands."""
    data = binary.read_bytes()
    magic, cpu, _, _, _, size = struct.unpack_from("<6I", data)
    assert magic == 0xFEEDFACF
    return cpu, data[32 : 32 + size]


def test_everything_compiles_and_links(built):
    sources = {path for kind in ("cpp", "mm") for path in (ROOT / "csrc").rglob(f"*.{kind}")}
    assert sources - built.keys() == {ROOT / "csrc/backends/metal/absent.cpp"}
    arm64 = 0x0100000C
    cpu, commands = load_commands(BUILD / "libtinsmith.dylib")
    assert cpu == arm64
    assert all(framework_path(name).encode() in commands for name in FRAMEWORKS)
    (extension,) = BUILD.glob("_core*.so")
    cpu, commands = load_commands(extension)
    assert cpu == arm64
    assert b"@rpath/libtinsmith.dylib" in commands


def test_the_core_ml_layer_installs_and_survives_static_linking(built, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path, "--component", "coreml")
    assert (tmp_path / "include/tinsmith/tinsmith_coreml.h").exists()
    (targets,) = tmp_path.glob("*/cmake/tinsmith/tinsmith-coreml-targets.cmake")
    (option,) = set(re.findall(r'INTERFACE_LINK_OPTIONS "LINKER:(.*)"', targets.read_text()))
    (archive,) = tmp_path.glob("*/libtinsmith_coreml.a")

    def app_has_the_class(*options):
        frameworks = [f"-F{STAND_INS}", "-framework", "CoreML", "-framework", "Foundation"]
        libraries = [archive, BUILD / "libtinsmith.dylib", *frameworks]
        link = [STAND_INS / "c++", "-target", "aarch64-macos.13.0", "-shared", "-Wl,-dead_strip"]
        run(*link, *options, *libraries, "-o", tmp_path / "app.dylib")
        return b"_OBJC_CLASS_$_TinsmithMatmul" in (tmp_path / "app.dylib").read_bytes()

    assert app_has_the_class(f"-Wl,{option}")
    assert not app_has_the_class()


def errors_with(built, tmp_path, file, addition):
    """Compiles one of the sources as the build did, with some code added."""
    original = ROOT / "csrc" / file
    planted = tmp_path / original.name
    planted.write_text(original.read_text() + addition)
    command = built[original][: built[original].index("-o")]
    done = subprocess.run(
        [*command, "-c", planted, "-o", tmp_path / "planted.o"], capture_output=True, text=True
    )
    assert (done.returncode != 0) == ("error" in done.stderr)
    return done.stderr


@pytest.mark.parametrize(
    ("file", "addition", "error"),
    [
        (
            "backends/metal/compiler.mm",
            "MTLLanguageVersion newest() { return MTLLanguageVersion3_1; }",
            "'MTLLanguageVersion3_1' is only available on macOS 14",
        ),
        (
            "core/hooks.cpp",
            "#include <string.h>\nauto end(const char* text) { return strchrnul(text, 10); }",
            "'strchrnul' is only available on macOS 15.4",
        ),
        (
            "core/hooks.cpp",
            "#include <charconv>\nvoid spell(char* to) { std::to_chars(to, to + 32, 0.5); }",
            "'to_chars' is unavailable: introduced in macOS 13.3",
        ),
    ],
    ids=["Metal", "libc", "libc++"],
)
def test_a_call_that_macos_13_lacks_is_caught(built, tmp_path, file, addition, error):
    assert error in errors_with(built, tmp_path, file, addition)


def test_a_guarded_call_passes(built, tmp_path):
    guarded = (
        "int newest() { if (@available(macOS 14, *)) return MTLLanguageVersion3_1; return 0; }"
    )
    assert errors_with(built, tmp_path, "backends/metal/compiler.mm", guarded) == ""


def test_a_framework_left_out_fails_the_link(built, tmp_path):
    listing = ["ninja", "-C", BUILD, "-t", "commands", "-s", "libtinsmith.dylib"]
    link = subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    link = link.replace("-o libtinsmith.dylib", f"-o {shlex.quote(str(tmp_path))}/planted.dylib")
    link = link.replace("-framework Metal", "")
    done = subprocess.run(link, shell=True, cwd=BUILD, capture_output=True, text=True)
    assert "undefined symbol: _MTLCreateSystemDefaultDevice" in done.stderr
