"""Hypothesis's choices of dtypes, shapes and values. The first of each list is the simplest."""

import functools
import math

import ml_dtypes
import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from support import is_float, numpy_dtype, random
from tinsmith.bench.definitions import exact
from tinsmith.bench.references import INTEGERS

MAX_RANK = 16
# Enough for long rows in parts, and for the CPU's threads.
MAX_SIZE = 2**18

integers = functools.cache(st.integers)


def shrunk_to_fit(shape, most):
    shape = list(shape)
    while math.prod(max(length, 1) for length in shape) > most:
        longest = shape.index(max(shape))
        shape[longest] = (shape[longest] + 1) // 2
    return tuple(shape)


def special_values(dtype, is_summed):
    """Finite extremes are left out of sums, where the order decides whether they overflow."""
    if dtype == "bool":
        return np.array([False, True])
    if not is_float(dtype):
        limits = np.iinfo(dtype)
        return np.array([0, 1, limits.min, limits.min + 1, limits.max - 1, limits.max], dtype)
    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    extremes = [] if is_summed else [float(limits.max), float(limits.smallest_normal)]
    values = np.array([0, 1, np.inf, np.nan, *extremes])
    return np.concatenate([values, -values]).astype(numpy_dtype(dtype))


def any_bits(shape, dtype, seed):
    """Floats of every exponent, but for the denormals that a GPU may flush."""
    values = random(shape, f"uint{8 * numpy_dtype(dtype).itemsize}", seed).view(numpy_dtype(dtype))
    values[abs(exact(values)) < 2.0**-126] = 0
    return values


class Draw:
    """A frugal one keeps to examples that are worth compiling a pipeline for."""

    def __init__(self, data, is_frugal):
        self.draw, self.is_frugal = data.draw, is_frugal

    def integer(self, lowest, highest):
        return self.draw(integers(lowest, highest))

    def choice(self, options):
        options = list(options)
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, count):
        return self.integer(1, count) == count

    def order(self, count):
        return self.draw(st.permutations(range(count)))

    def subset(self, count):
        return [place for place in range(count) if self.one_in(2)]

    def generator(self):
        """For what is too much to draw piece by piece."""
        return np.random.default_rng(self.integer(0, 255))

    def skip_if_idle(self, size):
        """Hypothesis begins with examples that end in zeros, which a last draw tells."""
        assume(not self.is_frugal or (size > 1 and self.integer(0, 255)))

    def dtype(self, dtypes):
        usual = [dtype for dtype in ("float32", "int32") if dtype in dtypes]
        floats = [dtype for dtype in dtypes if is_float(dtype)]
        if self.is_frugal and usual:
            return self.choice(usual)
        return self.choice(dtypes if not floats or self.one_in(2) else floats)

    def length(self, most=9):
        """Seldom 0. Plans change at powers of two, so long ones lie on, near or between those."""
        if most <= 16 or not self.one_in(2):
            return 0 if self.one_in(25) else self.integer(1, min(most, 16))
        power = 2 ** self.integer(4, int(math.log2(most)))
        beyond = self.choice([0, 1, -1, 4, 8, None])
        return min(power + (self.integer(0, power) if beyond is None else beyond), most)

    def shape(self, least_rank=0, most_rank=MAX_RANK, most=MAX_SIZE):
        """A few short axes, a few long ones, or very many."""
        kind = self.choice(["short", "long", "long", "deep"])
        if kind == "deep":
            rank = self.choice([most_rank, self.integer(least_rank, most_rank)])
            lengths = self.generator().choice([1, 2, 2, 3], rank).tolist()
            return shrunk_to_fit(lengths, min(most, self.choice([2**10, 2**10, 2**16])))
        fewest, most_axes, longest = (0, 4, 9) if kind == "short" else (1, 3, most)
        rank = self.integer(max(least_rank, fewest), min(most_axes, most_rank))
        return shrunk_to_fit([self.length(longest) for _ in range(rank)], most)

    def broadcast_from(self, shape, keeps_rank=False):
        """A shape that broadcasts to this one."""
        if not self.one_in(2):
            return tuple(shape)
        ones = self.subset(len(shape))
        narrow = tuple(1 if axis in ones else length for axis, length in enumerate(shape))
        return narrow if keeps_rank else narrow[self.integer(0, len(shape)) :]

    def spelling(self, axis, rank):
        return axis - rank if self.one_in(2) else axis

    def axis(self, rank):
        return self.spelling(self.integer(0, rank - 1), rank)

    def values(self, shape, dtype, is_summed=False):
        """Ordinary values or a few that tie, with none, some or many special ones among them."""
        kind, rng = self.choice(["ordinary", "ties", "wide"]), self.generator()
        seed = rng.integers(2**32)
        if kind == "ties":
            values = np.asarray(rng.integers(-2, 3, shape)).astype(numpy_dtype(dtype))
        elif kind == "wide" and is_float(dtype) and not is_summed:
            values = any_bits(shape, dtype, seed)
        else:
            values = random(shape, dtype, seed, scale=4 if kind == "wide" else 1)
        return self.with_special_values(values, is_summed)

    def with_special_values(self, values, is_summed):
        count = min(self.choice([0, 0, 0, 1, 3, values.size]), values.size)
        if count:
            rng, special = self.generator(), special_values(values.dtype.name, is_summed)
            some = rng.choice(special, rng.integers(1, 4))
            values.flat[rng.integers(values.size, size=count)] = rng.choice(some, count)
        return values

    def indices(self, shape, lowest, highest):
        """Of any integer dtype, and within the part of the range that it holds."""
        dtype = self.dtype(INTEGERS)
        lowest, highest = max(lowest, np.iinfo(dtype).min), min(highest, np.iinfo(dtype).max)
        if math.prod(shape) == 0:
            return np.zeros(shape, dtype)
        return np.asarray(self.generator().integers(lowest, highest, shape, dtype, endpoint=True))
