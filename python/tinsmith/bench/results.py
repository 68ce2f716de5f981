"""What a run found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .case import Shape
from .contenders import OURS

BEST = "best peer"

Status = Literal["ok", "wrong", "failed", "unsupported"]


@dataclass
class Outcome:
    """How one contender did on one case."""

    status: Status
    seconds: float | None = None
    """For one call: the median over the batches. None if it was not timed."""
    spread: float | None = None
    """The slowest batch less the fastest, as a share of the median."""
    error: float | None = None
    """As in `Case.tolerance`. None if it is not finite, or there was no result."""
    detail: str = ""


@dataclass
class Result:
    group: str
    op: str
    shape: Shape
    dtype: str
    bytes: int
    flops: int
    outcomes: dict[str, Outcome]
    """By contender: "tinsmith", and each peer."""

    @property
    def ours(self) -> Outcome:
        return self.outcomes[OURS]

    @property
    def key(self) -> tuple[str, Shape, str]:
        return self.op, self.shape, self.dtype

    def ratio(self, peer: str) -> float | None:
        """The time of a peer, or of the "best peer", over tinsmith's: above 1, tinsmith wins."""
        times = [
            outcome.seconds
            for name, outcome in self.outcomes.items()
            if outcome.seconds and name != OURS and peer in (name, BEST)
        ]
        return min(times) / self.ours.seconds if times and self.ours.seconds else None


@dataclass
class Report:
    device: str
    device_name: str
    threads: int
    system: str
    date: str
    versions: dict[str, str]
    """Of each contender."""
    results: list[Result] = field(default_factory=list)

    @property
    def peers(self) -> list[str]:
        return [name for name in self.versions if name != OURS]

    @property
    def ok(self) -> bool:
        """Whether every result of tinsmith's was right."""
        return all(result.ours.status == "ok" for result in self.results)

    def copy_bandwidth(self, dtype: str) -> float | None:
        """In bytes a second, read and written, of the fastest contender's plain copy."""
        rates = [
            result.bytes / outcome.seconds
            for result in self.results
            if result.group == "copy" and result.dtype == dtype
            for outcome in result.outcomes.values()
            if outcome.seconds
        ]
        return max(rates, default=None)

    def share_of_copy(self, result: Result) -> float | None:
        bandwidth = self.copy_bandwidth(result.dtype)
        if result.flops or not (bandwidth and result.ours.seconds):
            return None
        return result.bytes / result.ours.seconds / bandwidth
