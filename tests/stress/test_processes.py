"""Fork, spawn, and exit at any moment."""

import multiprocessing

import pytest

import tinsmith as ts
from support import assert_same, each, place, random

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")


def test_fork(in_child):
    in_child("""
        import os, pickle, warnings
        def on_cpu():
            return ts.ones(2**20, device="cpu").sum().item() == 2**20
        def child():
            try:
                works = x.sum().item() == 1000
            except ts.DeviceError as error:
                works = "spawn" not in str(error)
            with warnings.catch_warnings(record=True) as warned:
                loaded = pickle.loads(pickled)
            assert (loaded.device, loaded.sum().item()) == ("cpu", 1000)
            return on_cpu() and works == (ts.default_device() == "cpu") == (not warned)
        x = ts.ones(1000)
        pickled = pickle.dumps(x)
        assert on_cpu() and x.sum().item() == 1000
        if os.fork() == 0:
            passed = child()
            del x
            raise SystemExit(not passed)
        assert os.wait()[1] == 0
        assert on_cpu() and x.sum().item() == 1000
    """)


@pytest.mark.devices("cpu")
def test_a_child_is_no_part_of_its_parent_s_profile(in_child):
    in_child("""
        import os
        x = ts.ones(2)
        with ts.profile() as outer:
            x + x
            if os.fork() == 0:
                x * x
                with ts.profile() as inner:
                    x - x
                os._exit([run.op for run in inner.kernels] != ["subtract"])
            assert os.wait()[1] == 0
        assert [run.op for run in outer.kernels] == ["add"]
    """)


def test_fork_while_other_threads_work(in_child):
    in_child("""
        import os, signal, threading
        def on_cpu():
            x = ts.ones((256, 256), device="cpu")
            return ts.softmax(x @ x).sum().item() == 256
        def translate():
            return ts.Library("kernel void k(device float* out) { out[0] = 1; }").kernels
        def repeat(action):
            while True:
                action()
        for action in (on_cpu, translate, lambda: (ts.ones(100) + 1).numpy()):
            action()
            threading.Thread(target=repeat, args=(action,), daemon=True).start()
        for _ in range(30):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(not (on_cpu() and translate()))
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_spawn_with_pickled_tensors(device):
    values = [random((3, 5), dtype) for dtype in ("float32", "bfloat16")]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        tensors = [place(x, "transposed") for x in values]
        results = pool.map_async(ts.negative, tensors).get(timeout=120)
    for result, x in zip(results, values, strict=True):
        assert result.device is device
        assert_same(result, -x)


@pytest.mark.devices("cpu")
def test_a_program_that_ignores_its_children_sees_the_compilers_errors(in_child):
    in_child("""
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        try:
            ts.Library("kernel void k(device float* out) { out[0] = missing; }").kernel("k")
        except ts.CompileError as error:
            raise SystemExit("missing" not in str(error))
        raise SystemExit("it compiled")
    """)


EXIT = """
import itertools, sys, threading, time
class Axis:
    def __index__(self):
        return max([0 for _ in range(1000)])
def new_source(numbers=itertools.count(time.time_ns())):
    return f"kernel void k(device long* out) {{ out[0] = {next(numbers)}; }}"
def many_ops(x):
    for _ in range(1000):
        x = x + 1
x, matrix = ts.asarray(np.ones((200, 50), np.float32)), ts.ones((600, 600), device="cpu")
WORK = {
    "wait": lambda: ts.softmax(x).numpy(),
    "BLAS": lambda: matrix @ matrix,
    "capture": lambda: ts.capture(many_ops, x),
    "callback": lambda: x.unsqueeze(Axis()),
    "compile": lambda: ts.Library(new_source()).kernel("k"),
    "NVRTC": lambda: ts._core.compile_for_cuda(new_source(), "k", 90, is_built_in=False),
}
def repeat(action, started):
    while True:
        action()
        started.set()
events = [threading.Event() for _ in sys.argv[1:]]
for name, started in zip(sys.argv[1:], events):
    threading.Thread(target=repeat, args=(WORK[name], started), daemon=True).start()
assert all(started.wait(120) for started in events)
queued = [x + 1 for _ in range(5)]
"""


@each("work", [("wait", "BLAS"), ("capture", "callback")])
def test_exit_with_work_under_way(in_child, work):
    for _ in range(3):
        assert in_child(EXIT, *work).stderr == ""


@pytest.mark.devices("sim", "cuda")
def test_exit_during_a_compile_leaves_no_files(in_child, request, tmp_path):
    work = ["compile", "NVRTC"] if request.config.getoption("nvrtc") else ["compile"]
    for _ in range(2):
        assert in_child(EXIT, *work, TMPDIR=tmp_path).stderr == ""
    assert not list(tmp_path.iterdir())
