"""Checks each contender's result on a case, then times those that were right."""

from __future__ import annotations

import datetime
import math
import os
import platform
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import tinsmith as ts

from .. import _core
from .._devices import DeviceLike
from .._dtypes import DTypeLike, as_dtype
from . import progress, storage
from .case import ROUNDING, Case, format_shape
from .check import Expectation, WrongResult
from .contenders import OURS, Contender, Tinsmith, Unsupported, describe, open_peers
from .groups import copy_case
from .operands import Operand, make_operands
from .results import Outcome, Report, Result
from .text import Table
from .timing import Loop, time_in_turn

DEFAULT_SECONDS = 0.05

# This much is read and written before a buffer comes round again: several times a large cache.
ROTATION_BYTES = 256 << 20
# Past this, a case is so small that its time is that of the call.
MOST_OPERAND_SETS = 256


def _try(
    contender: Contender,
    case: Case,
    operands: Sequence[Operand],
    expectation: Expectation,
    tolerance: float,
) -> tuple[Outcome, Callable[..., Any] | None, int]:
    """The outcome of one call; and if it was right, the function and its result's bytes."""
    try:
        arguments = [contender.argument(operand) for operand in operands]
        function = contender.function(case, operands)
        returned = function(*arguments)
        contender.wait()
        result = contender.tensor(returned)
        error = expectation.error_of(result)
    except Unsupported as reason:
        return Outcome("unsupported", detail=describe(reason)), None, 0
    except WrongResult as fault:
        return Outcome("wrong", detail=str(fault)), None, 0
    except Exception as failure:  # Whatever one contender raises, the others still run.
        return Outcome("failed", detail=describe(failure)), None, 0
    allowed = tolerance * contender.slack
    if error <= allowed:
        return Outcome("ok", error=error), function, result.nbytes
    detail = f"off by {error:.1e}, where {allowed:.1e} is allowed"
    return Outcome("wrong", error=error if math.isfinite(error) else None, detail=detail), None, 0


def measure(case: Case, dtype: str, contenders: Sequence[Contender], seconds: float) -> Result:
    """The first contender is tinsmith. With no `seconds`, results are only checked."""
    device, tolerance = contenders[0].device, case.tolerance_for(dtype)
    result = Result(case.group, case.name, case.size, dtype, case.bytes or 0, case.flops, {})
    try:
        operands = make_operands(case, dtype, device)
        expectation = Expectation(case, [operand.tensor for operand in operands])
    except (WrongResult, ts.DeviceError, ts.CompileError, ts.KernelFault, MemoryError) as failure:
        result.outcomes[OURS] = Outcome("failed", detail=describe(failure))
        return result

    right: dict[Contender, Callable[..., Any]] = {}
    for contender in (each for each in contenders if each.takes_part_in(case)):
        outcome, function, written = _try(contender, case, operands, expectation, tolerance)
        result.outcomes[contender.name] = outcome
        if function is not None:
            right[contender] = function
            result.bytes = result.bytes or written + sum(each.bytes_read for each in operands)
    if not seconds or result.ours.status != "ok":
        return result

    operand_sets = [operands]
    if case.rotate and device.kind != "sim":
        count = min(math.ceil(ROTATION_BYTES / result.bytes), MOST_OPERAND_SETS)
        operand_sets += [[each.duplicate() for each in operands] for _ in range(count - 1)]
    ts.synchronize(device)
    loops = [
        Loop(function, [[*map(contender.argument, each)] for each in operand_sets], contender.wait)
        for contender, function in right.items()
    ]
    timings = time_in_turn(loops, seconds, share_cores=device.kind == "cpu" and len(loops) > 1)
    for contender, timing in zip(right, timings, strict=True):
        outcome = result.outcomes[contender.name]
        outcome.seconds, outcome.spread = timing
    return result


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


def run(
    cases: Iterable[Case],
    *,
    device: DeviceLike | None = None,
    dtypes: Sequence[DTypeLike] = ("float32",),
    peers: Sequence[str] | None = None,
    seconds: float = DEFAULT_SECONDS,
    json: str | os.PathLike[str] | None = None,
    compare: str | os.PathLike[str] | None = None,
) -> Report:
    """Checks and times the cases, after a plain copy to hold them against, and prints the table.

    `peers` names those that take part; by default, the installed ones that the cases have
    equivalents for. Each contender is timed for about `seconds` on each case; 0 only checks.
    The report is written to `json` after each case. `compare` names an earlier such file.
    """
    device, cases = _core.get_device(device), list(cases)
    if device.kind == "meta":
        raise ValueError("the meta device runs nothing, so there is nothing to time")
    if not 0 <= seconds < math.inf:
        raise ValueError(f"seconds is {seconds}, but must be finite and not negative")
    dtype_names = list(dict.fromkeys(as_dtype(dtype).name for dtype in dtypes))
    if not dtype_names or not set(dtype_names) <= set(ROUNDING):
        raise ValueError(f"dtypes is {dtype_names}, but must be some of {', '.join(ROUNDING)}")
    old = None if compare is None else storage.load(Path(compare))
    if peers is None and not any(case.peers for case in cases):
        peers = ()
    if seconds and not any(case.group == "copy" for case in cases):
        cases.insert(0, copy_case(device))

    others, absent = open_peers(device, peers)
    contenders = [Tinsmith(device), *(p for p in others if any(map(p.takes_part_in, cases)))]
    report = Report(
        str(device),
        device.name,
        ts.get_num_threads(),
        platform.platform(),
        datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        {contender.name: contender.version for contender in contenders},
    )
    if json is not None:
        storage.save(report, Path(json))
    table = Table(report, old)
    _print(table.heading())
    _print(f"Without {name}: {reason}." for name, reason in absent.items())
    work = [(case, dtype) for dtype in dtype_names for case in cases]
    for done, (case, dtype) in enumerate(work):
        progress.show(done, len(work), f"{case.name} {format_shape(case.size)} {dtype}")
        try:
            report.results.append(measure(case, dtype, contenders, seconds))
        finally:
            progress.clear()
        _print(table.row(report.results[-1]))
        if json is not None:
            storage.save(report, Path(json))
    _print(table.summary())
    return report
