"""Copies, casts and indexing, which keep every bit that they do not cast."""

import math

import numpy as np
from calls import Call, any_operand, assert_put, assert_same_bits, bits, draw_operand
from draws import MAX_RANK, MAX_SIZE
from laws import for_all, for_ops

import tinsmith as ts
from support import assert_same, numpy_dtype
from support.casts import awkward_values, cast_by_hand
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import ALL_DTYPES


def draw_source(draw, shape):
    """An operand, the dtype to copy it to, and its values in that dtype."""
    dtype = draw.dtype(ALL_DTYPES)
    target = draw.dtype(ALL_DTYPES) if draw.one_in(2) else dtype
    if target == dtype:
        src = any_operand(draw, shape, dtype)
        return src, target, src.values
    pool = awkward_values(dtype)
    picks = draw.generator().integers(len(pool), size=shape)
    src = draw_operand(draw, np.asarray(pool[picks]))
    distinct, places = np.unique(bits(src.values).ravel(), return_inverse=True)
    if distinct.size == 0:
        return src, target, np.zeros(shape, numpy_dtype(target))
    cast = cast_by_hand(exact(distinct.view(pool.dtype)).tolist(), target)
    return src, target, cast[places].reshape(shape)


def assert_copied(got, src, expected):
    (assert_same_bits if got.dtype == src.values.dtype else assert_same)(got, expected)


@for_ops("copy")
def test_copy(draw, name):
    shape = draw.shape()
    src, dtype, expected = draw_source(draw, draw.broadcast_from(shape))
    needs_out = (src.layout.shape, src.layout.dtype) != (shape, dtype)
    got = Call(draw, ts.copy, src).result(shape, dtype, needs_out)
    assert_copied(got, src, np.broadcast_to(expected, shape))


@for_all
def test_astype(draw):
    src, dtype, expected = draw_source(draw, draw.shape())

    def astype(x):
        return ts.asarray(x).astype(dtype)

    assert_copied(Call(draw, astype, src).run({}).numpy(), src, expected)


def from_the_far_end(view):
    """The view reversed, its own strides in elements, and the offset that leads back to it."""
    unit = view.itemsize if isinstance(view, np.ndarray) else 1
    strides = [stride // unit for stride in view.strides]
    back = -sum(stride * (length - 1) for stride, length in zip(strides, view.shape, strict=True))
    return view[(..., *[slice(None, None, -1)] * view.ndim)], strides, back if view.size else 0


def copy_nd(src, out):
    (src, src_strides, src_offset), (dst, dst_strides, dst_offset) = map(
        from_the_far_end, (src, out)
    )
    places = {"src_offset": src_offset, "dst_offset": dst_offset}
    ts.copy_nd(src, dst, out.shape, src_strides=src_strides, dst_strides=dst_strides, **places)


@for_ops("copy_nd")
def test_copy_nd(draw, name):
    src, dtype, expected = draw_source(draw, draw.shape())
    assert_copied(Call(draw, copy_nd, src).written(expected.shape, dtype)[1], src, expected)


def with_length(shape, axis, length):
    return (*shape[: axis % len(shape)], length, *shape[axis % len(shape) + 1 :])


@for_ops("concat")
def test_concat(draw, name):
    dtype, shape = draw.dtype(ALL_DTYPES), draw.shape(least_rank=1)
    axis = draw.axis(len(shape))
    cuts = sorted(draw.integer(0, shape[axis]) for _ in range(draw.integer(0, 3)))
    lengths = np.diff([0, *cuts, shape[axis]]).tolist()
    parts = [any_operand(draw, with_length(shape, axis, length), dtype) for length in lengths]
    axis = None if draw.one_in(8) else axis

    def concat(*tensors, **options):
        return ts.concat(tensors, **options)

    expected = np.concatenate([part.values for part in parts], axis)
    assert_same_bits(Call(draw, concat, *parts, axis=axis).result(expected.shape, dtype), expected)


def draw_indices(draw, name, shape, axis):
    """Indices into an axis of this shape, some of them negative or the same."""
    length = shape[axis]
    most = max(MAX_SIZE // max(math.prod(with_length(shape, axis, 1)), 1), 1)
    if length == 0 or name.endswith("along_axis"):
        count = draw.length(most) if length else 0
        index_shape = with_length(draw.broadcast_from(shape, keeps_rank=True), axis, count)
        index_shape = index_shape if name.endswith("along_axis") else (0,)
    else:
        index_shape = draw.shape(most_rank=MAX_RANK + 1 - len(shape), most=most)
    return draw_operand(draw, draw.indices(index_shape, -length, length - 1))


def picked(name, array, indices, axis):
    pick = np.take_along_axis if name.endswith("along_axis") else np.take
    return np.asarray(pick(array, indices.values.astype(np.int64), axis))


@for_ops("take", "take_along_axis")
def test_take(draw, name):
    x = any_operand(draw, draw.shape(least_rank=1), draw.dtype(ALL_DTYPES))
    axis = None if draw.one_in(8) else draw.axis(x.values.ndim)
    indices = draw_indices(
        draw, name, (x.values.size,) if axis is None else x.values.shape, axis or 0
    )
    expected = picked(name, x.values, indices, axis)
    call = Call(draw, getattr(ts, name), x, indices, axis)
    assert_same_bits(call.result(expected.shape, x.layout.dtype), expected)


@for_ops("put", "put_along_axis")
def test_put(draw, name):
    dtype, shape = draw.dtype(ALL_DTYPES), draw.shape(least_rank=1)
    axis = draw.axis(len(shape))
    indices = draw_indices(draw, name, shape, axis)
    places = picked(name, np.arange(math.prod(shape)).reshape(shape), indices, axis)
    src = any_operand(draw, draw.broadcast_from(places.shape), dtype)

    def put(indices, src, axis, out):
        getattr(ts, name)(out, indices, src, axis)

    before, after = Call(draw, put, indices, src, axis).written(shape, dtype)
    decided = range(axis % len(shape), axis % len(shape) + indices.values.ndim)
    slice_axes = [other for other in range(places.ndim) if name == "put" and other not in decided]
    assert_put(before, after, places, src.values, tuple(slice_axes))
