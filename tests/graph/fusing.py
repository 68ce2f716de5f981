"""Compares a replay with the call, bit for bit."""

import numpy as np

import tinsmith as ts
from support import is_float, random
from tinsmith import _core
from tinsmith.bench.definitions import exact


def tensor(*shape, dtype="float32", seed=0, scale=1.0):
    return ts.asarray(random(shape, dtype, seed, scale))


def launches_of(step):
    """The ops of each launch."""
    return [line.split(" ")[1].rstrip(":") for line in str(step).splitlines()[1:]]


def assert_same_bits(got, wanted, context=""):
    """Any NaN may stand for any other."""
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), context
    got, wanted = (np.ascontiguousarray(each.numpy()) for each in (got, wanted))
    same = got.view(f"u{got.itemsize}") == wanted.view(f"u{got.itemsize}")
    if is_float(got.dtype):
        same |= np.isnan(exact(got)) & np.isnan(exact(wanted))
    assert same.all(), f"{(~same).sum()} of {same.size}: {got[~same]}, {wanted[~same]}\n{context}"


def assert_replays_as_called(function, *arguments):
    """The results and the arguments must both end up alike. Gives the graph."""
    step = ts.capture(function, *arguments)
    outcomes = []
    for call in (step, function):
        given = [ts.copy(each) for each in arguments]
        outcomes.append(_core.flatten((call(*given), given))[1])
    for got, wanted in zip(*outcomes, strict=True):
        assert_same_bits(got, wanted, str(step))
    return step
