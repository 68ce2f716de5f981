"""Memory is counted and reused, stays flat in a long loop, and may run out."""

import os
import time

import numpy as np
import pytest

import tinsmith as ts
from support import run_python
from support.peak_memory import run_with_peak
from support.variants import is_simulated

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")
on_linux = pytest.mark.skipif(
    os.uname().sysname != "Linux", reason="only Linux limits the address space"
)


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
    ts.clear_cache()
    limit, cached = ts.memory_stats().cache_limit, []
    # A large GPU's cap needs larger buffers to reach it.
    for size in [*(n << 20 for n in range(1, 513)), *(limit * n // 8 for n in range(3, 7))]:
        ts.empty(size, ts.uint8)
        cached.append(ts.memory_stats().cached)
    ts.clear_cache()
    assert min(cached) > 0
    assert limit / 2 < max(cached) <= limit


def test_a_result_too_large_for_any_memory(device):
    kept, wide = ts.ones(3), ts.broadcast_to(ts.ones(()), (2**28, 2**28))
    calls = [lambda: ts.empty(2**58), lambda: wide + 1, wide.contiguous, lambda: ts.softmax(wide)]
    for call in [*calls, lambda: wide[:, :1] @ wide[:1], lambda: ts.arange(2**56)]:
        with pytest.raises(MemoryError, match=str(device)):
            call()
    assert kept.sum().item() == 3


def test_a_result_whose_size_overflows_is_refused_at_once(device):
    column = ts.broadcast_to(ts.ones(()), (2**40, 1))
    line = ts.broadcast_to(ts.ones((), ts.uint8), (2**61,))
    calls = [
        lambda: column + column.T,
        lambda: column @ column.T,
        lambda: ts.where(True, column, column.T),
        lambda: ts.take(column.T, ts.broadcast_to(ts.asarray(0), (2**40,))),
        lambda: ts.concat([line] * 9),
        lambda: line.astype(ts.int64),
        lambda: ts.attention(*[column[None, None, :n] for n in (2**40, 1)], column.T[None, None]),
    ]
    start = time.monotonic()
    for call in calls:
        with pytest.raises(ValueError, match=r"large|features"):
            call()
    assert time.monotonic() - start < 5


# It leaves room for 600 MiB more, of the host's address space or of the GPU's memory.
NEARLY_FULL = """
import resource
MIB = 1 << 20
kept = ts.ones(2**20)
assert (kept + 1).sum().item() == 2**21
if ts.default_device().kind == "cuda":
    ballast = []
    for size in (2**33, 2**29, 2**26):
        try:
            while True:
                ballast.append(ts.empty(size, ts.uint8))
        except MemoryError:
            pass
    freed = 0
    for index, block in reversed(list(enumerate(ballast))):
        if freed < 600 * MIB:
            freed += ballast.pop(index).nbytes
    del block
    room = freed
else:
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 600 * MIB, -1))
    room = 600 * MIB
ts.clear_cache()
"""


@on_linux
@pytest.mark.parametrize("name", ["cpu", pytest.param("cuda", marks=pytest.mark.huge)])
def test_the_cache_is_given_up_before_memory_runs_out(name):
    if name not in ts.devices():
        pytest.skip("there is no NVIDIA GPU")
    script = """
ts.empty(room * 2 // 3, ts.uint8)
assert ts.memory_stats().cached >= room * 2 // 3
large = ts.empty(room * 5 // 6, ts.uint8)
assert ts.memory_stats().cached == 0

large[...] = 7
try:
    ts.copy(large[::-1], out=large)  # The overlap needs a copy as large again.
except MemoryError as error:
    assert "out of memory" in str(error)
else:
    raise AssertionError
assert large.min().item() == large.max().item() == 7
assert (kept + 1).sum().item() == 2**21
"""
    run_python(NEARLY_FULL + script, TINSMITH_DEVICE=name)


WITH_LITTLE_ROOM = """
import os, resource, warnings
def works_with(mebibytes, action):
    if os.fork() == 0:
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (mebibytes << 20), -1))
        os._exit(not action())
    return os.wait()[1] == 0
"""


@on_linux
@pytest.mark.devices("cpu")
@pytest.mark.parametrize("first", ["", "a[:128] @ a[:, :128]"], ids=["unloaded", "loaded"])
def test_a_large_product_with_little_room_for_the_matrix_library(in_child, first):
    in_child(f"""{WITH_LITTLE_ROOM}
a, c = ts.ones((600, 600)), ts.ones((600, 600))
{first}
ts.set_num_threads(8)
def multiply():
    with warnings.catch_warnings(record=True) as warned:
        ts.addmm(c, a, a, beta=2, out=c)
        results = c, ts.capture(lambda a: ts.addmm(2, a, a), a)(a)
    assert ["too little address space" in str(w.message) for w in warned] == [True]
    return all(t.min().item() == t.max().item() == 602 for t in results)
assert [room for room in range(30, 190, 20) if not works_with(room, multiply)] == []
""")


@on_linux
@pytest.mark.devices("cpu")
def test_more_threads_than_there_is_room_for(in_child):
    in_child(f"""{WITH_LITTLE_ROOM}
x = ts.ones((1024, 1024))
ts.set_num_threads(64)
def is_right():
    return ts.softmax(x, 0).sum().item() == 1024
assert [room for room in range(20, 300, 3) if not works_with(room, is_right)] == []
""")


MIXED_LOOP = """
import pickle, threading
def ten_ops(x, host, size):
    y = ts.softmax(x[:, :size] * host[:size] + 1)
    y = ts.where(y > 0, ts.rms_norm(y), 0)
    return ts.take(y @ y.T, [1, 0]).sum(0).astype(ts.float16)
def loop(count):
    x, host = ts.ones((2, 32)), np.ones(32, np.float32)
    for turn in range(count // 10):
        y = ten_ops(x, host, 32 - turn % widths)
        leaked.extend(b"x" * leak)
        if turn % 100 == 0:
            ts.capture(lambda x: ten_ops(x, host, 32), x)(x)
            pickle.loads(pickle.dumps(ts.from_dlpack(y.__dlpack__()))).numpy()
            try:
                ts.add(x, [1, 2, 3])
            except ValueError:
                pass
    del x, y
    marks.append((peak(), ts.memory_stats().active))
marks, leaked = [], bytearray()
count, widths, leak = map(int, sys.argv[1:])
for count in (count // 5, count):
    thread = threading.Thread(target=loop, args=(count,))
    thread.start(), thread.join()
(peak_before, active_before), (peak_after, active_after) = marks
assert peak_after - peak_before < 2 << 20 and active_after == active_before, f"it grew: {marks}"
"""


@pytest.mark.simulated(device=["sim"])
def test_a_million_mixed_ops_on_a_thread_leave_memory_flat(device):
    """Simulated devices are too slow for so many, and for compiling the narrow rows' pipelines."""
    count, widths = (3000, 1) if is_simulated(device.kind) else (1_000_000, 32)
    run_with_peak(MIXED_LOOP, count, widths, 0, TINSMITH_DEVICE=device)


@pytest.mark.devices("cpu")
def test_a_leak_shows_whatever_this_process_has_used(device):
    np.ones(64 << 20, np.uint8)
    done = run_with_peak(MIXED_LOOP, 10_000, 32, 6000, check=False, TINSMITH_DEVICE=device)
    assert "AssertionError: it grew" in done.stderr


@pytest.mark.devices("cpu")
def test_the_cpu_s_attention_holds_no_scores(device):
    """They would take 256 MiB, in scratch memory that ts.memory_stats does not count."""
    run_with_peak(
        """
        x = ts.ones((1, 1, 8192, 32))
        before = peak()
        assert ts.attention(x, x, x).max().item() > 0
        assert peak() - before < 16 << 20
        """,
        TINSMITH_DEVICE=device,
        TINSMITH_NUM_THREADS=2,
    )
