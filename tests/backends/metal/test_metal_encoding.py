"""How work is put into command buffers, ordered, kept alive and waited for."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

import numpy as np
import pytest

import tinsmith as ts
from backends.metal.controls import double, on_another_mac
from support import assert_same, each, random

pytestmark = pytest.mark.devices("metal")


@contextlib.contextmanager
def counted(*names: str) -> Iterator[dict[str, int]]:
    """By how much the double's counters grow, from an idle device on."""
    ts.synchronize()
    counts = {name: double[name] for name in names}
    yield counts
    counts.update({name: double[name] - before for name, before in counts.items()})


def unfused_add(x: ts.Tensor, value: int, out: ts.Tensor) -> None:
    """For a capture, which joins no two products."""
    ts.addmm(x, [value], [[1] * 8], out=out)


def add_up(x: ts.Tensor, times: int, add: Callable[..., object] = ts.add) -> None:
    for _ in range(times):
        add(x, 1, out=x)


def test_many_dispatches_share_a_command_buffer(device: ts.Device) -> None:
    x = ts.zeros(8)
    with counted("dispatches", "encoders", "commits") as counts:
        add_up(x, 4800)
        assert x.tolist() == [4800] * 8
    assert counts == {"dispatches": 4800, "encoders": 100, "commits": 100}


def test_a_replay_is_cut_into_bounded_command_buffers(device: ts.Device) -> None:
    """It needs more of them than a queue holds."""
    x = ts.zeros(8)
    step = ts.capture(lambda x: add_up(x, 70 * 48, unfused_add), x)
    with counted("commits") as counts:
        step(x)
        assert x.tolist() == [70 * 48] * 8
    assert counts == {"commits": 70}


def test_an_owner_outlives_a_replay_s_last_command_buffer(device: ts.Device) -> None:
    values = np.zeros(8, np.float32)
    step = ts.capture(lambda x: add_up(x, 40 * 48, unfused_add), ts.zeros(8))
    step(ts.asarray(values, copy=False))
    assert 0 < values[0] < 40 * 48
    ts.clear_cache()
    ts.synchronize()
    assert values.tolist() == [40 * 48] * 8


def test_bytes_count_by_the_range_used(device: ts.Device) -> None:
    large, x = ts.empty(10 << 20), ts.zeros(2)
    with counted("commits") as counts:
        for start in range(0, 8, 2):
            ts.add(x, 1, out=large[start : start + 2])
    assert counts == {"commits": 0}
    ends = large[:: large.size - 1]
    with counted("commits") as counts:
        ts.add(x, 1, out=ends), ts.add(x, 1, out=ends)
    assert counts == {"commits": 1}


# Each step adds 1 to a row of [0, 10, 20, 30], and puts the sum into a row.
ORDERS = {
    "apart": ([(0, 1), (2, 3)], 0),
    "two reads": ([(0, 1), (0, 2), (0, 3)], 0),
    "read after write": ([(0, 1), (1, 2)], 1),
    "write after read": ([(0, 1), (2, 0)], 1),
    "write after write": ([(0, 1), (2, 1)], 1),
    "past another": ([(0, 1), (2, 2), (1, 3)], 1),
    "one barrier for two": ([(0, 0), (1, 1), (0, 2), (1, 3)], 1),
}


def run_steps(steps: list[tuple[int, int]], replayed: bool = False) -> tuple[bool, int]:
    """Whether the result is right, and how many barriers it took."""

    def run(x: np.ndarray | ts.Tensor, add: Callable[..., object] = ts.add) -> None:
        for source, target in steps:
            add(x[source], 1, out=x[target])

    expected = np.repeat(np.arange(0, 40, 10, np.float32)[:, None], 8, axis=1)
    x = ts.asarray(expected)
    action = ts.capture(lambda x: run(x, unfused_add), x) if replayed else run
    with counted("barriers") as counts:
        action(x)
    run(expected, np.add)
    return x.tolist() == expected.tolist(), counts["barriers"]


@each("replayed", [False, True])
@each("order", ORDERS)
def test_barriers_stand_only_at_hazards(device: ts.Device, order: str, replayed: bool) -> None:
    steps, barriers = ORDERS[order]
    assert run_steps(steps, replayed) == (True, barriers)


@each("order", [name for name, (_, barriers) in ORDERS.items() if barriers])
def test_a_missing_barrier_shows(device: ts.Device, order: str) -> None:
    double["fail barrier"] = 1
    assert run_steps(ORDERS[order][0]) == (False, 1)


def test_two_wrappings_of_one_array_are_ordered(device: ts.Device) -> None:
    values = np.zeros(8, np.float32)
    first, second = ts.asarray(values, copy=False), ts.asarray(values[:], copy=False)
    first += 1
    assert (second + 1).tolist() == [2] * 8


@each("is_missing", [False, True])
def test_a_fence_orders_command_buffers(device: ts.Device, is_missing: bool) -> None:
    x = ts.zeros(8)
    ts.synchronize()
    add_up(x, 48)
    double["fail fence"] = int(is_missing)
    assert (x + 1).tolist() == [1 if is_missing else 49] * 8


def test_buffers_are_untracked_unretained_and_resident(device: ts.Device) -> None:
    names = "tracked bindings", "retaining commits", "resident bindings"
    x = ts.zeros(8)
    with counted(*names) as counts:
        assert ts.add(x, x, out=ts.empty(12345)[:8]).tolist() == [0] * 8
    assert [counts[name] for name in names] == [0, 0, 3]


def test_buffers_outlive_their_tensors_until_the_work_is_done(device: ts.Device) -> None:
    x = random((1000,))
    ts.synchronize(), ts.clear_cache()
    before = double["resident bytes"]
    negated = [-ts.asarray(x), -ts.asarray(x.copy(), copy=False)]
    ts.clear_cache()
    assert_same(negated.pop(), -x)
    assert_same(negated.pop(), -x)
    ts.clear_cache()
    assert double["resident bytes"] == before


def test_freed_buffers_count_as_in_flight(device: ts.Device) -> None:
    x = ts.zeros(8)
    with counted("commits") as counts:
        ts.add(x, 1, out=ts.empty(20 << 20)[:8])
        ts.clear_cache()
        x += 1
    assert counts == {"commits": 1}


@pytest.mark.parametrize(
    ("settings", "resident"),
    [({"working set": 5000}, 4096), ({"macos": 14}, 0), ({"family": 1006}, 0)],
)
def test_what_is_resident(settings: dict[str, int], resident: int) -> None:
    source = 'x = ts.zeros(1024); print((x + 1)[0].item(), double["resident bytes"])'
    assert on_another_mac(settings, source).stdout == f"1.0 {resident}\n"


@each("size", [8, 1 << 17])
def test_an_upload_neither_waits_for_queued_work_nor_overtakes_it(
    device: ts.Device, size: int
) -> None:
    sums = ts.empty((5, 8))
    with counted("commits", "encoders") as counts:
        # Each array is dropped while its addition has yet to read it.
        for value in range(5):
            ts.add(ts.asarray(np.full(size, value, np.float32))[:8], 1, out=sums[value])
    assert counts == {"commits": 0, "encoders": 1}
    assert sums.tolist() == [[value + 1] * 8 for value in range(5)]


@contextlib.contextmanager
def ctrl_c_on_a_stalled_gpu(handler: Callable[..., None]) -> Iterator[None]:
    press = threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    give_up = threading.Timer(20, double.__setitem__, ("stalled", 0))
    previous = signal.signal(signal.SIGINT, handler)
    double["stalled"] = 1
    press.start(), give_up.start()
    try:
        yield
    finally:
        double["stalled"] = 0
        press.cancel(), give_up.cancel()
        signal.signal(signal.SIGINT, previous)


WAITS = {
    "synchronize": lambda x: ts.synchronize(),
    "numpy": lambda x: x.numpy(),
    "asarray": np.asarray,
    "item": lambda x: x[0].item(),
    "far ahead": lambda x: [x + 1 for _ in range(40 * 48)],
}


@each("wait", WAITS)
def test_ctrl_c_ends_a_wait(device: ts.Device, wait: str) -> None:
    x = ts.zeros(8) + 1
    with ctrl_c_on_a_stalled_gpu(signal.default_int_handler):
        with pytest.raises(KeyboardInterrupt):
            WAITS[wait](x)
        assert double["stalled"]
    assert (x + 1).tolist() == [2] * 8


def test_a_wait_goes_on_after_a_handler_that_returns(device: ts.Device) -> None:
    x, seen = ts.zeros(8) + 1, []

    def handler(*_: object) -> None:
        was_stalled, double["stalled"] = double["stalled"], 0
        seen.append((was_stalled, (x + 1).tolist()))

    with ctrl_c_on_a_stalled_gpu(handler):
        assert x.tolist() == [1] * 8
    assert seen == [(1, [2] * 8)]
