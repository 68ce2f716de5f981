import json
import threading

import pytest

import tinsmith as ts

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")


def test_each_kernel_has_a_name_a_grid_a_time_and_its_traffic(device):
    x, row, picks = ts.ones((8, 64)), ts.ones(64), ts.asarray([1, 2], dtype=ts.int32)
    with ts.profile() as profile:
        result = ts.softmax(x + row)
        ts.take(x, picks)
    ts.exp(x)
    assert result[0, 0].item() == 1 / 64
    add, softmax, *_, take = profile.kernels
    assert [run.op for run in (add, softmax, take)] == ["add", "softmax", "take"]
    assert (add.bytes, softmax.bytes) == (2 * x.nbytes + row.nbytes, 2 * x.nbytes)
    assert take.bytes == 4 * row.nbytes + picks.nbytes
    assert "softmax" in softmax.name.lower()
    assert (softmax.groups is None) == (device.kind == "cpu")
    assert all(run.seconds > 0 and run.device == device for run in profile.kernels)
    assert softmax.gigabytes_per_second == softmax.bytes / softmax.seconds / 1e9
    assert add.start < softmax.start


def test_replays_and_other_threads_are_seen_but_captures_are_not(device):
    x = ts.ones(64)
    with ts.profile() as profile:
        step = ts.capture(lambda x: ts.exp(x).sum(), x)
        other = threading.Thread(target=step, args=(x,))
        other.start()
        other.join()
    assert [run.op for run in profile.kernels] == ["exp+sum"]


def test_the_table_joins_like_launches_and_the_trace_keeps_each(device, tmp_path):
    x = ts.ones(512)
    with ts.profile() as profile:
        for _ in range(3):
            ts.exp(x)
    header, row, total = str(profile).splitlines()
    assert "GB/s" in header
    assert row.split()[:2] == ["exp", "3"]
    assert row.endswith(profile.kernels[0].name)
    assert total.startswith("3 kernels")

    profile.save_trace(tmp_path / "trace.json")
    track, *events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert track["args"] == {"name": str(device)}
    assert [(event["ph"], event["dur"]) for event in events] == [
        ("X", run.seconds * 1e6) for run in profile.kernels
    ]


def test_there_is_one_profile_at_a_time_and_an_exception_ends_it():
    with pytest.raises(RuntimeError, match="another one"), ts.profile(), ts.profile():
        pass
    with ts.profile() as profile:
        pass
    assert str(profile).endswith("0 kernels, 0.0 us")


@pytest.mark.devices("sim", "cpu")
def test_the_simulator_counts(device, build):
    kernel = build("""kernel void probe(device float* x, constant float& one,
                                        uint i [[thread_index_in_threadgroup]],
                                        uint group [[threadgroup_position_in_grid]]) {
      threadgroup float shared[64];
      shared[i] = x[64 * group + i] + one;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      simdgroup_float8x8 matrix;
      simdgroup_load(matrix, shared);
      x[64 * group + i] = (matrix * matrix).thread_elements()[0];
    }""")
    x = ts.zeros(3 * 64)
    with ts.profile() as profile:
        kernel(x, 1.0, grid=ts.Grid(3, 64))
    counts = ts.Counts(2 * x.nbytes, 3 * x.nbytes, barriers=3, matrix_products=6)
    assert profile.kernels[0].counts == (counts if device.kind == "sim" else None)
    assert ("matrix products" in profile.table()) == (device.kind == "sim")
