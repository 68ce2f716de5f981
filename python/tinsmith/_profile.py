"""Timing each kernel."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._core import Device

Extent = tuple[int, int, int]


class Counts(NamedTuple):
    """What `sim` saw a launch do."""

    device_bytes: int
    """Read and written, counting each access by each thread. `constant` arguments are left out."""
    threadgroup_bytes: int
    barriers: int
    """One for each that a threadgroup passed."""
    matrix_products: int
    """Of two `simdgroup_matrix`."""


class _Launch(NamedTuple):
    op: str
    name: str
    device: Device
    groups: Extent | None
    """The threadgroups of its grid. None for a CPU function or a vendor's routine."""
    threads: Extent | None
    """The threads of one threadgroup."""
    bytes: int
    """What it reads and writes, counting each element once."""
    start: float
    """Seconds since the profile began."""
    seconds: float


class KernelRun(_Launch):
    """One launch of one kernel."""

    counts: Counts | None = None
    """On `sim` only."""

    @property
    def grid(self) -> str:
        if self.groups is None or self.threads is None:
            return "-"
        return f"{_spell(self.groups)} x {_spell(self.threads)}"

    @property
    def gigabytes_per_second(self) -> float:
        return _rate(self.bytes, self.seconds)


def _spell(extent: Extent) -> str:
    return str(extent[0]) if extent[1:] == (1, 1) else str(extent).replace(" ", "")


def _rate(traffic: int, seconds: float) -> float:
    return traffic / seconds / 1e9 if seconds > 0 else 0.0


def _total(runs: Sequence[KernelRun], count: str) -> str:
    return str(sum(getattr(run.counts, count) for run in runs)) if runs[0].counts else "-"


def _align(rows: Sequence[Sequence[str]], numeric: range) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[at]) if at in numeric else cell.ljust(widths[at])
            for at, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )


class Profile:
    """The kernels that ran inside a `with` block. It prints as a table."""

    __module__ = "tinsmith"

    def __init__(self) -> None:
        self.kernels: list[KernelRun] = []
        """In the order in which they ran. It is filled when the block ends."""

    def __enter__(self) -> Profile:
        _core.start_profile()
        return self

    def __exit__(self, *_: object) -> None:
        self.kernels = []
        for *fields, counts in _core.stop_profile():
            self.kernels.append(KernelRun(*fields))
            self.kernels[-1].counts = Counts(*counts) if counts else None

    def table(self) -> str:
        """A row for each kernel and grid, the costliest first."""
        alike: dict[tuple[str, str, str, str], list[KernelRun]] = {}
        for run in self.kernels:
            alike.setdefault((run.op, str(run.device), run.grid, run.name), []).append(run)
        totals = {key: sum(run.seconds for run in runs) for key, runs in alike.items()}
        whole = sum(totals.values())
        counted = Counts._fields if any(run.counts for run in self.kernels) else ()
        numbers: tuple[str, ...] = ("calls", "total us", "share", "us each", "GB/s")
        numbers += tuple(name.replace("_", " ") for name in counted)
        rows = [("op", *numbers, "device", "grid", "kernel")]
        for key in sorted(alike, key=totals.__getitem__, reverse=True):
            runs, seconds = alike[key], totals[key]
            rows.append(
                (
                    key[0],
                    str(len(runs)),
                    f"{seconds * 1e6:.1f}",
                    f"{seconds / (whole or 1):.0%}",
                    f"{seconds * 1e6 / len(runs):.1f}",
                    f"{_rate(sum(run.bytes for run in runs), seconds):.1f}",
                    *(_total(runs, name) for name in counted),
                    *key[1:],
                )
            )
        table = _align(rows, range(1, 1 + len(numbers)))
        return f"{table}\n{len(self.kernels)} kernels, {whole * 1e6:.1f} us"

    __str__ = table

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a Chrome trace file, for Perfetto or chrome://tracing. A device has one track."""
        import json

        tracks = {name: at for at, name in enumerate({str(r.device): 0 for r in self.kernels})}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": track, "args": {"name": name}}
            for name, track in tracks.items()
        ]
        events += [
            {
                "ph": "X",
                "name": run.name,
                "cat": run.op,
                "pid": 0,
                "tid": tracks[str(run.device)],
                "ts": run.start * 1e6,
                "dur": run.seconds * 1e6,
                "args": {"grid": run.grid, "bytes": run.bytes, "GB/s": run.gigabytes_per_second},
            }
            for run in self.kernels
        ]
        with open(os.fspath(path), "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events, "displayTimeUnit": "ns"}, file)


def profile() -> Profile:
    """Times each kernel that any thread runs inside `with ts.profile() as p:`, replays included.

    Each kernel runs alone and is waited for, so the block takes longer than it otherwise would.
    """
    return Profile()
