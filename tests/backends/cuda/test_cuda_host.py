"""The CUDA back end's host code, on a stand-in for the driver."""

import re
import sys
from pathlib import Path

import pytest

from support import each, run_python
from support.installs import ROOT, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA is for Linux")

FAKE = Path(__file__).with_name("fake_cuda.c")


def fake_cuda(folder: Path, architecture: int) -> dict[str, object]:
    """The environment of a machine with both toolkits. What FAKE lacks just succeeds."""
    wanted = "".join(
        (ROOT / f"csrc/backends/cuda/{name}.h").read_text() for name in ("driver", "nvrtc")
    )
    rest = [
        name for name in re.findall(r'find\("(\w+)"', wanted) if f" {name}(" not in FAKE.read_text()
    ]
    (folder / "rest.c").write_text("".join(f"int {name}() {{ return 0; }}\n" for name in rest))
    for major, package in [(12, "cuda_nvrtc"), (13, "cu13")]:
        nvrtc = folder / f"nvidia/{package}/lib/libnvrtc.so.{major}"
        cublas = (
            folder / f"nvidia/{package.replace('cuda_nvrtc', 'cublas')}/lib/libcublasLt.so.{major}"
        )
        for library in (nvrtc, cublas):
            library.parent.mkdir(parents=True, exist_ok=True)
        defines = f"-DARCHITECTURE={architecture}", f"-DMAJOR={major}"
        run("cc", "-shared", "-fPIC", *defines, FAKE, folder / "rest.c", "-o", nvrtc)
        cublas.symlink_to(nvrtc)
    (folder / "libcuda.so.1").symlink_to(nvrtc)
    return {"LD_LIBRARY_PATH": folder, "TINSMITH_PACKAGE_PATH": folder, "TINSMITH_DEVICE": "cuda"}


@each(("architecture", "major"), [(70, 12), (90, 13)])
def test_the_toolkit_suits_the_gpu(tmp_path: Path, architecture: int, major: int) -> None:
    source = """
    facts = dict(ts._core.device_facts(ts.default_device()))
    print(facts["NVRTC"].split()[0], facts["matrix library"].rpartition(".")[2])
    """
    assert run_python(source, **fake_cuda(tmp_path, architecture)).stdout == f"{major}.0 {major}\n"


def test_a_long_wait(tmp_path: Path) -> None:
    source = """
    import ctypes, os, signal, threading
    is_busy, failure, events = (
        ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), name)
        for name in ("is_busy", "failure", "events")
    )
    def wait(seconds, action):
        is_busy.value = 1
        threading.Timer(seconds, action).start()
        try:
            ts.synchronize()
        except (KeyboardInterrupt, ts.DeviceError) as error:
            return type(error).__name__, is_busy.value
        return "done", is_busy.value
    def end(result):
        failure.value, is_busy.value = result, 0

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.alarm(60)
    ts.synchronize()
    before = events.value
    assert wait(0.05, lambda: os.kill(os.getpid(), signal.SIGINT)) == ("KeyboardInterrupt", 1)
    assert wait(0.12, lambda: end(0)) == ("done", 0)
    assert wait(0.02, lambda: end(700)) == ("DeviceError", 0)
    assert events.value == before
    """
    run_python(source, **fake_cuda(tmp_path, 90))
