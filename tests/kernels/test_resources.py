"""What a user's kernel takes of the process is given back."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tinsmith as ts
from support import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

FILL = "kernel void fill(device float* out, uint i [[thread_position_in_grid]]) { out[i] = 7; }"


def loaded_shaders():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return len({line.split()[5] for line in lines if "shader.so" in line})


@pytest.mark.devices("sim", "cpu", "cuda")
def test_a_kernel_is_unloaded_when_nothing_needs_it(device):
    out = ts.zeros(4)
    before = loaded_shaders()
    kernel = ts.Library(FILL + "void unused_here() {}").kernel("fill")
    step = ts.capture(lambda: kernel(out, grid=ts.grid.linear(4)))
    kernel = None
    step()
    assert out.tolist() == [7] * 4
    assert loaded_shaders() == before + (device.kind != "cuda")
    del step
    ts.synchronize()
    assert loaded_shaders() == before


SIZE = f"""
import resource, threading
size = lambda: int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
source = {FILL!r}.replace("= 7;", "= 7; metal::threadgroup_barrier(metal::mem_flags::mem_none);")
kernel = ts.Library("#include <metal_stdlib>\\n" + source).kernel("fill")
run = lambda: kernel(ts.zeros(64 * 256), grid=ts.Grid(64, 256))
"""


def test_threads_that_have_ended_keep_no_stacks():
    source = """
start = size()
gate = threading.Barrier(12)
threads = [threading.Thread(target=lambda: (gate.wait(), run(), run())) for _ in range(12)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(size() - start >> 20)
"""
    done = run_python(
        SIZE + source, TINSMITH_DEVICE="cpu", TINSMITH_NUM_THREADS=2, MALLOC_ARENA_MAX=1
    )
    assert int(done.stdout) < 400


def test_a_launch_takes_back_cached_buffers_before_it_gives_up():
    source = """
ts.empty(2**27)
resource.setrlimit(resource.RLIMIT_AS, (size() + 2**25, resource.RLIM_INFINITY))
assert ts.memory_stats().cached >= 2**29
run()
"""
    run_python(SIZE + source, TINSMITH_DEVICE="cpu", TINSMITH_NUM_THREADS=1)


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_a_killed_process_leaves_no_compiler_and_no_folder(tmp_path):
    compiler, mark, temporary = tmp_path / "compiler", tmp_path / "pid", tmp_path / "a $(folder)"
    temporary.mkdir()
    compiler.write_text(f"#!/bin/sh\necho $$ > '{mark}'\nexec sleep 600\n")
    compiler.chmod(0o700)
    source = f"import tinsmith as ts; ts.Library({FILL!r}).kernel('fill', device='sim')"
    environment = os.environ | {"TINSMITH_CXX": str(compiler), "TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", source], env=environment) as child:
        wait_until(lambda: mark.exists() and mark.read_text().endswith("\n"))
        assert list(temporary.iterdir())
        time.sleep(0.1)
        child.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_running(int(mark.read_text())) and not list(temporary.iterdir()))
