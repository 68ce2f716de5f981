"""The Metal back end's host code, and the rules that the double holds it to."""

import re
import threading

import numpy as np
import pytest

import tinsmith as ts
from backends.metal.controls import double, on_another_mac
from support import each
from support.installs import ROOT

pytestmark = pytest.mark.devices("metal")


MISUSES = {
    "no wait": "not written",
    "late handler": "before the commit",
    "threadgroup memory": "more threadgroup memory",
    "ended encoder": "has ended",
    "second encoder": "still open",
    "commit while encoding": "still open",
    "commit twice": "committed already",
    "wait before commit": "would hang",
    "no pipeline": "needs a pipeline",
    "unbound slot": "unbound",
    "slot 31": "31 buffer slots",
    "offset outside": "inside its buffer",
    "offset misaligned": "aligned",
    "large setBytes": "4 KB",
    "too many threads": "too many threads",
    "empty grid": "must not be empty",
    "wide grid": "32 bits",
    "early release": "was released",
    "empty buffer": "not be zero",
    "huge buffer": "maxBufferLength",
    "4 KB pages": "whole pages",
    "quoted include": "was not found",
    "no version": "language version",
    "fast math": "fast math",
    "full queue": "at most 64",
}


@each("name", MISUSES)
def test_the_double_catches(name):
    assert double.misuse("nothing") == ""
    assert MISUSES[name] in double.misuse(name)


def test_handlers_run_on_the_thread_that_runs_the_work():
    before = double["live objects"]
    assert "on the waiting thread" in double.misuse("handler")
    assert double["live objects"] == before
    done = on_another_mac({"gpu thread": 1}, 'print(repr(double.misuse("handler")))')
    assert done.stdout == "''\n"


def test_the_double_shows_a_missing_pool():
    before = double["live objects"]
    double.library.ts_double_autorelease_without_pool()
    assert double["live objects"] > before


def test_a_failed_command_buffer_raises_once_at_the_next_wait(device):
    x = ts.ones(4)
    double["fail execution"] = 1
    for _ in range(3000):
        ts.negative(x)
    with pytest.raises(ts.DeviceError, match="Timeout"):
        ts.synchronize()
    assert ts.ones(4).sum().item() == 4


@each("what", ["command buffer", "encoder"])
def test_nil_raises_and_leaks_nothing(device, what):
    assert ts.ones(4).sum().item() == 4
    before = double["live objects"]
    for _ in range(3):
        double[f"fail {what}"] = 1
        with pytest.raises(ts.DeviceError, match=what):
            ts.ones(4)
        assert ts.ones(4).sum().item() == 4
    assert double["live objects"] == before


def test_no_memory(device):
    ts.clear_cache()
    double["fail buffer"] = 1
    assert ts.ones(3).tolist() == [1, 1, 1]
    double["fail buffer"] = 2
    with pytest.raises(MemoryError):
        ts.empty(12345)
    with pytest.raises(MemoryError):
        ts.empty(4 << 30, ts.uint8)
    double["fail buffer"] = 1
    with pytest.raises(ValueError, match="copy=False"):
        ts.asarray(np.zeros(3), copy=False)


def test_a_compile_error_holds_the_log(device):
    with pytest.raises(ts.CompileError, match="missing"):
        ts.Library("kernel void f() { missing(); }").kernel("f")


def test_live_objects_stay_flat_on_a_plain_thread(device):
    counts = []

    def loop():
        x, y = ts.ones(4), np.ones(4, np.float32)
        for step in range(1001):
            x = x * y + 0
            if step % 200 == 0:
                ts.synchronize()
                counts.append(double["live objects"])

    thread = threading.Thread(target=loop)
    thread.start()
    thread.join()
    assert len(counts) == 6
    assert len(set(counts[1:])) == 1


def test_pipelines_that_take_few_threads():
    done = on_another_mac(
        {"pipeline threads": 96},
        f"""
        import sys
        sys.path.append({str(ROOT / "tests")!r})
        from support.matrix_calls import MATRIX_CALLS
        x = np.random.default_rng(0).random((9, 1000), np.float32)
        # The tight variants plan every kernel again. Here it is Metal that gives the limit.
        for name in ["unary", "rows", "softmax"]:
            op = MATRIX_CALLS[name]
            on_metal, on_cpu = (op(ts.asarray(x, device=kind)).numpy() for kind in ("metal", "cpu"))
            np.testing.assert_allclose(on_metal, on_cpu, rtol=1e-5, atol=1e-5, err_msg=name)
        """,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("settings", "lack"), [({"macos": 13}, "macOS 14"), ({"family": 1005}, "Apple6")]
)
def test_bfloat16_is_refused_by_name(settings, lack):
    done = on_another_mac(
        settings,
        """
        x = ts.asarray([1, 2], dtype=ts.bfloat16)
        turn = ts.compile(lambda x: ts.where([True, False], ts.copy(x[::-1]), 1))
        print(x.device, turn(x).tolist(), (ts.ones(1) + 1).item())
        x + x
        """,
    )
    assert done.stdout == "metal [2.0, 1.0] 2.0\n"
    assert "DeviceError: computing in bfloat16 on metal needs" in done.stderr
    assert lack in done.stderr


def test_the_suite_skips_bfloat16_where_it_is_refused():
    test = f"{ROOT}/tests/ops/test_rope.py::test_forms[metal-bhtd-True-bfloat16]"
    arguments = [test, "--long", "--device=metal", "-p", "no:cacheprovider"]
    script = f"import pytest; raise SystemExit(pytest.main({arguments}))"
    done = on_another_mac({"macos": 13}, script)
    assert done.returncode == 0, done.stdout
    assert re.search("SKIPPED .*bfloat16 on metal needs macOS 14", done.stdout)


def test_older_gpus():
    product = "print((ts.ones((9, 9)) @ ts.ones((9, 9))).sum().item())"
    assert on_another_mac({"family": 1006}, product).stdout == "729.0\n"
    assert "lacks the Apple6 family" in on_another_mac({"family": 1005}, product).stderr
    assert "SIMD-groups of 32" in on_another_mac({"execution width": 64}, product).stderr
    assert "not supported" in on_another_mac({"fail pipeline": 1}, product).stderr


@pytest.mark.parametrize(
    ("settings", "is_usable", "warning"),
    [
        ({"fail device": 1}, True, ""),
        ({"fail device": 2}, False, ""),
        ({"family": 1}, False, ""),
        ({"macos": 12}, False, "update it to 13"),
        ({"fail queue": 1}, False, "command queue"),
        ({"fail residency set": 1}, False, "residency set"),
    ],
)
def test_discovery(settings, is_usable, warning):
    done = on_another_mac(settings, "print(ts.default_device())")
    next_best = next(str(device) for device in ts.devices() if device.kind != "metal")
    assert done.stdout.strip() == ("metal" if is_usable else next_best)
    assert warning in done.stderr if warning else not done.stderr
