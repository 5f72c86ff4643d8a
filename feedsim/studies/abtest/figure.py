"""Each design's estimate beside the truth. The gap between them is its bias."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from feedsim.report import style
from feedsim.report.colours import BLUE, FAINT, GREEN, INK, MUTED, VERMILION
from feedsim.report.numbers import difference
from feedsim.statistics import Interval
from feedsim.studies.abtest.result import (
    DESIGNS,
    LABELS,
    NOT_MEASURED,
    TRUTH,
    AbResults,
    Effect,
)

_COLOURS = {"user": BLUE, "creator": VERMILION, "both": GREEN}


@style.styled()
def figure(results: AbResults, title: str, lead: str) -> style.Slide:
    note = results.summary.get("warning") or "Treatment less control, scaled up to the whole feed."
    slide = style.slide(title, f"{lead} {note}")
    metrics = list(results.truth)
    for axes, metric in zip(style.panels(slide, len(metrics), 2), metrics, strict=True):
        _panel(axes, results, metric)
    key: dict[str, Line2D | Patch] = {"The truth": Line2D([], [], color=INK, linewidth=1.4)}
    if results.scenario.seeds > 1:
        key |= {
            "Mean and 95% interval": Line2D([], [], color=MUTED, marker="o", markersize=9),
            "One seed": Line2D([], [], color=MUTED, marker=".", linestyle="", alpha=0.5),
            "* A clear bias": Patch(visible=False),
        }
    style.legend(slide, key)
    return slide


def _panel(axes: Axes, results: AbResults, metric: str) -> None:
    truth, biases = results.truth[metric], ["Bias"]
    label, _, unit = results.measure(metric)
    axes.axvline(0, color=MUTED, linewidth=0.8, linestyle=":")
    if truth["low"] is not None and truth["high"] is not None:
        axes.axvspan(truth["low"], truth["high"], color=FAINT, alpha=0.7, linewidth=0)
    axes.axvline(truth["mean"] or 0, color=INK, linewidth=1.4)
    _effect(axes, 0, truth, INK)
    for row, design in enumerate(DESIGNS, 1):
        reading = results.reading(design, metric)
        if reading["estimate"] is None or (bias := reading["bias"]) is None:
            place = axes.get_yaxis_transform()
            box = {"facecolor": "white", "linewidth": 0}
            axes.text(
                0.5, row, NOT_MEASURED, transform=place, ha="center", va="center",
                color=MUTED, style="italic", size=13, bbox=box,
            )  # fmt: skip
            biases.append("")
            continue
        _effect(axes, row, reading["estimate"], _COLOURS[design])
        size = difference(Interval(mean=bias["mean"] or 0, low=None, high=None), unit)
        biases.append(size + "*" * abs(results.biases(metric)[design]))

    rows = range(len(DESIGNS) + 1)
    axes.set_title(label)
    axes.set_yticks(rows, [TRUTH, *LABELS.values()])
    axes.set_ylim(len(DESIGNS) + 0.6, -0.5)
    axes.grid(visible=False)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0, labelcolor=INK)
    style.label_differences(axes, metric, unit, gaps=6)
    margin = axes.secondary_yaxis("right")
    margin.set_ticks(rows, biases)
    margin.tick_params(length=0, pad=8)
    margin.spines["right"].set_visible(False)
    margin.get_yticklabels()[0].set_fontweight("bold")


def _effect(axes: Axes, row: int, effect: Effect, colour: str) -> None:
    if effect["low"] is not None and effect["high"] is not None:
        values = np.array(effect["values"], float)
        axes.plot(values, np.full(len(values), row + 0.27), ".", color=colour, alpha=0.45)
        axes.plot([effect["low"], effect["high"]], [row, row], color=colour, linewidth=3)
    axes.plot([effect["mean"] or 0], [row], "o", color=colour, markersize=9)
