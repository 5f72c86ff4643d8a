"""The real data against the fitted world, with a row for the baseline's check."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from feedsim.api.charts import SIZE, label_ticks, legend, slide, styled, wrap
from feedsim.api.reports import BLUE, INK, ORANGE, compact
from feedsim.data.calibrate import verdict
from feedsim.data.calibrate.footprint import STATISTICS
from feedsim.data.calibrate.result import Calibration, Check, Panel

REAL: dict[str, Any] = {
    "color": INK,
    "marker": "o",
    "markersize": 5,
    "linestyle": "none",
    "zorder": 3,
}
FITTED: dict[str, Any] = {"color": BLUE}
LATENT: dict[str, Any] = {"color": ORANGE, "linestyle": "--", "linewidth": 1.8}
ALLOWED: dict[str, Any] = {"color": BLUE, "alpha": 0.18, "linewidth": 0}
CHECK_HEIGHT = 0.75


@styled()
def draw_calibration(calibration: Calibration) -> Figure:
    panels = calibration.findings.panels
    found, caveat = calibration.findings, ""
    if found.fitted("items.ctr.mean") is None:
        caveat = " The log cannot show true CTRs: the scenario assumes them."
    elif found.fitted("items.ctr.spread") is None:
        caveat = " Too sparse to fit the spread of CTRs."
    baseline = calibration.baseline
    checks = baseline.checks if baseline else {}
    rows = min(-(-len(panels) // 2), 2)
    heights = [1.0] * rows + [CHECK_HEIGHT] * bool(checks)
    figure = slide(
        f"{calibration.source} against the fitted world",
        f"{calibration.impressions:,} impressions and {calibration.clicks:,} clicks on "
        f"{calibration.items:,} items.{caveat}",
        (SIZE[0], SIZE[1] + 2.4 * bool(checks)) if rows == 2 else SIZE,
        lead=verdict.headline(baseline, calibration.baseline_name) if baseline else "",
    )
    grid = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    if panels:
        places = grid[:rows].subgridspec(rows, -(-len(panels) // rows))
        for index, panel in enumerate(panels):
            _draw(figure.add_subplot(places[index]), panel)
    if checks:
        places = grid[rows].subgridspec(1, len(STATISTICS))
        for index, (name, check) in enumerate(checks.items()):
            _draw_check(figure.add_subplot(places[index]), name, check)
    entries = {"Your data": REAL, "The fitted world": FITTED}
    if any(panel.latent is not None for panel in panels):
        entries["Its true CTRs, free of noise"] = LATENT
    keys: dict[str, Artist] = {label: Line2D([], [], **look) for label, look in entries.items()}
    legend(figure, keys | ({"Allowed for the baseline": Patch(**ALLOWED)} if checks else {}))
    return figure


def _draw_check(axes: Axes, name: str, check: Check) -> None:
    label, unit, *_ = STATISTICS[name]
    axes.axhspan(check.low, check.high, **ALLOWED)
    axes.axhline(check.simulated, **FITTED)
    axes.plot([0], [check.log], **REAL, clip_on=False)
    axes.set(xticks=[], ylim=(0, 1.1 * max(check.high, check.log) or 1))
    axes.set_title(wrap(label, 16), size=12)
    if check.matches:
        axes.set_xlabel("Matches", size=13)
    else:
        axes.set_xlabel("No match", size=13, color=ORANGE, weight="bold")
    label_ticks(axes.yaxis, unit)
    if unit == "days":
        axes.yaxis.set_major_formatter(lambda value, _: f"{compact(value)} d")
    axes.yaxis.set_major_locator(MaxNLocator(3))


def _draw(axes: Axes, panel: Panel) -> None:
    axes.plot(panel.x, panel.real, **REAL, clip_on=False)
    axes.plot(panel.x, panel.fitted, **FITTED)
    if panel.latent is not None:
        axes.plot(panel.x, panel.latent, **LATENT)
    axes.set_title(panel.title)
    axes.set_xlabel(panel.x_label, size=13)
    axes.set_ylabel(panel.y_label, size=13)
    if panel.logarithmic:
        axes.set(xscale="log", yscale="log")
    else:
        axes.set_ylim(0, 1.1 * axes.dataLim.ymax)
    label_ticks(axes.xaxis)
    label_ticks(axes.yaxis)
    if not panel.logarithmic and (panel.x.round(6) % 1 == 0).all():
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
