"""examples/metal, built outside the tree against an install whose library has the double in it."""

import shutil
from pathlib import Path

import numpy as np

from support.installs import STRICT, build_example, build_folder, install, run
from support.tools import clang

DOUBLE = Path(__file__).resolve().parent / "double"


def test_the_example_puts_ops_between_its_own_kernels(tmp_path):
    prefix = install(tmp_path)
    (library,) = prefix.rglob("libtinsmith.so")
    shutil.copy(build_folder() / "tests/backends/metal/double/libtinsmith.so", library)
    flags = " ".join([*STRICT, "-fobjc-runtime=objfw", "-fblocks", f"-I{DOUBLE}"])
    programs = build_example(
        "metal",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_OBJCXX_COMPILER={clang()}",
        f"-DCMAKE_OBJCXX_FLAGS={flags}",
    )
    x = np.arange(4)
    shares = np.exp(x / np.sqrt(np.mean(x**2)))
    wanted = [f"{100 * share / shares.sum():.1f}%" for share in shares]
    assert run(programs / "pipeline").split() == wanted
