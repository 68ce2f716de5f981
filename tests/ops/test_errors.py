"""Bad input gets the right exception, which names the op and the value, and changes nothing."""

import numpy as np
import pytest

import tinsmith as ts
from support import each

pytestmark = pytest.mark.devices("cpu", "sim", "cuda", "metal")


def f(*shape, dtype="float32"):
    return ts.ones(shape, dtype)


def i(*shape, dtype="int32"):
    return ts.zeros(shape, dtype)


def heads(count=1, tokens=2, size=4):
    return f(1, count, tokens, size)


# Each call would give a float32 of shape (2, 4), if its input were right.
BAD_CALLS = {
    TypeError: {
        "bitwise_or: x is float32, but must be an integer or bool": lambda out: ts.bitwise_or(
            f(2, 4), i(4), out=out
        ),
        "divide: x is int32 but y is uint64": lambda out: ts.divide(
            i(2, 4), i(4, dtype="uint64"), out=out
        ),
        r"exp: x is float64.*x.astype\(ts.float32\)": lambda out: ts.exp(np.ones((2, 4)), out=out),
        "add: out is float32, but the result is int32": lambda out: ts.add(i(2, 4), 1, out=out),
        "softmax: x is int32": lambda out: ts.softmax(i(2, 4), out=out),
        "softmax: axis is of type float": lambda out: ts.softmax(f(2, 4), 1.0, out=out),
        "subtract: x is bool": lambda out: ts.subtract(i(2, 4, dtype="bool"), True, out=out),
        "logical_and: x is float32": lambda out: ts.logical_and(f(2, 4), True, out=out),
        "rms_norm: weight is float16": lambda out: ts.rms_norm(
            f(2, 4), f(4, dtype="float16"), out=out
        ),
        "take: indices is float32": lambda out: ts.take(f(3, 4), f(2), out=out),
        "put: src is float64, which does not adapt": lambda out: ts.put(
            out, 0, f(4, dtype="float64")
        ),
        "concat: .*uint64": lambda out: ts.concat([i(1, 4), i(1, 4, dtype="uint64")], out=out),
        "multiply: y has dtype complex": lambda out: ts.multiply(
            f(2, 4), np.ones(4, complex), out=out
        ),
        "multiply: y is of type NoneType": lambda out: ts.multiply(f(2, 4), None, out=out),
        "tanh: x is of type str": lambda out: ts.tanh("1", out=out),
        "copy: src is a masked array": lambda out: ts.copy(np.ma.ones((2, 4)), out=out),
        "addmm: alpha is 0.5": lambda out: ts.addmm(i(4), i(2, 3), i(3, 4), alpha=0.5, out=out),
    },
    ValueError: {
        r"add: .*x is \(2, 4\), y is \(3,\)": lambda out: ts.add(f(2, 4), f(3), out=out),
        r"exp: out has shape \(2, 4\).*\(4,\)": lambda out: ts.exp(f(4), out=out),
        r"copy: src has shape \(3,\)": lambda out: ts.copy(f(3), out=out),
        "copy: src is no array": lambda out: ts.copy([[1], [1, 2]], out=out),
        r"where: .*cond is \(3,\)": lambda out: ts.where(f(3) > 0, f(2, 4), 0, out=out),
        r"concat: tensors\[1\] has shape \(1, 3\)": lambda out: ts.concat(
            [f(1, 4), f(1, 3)], out=out
        ),
        "concat: tensors is empty": lambda out: ts.concat([], out=out),
        "copy_nd: src: .*leave the buffer": lambda out: ts.copy_nd(
            f(7), out, (8,), src_strides=(1,), dst_strides=(1,)
        ),
        "copy_nd: dst: .*leave the buffer": lambda out: ts.copy_nd(
            f(9), out, (8,), src_strides=(1,), dst_strides=(1,), dst_offset=1
        ),
        "copy_nd: .*stride 0": lambda out: ts.copy_nd(
            f(9), out, (8,), src_strides=(1,), dst_strides=(0,)
        ),
        "sum: axis 3 is out of range": lambda out: ts.sum(f(2, 4, 1), 3, out=out),
        "sum: .*one axis twice": lambda out: ts.sum(f(2, 4, 1), (2, -1), out=out),
        "max: .*empty axis": lambda out: ts.max(f(2, 4, 0), 2, out=out),
        r"layer_norm: bias has shape \(2,\)": lambda out: ts.layer_norm(
            f(2, 4), f(4), f(2), out=out
        ),
        "layer_norm: eps is -1": lambda out: ts.layer_norm(f(2, 4), eps=-1, out=out),
        "gelu: approximate is 'fast'": lambda out: ts.gelu(f(2, 4), approximate="fast", out=out),
        r"put: src has shape \(3,\)": lambda out: ts.put(out, [0], f(3)),
        "take_along_axis: indices has shape": lambda out: ts.take_along_axis(
            f(2, 4), i(4), 1, out=out
        ),
        "matmul: .*3 columns must match b's 5 rows": lambda out: ts.matmul(
            f(2, 3), f(5, 4), out=out
        ),
        "matmul: .*batch axes": lambda out: ts.matmul(f(2, 2, 3), f(3, 3, 4), out=out),
        r"addmm: c has shape \(2,\)": lambda out: ts.addmm(f(2), f(2, 3), f(3, 4), out=out),
        "add: .*two devices": lambda out: ts.add(f(2, 4), f(4).to("meta"), out=out),
    },
    IndexError: {
        "take: indices holds 3": lambda out: ts.take(f(3, 4), [0, 3], out=out),
        "put: indices holds 2": lambda out: ts.put(out, [0, 2], 1.0),
    },
}

# The same for (1, 1, 2, 4).
BAD_HEAD_CALLS = {
    ValueError: {
        "rope: x has shape": lambda out: ts.rope(f(2, 4), f(2, 2), f(2, 2), out=out),
        "rope: cos has 1 rows": lambda out: ts.rope(heads(), f(1, 2), f(1, 2), out=out),
        "rope: cos has 4 columns": lambda out: ts.rope(heads(), f(2, 4), f(2, 4), out=out),
        "rope: sin has shape": lambda out: ts.rope(heads(), f(2, 2), f(3, 2), out=out),
        "rope: cos has shape": lambda out: ts.rope(heads(), f(3, 2, 2), f(3, 2, 2), out=out),
        "rope: layout is 'tbhd'": lambda out: ts.rope(
            heads(), f(2, 2), f(2, 2), layout="tbhd", out=out
        ),
        "rope: positions has shape": lambda out: ts.rope(
            heads(), f(2, 2), f(2, 2), positions=i(3), out=out
        ),
        "attention: .*multiple": lambda out: ts.attention(heads(), heads(2), heads(2), out=out),
        "attention: .*k and v must match": lambda out: ts.attention(
            heads(), heads(), heads(1, 3), out=out
        ),
        "attention: .*1 to 1024": lambda out: ts.attention(
            heads(size=1025), heads(size=1025), heads(), out=out
        ),
        "attention: mask has shape": lambda out: ts.attention(*[heads()] * 3, mask=f(3), out=out),
        "attention: kv_length has shape": lambda out: ts.attention(
            *[heads()] * 3, kv_length=i(2), out=out
        ),
    },
    TypeError: {
        "attention: mask is int32": lambda out: ts.attention(*[heads()] * 3, mask=i(2), out=out)
    },
}


@pytest.mark.parametrize(
    ("shape", "error", "message", "call"),
    [
        (shape, error, *row)
        for shape, calls in [((2, 4), BAD_CALLS), ((1, 1, 2, 4), BAD_HEAD_CALLS)]
        for error, rows in calls.items()
        for row in rows.items()
    ],
)
def test_bad_input_leaves_out_untouched(device, shape, error, message, call):
    for out in (ts.full(shape, -7.0), np.full(shape, -7, np.float32)):
        with pytest.raises(error, match=message):
            call(out)
        assert (np.asarray(out) == -7).all()


def test_integers_that_do_not_fit(device):
    small = i(2, dtype="int8")
    for call in [
        lambda: small + 128,
        lambda: ts.add(small, [1, 128]),
        lambda: ts.where(True, small, 128),
        lambda: ts.full(2, 128, ts.int8),
        lambda: ts.asarray([128], dtype=ts.int8),
        lambda: ts.put(small, 0, 128),
        lambda: ts.arange(129, dtype=ts.int8),
    ]:
        with pytest.raises(OverflowError, match="128 is out of range for int8"):
            call()
    with pytest.raises(OverflowError):
        ts.asarray([2**64])
    with pytest.raises(OverflowError, match="addmm"):
        ts.addmm(small, i(2, 2, dtype="int8"), small, alpha=2**70)


@each("shape", [(-1,), (2**62, 2), (2**40, 2**40, 0), (1,) * 17, (2**70,)])
def test_impossible_shapes(device, shape):
    for make in (ts.empty, ts.zeros, lambda shape: ts.broadcast_to(f(), shape)):
        with pytest.raises(ValueError, match=r"shape|dimensions"):
            make(shape)


@each("shape", [(5,), (-1, -1), (4, -1), (0, -1), (-2, -3)])
def test_bad_reshapes(shape):
    with pytest.raises(ValueError, match="shape"):
        ts.empty((2, 3), device="meta").reshape(shape)


def test_an_out_that_could_not_be_written_is_refused(device):
    with pytest.raises(TypeError, match="exp: out is of type list"):
        ts.exp(f(1), out=[0.0])


@pytest.mark.devices("cpu", "sim", "cuda", "metal")
def test_an_out_that_overlaps_itself_is_refused(device):
    memory = ts.zeros(9)
    with pytest.raises(ValueError, match=r"add: out may repeat its elements.*\(1, 1\)"):
        ts.add(f(3, 3), 1, out=ts.as_strided(memory, (3, 3), (1, 1)))
    swapped = np.lib.stride_tricks.as_strided(np.zeros(1, ">f4"), (3,), (0,))
    with pytest.raises(ValueError, match="add: out repeats its elements"):
        ts.add(f(3), 1, out=swapped)

    with pytest.raises(ValueError, match="one slice at a time"):
        ts.add(ts.zeros((2, 3)), 1, out=ts.as_strided(memory, (2, 3), (3, 2)))
    assert memory.tolist() == [0] * 9


def test_an_out_is_refused_wherever_two_indices_meet():
    rng, memory, seen = np.random.default_rng(0), ts.empty(1000, device="meta"), 0
    for _ in range(3000):
        shape, strides = rng.integers([[1], [-30]], [[5], [31]], (2, rng.integers(1, 6)))
        offsets = strides @ np.indices(shape).reshape(len(shape), -1)
        if len(set(offsets)) < len(offsets):
            seen += 1
            with pytest.raises(ValueError, match="repeat"):
                ts.copy(0, out=ts.as_strided(memory, shape, strides, 500))
    assert seen > 600


def test_any_slice_or_permute_may_be_an_out():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        whole = ts.empty(rng.integers(1, 9, 4), device="meta")
        key = tuple(slice(rng.integers(3), None, rng.choice([-3, -1, 1, 2, 5])) for _ in range(4))
        out = whole[key].permute(rng.permutation(4))
        assert ts.copy(0, out=out) is out


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (OverflowError, "asarray: 300 is out", lambda: ts.asarray([300], dtype=ts.int8)),
        (OverflowError, "arange: 128 is out", lambda: ts.arange(129, dtype=ts.int8)),
        (OverflowError, "arange: 257", lambda: ts.arange(254, 258, 1, "uint8", device="meta")),
        (OverflowError, "full: 300 is out", lambda: ts.full(2, np.int64(300), ts.uint8)),
        (ValueError, "arange: .*too large", lambda: ts.arange(0, 1e30)),
        (ValueError, "arange: .*too large", lambda: ts.arange(10**400)),
        (TypeError, "arange: stop is of type str", lambda: ts.arange("3")),
        (TypeError, "concat: tensors is of type NoneType", lambda: ts.concat(None)),
        (TypeError, "indices is bool.*see where", lambda: ts.take(f(2), [True, False])),
        (IndexError, "made of integers", lambda: f(2)[np.float32(1)]),
    ],
)
def test_a_message_names_the_call_that_was_made(error, message, call):
    with pytest.raises(error, match=message):
        call()


@each("dtype", ["complex64", object, "nonsense", 3])
def test_unknown_dtypes(dtype):
    with pytest.raises(TypeError, match="must be one of"):
        ts.zeros(1, dtype)


def test_a_tensor_is_not_made_directly():
    for make in (lambda: ts.Tensor([1]), lambda: ts.Tensor.__new__(ts.Tensor)):
        with pytest.raises(TypeError, match="asarray"):
            make()
