"""`tinsmith selftest`: every op against NumPy on one device, as a report to paste into a bug."""

from __future__ import annotations

import platform
import time
from collections.abc import Iterator

import numpy as np

import tinsmith as ts

from . import _core
from ._numpy import readable_values
from .bench.case import ROUNDING, Case, Shape, format_shape
from .bench.contenders import Tinsmith
from .bench.harness import measure
from .bench.table import FROM_ROWS, FUSED, OPS, QUANTIZED, make_case

RAGGED = (37, 67)
# With vector loads and without; and rows long enough to be cut into parts.
SHAPES: list[Shape] = [
    *[(48, 128), RAGGED, (3, 40_000)],
    *[(48, 48, 48), (37, 37, 37), (3, 67, 5)],
    *[(1, 2, 48, 64), (2, 3, 37, 10)],
    *[(1, 8, 8, 48, 64), (2, 4, 2, 37, 64)],
    (2, 3, 2, 5, 2, 8),
]
DTYPES = list(ROUNDING)


def all_cases() -> Iterator[Case]:
    for name, op in OPS.items():
        shapes = [shape for shape in SHAPES if len(shape) == len(op.dimensions)]
        # The other shapes are for plans, which the cases that are written out reach.
        shapes = [RAGGED] if name in FROM_ROWS or name in FUSED else shapes
        for shape in shapes[-1:] if name in QUANTIZED else shapes:
            yield make_case(name, shape)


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
