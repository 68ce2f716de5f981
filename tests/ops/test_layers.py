import numpy as np
import pytest
from checks import assert_right

import tinsmith as ts
from support import assert_same, each, place, random, run_op
from support.tools import imported


def test_a_window_past_the_padding(device):
    x = ts.asarray([[2.0, 4, 6, 8, 10, 12]])
    assert ts.avg_pool1d(x, 3, 2, 1, ceil_mode=True).tolist() == [[2, 6, 10, 6]]


AS_IN_PYTORCH = [
    ("conv1d", [(6, 20), (4, 3, 4)], {"padding": "same", "dilation": 3, "groups": 2}),
    ("conv2d", [(2, 3, 9, 8), (5, 3, 2, 3), (5,)], {"padding": "same"}),
    ("conv2d", [(0, 3, 9, 8), (5, 3, 3, 3)], {"padding": "valid", "stride": (1, 2)}),
    ("conv_transpose2d", [(1, 4, 3, 5), (4, 3, 2, 3), (6,)],
     {"stride": (4, 2), "padding": 1, "output_padding": 1, "groups": 2, "dilation": 2}),
    ("max_pool2d", [(3, 9, 8)], {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("avg_pool2d", [(1, 3, 9, 8)], {"kernel_size": (2, 4), "padding": 1, "ceil_mode": True}),
    ("group_norm", [(2, 6, 5)], {"num_groups": 3}),
    ("interpolate", [(1, 2, 7)], {"scale_factor": 2.3}),
    ("interpolate", [(1, 2, 7, 5)], {"scale_factor": (0.6, 1.7), "mode": "bilinear"}),
    ("interpolate", [(1, 2, 7, 5)], {"size": 9, "mode": "bilinear", "align_corners": True}),
]  # fmt: skip


@pytest.mark.large
@pytest.mark.devices("cpu")
@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("name", "shapes", "options"), AS_IN_PYTORCH)
def test_as_in_pytorch(device, name, shapes, options):
    torch, arrays = imported("torch"), [random(shape) for shape in shapes]
    expected = getattr(torch.nn.functional, name)(*map(torch.from_numpy, arrays), **options)
    np.testing.assert_allclose(
        getattr(ts, name)(*arrays, **options), expected, atol=1e-5, strict=True
    )


# Many tiles; a cut along k; a few rows; one pixel at a time; and each channel on its own.
@pytest.mark.simulated(x=[(1, 256, 4, 4), (2, 16, 9, 9)], dtype=["float16"])
@each("dtype", ["float32", "float16", "bfloat16"])
@each(
    "x, w, groups",
    [
        ((2, 3, 30, 30), (300, 3, 7, 7), 1),
        ((1, 256, 4, 4), (64, 256, 3, 3), 1),
        ((1, 64, 7, 7), (130, 64, 3, 3), 1),
        ((4, 64, 30, 30), (200, 32, 1, 1), 2),
        ((2, 16, 9, 9), (16, 1, 5, 5), 16),
    ],
)
def test_plans(device, dtype, x, w, groups):
    arrays = random(x, dtype), random(w, dtype), random(w[0], dtype)
    options = {"padding": w[2] // 2, "groups": groups}
    last = [place(np.moveaxis(each, 1, -1)) for each in arrays[:2]]
    got = ts.conv2d(*last, place(arrays[2]), **options, channels_last=True)
    assert_right("conv2d", got.permute(0, 3, 1, 2), *arrays, **options)


# On the CPU: several blocks of pixels, slabs of taps and bands of channels, and rows with a step.
@pytest.mark.devices("cpu", "cpu-avx2", "cpu-neon")
@each("x, w, stride", [((2, 30, 19, 31), (200, 30, 3, 3), 1), ((1, 3, 40, 700), (5, 3, 2, 7), 2)])
def test_channels_first(device, x, w, stride):
    arrays, options = (random(x), random(w), random(w[0])), {"stride": stride, "padding": 2}
    assert_right("conv2d", ts.conv2d(*map(place, arrays), **options), *arrays, **options)


# Windows of up to 3x3 at steps of 1 and 2 are taken in strips of rows.
@pytest.mark.simulated(dtype=["bfloat16"])
@each("dtype", ["float32", "bfloat16"])
@each("name, size, stride", [("max_pool2d", 3, 2), ("avg_pool2d", 2, 1), ("conv2d", 3, 1)])
@each("is_last", [False, True])
def test_strips_of_windows(device, dtype, name, size, stride, is_last):
    arrays, options = [random((2, 8, 21, 7), dtype)], {"stride": stride, "padding": 1}
    arrays[0][0, 1, 4, 2], arrays[0][1, 2, 20, 6] = np.nan, np.inf
    if name == "conv2d":
        arrays, options["groups"] = [*arrays, random((8, 1, size, size), dtype)], 8
    else:
        options["kernel_size"] = size
    given = [place(np.moveaxis(each, 1, -1) if is_last else each) for each in arrays]
    got = getattr(ts, name)(*given, **options, channels_last=is_last)
    assert_right(name, ts.moveaxis(got, -1, 1) if is_last else got, *arrays, **options)


# With channels first: a value on both sides of a pack, on the left, on the right, and on neither.
@pytest.mark.simulated(dtype=["bfloat16"])
@each("dtype", ["float32", "bfloat16"])
@each(
    "name, width, options",
    [
        ("conv2d", 24, {"padding": 1, "groups": 3}),
        ("avg_pool2d", 12, {"kernel_size": 3, "stride": 2, "padding": 1}),
        ("max_pool2d", 16, {"kernel_size": (2, 3), "stride": (1, 2), "ceil_mode": True}),
        ("max_pool2d", 8, {"kernel_size": 2}),
    ],
)
def test_windows_along_packs(device, dtype, name, width, options):
    x = random((2, 3, 11, width), dtype)
    x[0, 1, 4, 7], x[1, 2, 10, 0] = np.nan, np.inf
    arrays = [x, *[random((3, 1, 3, 3), dtype), random(3, dtype)] * (name == "conv2d")]
    with ts.profile() as profile:
        got = run_op(getattr(ts, name), arrays, **options)
    assert_right(name, got, *arrays, **options)
    assert device.kind == "cpu" or profile.kernels[-1].name.startswith("slide_along_packs")


# Packs within a channel, across two, and in ragged rows; and rows that take pieces or a cluster.
@pytest.mark.large
@pytest.mark.simulated(shape=[(3, 6, 14, 14), (2, 9, 15, 15)], dtype=["bfloat16"])
@each("dtype", ["float32", "bfloat16"])
@each(
    "shape",
    [(2, 48, 8, 8), (3, 6, 14, 14), (2, 9, 15, 15), (1, 6, 199, 201), (1, 3, 800, 800)],
)
@each("is_last", [False, True])
def test_group_norm(device, dtype, shape, is_last):
    x, weight, bias = random(shape, dtype), random(shape[1], dtype, 1), random(shape[1], dtype, 2)
    x[0, 0] *= 1e30
    x[-1, -1] += 100
    given = place(np.moveaxis(x, 1, -1) if is_last else x)
    got = ts.group_norm(given, 3, place(weight), place(bias), channels_last=is_last)
    got = ts.moveaxis(got, -1, 1) if is_last else got
    assert_right("group_norm", got, x, weight, bias, num_groups=3)


# Groups that straddle packs, in slices; a channel to a group; and fewer pixels than threads.
@pytest.mark.simulated(dtype=["bfloat16"])
@each("dtype", ["float32", "float16", "bfloat16"])
@each("shape, groups", [((3, 333, 36), 6), ((1, 4100, 8), 8), ((11, 5, 600), 2)])
def test_group_norm_in_packs_of_channels(device, dtype, shape, groups):
    x, weight, bias = random(shape, dtype), random(shape[2], dtype, 1), random(shape[2], dtype, 2)
    x[0, :, 1] *= 1e4 if dtype == "float16" else 1e30
    x[-1, :, -1] += 100
    for affine in ([weight, bias], []):
        got = run_op(
            lambda x, *rest, out=None: ts.group_norm(x, groups, *rest, channels_last=True, out=out),
            [x, *affine],
        )
        assert_right("group_norm", got.swapaxes(1, 2), x.swapaxes(1, 2), *affine, num_groups=groups)


@each("mode", ["nearest", "bilinear"])
@each("is_last", [False, True])
def test_resizing_in_packs(device, mode, is_last):
    x, options = random((2, 16, 5, 11), "float16"), {"size": (12, 24), "mode": mode}
    given = place(np.moveaxis(x, 1, -1) if is_last else x)
    got = ts.interpolate(given, **options, channels_last=is_last)
    assert_right("interpolate", ts.moveaxis(got, -1, 1) if is_last else got, x, **options)


@each("mode", ["constant", "edge", "reflect"])
@each("widths", [((1, 2), (0, 0), (3, 50)), ((0, 0), (20, 1), (0, 0))])
def test_padding_in_packs(device, mode, widths):
    x = random((3, 9, 21), "float16")
    assert_same(ts.pad(place(x), widths, mode), np.pad(x, widths, mode))


@pytest.mark.devices("cpu", "sim", "cuda")
def test_a_convolution_takes_its_epilogue_and_never_unfolds(device):
    def block(x, w, bias):
        return ts.relu(ts.conv2d(x, w, bias, padding=1, channels_last=True) + x[..., :1])

    operands = [place(random(shape)) for shape in [(1, 6, 6, 8), (128, 3, 3, 8), (128,)]]
    step = ts.capture(block, *operands)
    assert (step.launches, step.arena_bytes) == (1, 0)
    assert_same(step(*operands), block(*operands).numpy())


@pytest.mark.devices("cpu")
def test_refusals(device):
    x, w = ts.zeros((1, 4, 5, 5)), ts.zeros((2, 4, 3, 3))
    for call, message in [
        (lambda: ts.conv2d(x, w, channels_last=True), "does not fit input"),
        (lambda: ts.conv2d(x, w, groups=0), "groups=0"),
        (lambda: ts.conv2d(x, w, dilation=3), "a window of 7 does not fit an axis of 5"),
        (lambda: ts.conv2d(x, w, stride=0), "stride is"),
        (lambda: ts.conv2d(x, w, ts.zeros(3)), "bias has shape"),
        (lambda: ts.conv2d(x, w, stride=2, padding="same"), "'same' at stride 1"),
        (lambda: ts.conv1d(x, w), "needs 3 axes"),
        (lambda: ts.max_pool2d(x, 2, padding=2), "at most half"),
        (lambda: ts.group_norm(x, 3), "makes 3 groups"),
        (lambda: ts.interpolate(x), "either size or scale_factor"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
