"""How a build without Python gets DLPack's header. A file stands in for the server."""

import re
import shutil
import subprocess

import pytest

from support.installs import ROOT
from support.wheels import dlpack_includes


@pytest.fixture
def served(tmp_path):
    return shutil.copytree(dlpack_includes(), tmp_path / "server") / "dlpack/dlpack.h"


@pytest.fixture
def configure(served, tmp_path):
    module = (ROOT / "cmake/dlpack.cmake").read_text()
    (address,) = re.findall(r"https://[^)]+", module)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(app NONE)\n"
        + module.replace(address, served.as_uri())
        + 'file(COPY "${dlpack_includes}/dlpack/dlpack.h" DESTINATION used)'
    )

    def errors(*options):
        command = ["cmake", "-S", tmp_path, "-B", tmp_path / "a build", *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode != 0) == bool(done.stderr)
        return " ".join(done.stderr.split())

    return errors


def test_it_is_downloaded_once(configure, served, tmp_path):
    assert configure() == ""
    assert (tmp_path / "a build/used/dlpack.h").read_bytes() == served.read_bytes()
    served.unlink()
    assert configure() == ""


def test_a_changed_download_is_refused(configure, served):
    served.write_bytes(served.read_bytes() + b"\n")
    assert "HASH mismatch" in configure()


def test_offline_it_names_the_option_and_that_then_works(configure, served):
    served.unlink()
    assert "Set TINSMITH_DLPACK" in configure()
    assert configure(f"-DTINSMITH_DLPACK={dlpack_includes()}") == ""


def test_a_header_with_windows_line_ends_is_taken(configure, served):
    served.write_bytes(served.read_bytes().replace(b"\n", b"\r\n"))
    assert configure(f"-DTINSMITH_DLPACK={served.parents[1]}") == ""


def test_a_header_before_version_1_is_refused(configure, served):
    served.write_text("#define DLPACK_VERSION 60\n")
    assert "of DLPack 1.x" in configure(f"-DTINSMITH_DLPACK={served.parents[1]}")
