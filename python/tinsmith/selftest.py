"""`tinsmith selftest`: every op against NumPy on one device, as a report to paste into a bug."""

from __future__ import annotations

import math
import platform
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tinsmith as ts

from . import _core
from ._numpy import Array, readable_values
from .bench import formulas
from .bench.case import ROUNDING, Case, Input, Shape, format_shape
from .bench.contenders import Tinsmith
from .bench.harness import measure
from .bench.table import OPS, make_case

# With vector loads and without; and rows long enough to be cut into parts.
SHAPES: list[Shape] = [
    *[(48, 128), (37, 67), (3, 40_000)],
    *[(48, 48, 48), (37, 37, 37), (3, 67, 5)],
    *[(1, 2, 48, 64), (2, 3, 37, 10)],
    *[(1, 8, 8, 48, 64), (2, 4, 2, 37, 64)],
    (2, 3, 2, 5, 2, 8),
]
DTYPES = list(ROUNDING)


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def gelu(x: Array) -> Any:
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


_FORMULAS: dict[str, Callable[..., Any]] = {
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": sigmoid,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": gelu,
    "swiglu": lambda gate, up: gate * sigmoid(gate) * up,
    "log_softmax": lambda x: np.log(formulas.softmax(np, x)),
}

_BY_ARITY = {
    1: "negative abs exp sin cos tanh sigmoid relu gelu log_softmax mean min argmin logical_not",
    2: "subtract multiply divide maximum minimum swiglu equal not_equal less less_equal greater "
    "greater_equal logical_and logical_or logical_xor",
    3: "clip",
}


def _written(write: Callable[..., None]) -> Callable[..., Any]:
    """An op that writes to its first operand, as one that returns a changed copy."""

    def op(dst: Any, *operands: Any) -> Any:
        dst = dst * 1
        write(dst, *operands)
        return dst

    return op


def other_cases(rows: int, columns: int) -> Iterator[Case]:
    """The ops that the benchmark has no row for."""
    matrix = (rows, columns)

    def formula(name: str) -> Callable[..., Any]:
        return _FORMULAS.get(name) or getattr(np, name)

    def positive(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x: function(abs(x))

    for arity, names in _BY_ARITY.items():
        for name in names.split():
            operand = Input(matrix, values="bool" if name.startswith("logical") else "normal")
            yield Case(name, [operand] * arity, getattr(ts, name), formula(name))
    for name in ("log", "sqrt", "rsqrt"):
        yield Case(name, [matrix], positive(getattr(ts, name)), positive(formula(name)))
    yield Case("prod", [(rows, 5)], lambda x: ts.prod(x, 1), lambda x: x.prod(1))

    picks = np.arange(rows)[:, None] % columns
    for name, extra in [("take_along_axis", []), ("put_along_axis", [(rows, 1)])]:
        ours, theirs = (
            _written(function) if extra else function
            for function in (getattr(ts, name), getattr(np, name))
        )
        yield Case(
            name,
            [matrix, *extra],
            lambda x, *src, op=ours: op(x, picks, *src, 1),
            lambda x, *src, op=theirs: op(x, picks, *src, 1),
        )
    yield Case(
        "put",
        [matrix, (2, columns)],
        _written(lambda x, src: ts.put(x, [2, 0], src)),
        _written(lambda x, src: x.__setitem__([2, 0], src)),
    )
    yield Case(
        "copy_nd",
        [(columns, rows), matrix],
        _written(
            lambda x, src: ts.copy_nd(
                src, x, matrix, src_strides=(columns, 1), dst_strides=(1, rows)
            )
        ),
        lambda _, src: src.T,
    )


def all_cases() -> Iterator[Case]:
    for shape in SHAPES:
        for name, op in OPS.items():
            if len(op.dimensions) == len(shape):
                yield make_case(name, shape)
    yield from other_cases(*SHAPES[1])


def refusal_of(dtype: str, device: ts.Device) -> str | None:
    try:
        readable_values(-ts.ones(1, dtype, device=device))
    except ts.DeviceError as refusal:
        return str(refusal) if dtype in str(refusal) else None
    except ts.CompileError:
        return None  # The cases will report it.
    return None


def run(device: ts.Device) -> bool:
    """Prints the report, and returns whether every result was right."""
    if device.kind == "meta":
        raise ValueError("the meta device runs nothing, so there is nothing to check")
    print(f"tinsmith {ts.__version__}, Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"system: {platform.platform()}\ndevice: {device} ({device.name})")
    for name, value in _core.device_facts(device):
        print(f"{name}: {value}")
    start, passed, failed = time.perf_counter(), 0, 0
    for dtype in DTYPES:
        if refusal := refusal_of(dtype, device):
            print(f"not checked: {refusal}")
            continue
        for case in all_cases():
            if problem := measure(case, dtype, [Tinsmith(device)], seconds=0).ours.detail:
                shape = format_shape(case.size)
                print(f"FAILED {case.name}, {dtype}, {shape}: {problem}", flush=True)
            passed, failed = passed + (not problem), failed + bool(problem)
    print(f"{passed} right and {failed} wrong, in {time.perf_counter() - start:.0f} s")
    return failed == 0
