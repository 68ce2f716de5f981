"""What users install: a wheel, an sdist or a git URL, each in a new environment."""

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support import each
from support.installs import ROOT
from support.tools import missing, require

MAX_BYTES = 5_000_000


def run(*command, folder):
    """With none of the settings that could lead Python back to this checkout."""
    leads_back = ("PYTHON", "TINSMITH", "LD_")
    settings = {name: text for name, text in os.environ.items() if not name.startswith(leads_back)}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_installs_and_passes_its_selftest(requirement, folder):
    run(sys.executable, "-m", "venv", "--without-pip", "a venv", folder=folder)
    pip = [sys.executable, "-m", "pip", "--python", "a venv"]
    run(*pip, "install", "-q", "--no-compile", requirement, folder=folder)
    where = run("a venv/bin/python", "-c", "import tinsmith; print(tinsmith)", folder=folder)
    assert str(folder) in where
    report = run("a venv/bin/tinsmith", "selftest", folder=folder)
    assert re.search(r"^[1-9]\d+ right and 0 wrong", report, re.MULTILINE)


@pytest.fixture(scope="module")
def wheel():
    folder = os.environ.get("TINSMITH_TEST_WHEELS") or missing("a wheel (TINSMITH_TEST_WHEELS)")
    (found,) = Path(folder).glob("tinsmith-*.whl")
    return found


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    require("scikit_build_core")
    folder = tmp_path_factory.mktemp("sdist")
    script = f"from scikit_build_core.build import build_sdist; build_sdist({str(folder)!r})"
    run(sys.executable, "-c", script, folder=ROOT)
    (found,) = folder.iterdir()
    return found


def test_the_wheel_is_small_and_holds_only_the_package(wheel):
    assert wheel.stat().st_size <= MAX_BYTES
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (library,) = (name for name in names if "libtinsmith" in name)
        assert b"ts_double_" not in archive.read(library)
    assert {name.split("/")[0].split("-")[0] for name in names} == {"tinsmith"}
    assert {"tinsmith/py.typed", "tinsmith/include/tinsmith/tinsmith.h"} <= set(names)


def test_the_sdist_is_small_and_has_every_source(sdist):
    assert sdist.stat().st_size <= MAX_BYTES
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    sources = {
        str(path.relative_to(ROOT))
        for folder in ("cmake", "csrc", "shaders", "python")
        for path in (ROOT / folder).rglob("*.*")
        if path.suffix not in (".pyc", ".so")
    }
    assert sources | {"CMakeLists.txt", "pyproject.toml", "README.md", "LICENSE"} <= names
    assert not [name for name in names if name.startswith(("build/", ".venv"))]


def test_the_wheel_installs(wheel, tmp_path):
    assert_installs_and_passes_its_selftest(wheel, tmp_path)


@pytest.mark.from_source
def test_the_sdist_installs(sdist, tmp_path):
    assert_installs_and_passes_its_selftest(sdist, tmp_path)


@pytest.mark.from_source
def test_a_git_url_installs(tmp_path):
    assert_installs_and_passes_its_selftest(f"git+{ROOT.as_uri()}", tmp_path)


@each("target", [("macos", "macosx_arm64"), ("linux", "manylinux_x86_64")])
def test_cibuildwheel_takes_its_settings(target):
    require("cibuildwheel")
    platform, tag = target
    options = ["--print-build-identifiers", "--platform", platform]
    options += ["--archs", "x86_64"] if platform == "linux" else []
    builds = run(sys.executable, "-m", "cibuildwheel", *options, folder=ROOT).split()
    assert {build.partition("-")[2] for build in builds} == {tag}
    assert {"cp310", "cp313"} <= {build.partition("-")[0] for build in builds}
