"""Choosing devices, their memory, and threads, forks and exits."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinsmith as ts
from support import assert_same, each, place, random, run_python

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")


def test_devices_come_best_first():
    assert [device.kind for device in ts.devices()][-2:] == ["cpu", "sim"]
    for device in ts.devices():
        assert device.name
        assert device == str(device)
        assert ts.Device(str(device)) is device is pickle.loads(pickle.dumps(device))


def test_devices_that_are_not_there():
    for name in ("gpu", "cuda:", "cuda:-1", "cpu:0x"):
        with pytest.raises(ValueError, match="is no device"):
            ts.zeros(1, device=name)
    for name in ("cuda:99", "cpu:1"):
        with pytest.raises(ts.DeviceError, match=name):
            ts.zeros(1, device=name)


def test_the_default_device():
    show = "print(ts.default_device(), ts.add(np.ones(1, np.int8), 1).device)"
    assert run_python(show, TINSMITH_DEVICE="").stdout.split() == [str(ts.devices()[0])] * 2
    assert run_python(show, TINSMITH_DEVICE="meta").stdout.split() == ["meta"] * 2


@each("variable", ["TINSMITH_DEVICE", "TINSMITH_CPU_ISA", "TINSMITH_NUM_THREADS"])
def test_a_bad_setting_is_named(variable):
    done = run_python(
        "ts.default_device(); ts.ones(10**6, device='cpu')", check=False, **{variable: "x"}
    )
    assert f"ValueError: {variable}" in done.stderr


def test_moving_between_devices(device):
    x = random((3, 4))
    for other in ts.devices():
        moved = place(x, "transposed").to(other)
        assert moved.device is other is ts.asarray(moved).device
        assert_same(moved.to(device), x)


def test_meta_allocates_and_runs_nothing():
    x = ts.zeros((2**20, 2**20), ts.bfloat16, device="meta")
    y = ts.softmax(x @ x.T + 1)[:, ::2].argmax(0)
    assert (y.shape, y.dtype, y.device) == ((2**19,), ts.int64, "meta")
    assert ts.arange(2**40, device="meta").shape == (2**40,)
    assert pickle.loads(pickle.dumps(x)).shape == x.shape
    assert ts.memory_stats("meta").peak == 0
    for read in (y.numpy, y.tolist, y[0].item, lambda: y.to("cpu")):
        with pytest.raises(ValueError, match="meta"):
            read()


def test_buffers_are_counted_and_reused(device):
    ts.clear_cache()
    before = ts.memory_stats()
    assert before.cached == 0
    t = ts.empty(2**20, ts.uint8)
    assert ts.memory_stats().active == before.active + 2**20 <= ts.memory_stats().peak
    del t
    for _ in range(3):
        assert ts.memory_stats()[:2] == (before.active, 2**20)
        ts.empty(2**20 - 5, ts.uint8)


def test_the_cache_stays_under_its_cap(device):
    for mebibytes in range(1, 513):
        ts.empty(mebibytes << 20, ts.uint8)
        assert 0 < ts.memory_stats().cached <= ts.memory_stats().cache_limit
    ts.clear_cache()


def test_threads(device):
    def work(number):
        size = 1024 if number % 2 or device.kind in ("sim", "metal") else 2**17
        return {ts.full(size, number).sum().item() / size for _ in range(200)}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [{number} for number in range(8)]


@pytest.mark.devices("cpu")
def test_the_thread_count_does_not_change_the_bits(device):
    x, original = place(random((100, 3000))), ts.get_num_threads()
    results = set()
    for count in (1, 2, 7, original):
        ts.set_num_threads(count)
        outputs = (
            x.sum(),
            x.sum(0),
            ts.softmax(x.reshape(-1)),
            ts.gelu(x),
            x @ x.T,
            x[0, :100] @ x,
        )
        results.add(b"".join(output.numpy().tobytes() for output in outputs))
    assert len(results) == 1
    with pytest.raises(ValueError, match="n is 0"):
        ts.set_num_threads(0)


def test_a_long_loop_on_a_thread_leaves_memory_flat(device):
    run_python(
        """
        import resource, sys, threading
        def peak():
            unit = 1 if sys.platform == "darwin" else 1024
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        def loop(count):
            x, y = ts.ones(16), np.ones(16, np.float32)
            for _ in range(count // 2):
                x = x * y + 0
            growth.append(peak())
        growth = []
        for count in (20_000, 100_000):
            thread = threading.Thread(target=loop, args=(count,))
            thread.start(), thread.join()
        assert growth[1] - growth[0] < 4 << 20, growth
        """,
        TINSMITH_DEVICE=device,
    )


def test_fork(device):
    run_python(
        """
        import os
        def on_cpu():
            return ts.ones(2**20, device="cpu").sum().item() == 2**20
        x = ts.ones(1000)
        assert on_cpu() and x.sum().item() == 1000
        if os.fork() == 0:
            try:
                works = x.sum().item() == 1000
            except ts.DeviceError as error:
                works = "spawn" not in str(error)
            del x
            os._exit(0 if on_cpu() and works == (ts.default_device() == "cpu") else 1)
        assert os.wait()[1] == 0
        assert on_cpu() and x.sum().item() == 1000
        """,
        TINSMITH_DEVICE=device,
    )


def test_exit_with_work_under_way(device):
    for _ in range(3):
        done = run_python(
            """
            import threading
            x, started = ts.asarray(np.ones((200, 500), np.float32)), threading.Event()
            def work():
                while True:
                    ts.softmax(x).numpy()
                    started.set()
            threading.Thread(target=work, daemon=True).start()
            started.wait()
            queued = [x + 1 for _ in range(5)]
            """,
            TINSMITH_DEVICE=device,
        )
        assert done.stderr == ""
