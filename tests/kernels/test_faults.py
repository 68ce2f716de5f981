"""The simulator as a debugger, and what is left of it on `cpu`."""

import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from fault_cases import (
    CASES,
    GRID,
    SOURCE,
    THREADS,
    compiled,
    i,
    kernel_with,
    lane,
    message_of,
    spaced_copy,
)

import tinsmith as ts
from support import each, run_python
from support.peak_memory import run_with_peak
from support.tools import clang

on_sim = pytest.mark.devices("sim")
on_sim_and_cpu = pytest.mark.devices("sim", "cpu")

SENTINEL = -7.0
SIZES = np.array((3, [5, 6, 7]), [("count", "u4"), ("steps", "f4", 3)])


class Probe:
    """Runs the cases on views that lie between sentinels."""

    def __init__(self):
        self.before = np.full((2, 3, i.size), SENTINEL, np.float32)
        self.before[:, 1] = [0 * i, i]
        self.memory = ts.asarray(self.before.copy())

    def run(self, name, bug):
        out, x = self.memory[:, 1]
        weights, which = np.arange(4, dtype=np.float32), list(CASES).index(name)
        compiled(SOURCE)(
            out, x, SIZES, weights, which, bug, grid=GRID, threadgroup_memory=4 * THREADS
        )

    def check(self, out):
        self.before[0, 1] = out
        np.testing.assert_array_equal(self.memory.numpy(), self.before)


@on_sim
@each("name", list(CASES))
def test_a_fault_and_its_corrected_twin(device, name):
    probe = Probe()
    with pytest.raises(ts.KernelFault, match="^" + re.escape(message_of(name))):
        probe.run(name, bug=1)
    probe.check(out=0)
    probe.run(name, bug=0)
    probe.check(CASES[name].right)


@pytest.mark.devices("cpu")
def test_the_twins_on_cpu(device):
    for name, case in CASES.items():
        probe = Probe()
        probe.run(name, bug=0)
        probe.check(case.right)


@pytest.mark.devices("cpu")
@each("name", ["null", "endless recursion", "no return value", "return before a barrier"])
def test_cpu_survives(device, name):
    with pytest.raises(ts.KernelFault, match=r"probe: .* in thread \(0, 0, 0\)"):
        Probe().run(name, bug=1)


@pytest.mark.devices("cpu")
def test_cpu_survives_a_division_by_zero(device):
    if os.uname().machine != "x86_64":
        pytest.skip("only x86-64 traps on it")
    with pytest.raises(ts.KernelFault, match="an integer division by zero"):
        Probe().run("division by zero", bug=1)


@on_sim_and_cpu
def test_a_huge_array_overflows_the_stack(device):
    kernel = kernel_with("volatile float own[1 << 24]; own[i] = 1; out[i] = own[i];")
    with pytest.raises(ts.KernelFault, match=r"a stack overflow .*: a thread has 256 KB"):
        kernel(ts.zeros(i.size), grid=GRID)


@on_sim
def test_too_much_threadgroup_memory(device):
    kernel = kernel_with("threadgroup float big[8193]; big[i] = 1; out[i] = big[i];")
    with pytest.raises(ts.KernelFault, match=r"threadgroup memory.*32772 bytes"):
        kernel(ts.zeros(i.size), grid=GRID)


# Each lane's result is that of its neighbour, which must be at the same place in the same turn.
RECONVERGENCE = """
  float total = 0;
  if (lane < 16) total += neighbour(1 + lane); else total += neighbour(100 + lane);
  for (uint turn = 0; turn < lane / 2; ++turn) total += neighbour(turn);
  total += mirrored(lane);
  for (uint turn = 0; turn < 3; ++turn) {
    total += mirrored(turn);
    if (lane / 2 % 3 == turn) continue;
    total += neighbour(1000);
  }
  out[i] = total;
"""
SHUFFLES = (
    "float mirrored(float v) { return simd_shuffle_xor(v, 31); } "
    "float neighbour(float v) { return simd_shuffle_xor(v, 1); }"
)


@pytest.mark.devices("sim", "cpu", "cuda", "metal")
def test_lanes_reconverge(device):
    out = ts.zeros(i.size)
    kernel_with(RECONVERGENCE, before=SHUFFLES)(out, grid=GRID)
    turns = lane // 2
    expected = np.where(lane < 16, 1, 100) + (lane ^ 1) + turns * (turns - 1) // 2 + 31 - lane
    assert out.tolist() == (expected + 3 + 2000).tolist()


@on_sim
def test_textures(device):
    kernel = kernel_with(
        "image.write(float4(i), uint2(i % 16, i / rows));",
        "constant uint& rows, texture2d<float, access::write> image,",
    )
    out, image = ts.zeros(1), ts.zeros((8, 16))
    with pytest.raises(ts.KernelFault, match=r"texture write out of bounds.*<source>:\d.*'image'"):
        kernel(out, 8, image, grid=GRID)
    with pytest.raises(ts.KernelFault, match=r"a data race .* element 0 of 'image'"):
        kernel(out, 32, image, grid=GRID)
    kernel(out, 16, image, grid=GRID)
    assert image.reshape(-1).tolist() == i.tolist()


@on_sim
def test_a_tensor_that_nothing_wrote(device):
    kernel = kernel_with(
        "out[i] = i < kept ? x[i] : 0;", "device const float* x, constant uint& kept,"
    )
    x, out = ts.empty(i.size), ts.empty(i.size)
    x[:100] = 1
    message = (
        r"a use of memory that nothing wrote at <source>:4, in thread \(36, .*element 100 of 'x'"
    )
    with pytest.raises(ts.KernelFault, match=message):
        kernel(out, x, 101, grid=GRID)
    kernel(out, x, 100, grid=GRID)
    x.numpy(copy=False)[100:] = 2
    spaced_copy()(out, out, 1, grid=GRID)
    assert out.sum().item() == 228
    kernel(out, x, 128, grid=GRID)
    assert out.sum().item() == 156

    count = kernel_with(
        "atomic_fetch_add_explicit((device atomic_float*)out, 1, memory_order_relaxed);"
    )
    with pytest.raises(ts.KernelFault, match=r"nothing wrote .*element 0 of 'out'"):
        count(ts.empty(1), grid=GRID)


@on_sim
def test_a_struct_goes_in_and_out_of_a_recursive_function(device):
    before = """struct Wide { float at[8]; }; Wide walk(Wide w, uint n) {
      if (n == 0) return w; w.at[0] += 1; Wide r = walk(w, n - 1); r.at[1] *= 2; return r; }"""
    body = "((device Wide*)out)[i * 400] = walk(x[i * 400], 2 + i / 500);"
    x, out = ts.ones((128, 3200)), ts.zeros((128, 3200))
    kernel_with(body, "device const Wide* x,", before)(out, x, grid=GRID)
    assert out[:, :3].tolist() == [[3, 4, 1]] * 128


@on_sim
def test_arguments_that_overlap(device):
    x = ts.asarray(np.arange(129, dtype=np.float32))
    spaced_copy()(x, x, 1, grid=GRID)
    assert x.tolist() == [*range(1, 129), 128]
    with pytest.raises(ts.KernelFault, match=r"a data race .* element 1 of 'x'"):
        spaced_copy()(x[1:], x[:-1], 1, grid=GRID)


@on_sim
def test_a_huge_buffer_costs_only_what_is_touched(device):
    done = run_with_peak(
        """
        sys.path[:0] = sys.argv[1:]
        from fault_cases import GRID, spaced_copy
        step, kernel = 2**21, spaced_copy()
        x, out = ts.empty(128 * step), ts.empty(128 * step)
        x[::step] = 3
        kernel(x, x, step, grid=GRID), kernel(out, x, step, grid=GRID)
        assert ts.copy(out[::step]).tolist() == (x[::step] + 1).tolist()
        print(peak() >> 20)
        """,
        os.path.dirname(__file__),
        TINSMITH_DEVICE="sim",
    )
    # Each buffer has 1024 MiB, of which huge pages may bring in a quarter.
    assert int(done.stdout) < 900


@pytest.mark.devices("cpu")
def test_cpu_spreads_threadgroups_and_works_after_fork(device):
    done = run_python(
        """
        import os, sys
        sys.path[:0] = sys.argv[1:]
        from fault_cases import spaced_copy

        def is_right():
            x = ts.asarray(np.arange(300_001, dtype=np.float32))
            spaced_copy()(x, x, 1, grid=ts.grid.linear(x.size))
            return np.array_equal(x.numpy(), np.arange(1, x.size + 1))

        assert is_right()
        if os.fork() == 0:
            os._exit(0 if is_right() else 1)
        print(os.wait()[1])
        """,
        os.path.dirname(__file__),
        TINSMITH_DEVICE="cpu",
        TINSMITH_NUM_THREADS=4,
    )
    assert done.stdout == "0\n"


ENDLESS = """
import tinsmith as ts
source = "kernel void spin(device float* out) { while (true) {} }"
kernel, out = ts.Library(source).kernel("spin"), ts.zeros(1)
try:
    print("running", flush=True)
    kernel(out, grid=ts.grid.linear(1))
except KeyboardInterrupt:
    print("stopped", out.item())
"""


@on_sim_and_cpu
def test_ctrl_c_ends_an_endless_kernel(device):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"TINSMITH_DEVICE": device.kind},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped 0.0\n"
        finally:
            child.kill()


def compile_error_with(script, folder, **environment):
    """From a compiler that runs the shell script."""
    compiler = folder / "my compiler"
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o700)
    source = "ts.Library('kernel void k() {}').kernel('k', device='sim')"
    return run_python(source, check=False, TINSMITH_CXX=compiler, **environment).stderr


@on_sim
def test_the_compiler_has_a_time_limit(device, tmp_path):
    error = compile_error_with("sleep 600", tmp_path, TINSMITH_COMPILE_SECONDS=1)
    assert "CompileError: k did not compile within the limit of 1 s" in error


@on_sim
def test_the_compilers_output_is_capped(device, tmp_path):
    error = compile_error_with("while :; do echo error; done", tmp_path)
    assert error.endswith("[the rest is left out]\n")
    assert len(error) < 20_000


@on_sim
def test_a_compile_error_shows_no_translated_text(device):
    with pytest.raises(ts.CompileError, match=r"<source>:4: error: .*missing") as caught:
        kernel_with("out[i] = missing;")
    assert "^" not in str(caught.value)


@on_sim
def test_the_same_under_clang(device):
    chosen = "twin or survives or huge_array or reconverge or overlap or textures or translated"
    arguments = ["-q", "-p", "no:cacheprovider", "--device=sim", "--device=cpu", "-k", chosen]
    done = run_python(None, "-m", "pytest", __file__, *arguments, TINSMITH_CXX=clang())
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > len(CASES)


SEVERAL_FAULTS = """\
kernel void probe(device float* out, device float* shared, const device float* x,
                  constant int& spins, uint i [[thread_position_in_grid]],
                  uint member [[thread_position_in_threadgroup]]) {
  shared[i] = 1;
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  float total = shared[i ^ 32];
  while (spins && i == 40) total += x[0];
  if (i == 3) total += x[int(i) - 4];
  if (i > 100) total += x[i + 20];
  if (member == 0) out[0] = total;
}"""


@on_sim
def test_each_distinct_fault_of_a_launch_is_reported(device):
    kernel, out = ts.Library(SEVERAL_FAULTS).kernel("probe"), ts.zeros(1)

    def report(spins):
        with pytest.raises(ts.KernelFault) as caught:
            kernel(out, ts.zeros(128), ts.zeros(128), spins, grid=ts.Grid(2, 64))
        return str(caught.value).splitlines()

    lines = report(0)
    found = [re.search(r"(a [a-z ]+) at <source>:(\d+)", line).groups() for line in lines]
    assert found == [
        ("a data race", "6"),
        ("a read out of bounds", "8"),
        ("a read out of bounds", "9"),
        ("a data race", "10"),
    ]
    assert lines[0].endswith(
        "the barrier at <source>:5 lies between them, but its flags lack mem_device"
    )
    assert re.search(
        r"with a write at <source>:10, in thread \(0, 0, 0\) of threadgroup \(0", lines[3]
    )
    assert "barrier" not in lines[3]
    assert out.item() == 0
    assert report(1)[-1] == "The rest of the launch was not searched."
