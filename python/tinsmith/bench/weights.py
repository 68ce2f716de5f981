"""Seeded weights in each quantised format, most of which tinsmith reads but does not write."""

from __future__ import annotations

import math

import numpy as np

import tinsmith as ts

from .. import _core
from .._devices import DeviceLike
from .._numpy import Array
from .._quantized import AFFINE_GROUP
from .case import Shape

# Where a block has its float16 scales, and the size of its weights when those are 1.
_SCALES = {
    "q4_0": ((0,), 5),
    "q4_1": ((0, 2), 9),
    "q5_0": ((0,), 9),
    "q5_1": ((0, 2), 18),
    "q8_0": ((0,), 74),
    "q2_k": ((80, 82), 19),
    "q3_k": ((108,), 43),
    "q4_k": ((0, 2), 320),
    "q5_k": ((0, 2), 660),
    "q6_k": ((208,), 1370),
    "iq4_nl": ((0,), 68),
    "iq4_xs": ((0,), 1250),
    "mxfp4": ((), 3),
}
GGUF_FORMATS = list(_SCALES)
FORMATS = [*GGUF_FORMATS, *(f"affine{bits}" for bits in (2, 3, 4, 5, 6, 8))]
# A large matrix repeats its rows after so many.
_PERIOD = 1008


def seeded_blocks(format: str, shape: Shape, deviation: float, rng: np.random.Generator) -> Array:
    """GGUF's bytes, with every pattern of codes."""
    (span, size), (places, unit) = _core.quantized_block(format), _SCALES[format]
    blocks = rng.integers(0, 256, (math.prod(shape) // span, size), np.uint8)
    for place in places:
        scales = rng.uniform(0.5, 1.5, (len(blocks), 1)) * rng.choice([-1, 1], (len(blocks), 1))
        blocks[:, place : place + 2] = (scales * deviation / unit).astype("<f2").view(np.uint8)
    if not places:
        blocks[:, 0] = blocks[:, 0] % 2 + math.floor(127 + math.log2(deviation / unit))
    return blocks.reshape(*shape[:-1], shape[-1] // span * size)


def _drawn(
    format: str, shape: Shape, deviation: float, dtype: str, rng: np.random.Generator
) -> ts.QuantizedTensor:
    if format in _SCALES:
        blocks = seeded_blocks(format, shape, deviation, rng)
        return ts.QuantizedTensor(blocks, format, shape, device="cpu")
    if format in ("affine4", "affine8"):
        values = rng.standard_normal(shape, np.float32) * deviation
        return ts.quantize(ts.asarray(values, dtype=dtype, device="cpu"), format)
    bits = int(format.removeprefix("affine"))
    codes = rng.integers(0, 2**32, (*shape[:-1], shape[-1] * bits // 32), np.uint32)
    ranges = rng.uniform(2.5, 4.5, (*shape[:-1], shape[-1] // AFFINE_GROUP)) * deviation
    scales, biases = (ts.asarray(ranges * by, dtype=dtype, device="cpu") for by in (2**-bits, -0.5))
    return ts.QuantizedTensor.from_affine(codes, scales, biases, bits=bits, group_size=AFFINE_GROUP)


def seeded_weights(
    format: str,
    shape: Shape,
    deviation: float,
    dtype: str,
    device: DeviceLike,
    rng: np.random.Generator,
) -> ts.QuantizedTensor:
    """`dtype` is that of an affine format's scales."""
    repeats, rest = divmod(shape[-2], _PERIOD)

    def part(rows: int) -> ts.QuantizedTensor:
        return _drawn(format, (*shape[:-2], rows, shape[-1]), deviation, dtype, rng).to(device)

    return ts.QuantizedTensor.concat([*[part(_PERIOD if repeats else 0)] * repeats, part(rest)])
