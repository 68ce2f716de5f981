"""A report as a chart: one bar for each op and contender."""

from __future__ import annotations

import importlib.util
import statistics
from collections.abc import Sequence
from pathlib import Path

from .contenders import OURS
from .results import Report, Result

SUFFIXES = (".svg", ".png")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    OURS: "#0072b2",
    "torch": "#e69f00",
    "torch.compile": "#d55e00",
    "numpy": "#999999",
    "onnxruntime": "#009e73",
    "cupy": "#cc79a7",
    "mlx": "#56b4e9",
}
# Text stays text, and the same report gives the same file.
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": OURS}


def check_can_draw(path: Path) -> None:
    """So that a run does not fail at its very end."""
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"the chart's name is {path}, but must end in {' or '.join(SUFFIXES)}")
    if not path.parent.is_dir():
        raise ValueError(f"the chart's folder, {path.parent}, does not exist")
    if importlib.util.find_spec("matplotlib") is None:
        raise ValueError("a chart needs matplotlib: install it, or tinsmith's [bench] extra")


def _mean_speed(results: Sequence[Result], contender: str, relative: bool) -> float:
    """Zero, which draws no bar, unless the contender was timed at every shape."""
    speeds = []
    for result in results:
        outcome = result.outcomes.get(contender)
        if outcome is None or not outcome.seconds or not result.ours.seconds:
            return 0
        speeds.append((result.ours.seconds if relative else result.bytes / 1e9) / outcome.seconds)
    return statistics.geometric_mean(speeds)


def draw(report: Report, path: Path) -> None:
    """One panel for each dtype. An op's bar is the geometric mean over its shapes."""
    import matplotlib
    from matplotlib.figure import Figure

    timed = [result for result in report.results if result.ours.seconds and result.bytes]
    timed = [result for result in timed if result.group != "copy"] or timed
    if not timed:
        raise ValueError("nothing was timed, so there is no chart to draw")
    # Bandwidth says nothing of a case that is bound by arithmetic, or by the call.
    relative = any(result.flops or result.group == "small" for result in timed)
    ops = list(dict.fromkeys(result.op for result in timed))
    dtypes = list(dict.fromkeys(result.dtype for result in timed))
    names = list(report.versions)
    thickness = 0.8 / len(names)

    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type,unused-ignore]
        height = 1.1 + len(ops) * (0.08 + 0.065 * len(names))
        figure = Figure((3.4 + 2.4 * len(dtypes), height), layout="constrained")
        panels = figure.subplots(1, len(dtypes), sharex=True, sharey=True, squeeze=False)[0]
        for panel, dtype in zip(panels, dtypes, strict=True):
            rows = [[each for each in timed if (each.op, each.dtype) == (op, dtype)] for op in ops]
            for place, name in enumerate(names):
                panel.barh(
                    [row - 0.4 + (place + 0.5) * thickness for row in range(len(ops))],
                    [_mean_speed(row, name, relative) if row else 0 for row in rows],
                    thickness,
                    color=COLOURS.get(name),
                    label=name,
                )
            if not relative and (bandwidth := report.copy_bandwidth(dtype)):
                panel.axvline(bandwidth / 1e9, color="#444444", ls=":", lw=1, label="plain copy")
            panel.set_title(dtype)
            panel.set_xlabel("speed, with tinsmith's as 1" if relative else "GB/s")
            panel.set_yticks(range(len(ops)), ops)
            panel.set_ylim(len(ops) - 0.5, -0.5)
            panel.tick_params(axis="y", length=0)
            panel.spines[["top", "right"]].set_visible(False)
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
        figure.suptitle(report.device_name, fontweight="bold")
        undated = {"Date": None} if path.suffix.lower() == ".svg" else None
        figure.savefig(path, dpi=160, metadata=undated)
