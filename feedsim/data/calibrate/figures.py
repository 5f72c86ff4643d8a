"""The figure of a calibration: real data against the fitted world, and the baseline's checks."""

import math

from matplotlib.axes import Axes

from feedsim.api.charts import Slide, charts, label_ticks, slide, styled, wrap
from feedsim.api.reports import BLUE, INK, ORANGE, compact
from feedsim.api.simulation import STATISTICS
from feedsim.data.calibrate.report import headline
from feedsim.data.calibrate.result import Calibration, Check, Panel

_REAL = charts.Look(INK, "", "o", 5, on_top=True)
_FITTED = charts.Look(BLUE)
_LATENT = charts.Look(ORANGE, "--", width=1.8)
_ALLOWED_FILL = "#d1e6f1"
_CHECKS_ACROSS = 7
_CHECKS_HEIGHT = 0.75
"""The height of a row of checks, as a share of a row of panels."""


@styled()
def draw_calibration(calibration: Calibration) -> Slide:
    """Draw a panel for each aspect of the data, above a row of the baseline's checks."""
    findings = calibration.findings
    panels, checks = findings.panels, calibration.baseline.checks
    notes = (
        f"{calibration.impressions:,} impressions and {calibration.clicks:,} clicks on "
        f"{calibration.items:,} items."
    )
    if findings.fitted("items.ctr.mean") is None:
        notes += " The log cannot show true CTRs: the scenario assumes them."
    elif findings.fitted("items.ctr.spread") is None:
        notes += " Too sparse to fit the spread of CTRs."
    rows = min(math.ceil(len(panels) / 2), 2)
    check_rows = math.ceil(len(checks) / _CHECKS_ACROSS)
    heights = [1.0] * rows + ([_CHECKS_HEIGHT * check_rows] if checks else [])
    title = f"{calibration.source} against the fitted world"
    figure = slide(title, notes, 1.4 + 3 * sum(heights), lead=headline(calibration))
    grid = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    entries: dict[str, charts.Look | str] = {"Your data": _REAL, "The fitted world": _FITTED}
    if panels:
        places = grid[:rows].subgridspec(rows, math.ceil(len(panels) / rows))
        for index, panel in enumerate(panels):
            _draw_panel(figure.add_subplot(places[index]), panel)
    if any(panel.latent is not None for panel in panels):
        entries["Its true CTRs, free of noise"] = _LATENT
    if checks:
        places = grid[rows].subgridspec(check_rows, max(math.ceil(len(checks) / check_rows), 6))
        for index, (name, check) in enumerate(checks.items()):
            _draw_check(figure.add_subplot(places[index]), name, check)
        entries["Allowed for the baseline"] = _ALLOWED_FILL
    charts.legend(figure, entries)
    return figure


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for values, look in (panel.real, _REAL), (panel.fitted, _FITTED), (panel.latent, _LATENT):
        if values is not None:
            charts.points(axes, panel.x, values, look)
    axes.lines[0].set_clip_on(False)  # A real value of 0 lies on the edge.
    axes.set_title(panel.title)
    axes.set_xlabel(panel.x_label, size=13)
    axes.set_ylabel(panel.y_label, size=13)
    if panel.logarithmic:
        axes.set(xscale="log", yscale="log")
    else:
        axes.set_ylim(0, 1.1 * axes.dataLim.ymax)
    label_ticks(axes.xaxis, whole=bool((panel.x.round(6) % 1 == 0).all()))
    label_ticks(axes.yaxis)


def _draw_check(axes: Axes, name: str, check: Check) -> None:
    label, unit, *_ = STATISTICS[name]
    charts.points(axes, 0, check.log, _REAL)
    axes.lines[0].set_clip_on(False)
    charts.guide(axes, _FITTED, y=check.simulated)
    axes.axhspan(check.low, check.high, color=_ALLOWED_FILL, linewidth=0, zorder=0)
    axes.set(xticks=[], ylim=(0, 1.1 * max(check.high, check.log) or 1))
    axes.set_title(wrap(label, 13), size=12)
    if check.matches:
        axes.set_xlabel("Matches", size=13)
    else:
        axes.set_xlabel("No match", size=13, color=ORANGE, weight="bold")
    label_ticks(axes.yaxis, unit, gaps=3)
    if unit == "days":
        axes.yaxis.set_major_formatter(lambda value, _: f"{compact(value)} d")
