"""Casts worked out exactly, and values that are hard to cast."""

import math
from fractions import Fraction

import numpy as np

from support import is_float, numpy_dtype, random


def cast_by_hand(values, dtype):
    """Each value through Python's exact integers and fractions."""
    if dtype == "bool":
        return np.array([value != 0 for value in values])
    if is_float(dtype):
        with np.errstate(over="ignore"):
            return np.array([round_to(value, dtype) for value in values]).astype(numpy_dtype(dtype))
    limits = np.iinfo(dtype)
    if isinstance(values[0], float):
        whole = [0 if math.isnan(v) else int(max(min(v, 2.0**70), -(2.0**70))) for v in values]
        return np.array([max(min(value, limits.max), limits.min) for value in whole], dtype)
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def round_to(value, dtype):
    if dtype == "float64" or value == 0 or not math.isfinite(value):
        return float(value)
    digits, lowest = {"float32": (24, -149), "float16": (11, -24), "bfloat16": (8, -133)}[dtype]
    if isinstance(value, int):
        unit = 2 ** max(abs(value).bit_length() - digits, 0)
        return float(round(Fraction(value, unit)) * unit)
    step = max(math.frexp(value)[1] - digits, lowest)
    return math.copysign(round(math.ldexp(value, -step)) * 2.0**step, value)


def awkward_values(dtype):
    if not is_float(dtype):
        extremes = [0, 1] if dtype == "bool" else [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
        # At a tie of bfloat16 or float32, and just to either side of one.
        tops = 25, 30, 37, 38, 52, 60, 62, 63
        ties = [2**top + 2 ** (top - k) * odd for top in tops for k in (8, 24) for odd in (1, 3)]
        near = [sign * (tie + nudge) for tie in ties for nudge in (-1, 0, 1) for sign in (1, -1)]
        extremes += [value for value in near if min(extremes) <= value <= max(extremes)]
        return np.concatenate([np.array(extremes, dtype), random((60,), dtype)])
    edges = [
        2.0**bits + nudge for bits in (7, 8, 15, 16, 31, 32, 63, 64) for nudge in (-1, -0.5, 0)
    ]
    # Just past a 16-bit tie, by less than float32 can see.
    ties = [1 + 2.0**-bits + nudge for bits in (8, 11, 24) for nudge in (0, 2.0**-40)]
    others = [0, 0.5, 1.9, 65519.9, 65520, 3.4e38, 1e300, 1e-7, 3e-8, 1e-40, 1e-46, 1e-320]
    values = np.array(
        [*edges, *ties, *others, np.inf, np.nan, *random((30,), "float64", scale=100)]
    )
    with np.errstate(over="ignore"):
        return np.concatenate([values, -values]).astype(numpy_dtype(dtype))
