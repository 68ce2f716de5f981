import contextlib
import pickle

import numpy as np
import pytest

import tinsmith as ts
from support import (
    LAYOUTS,
    ONE_OF_EACH_WIDTH,
    Placed,
    assert_same,
    each,
    place,
    random,
    run_op,
    run_python,
)
from tinsmith.bench.references import INTEGERS, ROWS


def indices_into(size, shape):
    return np.asarray(np.random.default_rng(size).integers(-size, size, shape))


@each("dtype", ONE_OF_EACH_WIDTH)
@each("layout", LAYOUTS)
def test_take(device, dtype, layout):
    # Rows of 32, 6 and 7 elements join into packs of different widths.
    for shape in [(9, 5, 32), (9, 5, 6), (4, 3, 7)]:
        x = random(shape, dtype)
        for axis in (0, 1, -1):
            for index_shape in [(), (0,), (11,), (2, 3)]:
                indices = indices_into(shape[axis], index_shape)
                assert_same(
                    run_op(ts.take, [x, indices], layout, axis=axis), np.take(x, indices, axis)
                )


@each("index_dtype", INTEGERS)
def test_index_dtypes(device, index_dtype):
    x = random((300, 4))
    indices = np.array([0, 100, 200 if index_dtype.startswith("u") else -100], index_dtype)
    assert_same(ts.take(place(x), place(indices)), x[indices.astype(int)])


@each("dtype", ONE_OF_EACH_WIDTH)
@each("layout", LAYOUTS)
def test_put(device, dtype, layout):
    for shape, axis in [((9, 5, 32), 0), ((9, 7, 6), 1), ((3, 4, 7), -1), ((20,), 0)]:
        for indices in [np.array(2), np.array([[4, -1], [0, 1]]), np.zeros(0, int)]:
            dst = random(shape, dtype)
            src = random(np.take(dst, indices, axis).shape, dtype, 1)
            target = Placed(dst, layout)
            ts.put(target.tensor, place(indices, layout), place(src, layout), axis)
            assert_same(target.read(), ROWS["put"].reference(dst, indices, src, axis))


def test_put_broadcasts(device):
    dst = ts.zeros((3, 2))
    ts.put(dst, [0, 2], [5, 6])
    ts.put(dst, 1, [[[7]]])
    assert dst.tolist() == [[5, 6], [7, 7], [5, 6]]


def test_one_duplicate_wins_whole(device):
    indices = np.arange(90) % 3
    dst = ts.zeros((3, 1500))
    ts.put(dst, place(indices), ts.copy(ts.broadcast_to(ts.arange(90.0)[:, None], (90, 1500))))
    for place_, row in enumerate(dst.numpy()):
        assert len(set(row)) == 1
        assert indices[int(row[0])] == place_


@each("dtype", ONE_OF_EACH_WIDTH)
@each("layout", LAYOUTS)
def test_along_axis(device, dtype, layout):
    x = random((5, 6, 8), dtype)
    for axis, shape in [(0, (3, 6, 8)), (1, (5, 2, 1)), (-1, (1, 6, 4))]:
        distinct = np.argsort(random(shape), axis) - 1
        taken = run_op(ts.take_along_axis, [x, distinct], layout, axis=axis)
        assert_same(taken, np.take_along_axis(x, distinct, axis))

        src, target = random(taken.shape, dtype, 1), Placed(x, layout)
        ts.put_along_axis(target.tensor, place(distinct, layout), place(src, layout), axis)
        assert_same(target.read(), ROWS["put_along_axis"].reference(x, distinct, src, axis))


def test_overlap(device):
    x = ts.asarray([2, 0, 3, 1])
    assert ts.take(x, x, out=x).tolist() == [3, 2, 1, 0]
    ts.put(x, x, x)
    assert x.tolist() == [0, 1, 2, 3]


def index_users(guarded):
    x, table, heads = guarded.tensor, ts.ones((4, 2)), ts.ones((1, 1, 4, 4))
    return {
        "take": lambda index: ts.take(x, index),
        "put": lambda index: ts.put(x, index, 1.0),
        "take_along_axis": lambda index: ts.take_along_axis(x[0], index, 0),
        "put_along_axis": lambda index: ts.put_along_axis(x[0], index, 1.0, 0),
        "rope": lambda index: ts.rope(heads[:, :, :1], table, table, positions=index),
        "attention": lambda index: ts.attention(heads, heads, heads, kv_length=index),
    }


@each("bad", [np.int64(5), np.int64(-5), np.int64(2**32), np.int64(-(2**63)), np.uint64(2**64 - 1)])
def test_an_index_out_of_range(device, bad):
    values = random((4, 4))
    guarded = Placed(values, "contiguous")
    for name, use in index_users(guarded).items():
        with pytest.raises(IndexError, match=f"{name}: .* holds {bad}"):
            use(np.array([bad]))
        if device.kind == "cpu":
            continue
        use(ts.asarray([bad]))
        with pytest.raises(IndexError, match=f"^{name}:"):
            ts.synchronize()
        ts.synchronize()
    assert_same(guarded.read(), values)


def test_positions_and_lengths_do_not_count_from_the_end(device):
    users = index_users(Placed(random((4, 4)), "contiguous"))
    for name in ("rope", "attention"):
        with pytest.raises(IndexError, match=name):
            users[name](ts.asarray([-1])).numpy()


NUMBER_READERS = {
    "numpy index": lambda number: np.arange(3)[number],
    "list index": lambda number: [0, 1][number],
    "shape": ts.zeros,
    "sizes": lambda number: ts.ones(2).reshape(number, -1),
    "axis": lambda number: ts.ones(2).sum(number),
    "real": lambda number: ts.rms_norm(ts.ones(2), eps=number),
    "slice": lambda number: ts.ones(2)[number:],
}


@each("reader", NUMBER_READERS)
def test_a_deferred_error_is_not_lost_when_a_tensor_is_read_as_a_number(device, reader):
    with pytest.raises(IndexError, match="take"):
        NUMBER_READERS[reader](ts.take(ts.arange(3), ts.asarray(3)))
    with contextlib.suppress(IndexError):  # It may have been left for this wait.
        ts.synchronize()
    assert np.arange(3)[ts.take(ts.arange(3), ts.asarray(2))] == 2


on_gpus = pytest.mark.devices("sim", "cuda", "metal")


@on_gpus
def test_an_error_that_numpy_swallows_is_raised_again(device):
    bad = ts.take(ts.ones(3), ts.asarray([3]))
    assert not np.array_equal(bad, [0])
    with pytest.raises(IndexError, match="take"):
        ts.synchronize()
    ts.synchronize()


@on_gpus
def test_an_error_that_numpy_swallows_is_raised_at_exit(device):
    source = "np.array_equal(ts.take(ts.ones(3), ts.asarray([3])), [0])"
    assert "IndexError: take" in run_python(source, check=False, TINSMITH_DEVICE=device).stderr


@on_gpus
@each("is_replayed", [False, True])
def test_nothing_computed_from_a_bad_index_can_be_read(device, is_replayed):
    def pick(at):
        return ts.take(table, at) + 1

    table, wrong, right = ts.ones(3), ts.asarray([3]), ts.asarray([2])
    pick = ts.capture(pick, right) if is_replayed else pick
    bad = pick(wrong)
    derived = bad * 2
    with pytest.raises(IndexError, match="take"):
        ts.synchronize()
    later = ts.concat([table, bad])
    for spoilt in (bad, derived, later):
        for read in (ts.Tensor.tolist, repr, pickle.dumps, ts.Tensor.__dlpack__):
            with pytest.raises(IndexError, match=r"take: .* computed from that call"):
                read(spoilt)
    bad[...] = 5
    assert (bad.item(), pick(right).item(), table.tolist()) == (5, 2, [1, 1, 1])


@on_gpus
def test_a_good_call_beside_a_bad_one_can_be_read(device):
    before, _, after = (ts.take(ts.arange(3), ts.asarray([at])) for at in (1, 3, 2))
    with pytest.raises(IndexError, match="take"):
        ts.synchronize()
    assert (before.item(), after.item()) == (1, 2)


def test_take_from_an_empty_axis(device):
    assert ts.take(ts.ones((0, 2)), []).shape == (0, 2)
    with pytest.raises(IndexError):
        ts.take(ts.ones((0, 2)), ts.asarray([0])).numpy()


def test_an_axis_of_none_flattens(device):
    x = np.arange(6).reshape(2, 3).T
    for operand in (x, place(x, "transposed")):
        assert ts.take(operand, [1, 4], None).tolist() == [3, 2]
        assert ts.take_along_axis(operand, [1, 4], None).tolist() == [3, 2]
        assert ts.concat([operand, [[9]]], None).tolist() == [0, 3, 1, 4, 2, 5, 9]
