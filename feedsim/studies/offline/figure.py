"""The cost of each log, beside the error of every estimate that was made from it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from feedsim.report import style, wording
from feedsim.report.colours import BLUE, INK, MUTED, ORANGE, SKY, VERMILION
from feedsim.report.numbers import number
from feedsim.results.result import Result
from feedsim.studies.offline import report as text
from feedsim.studies.offline.result import METHODS

_COLOURS = dict(zip(METHODS, (VERMILION, ORANGE, BLUE, SKY), strict=True))
_MARKERS = dict(zip(METHODS, "sDo^", strict=True))
_STEP = 0.19
"""Between the methods in one log's row."""


@style.styled()
def figure(results: Result) -> style.Slide:
    slide = style.slide(wording.title(results.scenario), text.gist(results))
    targets, logs = text.targets(results), text.logs(results)
    widths = [2] + [3] * len(targets)
    costs, *panels = slide.subplots(1, len(widths), sharey=True, width_ratios=widths)
    _costs(costs, results)
    for axes, target in zip(panels, targets, strict=True):
        if axes is not panels[0]:
            axes.sharex(panels[0])
        _errors(axes, results, target)
    costs.set_yticks(range(len(logs)), [style.wrap(name, 16, 2) for name in logs], color=INK)
    costs.set_ylim(len(logs) - 0.5, -0.5)
    for axes in costs, *panels:
        axes.grid(visible=False)
        axes.set_yticks(np.arange(len(logs) - 1) + 0.5, minor=True)
        axes.grid(visible=True, axis="y", which="minor")
        axes.tick_params(axis="y", which="both", length=0)
        axes.spines["left"].set_visible(False)
        style.label_ticks(axes.xaxis, "share")
        axes.locator_params(axis="x", nbins=4)
    sources = dict.fromkeys(text.OWN_LOG, "own log")
    sources |= dict.fromkeys(text.RANDOM_SLICE, "random slice")
    key = {
        f"{text.LABELS[method]} ({sources[method]})": Line2D(
            [], [], color=_COLOURS[method], marker=_MARKERS[method], linestyle="", markersize=9
        )
        for method in METHODS
    }
    style.legend(slide, key)
    return slide


def _costs(axes: Axes, results: Result) -> None:
    costs = [log["direct_cost"]["mean"] for log in text.logs(results).values()]
    bars = axes.barh(range(len(costs)), [cost or 0 for cost in costs], 0.4, color=MUTED)
    axes.bar_label(bars, [number(cost, "share") for cost in costs], padding=5, size=13)
    axes.margins(x=0.45)
    axes.set_title("Direct cost")
    axes.set_xlabel("Share of clicks lost")


def _errors(axes: Axes, results: Result, target: str) -> None:
    axes.axvline(0, color=INK, linewidth=1.4)
    for row, log in enumerate(text.logs(results).values()):
        report = log["targets"][target]
        truths = np.array([truth or None for truth in report["truth"]["values"]], float)
        for place, method in enumerate(METHODS):
            errors = np.array(report["estimates"][method]["values"], float) / truths - 1
            height = row + _STEP * (place - (len(METHODS) - 1) / 2)
            axes.plot(
                errors, np.full(len(errors), height), _MARKERS[method],
                color=_COLOURS[method], alpha=0.75, markersize=7, markeredgewidth=0,
            )  # fmt: skip
    axes.set_title(style.wrap(f"Target: {target}", 60 // len(text.targets(results)), 2))
    axes.set_xlabel("Error, as a share of the truth")
