"""The programs of this folder, and the extension that the op suite then runs on."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import each, run_python


def run(program, *arguments):
    """A program has its own copy of a sanitizer's runtime, and looks for leaks."""
    command = [Path(os.environ["TINSMITH_TEST_SANITIZED"], f"host_{program}"), *arguments]
    settings = os.environ | dict.fromkeys(["LD_PRELOAD", "ASAN_OPTIONS", "TINSMITH_DEVICE"], "")
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=settings)


# Memory is misused when the GPU runs late, and races show when it runs beside the host.
under_each_sanitizer = each("program, timing", [("asan", "late"), ("tsan", "beside")])


@under_each_sanitizer
def test_the_host_is_clean(program, timing):
    done = run(program, timing)
    assert (done.returncode, done.stderr) == (0, "")
    assert "passed: wrapped_memory_outlives_its_work" in done.stdout


@under_each_sanitizer
def test_the_c_api_is_clean(program, timing):
    done = run(program, timing, "capi")
    assert (done.returncode, done.stderr) == (0, "")
    assert "passed: wrapped_memory_outlives_its_handle" in done.stdout


@pytest.mark.parametrize(
    ("program", "timing", "fault", "report"),
    [
        ("asan", "late", "early free", "AddressSanitizer: heap-use-after-free"),
        ("asan", "late", "no pool", "LeakSanitizer: detected memory leaks"),
        ("asan", "late", "overflow", r"csrc/core/\S+ runtime error: signed integer overflow"),
        ("tsan", "late", "unlocked limits", "ThreadSanitizer: data race"),
        ("tsan", "beside", "read beside the GPU", "ThreadSanitizer: data race"),
        ("tsan", "beside", "write beside the GPU", "ThreadSanitizer: data race"),
    ],
)
def test_a_planted_fault_is_caught(program, timing, fault, report):
    done = run(program, timing, fault)
    assert done.returncode != 0
    assert re.search(report, done.stderr)


def test_a_cpu_kernel_that_reads_past_an_array_is_caught():
    script = "ts.sum(np.lib.stride_tricks.as_strided(np.ones(1000, np.float32), (1001,)))"
    done = run_python(script, check=False)
    assert re.search(r"(?s)AddressSanitizer: .*READ of size.*cpu", done.stderr)
