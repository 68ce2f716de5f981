"""Packages, compilers and caches in folders whose names are not plain text."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tinsmith as ts
from support import run_python
from support.tools import openblas

# As in a locale such as en_US.UTF-8, where Python prints only what is Unicode.
STRICT = {"PYTHONIOENCODING": "utf-8:strict"}


@pytest.fixture(params=["a\N{IDEOGRAPHIC SPACE}b".encode(), b"caf\xe9"], ids=["space", "latin-1"])
def folder(request, tmp_path):
    if sys.platform == "darwin" and request.param == b"caf\xe9":
        pytest.skip("a Mac's file names are UTF-8")
    path = tmp_path / os.fsdecode(request.param)
    path.mkdir()
    return path


def shown(path):
    return os.fsencode(path).decode(errors="replace")


def first_on_the_path(folder):
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def info(**environment):
    return run_python(None, "-m", "tinsmith", "info", **STRICT, **environment).stdout


def test_info_shows_them(folder):
    (folder / "c++").symlink_to(shutil.which("c++"))
    text = info(TINSMITH_CACHE_DIR=folder, TINSMITH_CXX=folder / "c++")
    assert f"cache folder: {shown(folder)}" in text
    assert f"compiler: {shown(folder)}/c++\n" in text
    assert f"TINSMITH_CXX is '{shown(folder)}/none'" in info(TINSMITH_CXX=folder / "none")


@pytest.mark.skipif(sys.platform != "linux", reason="a Mac has Accelerate")
def test_the_libraries_of_pip_are_found_there(folder):
    blas = openblas()
    (folder / "scipy_openblas32").symlink_to(blas.parents[1])
    text = info(PYTHONPATH=first_on_the_path(folder))
    assert f"matrix library: {shown(folder)}/scipy_openblas32/" in text


def test_config_prints_the_bytes_that_a_build_needs(folder):
    if sys.version_info >= (3, 12) and shown(folder) != str(folder):
        pytest.skip("this Python imports no extension from a path that is not UTF-8")
    (folder / "tinsmith").symlink_to(Path(ts.__file__).parent)
    printed = subprocess.check_output(
        [sys.executable, "-m", "tinsmith", "config", "--cmake-dir"],
        env=os.environ | STRICT | {"PYTHONPATH": first_on_the_path(folder)},
    )
    assert printed == os.fsencode(folder / "tinsmith/lib/cmake/tinsmith") + b"\n"


def test_what_is_no_path_in_sys_path_is_passed_over():
    script = "import sys; sys.path += [None, 3]; import tinsmith"
    subprocess.run([sys.executable, "-c", script], check=True)
