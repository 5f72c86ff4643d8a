"""A sweep's figures: curves along its first axis, maps over its first two, and the trade-off."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from feedsim.arrays import Floats
from feedsim.measures import MetricSpec
from feedsim.report import charts
from feedsim.report.blocks import Picture
from feedsim.report.charts import Curve, Look
from feedsim.report.colours import FAINT, colours, policy_colours
from feedsim.report.style import Slide, label_ticks, slide, styled, unit_of, wrap
from feedsim.report.wording import MISSING, compact, number, value_text
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import TradeOffSettings
from feedsim.statistics import NO_INTERVAL
from feedsim.studies.sweep.analysis import SweepView, in_order, span
from feedsim.studies.sweep.result import CellResult, SweptAxis, is_numeric

_MOST_SLICES = 4
_MOST_PANELS = 6
_MARKERS = "osD^vP"
_CROSSOVER_FILL = "#ebebeb"


def pictures(
    view: SweepView, scenario: Scenario, metrics: Sequence[MetricSpec]
) -> Iterator[Picture]:
    """Yield every figure that suits the sweep's grid, the main one first."""
    if not metrics:
        return
    palette = colours(view.policies, policy_colours(scenario))
    if scenario.sweep and scenario.sweep.trade_off and any(c["trade_off"] for c in view.cells):
        figure = trade_off(view, scenario.sweep.trade_off)
        yield Picture("trade_off", figure, "The short-term cost against the long-term gain")

    if len(slices := _slices(view, view.axes[:1])) <= _MOST_SLICES:
        along = f"along {view.axes[0]['name']}"
        if view.has_lifts:
            figure = curves(view, slices, [view.metric], palette, lifts=True)
            yield Picture("lift", figure, f"Each policy's change from the baseline, {along}")
        yield Picture("curves", curves(view, slices, metrics, palette), f"Each policy {along}")
    if sum(len(axis["values"]) > 1 for axis in view.axes) < 2:
        return
    slices = _slices(view, view.axes[:2])
    for place, (label, cells) in enumerate(list(slices.items())[:_MOST_SLICES], 1):
        over, suffix = f"over {view.axes[0]['name']} and {view.axes[1]['name']}", ""
        if len(slices) > 1:
            over, suffix = f"{over} (slice {place} of {len(slices)}: {label})", f"_{place}"
        grid = [_sorted(row, view.axes[0]) for row in _rows(cells, view.axes[1])]
        figure = heat_map(view, label, grid)
        yield Picture(f"heat_map{suffix}", figure, f"{view.metric.label} {over}")
        if any(cell["rivals"][1:] for cell in cells):
            figure = winner_map(view, label, grid, palette)
            yield Picture(f"winners{suffix}", figure, f"The winning policy {over}")


@styled()
def curves(
    view: SweepView,
    slices: Mapping[str, list[CellResult]],
    metrics: Sequence[MetricSpec],
    palette: Mapping[str, str],
    lifts: bool = False,
) -> Slide:
    """Draw each policy along the first axis, in a panel for each metric and slice.

    With `lifts`, draw the objective's changes from the baseline in place of its levels.
    """
    name, one_slice = view.axes[0]["name"], len(slices) == 1
    what = f"Change from {view.summary['baseline']}, paired" if lifts else "Means"
    notes = [view.over_seeds(what), *(slices if one_slice else ())]
    figure = slide(view.summary["title"], _sentences(notes))
    metrics = metrics[: 3 if one_slice else 2]
    across = len(metrics) if one_slice else len(slices)
    if one_slice:
        grid = figure.subplots(1, across, squeeze=False).T
    else:
        grid = figure.subplots(len(metrics), across, squeeze=False, sharex=True, sharey=lifts)
    entries: dict[str, Look | str] = {}
    for row, metric in zip(grid, metrics, strict=True):
        for axes, (label, cells) in zip(row, slices.items(), strict=True):
            entries |= _draw_policies(axes, view, cells, metric, palette, lifts)
            if one_slice:
                axes.set_title(wrap(metric.label, 84 // across))
            elif metric is metrics[0]:
                axes.set_title(wrap(label, 84 // across), size=16 if across < 3 else 13)
        unit = "change in per cent" if lifts else unit_of(metric.name, metric.unit)
        row[0].set_ylabel(unit if one_slice else f"{wrap(metric.label, 24, 2)}\n({unit})")
    for axes in grid.flat[-across:]:
        axes.set_xlabel(wrap(name if len(name) <= 90 // across else view.short[name], 90 // across))
    charts.legend(figure, entries)
    return figure


def _draw_policies(
    axes: Axes,
    view: SweepView,
    cells: list[CellResult],
    metric: MetricSpec,
    palette: Mapping[str, str],
    lifts: bool,
) -> dict[str, Look | str]:
    """Draw one panel of `curves`, and return the entries that it needs in the legend."""
    axis = view.axes[0]
    settings, cells = in_order(axis), _sorted(cells, axis)
    # No line joins named values, or claims to know what lies between just two.
    joined = is_numeric(axis) and len(settings) > 2
    x = np.array(settings if joined else range(len(settings)), float)
    line, size = ("-", 6 if len(x) < 25 else 0) if joined else ("", 9)
    entries: dict[str, Look | str] = {}
    series = []
    for place, name in enumerate(view.policies):
        if lifts and name == view.summary["baseline"]:
            entries[name] = look = Look(palette[name], width=1.5)
            charts.guide(axes, look, y=0)
            continue
        values = charts.arrays(
            view.lift(cell, name) if lifts else view.level(cell, name, metric) for cell in cells
        )
        if metric.unit == "share" and not lifts:
            values = charts.possible(values, metric.unit)
        entries[name] = look = Look(palette[name], line, _MARKERS[place % len(_MARKERS)], size)
        series.append(Curve(x, values, look))
    label_ticks(axes.yaxis, "share" if lifts else metric.unit)
    if joined:
        charts.curves(axes, series, fit_bands=True)
        if x[0] > 0 and x[-1] / x[0] >= 20 and np.median(x) < x[-1] / 3:
            axes.set_xscale("log")
        label_ticks(axes.xaxis)
        if axes.get_xscale() == "log" and len(x) <= 6:
            axes.set_xticks(x, [compact(value) for value in x])
    else:
        charts.error_bars(axes, series, spread=0.5)
        width = max(int(axes.get_position().width * 100) // len(x), 6)
        charts.name_columns(axes, [wrap(value_text(value), width) for value in settings])
    for limit in view.goal.limits:
        if limit.metric == metric.name and not (lifts or limit.relative):
            entries["limit"] = charts.THRESHOLD
            charts.guide(axes, charts.THRESHOLD, y=limit.bound)
    for crossover in view.summary["flips"]:
        in_slice = crossover["where"].items() <= cells[0]["settings"].items()
        is_here = in_slice and crossover["axis"] == axis["name"] and metric is view.metric
        if is_here and joined and crossover["clear"]:
            entries["the winner changes"] = _CROSSOVER_FILL
            charts.shade(axes, crossover["between"][0], crossover["between"][1], _CROSSOVER_FILL)
    return entries


@styled()
def trade_off(view: SweepView, spans: TradeOffSettings) -> Slide:
    """Draw each cell's early cost against its late gain, joined along the first axis."""
    axis = view.axes[0]
    figure = slide(
        "What it costs now, and what it gains later",
        f"Clicks against {view.summary['baseline']}, paired by seed, with 95% intervals. "
        f"Each point is labelled with its {view.short[axis['name']]}.",
    )
    names = list({name: None for cell in view.cells for name in cell["trade_off"]})
    lines = {}
    for label, cells in _slices(view, [axis]).items():
        for name in names:
            text = name if not label else f"{label}, {name}" if len(names) > 1 else label
            lines[text] = [cell["trade_off"].get(name) for cell in _sorted(cells, axis)]
    axes, paths, looks = figure.subplots(), [], {}
    for place, (label, colour) in enumerate(colours(lines).items()):
        marker = _MARKERS[place % len(_MARKERS)]
        looks[label] = Look(colour, "-" if is_numeric(axis) else "", marker, 8)
        costs = -charts.arrays(
            point["short_term"] if point else NO_INTERVAL for point in lines[label]
        )
        gains = charts.arrays(
            point["long_term"] if point else NO_INTERVAL for point in lines[label]
        )
        paths.append((costs, gains, looks[label]))
    charts.labelled_paths(axes, paths, [wrap(value_text(value), 20, 1) for value in in_order(axis)])
    charts.guide(axes, charts.ZERO, x=0, y=0)
    axes.set_xlabel(f"Short-term cost: clicks lost in the {span(spans.short_term_days, 'first')}")
    axes.set_ylabel(f"Long-term gain: clicks won in the {span(spans.long_term_days, 'last')}")
    label_ticks(axes.xaxis, "share")
    label_ticks(axes.yaxis, "share")
    charts.legend(figure, dict(list(looks.items())[:12]))
    return figure


@styled()
def heat_map(view: SweepView, label: str, grid: list[list[CellResult]]) -> Slide:
    """Draw a map of the baseline's level, and one of each other policy's change from it."""
    metric, baseline = view.metric, view.summary["baseline"]
    names = sorted(view.policies, key=lambda name: name != baseline)[:_MOST_PANELS]
    notes = [label, f"{metric.label} in each cell"]
    if view.has_lifts:
        notes.append(f"Blue is better than {baseline}; a change in brackets is within noise")
    if len(view.policies) > _MOST_PANELS:
        notes.append(f"The first {_MOST_PANELS} policies")
    figure = slide(view.summary["title"], _sentences(notes))
    is_change = {name: view.has_lifts and name != baseline for name in names}

    def mean(cell: CellResult, name: str) -> float | None:
        estimate = view.lift(cell, name) if is_change[name] else view.level(cell, name, metric)
        return estimate["mean"]

    def text(cell: CellResult, name: str) -> str:
        if (value := mean(cell, name)) is None or not is_change[name]:
            return number(value, metric.unit)
        return f"{value:+.1%}" if view.signs(cell).get(name) else f"({value:+.1%})"

    means = {n: np.array([[mean(cell, n) for cell in row] for row in grid], float) for n in names}
    # Few rows and many columns read best in panels that lie one above the other.
    stacked = len(names) <= 3 and len(grid) * len(names) <= len(grid[0]) + 2
    across = 1 if stacked else len(names) if len(names) <= 3 else math.ceil(len(names) / 2)
    down, columns = math.ceil(len(names) / across), len(grid[0]) * across
    for place, name in enumerate(names):
        axes, changes = figure.add_subplot(down, across, place + 1), is_change[name]
        alike = np.array([means[other] for other in names if is_change[other] == changes])
        scale = charts.heat_scale(alike, changes, view.goal.higher_is_better)
        if columns <= 14 and len(grid) * down <= 16:
            texts = [[text(cell, name) for cell in row] for row in grid]
            charts.heat_map(axes, means[name], scale, texts, 14 if columns <= 9 else 10)
        else:
            charts.heat_map(axes, means[name], scale)
            bar = figure.colorbar(scale, ax=axes).ax
            label_ticks(bar.yaxis, "share" if changes else metric.unit)
            if not changes and np.unique(known := alike[~np.isnan(alike)]).size > 1:
                bar.set_ylim(known.min(), known.max())  # The scale itself has wide margins.
        title = f"{name} against {baseline}" if changes and across < 3 else name
        axes.set_title(wrap(title, 80 // across, 1))
        _label_map(axes, view, across, x=place >= len(names) - across, y=place % across == 0)
    return figure


@styled()
def winner_map(
    view: SweepView, label: str, grid: list[list[CellResult]], palette: Mapping[str, str]
) -> Slide:
    """Draw each cell in the colour of the policy that leads it."""
    notes = _sentences([label, "A pale cell is a lead within noise"])
    figure = slide(f"Which policy wins, by {view.metric.name}", notes)

    def fill(leaders: list[str]) -> Floats:
        return charts.tint(palette[leaders[0]] if leaders else FAINT, 0.3 if leaders[1:] else 1)

    def text(cell: CellResult) -> str:
        if not cell["leaders"]:
            return "failed" if cell["error"] else MISSING
        return wrap(" = ".join(cell["leaders"]), 96 // len(grid[0]), 3 if len(grid) <= 5 else 1)

    axes, has_room = figure.subplots(), len(grid) <= 12 and len(grid[0]) <= 10
    fills = np.array([[fill(cell["leaders"]) for cell in row] for row in grid])
    charts.cell_map(axes, fills, [list(map(text, row)) for row in grid] if has_room else ())
    _label_map(axes, view)
    if winners := [name for row in grid for cell in row for name in cell["leaders"][:1]]:
        charts.legend(figure, {name: palette[name] for name in winners})
    return figure


def _label_map(
    axes: Axes, view: SweepView, across: int = 1, x: bool = True, y: bool = True
) -> None:
    """Label a map with the sweep's first two axes. `x` and `y` say which sides show labels."""
    columns, rows = ([value_text(value) for value in in_order(axis)] for axis in view.axes[:2])
    charts.name_cells(axes, columns, rows, across)
    axes.tick_params(labelbottom=x, labelleft=y)
    axes.set_xlabel(wrap(view.axes[0]["name"], 36) if x else "")
    axes.set_ylabel(wrap(view.short[view.axes[1]["name"]], 36) if y else "")


def _slices(view: SweepView, along: list[SweptAxis]) -> dict[str, list[CellResult]]:
    """Return `view.slices`, but leave bundles out of the labels if there is no other choice."""
    lone_bundles = [axis for axis in view.axes if axis["bundles"] and len(axis["values"]) == 1]
    return view.slices([*along, *lone_bundles])


def _sorted(cells: list[CellResult], axis: SweptAxis) -> list[CellResult]:
    return sorted(cells, key=lambda cell: in_order(axis).index(cell["settings"][axis["name"]]))


def _rows(cells: list[CellResult], axis: SweptAxis) -> list[list[CellResult]]:
    """Return the cells in a list for each of an axis's values."""
    values = [value_text(value) for value in in_order(axis)]
    return [[c for c in cells if value_text(c["settings"][axis["name"]]) == v] for v in values]


def _sentences(notes: Sequence[str]) -> str:
    return ". ".join(filter(None, notes))
