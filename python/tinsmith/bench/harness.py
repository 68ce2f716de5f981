"""Checks and times the cases, and prints the table."""

from __future__ import annotations

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import tinsmith as ts

from .._numpy import Array, readable_values
from .cases import Case, Shape, cases

# On a GPU, each operand is several times the size of the cache.
SHAPES = {"cpu": (2048, 2048), "sim": (64, 128)}
GPU_SHAPE = (8192, 4096)

# The largest error, as a share of the largest result: one rounding for a 16-bit float, and the
# roundings of a long sum for a float32.
TOLERANCES = {"float32": 2.0**-17, "float16": 2.0**-10, "bfloat16": 2.0**-7}

BATCH_SECONDS = 0.02
BATCHES = 5
# NumPy's BLAS threads spin for a while after a product, and would take our cores.
SETTLE_SECONDS = 0.15


@dataclass(frozen=True)
class Measurement:
    seconds: float
    numpy_seconds: float
    traffic: int
    error: float


def time_call(call: Callable[[], object], wait: Callable[[], None]) -> float:
    """The median over a few batches of calls, each long enough to hide its one wait."""

    def batch(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    once = batch(1)
    if once > BATCHES * BATCH_SECONDS:
        return once
    return statistics.median(batch(math.ceil(BATCH_SECONDS / once)) for _ in range(BATCHES))


@functools.lru_cache(maxsize=3)
def random_values(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def make_input(case: Case, place: int, dtype: str, device: ts.Device) -> ts.Tensor:
    shape = case.inputs[place]
    values = random_values(math.prod(shape), place).reshape(shape)
    tensor = ts.asarray(values, dtype=dtype, device=device, copy=True)
    return tensor > 0 if place < case.booleans else tensor


class Checked(NamedTuple):
    tensors: list[ts.Tensor]
    arrays: list[Array]
    result: ts.Tensor
    error: float


def check(case: Case, dtype: str, device: ts.Device) -> Checked:
    tensors = [make_input(case, place, dtype, device) for place in range(len(case.inputs))]
    arrays = [readable_values(t if t.dtype == ts.bool else t.astype(ts.float32)) for t in tensors]
    result = case.op(*tensors)
    expected = np.asarray(case.numpy(*(array.astype(np.float64) for array in arrays)), np.float64)
    error = np.abs(readable_values(result) - expected).max() / (np.abs(expected).max() or 1)
    return Checked(tensors, arrays, result, float(error))


def measure(case: Case, dtype: str, device: ts.Device) -> Measurement:
    tensors, arrays, result, error = check(case, dtype, device)
    time.sleep(SETTLE_SECONDS)
    return Measurement(
        time_call(lambda: case.op(*tensors), lambda: ts.synchronize(device)),
        time_call(lambda: case.numpy(*arrays), lambda: None),
        sum(tensor.nbytes for tensor in [*tensors, result]),
        error,
    )


def format_row(case: Case, dtype: str, taken: Measurement, copy_rate: float, right: bool) -> str:
    rate = taken.traffic / taken.seconds
    speed = f"{rate / 1e9:9.1f} GB/s    {rate / copy_rate:5.0%}"
    if case.flops:
        speed = f"{case.flops / taken.seconds / 1e12:9.3f} TFLOP/s      "
    return (
        f"{case.name:18} {dtype:8} {taken.seconds * 1e6:10.1f} {speed} "
        f"{taken.numpy_seconds * 1e6:11.1f} {taken.numpy_seconds / taken.seconds:8.1f}x "
        f"{taken.error:8.1e} {'ok' if right else 'WRONG'}"
    )


def run(
    device: ts.Device, dtypes: Sequence[str], shape: Shape | None, names: Sequence[str]
) -> bool:
    """Prints the table, and returns whether every result was right."""
    if device.kind == "meta":
        raise ValueError("the meta device runs nothing, so there is nothing to time")
    rows, columns = shape or SHAPES.get(device.kind, GPU_SHAPE)
    copy, *others = cases(rows, columns, device)
    known = [case.name for case in (copy, *others)]
    for name in names:
        if not any(name in case_name for case_name in known):
            raise ValueError(f"no case is named like '{name}'; there are: {', '.join(known)}")
    chosen = [case for case in others if not names or any(name in case.name for name in names)]

    print(f"{device} ({device.name}), {rows}x{columns}. NumPy runs on the CPU, in float32.")
    print(
        f"{'op':18} {'dtype':8} {'time, us':>10} {'speed':>14} {'of copy':>8} "
        f"{'NumPy, us':>11} {'ratio':>9} {'error':>8}"
    )
    all_right = True
    for dtype in dtypes:
        baseline = measure(copy, dtype, device)
        for case in (copy, *chosen):
            taken = baseline if case is copy else measure(case, dtype, device)
            right = taken.error <= TOLERANCES[dtype]
            all_right &= right
            print(
                format_row(case, dtype, taken, baseline.traffic / baseline.seconds, right),
                flush=True,
            )
    return all_right
