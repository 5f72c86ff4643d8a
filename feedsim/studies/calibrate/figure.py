"""The real data against the fitted world, one panel for each aspect that the log shows."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from feedsim.report.colours import BLUE, INK, ORANGE
from feedsim.report.style import label_ticks, legend, slide, styled
from feedsim.studies.calibrate.result import Calibration, Panel

REAL: dict[str, Any] = {
    "color": INK,
    "marker": "o",
    "markersize": 5,
    "linestyle": "none",
    "zorder": 3,
}
FITTED: dict[str, Any] = {"color": BLUE}
LATENT: dict[str, Any] = {"color": ORANGE, "linestyle": "--", "linewidth": 1.8}


@styled()
def draw_calibration(calibration: Calibration) -> Figure:
    panels = calibration.findings.panels
    found, caveat = calibration.findings, ""
    if found.fitted("items.ctr.mean") is None:
        caveat = " The log cannot show true CTRs: the scenario assumes them."
    elif found.fitted("items.ctr.spread") is None:
        caveat = " Too sparse to fit the spread of CTRs."
    figure = slide(
        f"{calibration.source} against the fitted world",
        f"{calibration.impressions:,} impressions and {calibration.clicks:,} clicks on "
        f"{calibration.items:,} items.{caveat}",
    )
    rows = 1 if len(panels) <= 2 else 2
    columns = -(-len(panels) // rows)
    for index, panel in enumerate(panels, 1):
        _draw(figure.add_subplot(rows, columns, index), panel)
    entries = {"Your data": REAL, "The fitted world": FITTED}
    if any(panel.latent is not None for panel in panels):
        entries["Its true CTRs, free of noise"] = LATENT
    legend(figure, {label: Line2D([], [], **look) for label, look in entries.items()})
    return figure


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
