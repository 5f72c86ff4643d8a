"""A sweep's figures: curves along its first axis, maps over its first two, and the trade-off."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from feedsim.arrays import Floats
from feedsim.measures import MetricSpec
from feedsim.report import charts
from feedsim.report.blocks import Picture
from feedsim.report.charts import Curve, Look
from feedsim.report.colours import FAINT, colours, policy_colours
from feedsim.report.labels import setting_label
from feedsim.report.style import Slide, label_ticks, slide, styled, unit_of, wrap
from feedsim.report.wording import (
    MISSING,
    abridged,
    capitalised,
    compact,
    in_a_sentence,
    number,
    value_text,
)
from feedsim.scenario.study_tables import TradeOffSettings
from feedsim.statistics import NO_INTERVAL
from feedsim.studies.sweep.analysis import SweepView, in_order, other_settings, span
from feedsim.studies.sweep.rescue import find_rescues
from feedsim.studies.sweep.result import CellResult, SweptAxis, is_numeric

_MOST_SLICES = 4
_MOST_PANELS = 6
_CROSSOVER_FILL, _TOO_LATE_FILL = "#ebebeb", "#fbeceb"


def pictures(view: SweepView, metrics: Sequence[MetricSpec], lead: str) -> Iterator[Picture]:
    """Yield every figure that suits the sweep's grid. The main one is first, and has the `lead`."""
    if not metrics:
        return
    scenario = view.scenario
    palette = colours(view.policies, policy_colours(scenario))
    if len(slices := _slices(view, view.axes[:1])) <= _MOST_SLICES:
        along, lead = f"by the {_axis_label(view, 0)}", lead if len(view.worlds) == 1 else ""
        # Against a feed that has died, a change in per cent says less than the level itself.
        if view.has_lifts and not any(find_rescues(view)):
            figure, lead = curves(view, slices, [view.metric], palette, lead, lifts=True), ""
            yield Picture("lift", figure, f"Each policy's change from the baseline, {along}")
        figure = curves(view, slices, metrics, palette, lead)
        yield Picture("curves", figure, f"Each policy, {along}")
    if scenario.sweep and scenario.sweep.trade_off and any(c["trade_off"] for c in view.cells):
        figure = trade_off(view, scenario.sweep.trade_off)
        yield Picture("trade_off", figure, "The short-term cost against the long-term gain")
    if sum(len(axis["values"]) > 1 for axis in view.axes) < 2:
        return
    slices = _slices(view, view.axes[:2])
    for place, (label, cells) in enumerate(list(slices.items())[:_MOST_SLICES], 1):
        over, suffix = f"by the {_axis_label(view, 0)} and the {_axis_label(view, 1)}", ""
        if len(slices) > 1:
            over, suffix = f"{over} (slice {place} of {len(slices)}: {label})", f"_{place}"
        grid = [_sorted(row, view.axes[0]) for row in _rows(cells, view.axes[1])]
        figure = heat_map(view, label, grid)
        yield Picture(f"heat_map{suffix}", figure, f"{view.metric.label}, {over}")
        if any(cell["rivals"][1:] for cell in cells):
            figure = winner_map(view, label, grid, palette)
            yield Picture(f"winners{suffix}", figure, f"The winning policy, {over}")


def _choice(view: SweepView) -> tuple[str | None, bool]:
    """Return the policy that most worlds' verdicts speak of, and whether all recommend it."""
    policies = Counter[str]()
    for where, decision in view.decisions.items():
        name = decision["recommended"] or decision["candidate"] or ""
        if option := view.worlds[where].options.get(name):
            policies[option.policy] += 1
    choice = max(policies, key=policies.__getitem__, default=None)
    return choice, len(policies) == 1 and all(d["recommended"] for d in view.decisions.values())


def _axis_label(view: SweepView, place: int) -> str:
    return setting_label(view.scenario, view.axes[place]["name"])


@styled()
def curves(
    view: SweepView,
    slices: Mapping[str, list[CellResult]],
    metrics: Sequence[MetricSpec],
    palette: Mapping[str, str],
    lead: str = "",
    lifts: bool = False,
) -> Slide:
    """Draw each policy along the first axis, in a panel for each metric and slice.

    With `lifts`, draw the objective's changes from the baseline in place of its levels.
    """
    one_slice, (choice, is_recommended) = len(slices) == 1, _choice(view)
    looks = charts.line_looks(palette, view.summary["baseline"], choice, marked=True)
    what = f"Change from {view.summary['baseline']}, paired" if lifts else "Means"
    notes = [view.over_seeds(what), *(slices if one_slice else ())]
    if _is_joined(view.axes[0]) and not all(look.has_band for look in looks.values()):
        drawn = {n: looks[n] for n in looks if not (lifts and n == view.summary["baseline"])}
        notes[0] = notes[0].replace("with 95% intervals", charts.bands_note(drawn))
    figure = slide(view.summary["title"], _sentences(notes), lead=lead)
    metrics = metrics[: 3 if one_slice else 2]
    across = len(metrics) if one_slice else len(slices)
    if one_slice:
        grid = figure.subplots(1, across, squeeze=False).T
    else:
        grid = figure.subplots(len(metrics), across, squeeze=False, sharex=True, sharey=lifts)
    entries: dict[str, Look | str] = {}
    for row, metric in zip(grid, metrics, strict=True):
        for axes, (label, cells) in zip(row, slices.items(), strict=True):
            entries |= _draw_policies(axes, view, cells, metric, looks, lifts)
            if one_slice:
                axes.set_title(wrap(metric.label, 84 // across))
            elif metric is metrics[0]:
                axes.set_title(
                    wrap(capitalised(label), 84 // across), size=16 if across < 3 else 13
                )
        unit = "change in per cent" if lifts else unit_of(metric.name, metric.unit)
        row[0].set_ylabel(unit if one_slice else f"{wrap(metric.label, 24, 2)}\n({unit})")
    for axes in grid.flat[-across:]:
        axes.set_xlabel(wrap(capitalised(_axis_label(view, 0)), 90 // across))
    if is_recommended and len(view.policies) > 1:
        entries = {n + charts.RECOMMENDED if n == choice else n: entries[n] for n in entries}
    charts.legend(figure, entries)
    return figure


def _draw_policies(
    axes: Axes,
    view: SweepView,
    cells: list[CellResult],
    metric: MetricSpec,
    looks: Mapping[str, Look],
    lifts: bool,
) -> dict[str, Look | str]:
    """Draw one panel of `curves`, and return the entries that it needs in the legend."""
    axis = view.axes[0]
    settings, cells = in_order(axis), _sorted(cells, axis)
    joined = _is_joined(axis)
    x = np.array(settings if joined else range(len(settings)), float)
    entries: dict[str, Look | str] = {}
    series = []
    for name, look in looks.items():
        if lifts and name == view.summary["baseline"]:
            entries[name] = zero = Look(look.colour, width=1.5)
            charts.guide(axes, zero, y=0)
            continue
        values = charts.arrays(
            view.lift(cell, name) if lifts else view.level(cell, name, metric) for cell in cells
        )
        if metric.unit == "share" and not lifts:
            values = charts.possible(values, metric.unit)
        entries[name] = drawn = look if joined else look._replace(line="", size=look.size + 3)
        series.append(Curve(x, values, drawn))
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
    for found in find_rescues(view) if joined else ():
        is_here = found.axis == axis["name"] and found.where.items() <= cells[0]["settings"].items()
        if is_here and found.working and found.too_late:
            entries[f"the last day that works: {found.working[-1]}"] = charts.MOMENT
            charts.guide(axes, charts.MOMENT, x=found.working[-1])
            entries["too late"] = _TOO_LATE_FILL
            charts.shade(axes, found.too_late[0], x[-1], _TOO_LATE_FILL)
    return entries


def _is_joined(axis: SweptAxis) -> bool:
    """Return whether lines run along an axis. None joins names, or fills in between two values."""
    return is_numeric(axis) and len(axis["values"]) > 2


@styled()
def trade_off(view: SweepView, spans: TradeOffSettings) -> Slide:
    """Draw each cell's early cost against its late gain, joined along the first axis."""
    axis = view.axes[0]
    figure = slide(
        "What it costs now, and what it gains later",
        f"Clicks against {view.summary['baseline']}, paired by seed, with 95% intervals. "
        f"Each point is labelled with its {view.labels[axis['name']]}.",
    )
    names = list({name: None for cell in view.cells for name in cell["trade_off"]})
    lines = {}
    for label, cells in _slices(view, [axis]).items():
        for name in names:
            text = name if not label else f"{label}, {name}" if len(names) > 1 else label
            lines[text] = [cell["trade_off"].get(name) for cell in _sorted(cells, axis)]
    axes, paths, looks = figure.subplots(), [], charts.line_looks(colours(lines), marked=True)
    for label, look in looks.items():
        looks[label] = look._replace(line=look.line if is_numeric(axis) else "", size=8)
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
    shown = sorted(view.policies, key=lambda name: name not in (baseline, _choice(view)[0]))
    names = [name for name in view.policies if name in shown[:_MOST_PANELS]]
    names.sort(key=lambda name: name != baseline)
    notes = [label, f"{metric.label} in each cell"]
    if view.has_lifts:
        notes.append(f"Blue is better than {baseline}; a change in brackets is within noise")
    if len(view.policies) > _MOST_PANELS:
        notes.append(f"Left out: {abridged(shown[_MOST_PANELS:], 'and')}")
    figure = slide(view.summary["title"], _sentences(notes))
    is_change = {name: view.has_lifts and name != baseline for name in names}

    def mean(cell: CellResult, name: str) -> float | None:
        estimate = view.lift(cell, name) if is_change[name] else view.level(cell, name, metric)
        return estimate["mean"]

    def text(cell: CellResult, name: str) -> str:
        if (value := mean(cell, name)) is None or not is_change[name]:
            return number(value, metric.unit)
        return f"{value:+z.1%}" if view.signs(cell).get(name) else f"({value:+z.1%})"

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
    figure = slide(f"Which policy wins, by {in_a_sentence(view.metric.label)}", notes)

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
    axes.set_xlabel(
        wrap(capitalised(view.labels[view.axes[0]["name"]]), min(90 // across, 36)) if x else ""
    )
    axes.set_ylabel(wrap(capitalised(view.labels[view.axes[1]["name"]]), 24) if y else "")


def _slices(view: SweepView, along: list[SweptAxis]) -> dict[str, list[CellResult]]:
    """Return `view.slices`, labelled with the plain names of the axes that tell them apart."""
    groups = view.slices(along).values()
    return {view.in_words(other_settings(cells[0], along)): cells for cells in groups}


def _sorted(cells: list[CellResult], axis: SweptAxis) -> list[CellResult]:
    return sorted(cells, key=lambda cell: in_order(axis).index(cell["settings"][axis["name"]]))


def _rows(cells: list[CellResult], axis: SweptAxis) -> list[list[CellResult]]:
    """Return the cells in a list for each of an axis's values."""
    values = [value_text(value) for value in in_order(axis)]
    return [[c for c in cells if value_text(c["settings"][axis["name"]]) == v] for v in values]


def _sentences(notes: Sequence[str]) -> str:
    return ". ".join(filter(None, notes))
