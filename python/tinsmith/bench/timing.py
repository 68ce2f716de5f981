"""Times contenders in turn, so that a drift in the machine's speed touches them all alike."""

from __future__ import annotations

import collections
import gc
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

ROUNDS = 5
# For a contender whose calls are so long that it has had its time already.
FEWEST_ROUNDS = 3
# Other threads' time is added up only at the system's ticks, which may be 10 ms apart.
QUIET_PROBE_SECONDS = 0.011
QUIET_LIMIT_SECONDS = 0.5
# A call that takes longer gains little from being made once before its batch.
LONGEST_REHEARSAL_SECONDS = 0.08


class Timing(NamedTuple):
    seconds: float
    spread: float


class Loop:
    """Calls a function on each set of arguments in turn."""

    def __init__(
        self,
        function: Callable[..., Any],
        argument_sets: Sequence[Sequence[Any]],
        wait: Callable[[], None],
    ) -> None:
        self._function, self._wait = function, wait
        self._arguments = itertools.cycle([tuple(each) for each in argument_sets])
        self.latest = 0.0
        self.period = len(argument_sets)
        # Results are held for a turn, or the allocator would hand back one cached buffer.
        self._results: collections.deque[Any] = collections.deque(maxlen=self.period - 1)

    def seconds_per_call(self, calls: int) -> float:
        function, hold = self._function, self._results.append
        batch = list(itertools.islice(self._arguments, calls))
        self._wait()
        start = time.perf_counter()
        for arguments in batch:
            hold(function(*arguments))
        self._wait()
        self.latest = (time.perf_counter() - start) / calls
        return self.latest

    def warm_up(self, batch_seconds: float) -> int:
        """Fills the allocator's cache, and returns how many calls take `batch_seconds`."""
        calls = self.period + 1 if self.period > 1 else 1
        # A short batch is mostly its wait, so the estimate is made again from a longer one.
        while (each := self.seconds_per_call(calls)) * calls < batch_seconds / 4:
            calls *= 4
        return max(round(batch_seconds / each), 1)


def wait_for_quiet() -> None:
    """Thread pools spin after their work, and would take cores from the next contender."""
    deadline = time.perf_counter() + QUIET_LIMIT_SECONDS
    while time.perf_counter() < deadline:
        used = time.process_time()
        time.sleep(QUIET_PROBE_SECONDS)
        if time.process_time() - used < QUIET_PROBE_SECONDS / 4:
            return


def time_in_turn(loops: Sequence[Loop], seconds: float, share_cores: bool) -> list[Timing]:
    """The median of each loop's batches, which take about `seconds` together."""
    samples: list[list[float]] = [[] for _ in loops]
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        sizes = []
        for loop in loops:
            if share_cores:
                wait_for_quiet()
            sizes.append(loop.warm_up(seconds / ROUNDS))
        for _ in range(ROUNDS):
            for loop, calls, taken in zip(loops, sizes, samples, strict=True):
                if len(taken) >= FEWEST_ROUNDS and calls == 1 and sum(taken) > seconds:
                    continue
                if share_cores:
                    wait_for_quiet()
                if loop.latest < LONGEST_REHEARSAL_SECONDS:
                    loop.seconds_per_call(1)  # Wakes its threads, and brings its pages back.
                taken.append(loop.seconds_per_call(calls))
    finally:
        if was_collecting:
            gc.enable()
    medians = [statistics.median(taken) for taken in samples]
    return [
        Timing(median, (max(taken) - min(taken)) / median)
        for median, taken in zip(medians, samples, strict=True)
    ]
