"""Installs the library to a scratch prefix, and builds the native examples against it."""

import os
import shutil
import subprocess
from pathlib import Path

from support.tools import missing

ROOT = Path(__file__).resolve().parents[2]
STRICT = ["-Wall", "-Wextra", "-Werror"]


def run(*command, **environment):
    """Returns what the command printed."""
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, capture_output=True, text=True, env=settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_folder():
    return Path(os.environ.get("TINSMITH_TEST_BUILD") or missing("a build (TINSMITH_TEST_BUILD)"))


def install(folder):
    """The prefix is moved afterwards, since nothing in it may depend on where it is."""
    for component in ("shared", "static"):
        run(
            "cmake",
            "--install",
            build_folder(),
            "--prefix",
            folder / "first",
            "--component",
            component,
        )
    return (folder / "first").rename(folder / "prefix")


def pkg_config(prefix, *options):
    tool = shutil.which("pkg-config") or missing("pkg-config")
    (found,) = prefix.rglob("tinsmith.pc")
    return run(tool, *options, "tinsmith", PKG_CONFIG_PATH=found.parent).split()


def build_example(name, folder, *options):
    """Builds a copy of it with CMake, and returns the folder that has its programs."""
    source = shutil.copytree(ROOT / "examples" / name, folder / name)
    flags = " ".join([*STRICT, "-pedantic"])
    run("cmake", "-S", source, "-B", folder / "build", f"-DCMAKE_C_FLAGS={flags}", *options)
    run("cmake", "--build", folder / "build")
    return folder / "build"
