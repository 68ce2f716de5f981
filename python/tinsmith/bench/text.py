"""A report as text: its heading, its rows and its summary."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator

from .case import format_shape
from .contenders import OURS
from .results import BEST, Outcome, Report, Result

_MARKS = {"ok": "ok", "wrong": "WRONG", "failed": "FAILED", "unsupported": "-"}


def _describe(report: Report) -> str:
    threads = f", {report.threads} threads" if report.device == "cpu" else ""
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    return f"{report.device} ({report.device_name}){threads}; {versions}"


def _label(result: Result) -> str:
    return f"{result.op} {format_shape(result.shape)}"


class Table:
    """Formats a report as it grows, beside an `old` one if there is one."""

    def __init__(self, report: Report, old: Report | None = None) -> None:
        self._report, self._old = report, old
        self._old_times = {each.key: each.ours.seconds for each in old.results} if old else {}
        self._section: tuple[str, str] | None = None

    def _speedup(self, result: Result) -> float | None:
        before, now = self._old_times.get(result.key), result.ours.seconds
        return before / now if before and now else None

    def _line(self, op: str, shape: str, time: str, rate: str, share: str, rest: list[str]) -> str:
        titles = self._ratio_titles()
        ratios = (f"{cell:>{max(len(title), 7)}}" for title, cell in zip(titles, rest, strict=True))
        return f"{op:20} {shape:>17} {time:>10} {rate:>15} {share:>7}  {'  '.join(ratios)}".rstrip()

    def _ratio_titles(self) -> list[str]:
        return self._report.peers + (["old run"] if self._old else [])

    def heading(self) -> Iterator[str]:
        yield _describe(self._report)
        if self._old:
            yield f"old run: {_describe(self._old)}; {self._old.date}"
        if self._ratio_titles():
            yield "A ratio is their time over tinsmith's: above 1, tinsmith is faster."

    def row(self, result: Result) -> Iterator[str]:
        if self._section != (result.group, result.dtype):
            self._section = result.group, result.dtype
            yield ""
            title = ", ".join(self._section)
            yield self._line(title, "shape", "time, us", "speed", "of copy", self._ratio_titles())
        time, rate, seconds = _MARKS[result.ours.status], "", result.ours.seconds
        if seconds:
            time = f"{seconds * 1e6:.{2 if seconds < 1e-4 else 1}f}"
            rate = f"{result.bytes / seconds / 1e9:.1f} GB/s"
            if result.flops:
                rate = f"{result.flops / seconds / 1e12:.3f} TFLOP/s"
        share = self._report.share_of_copy(result)
        cells = [
            f"{ratio:.2f}x"
            if (ratio := result.ratio(peer))
            else _MARKS[result.outcomes.get(peer, Outcome("unsupported")).status]
            for peer in self._report.peers
        ]
        if self._old:
            cells.append(f"{speedup:.2f}x" if (speedup := self._speedup(result)) else "-")
        shape = format_shape(result.shape)
        yield self._line(result.op, shape, time, rate, f"{share:.0%}" if share else "", cells)

    def _measures(self) -> Iterator[tuple[str, str, Callable[[Result], float | None]]]:
        yield "of copy", "{:.0%}", self._report.share_of_copy
        peers = self._report.peers
        for peer in [*peers, BEST] if len(peers) > 1 else peers:
            yield peer, "{:.2f}x", lambda result, peer=peer: result.ratio(peer)  # type: ignore[misc]
        yield "old run", "{:.2f}x", self._speedup

    def summary(self) -> Iterator[str]:
        sections: dict[str, list[Result]] = {}
        for result in self._report.results:
            if result.group != "copy" and result.ours.seconds:
                sections.setdefault(f"{result.group}, {result.dtype}", []).append(result)
        if sections:
            yield f"\n{'':20} {'against':14} {'cases':>5} {'geometric mean':>15} {'worst':>8}"
        for title, results in sections.items():
            for name, form, measure in self._measures():
                found = [(value, _label(each)) for each in results if (value := measure(each))]
                if found:
                    mean = form.format(statistics.geometric_mean(value for value, _ in found))
                    worst, where = min(found)
                    yield (
                        f"{title:20} {name:14} {len(found):5} {mean:>15} "
                        f"{form.format(worst):>8}  {where}"
                    )
                    title = ""
        if problems := list(self._problems()):
            yield ""
            yield from problems

    def _problems(self) -> Iterator[str]:
        unsupported: dict[tuple[str, str], int] = {}
        for result in self._report.results:
            for name, outcome in result.outcomes.items():
                if outcome.status == "unsupported" and name != OURS and result.group != "copy":
                    key = name, outcome.detail
                    unsupported[key] = unsupported.get(key, 0) + 1
                elif outcome.status in ("wrong", "failed"):
                    yield (
                        f"{_MARKS[outcome.status]}: {name}, {_label(result)}, {result.dtype}: "
                        f"{outcome.detail}"
                    )
        for (name, reason), count in unsupported.items():
            yield f"{name} sat out {count} of the cases: {reason}"
