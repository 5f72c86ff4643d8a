"""Summaries with a row for each policy: paired differences, and plain values."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes

from feedsim.measures import MetricSpec
from feedsim.report import wording
from feedsim.report.colours import INK, MUTED, policy_colours
from feedsim.report.numbers import MISSING, number
from feedsim.report.style import (
    SIZE,
    Slide,
    label_differences,
    label_ticks,
    panels,
    slide,
    styled,
    wrap,
)
from feedsim.statistics import Interval
from feedsim.studies.compare.charts.parts import drawn, left_out
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.tables import signs

_MOST_ROWS = 40
MOST_ACROSS = 4


@styled()
def forest(results: Results, metrics: Sequence[MetricSpec], title: str, lead: str) -> Slide:
    """Each policy less the baseline. Pairing by seed removes the noise that worlds share."""
    scenario, baseline = results.scenario, results.scenario.baseline_name
    notes = f"Differences from {baseline}, labelled with each policy's own value. "
    notes += wording.scope(scenario)
    if scenario.seeds > 1:
        notes += " Bars are paired 95% intervals; a hollow dot is within noise."
    figure, grid, names = _sheet(results, metrics, title, lead, notes)
    colours = policy_colours(scenario)
    for axes, metric in zip(grid, metrics, strict=True):
        axes.axvline(0, color=MUTED, linewidth=1.2)
        clear = signs(results, metric.name)
        for row, name in enumerate(names):
            estimate, colour = results.estimate(name, metric.name), colours[name]
            gap, value = estimate["vs_baseline"], number(estimate["mean"], metric.unit)
            if gap["low"] is not None and gap["high"] is not None:
                axes.plot([gap["low"], gap["high"]], [row, row], color=colour, linewidth=3)
            if gap["mean"] is not None:
                hollow = name != baseline and scenario.seeds > 1 and not clear[name]
                face = "white" if hollow else colour
                axes.plot(gap["mean"], row, "o", color=colour, mfc=face, ms=10, mew=2)
            axes.annotate(
                value,
                (gap["mean"] or 0, row),
                xytext=(0, 8),
                textcoords="offset points",
                ha="center",
                size=12,
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
            ).set_in_layout(False)
        axes.margins(x=0.16)
        label_differences(axes, metric.name, metric.unit, gaps=3)
    return figure


@styled()
def bars(
    results: Results, metrics: Sequence[MetricSpec], title: str, lead: str, *, reveal: bool = True
) -> Slide:
    """Each policy's own values. Without `reveal`, all but the baseline's are question marks."""
    scenario = results.scenario
    notes = wording.scope(scenario) + " Lines are 95% intervals." * (scenario.seeds > 1)
    if any(metric.name in ("good_items_killed", "poor_items_promoted") for metric in metrics):
        notes += " Good is the top fifth by true CTR, and poor the bottom half."
    figure, grid, names = _sheet(results, metrics, title, lead, notes)
    colours = policy_colours(scenario)
    for axes, metric in zip(grid, metrics, strict=True):
        estimates = [results.estimate(name, metric.name) for name in names]
        ends = []
        for row, (name, estimate) in enumerate(zip(names, estimates, strict=True)):
            hidden = not (reveal or name == scenario.baseline_name)
            ends.append(draw_bar(axes, row, estimate, metric.unit, colours[name], hidden=hidden))
        axes.set_xlim(0, 1.55 * max(ends) or 1)
        label_ticks(axes.xaxis, metric.unit)
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        axes.grid(False)
    return figure


def draw_bar(
    axes: Axes, row: int, value: Interval, unit: str, colour: str, *, hidden: bool = False
) -> float:
    """A bar with its interval and its number, or a question mark. Returns the room it needs."""
    end = min(value["high"] or value["mean"] or 0, 1 if unit == "share" else math.inf)
    text, place = "?" if hidden else MISSING, 0.0
    if value["mean"] is not None and not hidden:
        text, place = number(value["mean"], unit), max(end, 0)
        axes.barh(row, value["mean"], 0.6, color=colour, alpha=0.75)
        if value["low"] is not None:
            axes.plot([value["low"], end], [row, row], color=INK, linewidth=1.5)
    axes.annotate(
        text, (place, row), xytext=(5, 0), textcoords="offset points", va="center"
    ).set_in_layout(False)
    return max(end, 0)


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [wrap(label, 22, 2) for label in labels], size=14)
    axes.set_ylim(len(labels) - 0.5, -0.7)
    axes.tick_params(axis="y", length=0, labelcolor=INK)


def _sheet(
    results: Results, metrics: Sequence[MetricSpec], title: str, lead: str, notes: str
) -> tuple[Slide, list[Axes], list[str]]:
    names, tiers = drawn(results, _MOST_ROWS), -(-len(metrics) // MOST_ACROSS)
    height = max(SIZE[1], 1.6 + tiers * (1.2 + 0.45 * len(names)))
    figure = slide(title, notes + left_out(results, names), (SIZE[0], height), lead=lead)
    grid = panels(figure, len(metrics), MOST_ACROSS, sharey=True)
    name_rows(grid[0], [wording.with_start(results.scenario, name) for name in names])
    for axes, metric in zip(grid, metrics, strict=True):
        axes.set_title(wrap(metric.label, max(68 * tiers // len(metrics), 17)), weight="bold")
        axes.tick_params(axis="y", length=0, labelcolor=INK, labelsize=14)
        axes.spines["left"].set_visible(False)
    return figure, grid, names
