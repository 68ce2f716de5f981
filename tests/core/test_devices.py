"""Choosing devices, and their settings."""

import pickle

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
