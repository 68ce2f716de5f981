"""A replay does what calling the function would."""

import collections
import gc
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tinsmith as ts
from support.variants import VARIANTS

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")
# What is recorded follows from the plan, which limits and instruction sets change.
under_every_plan = pytest.mark.devices(*VARIANTS)


def normal(*shape, seed=0):
    return ts.asarray(np.random.default_rng(seed).standard_normal(shape, np.float32))


def counting(*shape):
    return ts.arange(np.prod(shape), dtype=ts.float32).reshape(shape)


@under_every_plan
def test_a_replay_gives_the_eager_bits_for_new_arguments(device):
    weight, gain = normal(24, 40, seed=1), normal(24, seed=2)

    def layer(x, rows):
        hidden = ts.softmax(ts.rms_norm(x, gain) @ weight)
        return ts.take(hidden, rows) * 3, hidden.sum(0)

    step = ts.capture(layer, normal(9, 24), ts.asarray([0, 0]))
    assert step.device == device
    for seed in range(3):
        arguments = normal(9, 24, seed=seed), ts.asarray([seed, -1])
        for replayed, eager in zip(step(*arguments), layer(*arguments), strict=True):
            assert_array_equal(replayed.numpy(), eager.numpy())


def test_capturing_runs_nothing_and_calls_the_function_once(device):
    x, total, calls = ts.ones(4), ts.zeros(4), []

    def accumulate(x):
        calls.append(x.shape)
        x *= 2
        ts.add(total, x, out=total)

    step = ts.capture(accumulate, x)
    assert (x.tolist(), total.tolist()) == ([1] * 4, [0] * 4)
    assert step(x) is None
    step(x)
    assert (x.tolist(), total.tolist(), calls) == ([4] * 4, [6] * 4, [(4,)])


def test_results_belong_to_the_caller(device):
    step = ts.capture(lambda x: x[::-1] + 1, counting(5))
    results = [counting(5)]
    for _ in range(4):
        results.append(step(results[-1]))
    assert [int(result[0]) for result in results] == [0, 5, 2, 7, 4]


def test_results_share_memory_as_the_functions_own_would(device):
    kept = ts.zeros(3)

    def views(x):
        made = x + 1
        return made, made[1:], x, x[::2], kept

    x = counting(3)
    made, tail, same, evens, closed_over = ts.capture(views, ts.ones(3))(x)
    assert same is x
    tail[0], evens[1], closed_over[0] = -1, -2, -3
    assert (made.tolist(), x.tolist(), kept.tolist()) == ([1, -1, 3], [0, 1, -2], [-3, 0, 0])


def test_the_form_of_the_result_is_kept(device):
    x, pair = ts.ones(2), collections.namedtuple("Pair", "low high")
    assert ts.capture(lambda: ())() == ()
    assert isinstance(ts.capture(lambda x: (x + 1,), x)(x), tuple)
    assert ts.capture(lambda x: pair(x - 1, x + 1), x)(x).high.tolist() == [2, 2]
    assert ts.capture(lambda: ts.full(2, 7))().tolist() == [7, 7]


LAYOUTS = {
    "plain": lambda: counting(4, 8),
    "transposed": lambda: counting(8, 4).T,
    "reversed": lambda: counting(4, 8)[::-1, ::-1],
    "padded": lambda: counting(4, 12)[:, :8],
    "unaligned": lambda: counting(33)[1:].reshape(4, 8),
    "repeated": lambda: ts.broadcast_to(counting(8), (4, 8)),
}


@under_every_plan
@pytest.mark.parametrize("example", LAYOUTS)
def test_arguments_may_have_another_layout_than_the_examples(device, example):
    reads = ts.capture(lambda x: (x[1:] + x[0], x[2]), LAYOUTS[example]())
    for name, make in LAYOUTS.items():
        x, values = make(), make().numpy()
        added, row = reads(x)
        assert_array_equal(added.numpy(), values[1:] + values[0])
        assert_array_equal(row.numpy(), values[2])
        if "repeated" not in (name, example):
            ts.capture(lambda x: ts.negative(x[1], out=x[3]), LAYOUTS[example]())(x)
            assert_array_equal(x.numpy(), [*values[:3], -values[1]])


def shuffle(a, b):
    ts.concat([b[2:], b[:2]], out=a)
    before = b * 2
    ts.add(a.T, b, out=b)
    return before + a


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[:4], x[:4]),
        lambda x: (x[:4], x[1:5]),
        lambda x: (x[:4], x[:4].T),
        lambda x: (x[::2], x[1::2]),
        lambda x: (x[3::-1], x[2:6]),
    ],
)
def test_arguments_may_overlap_each_other_and_what_is_closed_over(device, views):
    eager, replayed, mixed = counting(8, 4), counting(8, 4), counting(8, 4)
    expected = shuffle(*views(eager)).numpy()
    step = ts.capture(shuffle, ts.ones((4, 4)), ts.ones((4, 4)))
    assert_array_equal(step(*views(replayed)).numpy(), expected)
    a, b = views(mixed)
    assert_array_equal(ts.capture(lambda b: shuffle(a, b), ts.ones((4, 4)))(b).numpy(), expected)
    assert_array_equal(replayed.numpy(), eager.numpy())
    assert_array_equal(mixed.numpy(), eager.numpy())


def test_a_graph_inside_a_capture_follows_the_overlap_of_the_outer_arguments(device):
    def both(a, b):
        a += 1
        b += 1

    inner, x = ts.capture(both, ts.zeros(4), ts.zeros(8)[::2]), ts.zeros(4)
    ts.capture(inner, ts.zeros(4), ts.zeros(4))(x, x)
    assert x.tolist() == [2] * 4


def test_a_returned_view_shares_an_argument_of_any_alignment(device):
    x = LAYOUTS["unaligned"]()
    ts.capture(lambda x: x[1], counting(4, 8))(x)[...] = -1
    assert x[1].tolist() == [-1] * 8


def test_a_raw_view_needs_the_examples_strides(device):
    def between(x):
        gaps = ts.as_strided(x, 3, 2, 1)
        gaps *= -1

    step, memory = ts.capture(between, counting(8)[::2]), counting(9)
    step(memory[1::2])
    assert memory.tolist() == [0, 1, -2, 3, -4, 5, -6, 7, 8]
    with pytest.raises(ValueError, match=r"strides \(1,\), but as_strided.* \(2,\)"):
        step(counting(4))


@under_every_plan
def test_writes_before_a_bad_index_are_kept(device):
    def fill_and_take(x, at):
        x[...] = 5
        return ts.take(x, at)

    step, x = ts.capture(fill_and_take, counting(4), ts.asarray([0])), counting(8)[::2]
    with pytest.raises(IndexError):
        step(x, ts.asarray([4])).item()
    assert x.tolist() == [5] * 4


def test_scalars_and_host_arrays_are_frozen(device):
    array, rows, scale = np.ones((2, 2), np.float32), np.array([1, 0]), [2.0]

    def mix(x):
        made, listed = ts.asarray(array, copy=True), ts.asarray([1.0, 2.0])
        made += x * scale[0] + array
        listed += ts.arange(2) + ts.sum(3.0)
        flat = ts.take(array.T, rows, axis=None) * ts.as_strided(array, (2,), (3,))
        return ts.take(made, rows) + listed + flat + ts.asarray(array)

    x = counting(2, 2)
    expected = mix(x).numpy()
    step = ts.capture(mix, x)
    array[:], rows[:], scale[0] = 9, 0, 5.0
    for _ in range(2):
        assert_array_equal(step(x).numpy(), expected)


def test_closed_over_tensors_are_used_in_place_and_kept_alive(device):
    def build():
        table = counting(64)
        step = ts.capture(lambda x: x + table, ts.ones(64))
        table *= 2
        return step

    step = build()
    gc.collect()
    ts.clear_cache()
    squatters = [ts.zeros(64) for _ in range(4)]
    assert_array_equal(step(squatters[0]).numpy(), 2 * np.arange(64))


@pytest.mark.devices("cpu")
def test_a_dropped_graph_lets_go_of_its_memory(device):
    gc.collect()
    array, x = np.ones(4096, np.float32), ts.ones(4096)
    owner, before = weakref.ref(array), ts.memory_stats().active
    step = ts.capture(lambda x, table=ts.asarray(array): x * 2 + table, x)  # noqa: B008
    del array
    assert ts.memory_stats().active == before + step.arena_bytes
    assert owner() is not None
    del step
    assert (ts.memory_stats().active, owner()) == (before, None)


def test_intermediates_share_an_arena(device):
    def chain(x):
        for _ in range(100):
            x = ts.softmax(x)
        return x

    x = ts.zeros(1024)
    step = ts.capture(chain, x)
    assert (step.launches, step.arena_bytes) == (100, 2 * x.nbytes)
    assert set(step(x).tolist()) == {1 / 1024}


@pytest.mark.large
@pytest.mark.devices("cpu")
def test_a_capture_takes_no_memory_for_each_intermediate(device):
    gc.collect()
    x = ts.empty(1 << 20)
    before = ts.memory_stats().active

    def hoard(x):
        parts = [x]
        parts += (ts.softmax(parts[-1]) for _ in range(10_000))
        assert ts.memory_stats().active == before
        return parts[-1]

    assert ts.capture(hoard, x).arena_bytes == 2 * x.nbytes


def test_no_kernel_has_more_buffers_than_metal(device):
    terms = [ts.asarray(np.full(64, term, np.float32)) for term in range(37)]
    step = ts.capture(sum, terms)
    assert (step.launches, step(terms).tolist()) == (2, [666] * 64)


@under_every_plan
@pytest.mark.simulated(seed=[0], device=["sim"])
@pytest.mark.parametrize("seed", range(4))
def test_random_programs_keep_their_live_tensors_apart(device, seed):
    def program(x):
        random, live = np.random.default_rng(seed), [x]
        for _ in range(40):
            a, b = (live[at] for at in random.integers(len(live), size=2))
            size = min(a.size, b.size)
            live.append(
                [
                    lambda a=a, b=b: ts.concat([a, b])[:900],
                    lambda a=a, b=b, size=size: a[:size] - b[-size:],
                    lambda a=a: ts.add(a, 1, out=a),
                    lambda a=a: ts.copy(a[::3]),
                ][random.integers(4)]()
            )
        return tuple(live[-3:])

    step = ts.capture(program, counting(100))
    for replayed, eager in zip(step(counting(100)), program(counting(100)), strict=True):
        assert_array_equal(replayed.numpy(), eager.numpy())


@under_every_plan
def test_large_products_follow_their_arguments(device):
    def product(c, a, b):
        return ts.addmm(c, a, b) @ b

    step = ts.capture(product, normal(64), normal(64, 64), normal(64, 64))
    held = []
    for shift in (0, 4, 64, 1):
        a = normal(4096 + shift, seed=shift)[shift:].reshape(64, 64)
        held.append(step(c := normal(64, seed=shift), a, b := normal(64, 64, seed=9)))
        c, a, b = (t.numpy().astype(np.float64) for t in (c, a, b))
        np.testing.assert_allclose(held[-1].numpy(), (c + a @ b) @ b, atol=2e-4)


def test_a_graph_may_be_replayed_and_captured_inside_a_capture(device):
    inner = ts.capture(lambda x: (x + 1) * 2, ts.ones(3))

    def outer(x):
        return ts.capture(lambda y: -(y + 1), x)(inner(inner(x)))

    step = ts.capture(outer, ts.ones(3))
    assert (step.launches, step(counting(3)).tolist()) == (1, [-7, -11, -15])


def test_empty_and_meta_tensors(device):
    none = ts.empty((0, 3))
    added, total = ts.capture(lambda x: (x + 1, x.sum(0)), none)(none)
    assert (added.shape, total.tolist()) == ((0, 3), [0, 0, 0])
    shaped = ts.empty((2, 3), device="meta")
    assert ts.capture(lambda x: x.T @ x, shaped)(shaped).shape == (3, 3)


@under_every_plan
def test_a_bad_index_is_reported_by_the_replay_that_meets_it(device):
    table = counting(4)
    step = ts.capture(lambda at: ts.take(table, at), ts.asarray([99]))
    assert step(ts.asarray([2])).item() == 2
    with pytest.raises(IndexError, match="take"):
        step(ts.asarray([4])).item()
    with pytest.raises(IndexError, match="take"):
        ts.capture(lambda: ts.take(table, [4]))


def test_wrong_arguments_are_refused_before_anything_runs(device):
    count = ts.zeros(())

    def bump(x):
        count[...] += 1
        x += 1

    step, frozen = ts.capture(bump, ts.ones(3)), np.ones(3, np.float32)
    frozen.flags.writeable = False
    for arguments, error, message in [
        ([ts.ones(4)], ValueError, r"argument 0 .* \(4,\).* captured as float32 \(3,\)"),
        ([ts.ones(3, ts.int32)], ValueError, "int32"),
        ([ts.ones(3, device="meta")], ValueError, "on meta"),
        ([ts.broadcast_to(count, 3)], ValueError, "writes to argument 0"),
        ([frozen], TypeError, "ndarray.*ts.asarray"),
        ([], TypeError, "takes 1 tensors, but got 0"),
    ]:
        with pytest.raises(error, match=message):
            step(*arguments)
    assert count.item() == 0


@pytest.mark.parametrize(
    "action",
    [
        lambda x: x.numpy(),
        lambda x: x[0].item(),
        lambda x: x.tolist(),
        lambda x: bool(x[0] > 0),
        lambda x: ts.zeros(x.argmax()),
        lambda x: ts.rms_norm(x, eps=x[0]),
        np.asarray,
        memoryview,
        pickle.dumps,
        lambda x: x.__dlpack__(),
        lambda x: ts.exp(x, out=np.empty(2, np.float32)),
        lambda x: ts.put(np.empty(2, np.float32), [0, 1], x),
    ],
)
def test_the_host_can_neither_read_nor_be_written_during_a_capture(device, action):
    real = ts.ones(2)
    for function in (action, lambda _: action(real)):
        with pytest.raises(RuntimeError, match="during a capture"):
            ts.capture(function, real)
    assert (real + 1).tolist() == [2, 2]


@pytest.mark.devices("sim")
def test_a_graph_has_one_device(device):
    host = ts.ones(2, device="cpu")
    with pytest.raises(RuntimeError, match="two devices, sim and cpu"):
        ts.capture(lambda x: (x + 1, host + 1), ts.ones(2))
    with pytest.raises(RuntimeError, match="another device during a capture"):
        ts.capture(lambda x: x + host.to(device), ts.ones(2))


@pytest.mark.parametrize("returned", [3, {1}, (1,), np.ones(2)])
def test_other_results_are_refused(returned):
    with pytest.raises(TypeError, match="capture: "):
        ts.capture(lambda: returned)


def test_a_written_argument_must_not_overlap_itself(device):
    step = ts.capture(lambda x: ts.copy(9, out=x[0, 1]), counting(2, 2))
    with pytest.raises(ValueError, match="repeat its elements"):
        step(ts.as_strided(counting(3), (2, 2), (1, 1)))


def test_a_view_of_an_argument_stays_inside_it(device):
    with pytest.raises(ValueError, match="leave the buffer"):
        ts.capture(lambda x: ts.as_strided(x, 2, 1, -1), counting(8)[1:])


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_ends_the_capture(device, error):
    x = ts.ones(2)

    def broken(x):
        x += 1
        raise error

    with pytest.raises(error):
        ts.capture(broken, x)
    assert (x + x).tolist() == [2, 2]


def test_a_tensor_that_escapes_a_capture_is_refused(device):
    escaped = []
    with pytest.raises(RuntimeError, match="outlives it"):
        ts.capture(lambda x: escaped.append(x + 1), ts.ones(2))
    (leaked,) = escaped
    assert "shape=(2,)" in repr(leaked)
    for use in (
        leaked.tolist,
        lambda: leaked * 2,
        lambda: ts.capture(lambda: leaked * 2),
        lambda: ts.capture(lambda: leaked),
        lambda: ts.capture(ts.exp, ts.ones(2))(leaked),
    ):
        with pytest.raises(RuntimeError, match="comes from a capture"):
            use()


def test_only_the_capturing_thread_is_recorded(device):
    seen = []

    def function(x):
        other = threading.Thread(target=lambda: seen.append((ts.ones(2) + 1).tolist()))
        other.start()
        other.join()
        return x + 1

    assert (ts.capture(function, ts.ones(2)).launches, seen) == (1, [[2, 2]])


@pytest.mark.threaded
def test_threads_may_replay_one_graph_at_once(device):
    size = 200_000 if device.kind in ("cpu", "cuda") else 64
    step = ts.capture(lambda x: ((x + 1) * 2 - 2).max(), ts.ones(size))

    def work(value):
        x = ts.full(size, float(value))
        return {step(x).item() for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{2 * value} for value in range(4)]


@pytest.mark.large
@pytest.mark.devices("cpu", "cuda")
def test_launches_that_overlap_keep_the_order_of_their_memory(device):
    """Each is narrow and long enough to run beside others, unless it meets them."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(12, size=(200 if device.kind == "cuda" else 30, 2))

    def shuffle(*blocks):
        for source, target in pairs:
            ts.attention(*[blocks[source]] * 3, out=blocks[target])

    values = rng.normal(size=(12, 1, 2, 256, 64)).astype(np.float32)
    called, replayed = (list(ts.asarray(values, copy=True)) for _ in range(2))
    step = ts.capture(shuffle, *called)
    shuffle(*called)
    step(*replayed)
    for got, wanted in zip(replayed, called, strict=True):
        np.testing.assert_array_equal(got, wanted)
