"""What fuses, and that it keeps the bits of the call."""

import time

import numpy as np
import pytest
from fusing import assert_replays_as_called, assert_same_bits, launches_of, tensor

import tinsmith as ts
from support import each
from support.variants import VARIANTS, is_simulated, limited

pytestmark = pytest.mark.devices(*VARIANTS)

FLOATS = ["float32", "bfloat16", "float16"]
on_gpus = pytest.mark.devices(*(name for name in VARIANTS if not name.startswith("cpu")))
on_cpus = pytest.mark.devices(*(name for name in VARIANTS if name.startswith("cpu")))


@pytest.fixture
def fuses(device, check_generated):
    """Checks the bits, and the number of launches where that does not follow from the limits."""

    def check(function, *arguments, launches=1, on_cpu=None):
        step = assert_replays_as_called(function, *arguments)
        check_generated(step)
        wanted = on_cpu if device.kind == "cpu" and on_cpu else launches
        assert wanted is None or step.launches == wanted, str(step)
        return step

    return check


def rms_norm(x, weight):
    wide = x.astype(ts.float32)
    return weight * (wide * ts.rsqrt((wide * wide).mean(-1, keepdims=True) + 1e-6)).astype(x.dtype)


def layer_norm(x, weight):
    centred = x - x.mean(-1, keepdims=True)
    return centred / ts.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * weight + 0.5


def softmax(x, mask):
    scores = ts.where(x > mask, x * 0.3, -np.inf)
    powers = ts.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True), scores.argmax(-1)


def adam(p, g, m, v):
    m *= 0.9
    m += 0.1 * g
    v[...] = 0.99 * ts.abs(v) + 0.01 * g * g
    p -= 1e-3 * m / (ts.sqrt(v) + 1e-8)


@each("dtype", FLOATS)
@pytest.mark.simulated(dtype=["float32", "bfloat16"])
def test_a_multiplication_and_an_addition_round_twice(fuses, dtype):
    step = fuses(
        lambda x, y: x * y + x * 1.1 - y, *(tensor(1003, dtype=dtype, seed=s) for s in (0, 1))
    )
    assert launches_of(step) == ["multiply+multiply+add+subtract"]
    assert step.arena_bytes == 0


def test_casts_broadcasts_and_several_results(fuses):
    def mix(x, row, column, counts):
        y = ts.where(counts > column.astype(ts.int8), x * row, 2.5)
        return y.astype(ts.float16), ts.gelu(y + column) > 0.1, counts * 3, y.astype(ts.float64)

    counts = tensor(37, 24, dtype="int8")
    fuses(mix, tensor(37, 24), tensor(24), tensor(37, 1, scale=50), counts, on_cpu=2)


def test_updates_in_place(fuses):
    fuses(adam, *(tensor(5, 700, seed=seed) for seed in range(4)))


def test_a_swap_reads_before_it_writes(fuses):
    def swap(a, b):
        held = a * 1
        a[...] = b
        b[...] = held

    fuses(swap, tensor(2000), tensor(2000, seed=1))


def test_views_of_a_result_are_computed_where_they_are_read(fuses):
    def gate(x, bias):
        both = x + bias
        return ts.swiglu(both[:, :20], both[:, :19:-1]) + (x * 2).reshape(2, 6, 20)[1]

    fuses(gate, tensor(6, 40), tensor(40))


def test_rope_written_from_parts(fuses):
    def rope(x, cos, sin):
        low, high = x[..., :8], x[..., 8:]
        return ts.concat([low * cos - high * sin, low * sin + high * cos], -1)

    fuses(rope, tensor(3, 5, 16), tensor(5, 8), tensor(5, 8, seed=1))


def test_an_update_through_another_view_is_not_fused(fuses):
    def mirror(x):
        x[...] = (x * 2).T + 1

    fuses(mirror, tensor(40, 40), launches=2)


@each("shape, axis", [((3, 70000), None), ((70, 300), 1), ((300, 72), 0), ((5, 6, 80), (0, 2))])
@each("name", ["sum", "argmax"])
def test_chains_into_reductions(device, fuses, name, shape, axis):
    def distance(x, y):
        return getattr(ts, name)((x - y) * (x - y), axis)

    if is_simulated(device.kind) and name == "argmax" and axis != 0:
        shape, axis = (70, 300), 1
    step = fuses(distance, tensor(*shape), tensor(shape[-1], seed=1), launches=None)
    assert set(launches_of(step)) == {f"subtract+subtract+multiply+{name}"}


def test_a_reduction_with_results_on_both_sides(fuses):
    def spread(x, scale):
        y = x * 3
        return y, ts.sqrt((y * y).sum(1)) * scale

    fuses(spread, tensor(33, 101, dtype="bfloat16"), tensor(33, dtype="bfloat16"))


def test_a_sum_that_overflows_on_the_way(fuses):
    x = ts.asarray(np.repeat(np.float32([1e38, -1e38, 1]), 20000))
    step = fuses(lambda x: (x * 2).sum(), x, launches=None)
    assert np.isfinite(step(x).item())


@each("length", [96, 197, 1536, 4100])
@each("dtype", ["float32", "bfloat16"])
@each("function", [rms_norm, layer_norm, softmax])
def test_rows_written_from_parts_are_one_kernel(fuses, function, dtype, length):
    fuses(
        function,
        tensor(9, length, dtype=dtype),
        tensor(length, dtype=dtype, seed=1),
        launches=None if length > 4000 else 1,
    )


@each("shape, axis", [((7, 256), -1), ((3, 1001), -1), ((2, 70001), -1), ((300, 24), 0)])
@each("dtype", ["float32", "bfloat16"])
def test_chains_round_a_softmax(device, fuses, dtype, shape, axis):
    def masked(x, mask):
        return ts.softmax(x * 0.125 + mask, axis) * mask

    x, mask = tensor(*shape, dtype=dtype), tensor(shape[-1], dtype=dtype, seed=1)
    step = fuses(masked, x, mask, launches=None)
    if device.kind != "cpu" or axis == -1:
        assert set(launches_of(step)) == {"multiply+add+softmax+multiply"}


@each("norm", [ts.rms_norm, ts.layer_norm])
@each("scale", [1.0, 1e30])
def test_a_residual_in_place_before_a_norm(fuses, norm, scale):
    def block(x, update, weight):
        x += update
        return norm(x, weight).astype(ts.bfloat16)

    fuses(block, tensor(5, 1024, scale=scale), tensor(5, 1024, seed=1), tensor(1024))


@on_gpus
@each("rows, depth", [(1, 64), (3, 64), (1, 40000), (40, 64), (16, 4096)])
@each("turned", [False, True])
def test_a_product_takes_its_epilogue(device, fuses, rows, depth, turned):
    def layer(x, w, bias, residual):
        residual += ts.gelu(x @ (w.T if turned else w) + bias)

    x, w = tensor(rows, depth), tensor(*((24, depth) if turned else (depth, 24)), scale=0.1)
    with limited(device, vendor_gemm=False):
        step = fuses(layer, x, w, tensor(24), tensor(rows, 24), launches=None)
    assert set(launches_of(step)) == {"matmul+add+gelu+add"}


@on_cpus
@each("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("rows", "depth", "width"),
    [
        (1, 64, 5000),
        pytest.param(3, 70000, 130, marks=pytest.mark.large),
        (9, 200, 700),
        (200, 40, 300),
    ],
)
@each("turned", [False, True])
def test_a_product_takes_its_epilogue_on_the_cpu(device, fuses, dtype, rows, depth, width, turned):
    def layer(x, w, bias, gate, residual):
        made = ts.addmm(bias, x, w.mT if turned else w, alpha=0.3, beta=0.7)
        residual += ts.silu(made) * gate
        return made

    shapes = [(2, rows, depth), (2, width, depth) if turned else (2, depth, width), (width,)]
    shapes += [(rows, 1), (2, rows, width)]
    with limited(device, vendor_gemm=False):
        fuses(layer, *(tensor(*shape, dtype=dtype, seed=i) for i, shape in enumerate(shapes)))


@pytest.mark.devices("cpu", "cuda")
def test_a_vendors_product_keeps_its_bits(fuses):
    x = tensor(130, 130)
    fuses(lambda x, bias: ts.relu(ts.addmm(bias, x, x)), x, tensor(130), launches=None)


@on_gpus
@each("dtype", ["float32", "bfloat16"])
@each(
    "depth, norm, scale",
    [(64, ts.rms_norm, 1), (2048, ts.layer_norm, 1), (2048, ts.rms_norm, 1e30)],
)
@pytest.mark.simulated(depth=[64])
def test_a_norm_a_product_and_a_gate(device, fuses, dtype, depth, norm, scale):
    def block(x, gain, w):
        both = ts.linear(norm(x, gain), w)
        if depth == 64:
            return ts.silu(both[:, 1::2]) * both[:, ::2]
        return ts.swiglu(both[:, :22], both[:, 22:])

    with limited(device, max_pipeline_threads=1024):
        x = tensor(1, depth, dtype=dtype, scale=scale)
        fuses(block, x, tensor(depth, dtype=dtype), tensor(44, depth, dtype=dtype, scale=0.1))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bfloat_arithmetic_keeps_the_bits_of_rare_values(fuses):
    """Such a chain has instructions of its own."""
    every = ts.asarray(np.arange(0, 1 << 16, 3, dtype=np.uint16)).view(ts.bfloat16)
    for others in (ts.copy(every[::-1]), tensor(every.size, dtype="bfloat16"), -every):
        fuses(lambda x, y: (x + y, x - y, x * y, x * y + x), every, others)


def decode_layer(interleaved):
    def layer(x, gain, w, cos, sin, cache, position):
        qkv = ts.linear(ts.rms_norm(x, gain), w).reshape(len(x), 1, 8, 16).permute(0, 2, 1, 3)
        turned = qkv[:, :6]
        ts.rope(turned, cos, sin, positions=position, interleaved=interleaved, out=turned)
        ts.put(cache, position, qkv[:, 4:], axis=2)
        return qkv

    return layer


def decode_arguments(batch, dtype, position):
    shapes = [(batch, 64), (64,), (128, 64), (5, 8), (5, 8), (batch, 4, 5, 16)]
    tensors = (tensor(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes))
    return *tensors, ts.asarray([position])


@on_gpus
@each("batch", [1, 3])
@each("dtype, interleaved", [("bfloat16", False), ("float32", True)])
def test_rope_joins_its_product_and_its_put(device, fuses, batch, dtype, interleaved):
    with limited(device, max_pipeline_threads=1024):
        step = fuses(decode_layer(interleaved), *decode_arguments(batch, dtype, 3), launches=None)
    joined = ["rms_norm+linear+rope+put"] if batch == 1 else ["rms_norm", "linear", "rope+put"]
    assert launches_of(step) == joined

    with pytest.raises(IndexError, match=r"rope, put|put, rope"):
        step(*decode_arguments(batch, dtype, 5)).numpy()


@pytest.mark.simulated(dtype=["bfloat16"], rows=[1])
@each("dtype", ["float32", "bfloat16"])
@each("rows", [1, 3, 70])
def test_quantised_weights_fuse_as_dense_ones_do(device, fuses, rows, dtype):
    up, down = (ts.quantize(tensor(n, k, scale=0.1), "q4_0") for n, k in [(320, 128), (128, 160)])

    def block(x, gain):
        both = ts.linear(ts.rms_norm(x, gain), up)
        return x + ts.linear(ts.swiglu(both[:, :160], both[:, 160:]), down)

    with limited(device, max_pipeline_threads=1024):
        step = fuses(block, tensor(rows, 128, dtype=dtype), tensor(128, dtype=dtype), launches=None)
    assert launches_of(step)[-1] == "linear+add"
    if rows == 1 and device.kind != "cpu":
        assert launches_of(step) == ["rms_norm+linear+swiglu", "linear+add"]


@on_gpus
def test_rope_joins_a_quantised_product(device, fuses):
    x, gain, w, *rest = decode_arguments(1, "bfloat16", 3)
    layer, packed = decode_layer(interleaved=True), ts.quantize(w, "affine4")
    with limited(device, max_pipeline_threads=1024):
        fuses(lambda x, gain, *rest: layer(x, gain, packed, *rest), x, gain, *rest)


@pytest.mark.devices("cpu", "sim", "cuda")
class TestNeedlessWork:
    def test_what_nothing_reads_is_dropped(self, fuses):
        def wasteful(x):
            ts.softmax(x @ x.T)
            return ts.take(x, [0])

        assert "take" in launches_of(fuses(wasteful, tensor(8, 8), launches=None))[-1]
        assert not {"softmax", "matmul"} & set(launches_of(ts.capture(wasteful, tensor(8, 8))))

    def test_a_check_of_indices_is_kept(self, device):
        step = ts.capture(lambda x, at: (ts.take(x, at), x + 1)[1], ts.ones(4), ts.asarray([0]))
        with pytest.raises(IndexError):
            step(ts.ones(4), ts.asarray([4])).numpy()

    def test_copies_in_and_out(self, fuses):
        def copying(x, out):
            out[...] = ts.attention(ts.copy(x), x, x)

        step = fuses(copying, tensor(1, 1, 4, 16), tensor(1, 1, 4, 16))
        assert launches_of(step) == ["attention"]

    def test_a_copy_that_keeps_old_values_stays(self, fuses):
        def remembers(x):
            old = ts.copy(x)
            ts.attention(x, x, x, out=x)
            return ts.attention(old, x, x)

        fuses(remembers, tensor(1, 1, 4, 16), launches=None)


@pytest.mark.devices("sim", "cuda")
def test_a_bad_index_spoils_only_what_was_computed_from_it(device):
    def both(x, at):
        return x + 1, x * ts.take(x, at)

    step = ts.capture(both, ts.ones(2), ts.asarray([0, 0]))
    assert launches_of(step) == ["take", "add+multiply"]
    clean, spoiled = step(ts.ones(2), ts.asarray([0, 9]))
    with pytest.raises(IndexError):
        ts.synchronize()
    assert clean.tolist() == [2, 2]
    with pytest.raises(IndexError):
        spoiled.tolist()


@pytest.mark.devices("cpu", "sim", "cuda")
def test_overlapping_arguments_run_op_by_op(device):
    def shift(a, b):
        a += 1
        return b * 2

    step = ts.capture(shift, ts.ones(8), ts.ones(8))
    replayed, called = tensor(9), tensor(9)
    assert_same_bits(step(replayed[1:], replayed[:8]), shift(called[1:], called[:8]))


@pytest.mark.devices("cpu")
def test_two_closed_over_tensors_may_share_memory(device):
    array = np.ones(9, np.float32)
    low, high = ts.asarray(array[:8]), ts.asarray(array[1:])
    step = ts.capture(lambda: (ts.add(low, 1, out=low), high * low)[1])
    assert step().tolist() == [4] * 7 + [2]


@pytest.mark.large
@pytest.mark.devices("cpu")
def test_large_results_are_streamed(fuses):
    def both(x, row):
        y = ts.rms_norm(x + row)
        return y, y * 2 + 1, (x > 0) & (y > 0)

    fuses(both, tensor(3100, 1030), tensor(1030))


@pytest.mark.devices("cpu", "sim")
def test_a_profile_names_the_ops_of_each_launch(device):
    step = ts.capture(lambda x: x * 2 + 1, ts.ones(8))
    with ts.profile() as profile:
        step(ts.asarray(np.ones(8, np.float32)))
    assert [(run.op, run.bytes) for run in profile.kernels] == [("multiply+add", 64)]


@pytest.mark.timed
@pytest.mark.devices("cpu")
@each(
    "step",
    [
        lambda x, y: (x * 0.5, y),
        lambda x, y: (ts.rms_norm(x + y) @ y, y),
        lambda x, y: (ts.copy(x), ts.add(y, x.sum(0), out=y)),
    ],
)
def test_capturing_takes_time_in_proportion(device, step):
    def seconds(rounds):
        def program(x, y):
            for _ in range(rounds):
                x, y = step(x, y)
            return x

        start = time.process_time()
        ts.capture(program, ts.ones((64, 64)), ts.ones((64, 64)))
        return time.process_time() - start

    short, long = min(map(seconds, [1000] * 3)), min(map(seconds, [8000] * 2))
    assert long < 32 * short


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("op", [ts.add, ts.subtract, ts.multiply, ts.divide])
def test_each_pair_of_bfloats_gives_the_bits_of_the_call(device, op):
    """A fused kernel has its own instructions for these."""
    values = np.arange(2**16, dtype=np.uint16).view(ts.bfloat16)

    def sign_and_result(x, y):
        result = op(x, y)
        return 1 / result.astype(ts.float32) < 0, result

    x, fused = ts.asarray(values), ts.compile(sign_and_result)
    for some in values.reshape(16, -1, 1):
        y = ts.asarray(some)
        (sign, got), (right_sign, right) = fused(x, y), sign_and_result(x, y)
        assert ts.all((sign == right_sign) & ((got == right) | ts.isnan(got) & ts.isnan(right)))
