"""What it costs to put a remedy off."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from feedsim.report import wording
from feedsim.report.colours import INK
from feedsim.report.headline import metric_in
from feedsim.report.style import SIZE, Slide, legend, slide, styled
from feedsim.statistics import Interval
from feedsim.studies.compare.charts.over_time import fit_scale
from feedsim.studies.compare.charts.parts import bands_note
from feedsim.studies.compare.charts.rows import draw_bar, name_rows
from feedsim.studies.compare.findings import waiting_cost
from feedsim.studies.compare.rescues import clicks_lost, rescue_series
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.series import band, by_day

_LAST_DAYS = 7


@styled()
def waiting(results: Results) -> Slide:
    """Above, each rescue day by day. Below, its clicks lost: in all, and still at the end."""
    scenario, series = results.scenario, rescue_series(results.scenario)
    days, names = scenario.days or 0, [*series, scenario.baseline_name]
    starts = [scenario.start_day(name) for name in series]
    labels = [*(f"from day {day}" for day in starts), "never"]
    shades = colormaps["viridis"](np.linspace(0.8, 0.2, len(series)))
    colours = [*(to_hex(shade) for shade in shades), INK]
    notes = f"The policy of {series[0]} takes over from {names[-1]}. {bands_note(scenario)}"
    figure = slide("What does waiting cost?", notes, (SIZE[0], 8.4), lead=waiting_cost(results))
    above, below = figure.subplots(2, 2, height_ratios=[3, 2])

    shown = ["active_creators"] * bool(scenario.creators)
    shown += ["daily_active_users"] * bool(scenario.retention) + ["ctr", "clicks"]
    for axes, metric in zip(above, (metric_in(scenario, name) for name in shown), strict=False):
        grids = by_day(results, metric.name)
        bands = [band(grids[name]) for name in names]
        for values, start, colour in zip(bands, [*starts, 0], colours, strict=True):
            own = slice(max(start - 1, 0), None)
            x = np.arange(1, days + 1)[own]
            axes.plot(x, values.mean[own], color=colour)
            axes.fill_between(x, values.low[own], values.high[own], color=colour, alpha=0.12, lw=0)
        fit_scale(axes, metric, bands)
        axes.set(xlim=(0, days), xlabel="Days")
        axes.set_title(metric.label, weight="bold")

    last = min(_LAST_DAYS, days - starts[-1])
    spans = {"Clicks lost in the whole run": 0}
    spans[f"Still lost in the last {wording.counted(last, 'day')}"] = days - last
    for axes, (title, from_day) in zip(below, spans.items(), strict=True):
        _draw_losses(axes, list(clicks_lost(results, names, from_day).values()), colours[1:])
        name_rows(axes, labels[1:])
        axes.set_title(title, weight="bold")
    keys = [Line2D([], [], color=colour, linewidth=3.5) for colour in colours]
    legend(figure, dict(zip(labels, keys, strict=True)))
    return figure


def _draw_losses(axes: Axes, losses: list[Interval], colours: list[str]) -> None:
    ends = [draw_bar(axes, row, lost, "share", colours[row]) for row, lost in enumerate(losses)]
    least = min(0, *(lost["low"] or lost["mean"] or 0 for lost in losses))
    axes.set(xlim=(least, 1.25 * max(ends) or 1), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.grid(False)
