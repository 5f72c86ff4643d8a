"""Metrics along one axis of a sweep, and the short term against the long."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Annotation

from feedsim.arrays import Floats
from feedsim.measures import MetricSpec
from feedsim.report.colours import FAINT, INK, MUTED, colours
from feedsim.report.numbers import compact
from feedsim.report.style import Slide, label_ticks, legend, slide, styled, unit_of, wrap
from feedsim.report.wording import value_text
from feedsim.scenario.study_tables import TradeOffSettings
from feedsim.statistics import NOTHING, Interval
from feedsim.studies.sweep.result import CellResult, SweptAxis, is_numeric
from feedsim.studies.sweep.view import SweepView, in_order, over_seeds, span

MOST_COLUMNS = 4
_MARKERS = "osD^vP"


@styled()
def curves(
    view: SweepView,
    slices: Mapping[str, list[CellResult]],
    metrics: Sequence[MetricSpec],
    palette: Mapping[str, str],
    lifts: bool = False,
) -> Slide:
    """A panel for each metric and slice, and in it a line for each policy.

    With `lifts`, the lines are the objective's changes from the baseline.
    """
    axis, summary = view.axes[0], view.summary
    what = f"Change from {summary['baseline']}, paired" if lifts else "Means"
    notes = [over_seeds(view, what)]
    notes += list(slices) if len(slices) == 1 else []
    figure = slide(summary["title"], ". ".join(filter(None, notes)))
    metrics = metrics[: 3 if len(slices) == 1 else 2]
    if len(slices) == 1:
        panels = figure.subplots(1, len(metrics), squeeze=False).T
    else:
        panels = figure.subplots(
            len(metrics), len(slices), squeeze=False, sharex=True, sharey=lifts
        )
    key: dict[str, Artist] = {}
    for row, metric in zip(panels, metrics, strict=True):
        for ax, (label, cells) in zip(row, slices.items(), strict=True):
            key |= _draw_lines(ax, view, cells, metric, palette, lifts)
            if len(slices) == 1:
                ax.set_title(wrap(metric.label, 84 // len(metrics)))
            elif metric is metrics[0]:
                ax.set_title(wrap(label, 84 // len(slices)), size=16 if len(slices) < 3 else 13)
        unit = "change in per cent" if lifts else unit_of(metric.name, metric.unit)
        if len(slices) > 1:
            row[0].set_ylabel(f"{wrap(metric.label, 24, 2)}\n({unit})")
        else:
            row[0].set_ylabel(unit)
    across = len(metrics) if len(slices) == 1 else len(slices)
    fits = len(axis["name"]) <= 90 // across
    for ax in panels.flat[-across:]:
        ax.set_xlabel(wrap(axis["name"] if fits else view.short[axis["name"]], 90 // across))
    names = [name for name in view.policies if name in key]
    legend(figure, {name: key[name] for name in names} | key)
    return figure


def _draw_lines(
    ax: Axes,
    view: SweepView,
    cells: list[CellResult],
    metric: MetricSpec,
    palette: Mapping[str, str],
    lifts: bool,
) -> dict[str, Artist]:
    axis = view.axes[0]
    values, cells = in_order(axis), _along(axis, cells)
    # No line joins named values, or claims to know what lies between just two.
    numeric = is_numeric(axis) and len(values) > 2
    x = np.array(values if numeric else range(len(values)), float)
    key: dict[str, Artist] = {}
    for place, name in enumerate(view.policies):
        mean, low, high = _arrays(
            [view.lift(c, name) if lifts else view.level(c, name, metric) for c in cells]
        )
        if metric.unit == "share" and not lifts:
            low, high = np.clip([low, high], 0, 1)
        style: dict[str, Any] = {"color": palette[name], "marker": _MARKERS[place % len(_MARKERS)]}
        if lifts and name == view.summary["baseline"]:
            key[name] = ax.axhline(0, color=palette[name], linewidth=1.5)
        elif numeric:
            ax.fill_between(x, low, high, color=palette[name], alpha=0.15, linewidth=0)
            key[name] = ax.plot(x, mean, markersize=6 if len(x) < 25 else 0, **style)[0]
        else:
            beside = x + 0.5 * ((place + 0.5) / len(view.policies) - 0.5)
            ax.vlines(beside, low, high, color=palette[name])
            key[name] = ax.plot(beside, mean, linestyle="", markersize=9, **style)[0]
    for limit in view.goal.limits:
        if limit.metric == metric.name and not (lifts or limit.relative):
            key["limit"] = ax.axhline(limit.bound, color=MUTED, ls=":", linewidth=1.8)
    for flip in view.summary["flips"]:
        here = (
            flip["axis"] == axis["name"] and flip["where"].items() <= cells[0]["settings"].items()
        )
        if here and flip["clear"] and numeric and metric is view.metric:
            ax.axvspan(*flip["between"], color=FAINT, alpha=0.6, linewidth=0, zorder=0)
            key["the winner changes"] = Patch(color=FAINT)
    label_ticks(ax.yaxis, "share" if lifts else metric.unit)
    if not numeric:
        width = max(int(ax.get_position().width * 100) // len(x), 6)
        ax.set_xticks(x, [wrap(value_text(value), width) for value in values])
        ax.set_xlim(-0.5, len(x) - 0.5)
    elif x[0] > 0 and x[-1] / x[0] >= 20 and np.median(x) < x[-1] / 3:
        ax.set_xscale("log")
        label_ticks(ax.xaxis)
        if len(x) <= 6:
            ax.set_xticks(x, [compact(value) for value in x])
    else:
        label_ticks(ax.xaxis)
    return key


@styled()
def trade_off(view: SweepView, spans: TradeOffSettings) -> Slide:
    """Each setting is a point, and the points along the first axis are joined."""
    axis = view.axes[0]
    figure = slide(
        "What it costs now, and what it gains later",
        f"Clicks against {view.summary['baseline']}, paired by seed, with 95% intervals. "
        f"Each point is labelled with its {view.short[axis['name']]}.",
    )
    ax = figure.subplots()
    names = list({name: None for cell in view.cells for name in cell["trade_off"]})
    lines = {
        ", ".join(filter(None, [label, name * (len(names) > 1 or not label)])): (name, cells)
        for label, cells in view.slices([axis]).items()
        for name in names
    }
    key: dict[str, Artist] = {}
    paths = []
    for place, (label, colour) in enumerate(colours(lines).items()):
        name, cells = lines[label]
        points = [cell["trade_off"].get(name) for cell in _along(axis, cells)]
        cost, most, least = -_arrays([point and point["short_term"] for point in points])
        gain, low, high = _arrays([point and point["long_term"] for point in points])
        ax.hlines(gain, least, most, color=colour, alpha=0.35, linewidth=1.5)
        ax.vlines(cost, low, high, color=colour, alpha=0.35, linewidth=1.5)
        joined = "-" if is_numeric(axis) else ""
        key[label] = ax.plot(cost, gain, _MARKERS[place % 6] + joined, color=colour, ms=8)[0]
        if len(set(zip(cost, gain, strict=True))) > 1:
            paths.append((np.column_stack([cost, gain]), colour))
    for path, colour in paths:
        _label_points(ax, path, [wrap(value_text(v), 20, 1) for v in in_order(axis)], colour)
    ax.axhline(0, color=MUTED, linewidth=1)
    ax.axvline(0, color=MUTED, linewidth=1)
    ax.set_xlabel(f"Short-term cost: clicks lost in the {span(spans.short_term_days, 'first')}")
    ax.set_ylabel(f"Long-term gain: clicks won in the {span(spans.long_term_days, 'last')}")
    label_ticks(ax.xaxis, "share")
    label_ticks(ax.yaxis, "share")
    legend(figure, dict(list(key.items())[:12]) or {"no policy but the baseline": Line2D([], [])})
    return figure


def _label_points(ax: Axes, path: Floats, labels: list[str], colour: str) -> None:
    """Each label goes outside the bend of the line, where it is least in the way."""
    spans = np.array([np.ptp(ax.get_xlim()) / 16, np.ptp(ax.get_ylim()) / 7])
    steps = np.nan_to_num(np.diff(path, axis=0)) / spans
    steps /= np.maximum(np.hypot(*steps.T), 1e-12)[:, None]
    bends = np.vstack([[0, 0], steps]) - np.vstack([steps, [0, 0]])
    offsets = 22 * bends / np.maximum(np.hypot(*bends.T), 1e-12)[:, None]
    box = {"facecolor": "white", "edgecolor": colour, "boxstyle": "round,pad=0.18"}
    drawn = {tuple(text.xy) for text in ax.texts if isinstance(text, Annotation)}
    for label, point, offset in zip(labels, path, offsets, strict=True):
        if tuple(point) in drawn:
            continue
        ax.annotate(
            label,
            point,
            offset,
            textcoords="offset points",
            ha="center",
            va="center",
            color=INK,
            size=12,
            bbox=box,
        )


def _along(axis: SweptAxis, cells: list[CellResult]) -> list[CellResult]:
    return sorted(cells, key=lambda cell: in_order(axis).index(cell["settings"][axis["name"]]))


def _arrays(intervals: Sequence[Interval | None]) -> Floats:
    """The means, the lows and the highs, with NaN for what is missing."""
    known = [interval or NOTHING for interval in intervals]
    return np.array([[each["mean"], each["low"], each["high"]] for each in known], float).T
