"""Subscripts and the other views pick the elements that NumPy's do."""

import math

import numpy as np
from calls import Call, any_operand, assert_put, assert_same_bits
from draws import MAX_RANK
from hypothesis import assume, note
from laws import for_all

import tinsmith as ts
from tinsmith.bench.references import ALL_DTYPES

MOST = 2**12


def draw_slice(draw, length):
    start, stop = (draw.integer(-length - 2, length + 2) if draw.one_in(3) else None for _ in "ab")
    return slice(start, stop, draw.choice([None, -1, 2, -3, 2**40]))


def draw_key(draw, shape):
    """Integers, slices, None, an ellipsis, and at most one array."""
    array_axis = draw.integer(0, len(shape)) if draw.one_in(2) else None
    key = []
    for axis, length in enumerate(shape):
        if length and axis == array_axis:
            key.append(draw.indices(draw.shape(1, 2, most=30), -length, length - 1))
        elif length and draw.one_in(4):
            key.append(draw.integer(-length, length - 1))
        else:
            key.append(draw_slice(draw, length))
    start = draw.integer(0, len(key))
    if draw.one_in(2):
        key[start : draw.integer(start, len(key))] = [...]
    elif draw.one_in(2):
        del key[start:]
    if len(shape) < MAX_RANK and draw.one_in(3):
        key.insert(draw.integer(0, len(key)), None)
    return tuple(key)


def draw_regrouping(draw, shape):
    """Another shape of the same size, with axes merged and split."""
    lengths = []
    for length in shape:
        if lengths and draw.one_in(2):
            length *= lengths.pop()
        factor = math.gcd(length, draw.choice([1, 2, 3, 4]))
        lengths += [factor, length // factor] if factor > 1 else [length]
    if lengths and 0 not in lengths and draw.one_in(2):
        lengths[draw.axis(len(lengths))] = -1
    return lengths


def draw_view(draw, array):
    """One view, as a function of a tensor and as its result for the array."""
    kind = draw.choice(["subscript", "permute", "reshape", "squeeze", "unsqueeze", "broadcast"])
    if kind == "subscript":
        key = draw_key(draw, array.shape)
        return f"[{key}]", lambda t: t[key], np.asarray(array[key])
    if kind == "permute":
        axes = draw.order(array.ndim)
        return f"permute({axes})", lambda t: t.permute(axes), array.transpose(axes)
    if kind == "reshape":
        shape = draw_regrouping(draw, array.shape)
        return f"reshape({shape})", lambda t: t.reshape(shape), array.reshape(shape)
    if kind == "squeeze":
        return "squeeze()", lambda t: t.squeeze(), array.squeeze()
    if kind == "unsqueeze":
        axis = draw.axis(array.ndim + 1)
        return f"unsqueeze({axis})", lambda t: t.unsqueeze(axis), np.expand_dims(array, axis)
    shape = [draw.length(2) if length == 1 else length for length in (1, *array.shape)]
    return f"to {shape}", lambda t: ts.broadcast_to(t, shape), np.broadcast_to(array, shape)


@for_all
def test_chains_of_views(draw):
    x = any_operand(draw, draw.shape(most=MOST), draw.dtype(ALL_DTYPES))
    tensor, array = Call(draw, ts.asarray, x).run({}), x.values
    for _ in range(draw.integer(1, 4)):
        text, view, array = draw_view(draw, array)
        if array.ndim > MAX_RANK:
            return
        note(text)
        tensor = view(tensor)
        assert_same_bits(tensor, array)


@for_all
def test_assignment_to_a_subscript(draw):
    dtype, shape = draw.dtype(ALL_DTYPES), draw.shape(most=MOST)
    key = draw_key(draw, shape)
    places = np.asarray(np.arange(math.prod(shape)).reshape(shape)[key])
    assume(places.ndim <= MAX_RANK)
    src = any_operand(draw, draw.broadcast_from(places.shape), dtype)

    def assign(key, src, out):
        target = ts.asarray(out)
        target[key] = src
        if isinstance(out, np.ndarray):
            ts.copy(target, out=out)

    assert_put(*Call(draw, assign, key, src).written(shape, dtype), places, src.values)
