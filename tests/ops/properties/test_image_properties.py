"""Convolutions, pooling, group_norm and interpolate, with channels first and last."""

import numpy as np
import pytest
from calls import Call, draw_operand
from laws import for_ops

import tinsmith as ts
from support import assert_close, random
from tinsmith.bench.references import FLOATS, ROWS

pytestmark = pytest.mark.simulated(name=["conv2d", "avg_pool1d"])


def check(draw, name, arrays, arguments=(), **options):
    """The arrays have channels first. `arguments` go between the first and the rest."""
    dtype, is_last = arrays[0].dtype.name, draw.one_in(2)

    def moved(array):
        return np.moveaxis(array, 1, -1) if is_last and array.ndim > 1 else array

    operands = [draw_operand(draw, moved(array), may_repeat=False) for array in arrays]
    expected, scale = ROWS[name].expected(*arrays, **dict(arguments), **options)
    between = [value for _, value in arguments]
    call = Call(
        draw,
        getattr(ts, name),
        operands[0],
        *between,
        *operands[1:],
        channels_last=is_last,
        **options,
    )
    got = call.result(moved(expected).shape, dtype)
    assert_close(got, moved(expected), ROWS[name].steps, None if scale is None else moved(scale))


def numbers(draw, name, lowest, highest):
    return [draw.integer(lowest, highest) for _ in range(1 if name.endswith("1d") else 2)]


@for_ops("conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d")
def test_convolutions(draw, name):
    dtype, groups = draw.dtype(FLOATS), draw.choice([1, 1, 2, 8])
    inner, outer = draw.choice([1, 1, 3, 8, 24]), draw.choice([1, 1, 5, 70])
    taps, stride, dilation = (numbers(draw, name, 1, most) for most in (4, 3, 2))
    sizes = np.add(numbers(draw, name, 1, 6), np.subtract(taps, 1) * dilation + 4)
    options = {
        "stride": stride,
        "padding": numbers(draw, name, 0, 2),
        "dilation": dilation,
        "groups": groups,
    }
    weight = (outer * groups, inner, *taps)
    if "transpose" in name:
        options["output_padding"] = [draw.integer(0, each - 1) for each in stride]
        weight = (inner * groups, outer, *taps)
    shapes = [(draw.integer(1, 2), inner * groups, *sizes.tolist()), weight, (outer * groups,)]
    check(draw, name, [random(shape, dtype) for shape in shapes[: draw.integer(2, 3)]], **options)


@for_ops("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d")
def test_pooling(draw, name):
    taps = numbers(draw, name, 1, 6)
    options = {"kernel_size": taps, "padding": [draw.integer(0, each // 2) for each in taps]}
    options |= {
        "stride": None if draw.one_in(3) else numbers(draw, name, 1, 4),
        "ceil_mode": draw.one_in(2),
    }
    if name.startswith("max"):
        options["dilation"] = numbers(draw, name, 1, 2)
    else:
        options |= {
            "count_include_pad": draw.one_in(2),
            "divisor_override": draw.choice([None, None, 3]),
        }
    shape = (draw.integer(1, 2), draw.choice([1, 3, 8, 40]), *numbers(draw, name, 11, 19))
    check(draw, name, [random(shape, draw.dtype(FLOATS))], **options)


@for_ops("group_norm")
def test_group_norm(draw, name):
    dtype, groups = draw.dtype(FLOATS), draw.choice([1, 3])
    channels = groups * draw.integer(1, 8)
    x = random((2, channels, *(draw.integer(2, 9) for _ in range(draw.integer(0, 3)))), dtype)
    affine = [
        random(channels, draw.choice([dtype, "float32"]), seed)
        for seed in range(draw.integer(0, 2))
    ]
    check(draw, name, [x, *affine], [("num_groups", groups)])


@for_ops("interpolate")
def test_interpolate(draw, name):
    mode = draw.choice(["nearest", "bilinear"])
    x = random((2, 3, *numbers(draw, name, 1, 9)), draw.dtype(FLOATS))
    corners = mode == "bilinear" and draw.one_in(2)
    check(draw, name, [x], size=numbers(draw, name, 1, 20), mode=mode, align_corners=corners)
