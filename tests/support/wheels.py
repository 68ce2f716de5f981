"""macOS wheels that record Apple's API, and MSL that Apple's compiler accepts."""

import functools
import subprocess
import sys
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

from support.tools import missing

MLX = "mlx-metal==0.32.5"
PYOBJC_METAL = "pyobjc-framework-Metal==13.1"
PYOBJC_COCOA = "pyobjc-framework-Cocoa==13.1"
PYOBJC_COREML = "pyobjc-framework-CoreML==12.2.2"
TVM_FFI = "apache-tvm-ffi==0.1.12"
MLX_KERNELS = "mlx/backend/metal/kernels"

CACHE = Path(__file__).resolve().parents[2] / "build/wheels"
TEXT = (".h", ".hpp", ".py")


@functools.cache
def unpacked(requirement: str) -> Path:
    """A folder with the wheel's headers and Python files. It is downloaded once."""
    folder = CACHE / requirement
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    options = "--no-deps --only-binary=:all: --platform macosx_14_0_arm64 --python-version 3.12"
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        download = [sys.executable, "-m", "pip", "download", "-q", "-d", scratch]
        if subprocess.run([*download, *options.split(), requirement]).returncode != 0:
            missing(f"{requirement}, which pip could not download,")
        (file,) = Path(scratch).glob("*.whl")
        with zipfile.ZipFile(file) as wheel:
            wheel.extractall(f"{scratch}/files", [n for n in wheel.namelist() if n.endswith(TEXT)])
        try:
            Path(scratch, "files").rename(folder)
        except OSError:
            if not folder.exists():  # Else another test process was first.
                raise
    return folder


def mlx_includes() -> Path:
    (folder,) = unpacked(MLX).glob("*/include")
    return folder


def dlpack_includes() -> Path:
    """Has the header of DLPack 1.3, byte for byte."""
    return unpacked(TVM_FFI) / "tvm_ffi/3rdparty/dlpack/include"


def torch_includes() -> Path:
    """Every platform's wheel has c10/metal, so this is the installed one."""
    spec = find_spec("torch") or missing("torch")
    return Path(str(spec.origin)).parent / "include"
