"""Threads share devices and tensors, and wait for each other as little as they can."""

import queue
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinsmith as ts
from support import assert_same, each, place, random
from support.matrix_calls import MATRIX_CALLS
from support.variants import is_simulated

pytestmark = [pytest.mark.threaded, pytest.mark.devices("cpu", "sim", "cuda", "metal")]


def test_each_thread_gets_its_own_sums(device):
    def work(number):
        size = 1024 if number % 2 or is_simulated(device.kind) else 2**17
        return {ts.full(size, number).sum().item() / size for _ in range(200)}

    # Each thread that finds a pipeline missing compiles it, and two are enough for that race.
    for count in (2, 8):
        with ThreadPoolExecutor(count) as pool:
            assert list(pool.map(work, range(count))) == [{number} for number in range(count)]


def test_threads_run_every_op_on_one_tensor(device):
    x = place(random((9, 32) if is_simulated(device.kind) else (700, 256)))
    ops = list(MATRIX_CALLS.values())[:: 4 if is_simulated(device.kind) else 1]

    def bits(_):
        return [op(x).numpy().tobytes() for op in ops]

    expected = bits(None)
    with ThreadPoolExecutor(4) as pool:
        assert all(result == expected for result in pool.map(bits, range(8)))


def test_a_tensor_outlives_its_thread_and_needs_no_wait(device):
    made, size = queue.Queue(), 100 if is_simulated(device.kind) else 2**18

    def make(value):
        made.put((value, ts.asarray(np.full(size, value, np.float32)) + 1))

    ts.ones(size) + 1  # Or each thread would compile it.
    for value in range(50):
        threading.Thread(target=make, args=(value,)).start()
    for _ in range(50):
        value, tensor = made.get(timeout=60)
        assert_same(tensor + 1, np.full(size, value + 2, np.float32))


def others_run_during(action, tries=20):
    """This thread is never made to hand the GIL over, so another runs only if `action` lets go."""
    go, ran = threading.Lock(), []
    go.acquire()
    other = threading.Thread(target=lambda: ran.append(go.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.release()
        for _ in range(tries):
            action()
            if ran:
                return True
        return False
    finally:
        other.join()
        sys.setswitchinterval(interval)


@pytest.mark.devices("cpu")
@each("name", MATRIX_CALLS)
def test_long_work_on_the_cpu_lets_other_threads_run(device, name):
    x = ts.ones((2**20, 4) if name == "take_along_axis" else (2, 2**21))
    if name not in ("take", "take_along_axis", "put"):
        x = x.reshape(4096, 1024)[: 1024 if name in ("gemm", "prefill") else None]
    # On a busy machine, the other thread may wait long for a core.
    assert others_run_during(lambda: MATRIX_CALLS[name](x), tries=1000)


@pytest.mark.devices("cpu")
def test_short_work_keeps_the_gil(device):
    x = ts.ones(4)
    assert not others_run_during(lambda: x + x)


def queue_slow_work(device):
    """Adds 1 to each element of the result, a number of times, which is returned too."""
    on_hardware = {"cuda": (2**28, 200), "metal": (2**24, 20)}
    size, times = (2**17, 8) if is_simulated(device.kind) else on_hardware[device.kind]
    x = ts.zeros(size)
    for _ in range(times):
        x += 1
    return x, times


@pytest.mark.devices("cuda", "metal")
@each("wait", ["synchronize", "item", "numpy"])
def test_a_wait_lets_other_threads_run(device, wait):
    x, _ = queue_slow_work(device)
    first = x[0]
    assert others_run_during(ts.synchronize if wait == "synchronize" else getattr(first, wait))


@pytest.fixture
def ctrl_c():
    """Presses it after some seconds."""
    timers = []

    def press(seconds):
        target = (threading.get_ident(), signal.SIGINT)
        timers.append(threading.Timer(seconds, signal.pthread_kill, target))
        timers[-1].start()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield press
    for timer in timers:
        timer.cancel()
    signal.signal(signal.SIGINT, previous)


def until_interrupted(action):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        action()


@pytest.mark.devices("cuda", "metal")
def test_ctrl_c_during_a_wait_loses_no_queued_work(device, ctrl_c):
    queue_slow_work(device)[0].min().item()
    x, times = queue_slow_work(device)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        ctrl_c(0.005)
        until_interrupted(ts.synchronize)
    assert x.min().item() == x.max().item() == times


@each("action", ["eager", "capture", "replay", "profile"])
def test_ctrl_c_at_any_moment_leaves_all_usable(device, ctrl_c, action):
    x = ts.ones((4, 256) if is_simulated(device.kind) else (1024, 1024))

    def step(x):
        return ts.softmax(x + np.float32(1)).sum(1)

    def profiled():
        with ts.profile():
            step(x)

    graph = ts.capture(step, x)
    expected = graph(x).numpy().tobytes()
    actions = {
        "eager": lambda: step(x).numpy(),
        "capture": lambda: ts.capture(step, x),
        "replay": lambda: graph(x).numpy(),
        "profile": profiled,
    }
    for turn in range(10):
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            ctrl_c(0.001 * turn)
            until_interrupted(actions[action])
        assert step(x).numpy().tobytes() == graph(x).numpy().tobytes() == expected
