"""The figure of offline evaluation: each log's cost, and the errors of its estimates."""

import numpy as np

from feedsim.report import charts, wording
from feedsim.report.charts import Entry, Look
from feedsim.report.colours import BLUE, GREEN, MUTED, ORANGE, PINK, RED, SKY
from feedsim.report.style import Slide, label_ticks, slide, styled, wrap
from feedsim.results.result import Result
from feedsim.statistics import NO_INTERVAL
from feedsim.studies.offline import report
from feedsim.studies.offline.shadow import METHODS, WHOLE_LOG_METHODS

_LOOKS = {
    method: Look(colour, "", marker, 6.5, opacity=0.75)
    for method, colour, marker in zip(
        METHODS, (RED, ORANGE, BLUE, SKY, PINK, GREEN), "sDo^Pv", strict=True
    )
}
_SPAN = 0.76
"""The share of the height of one log's row that its methods divide among them."""


@styled()
def figure(results: Result) -> Slide:
    """Draw a row for each log: its cost, then each seed's errors in a panel for each target."""
    notes = "Each mark is one seed's estimate from one log. The nearer the black line, the better."
    sheet = slide(wording.title(results.scenario), notes, lead=report.verdict(results)[0])
    targets, logs = report.targets(results), report.logs(results)
    looks = {method: _LOOKS[method] for method in report.methods(results)}
    widths = [2] + [3] * len(targets)
    costs, *panels = sheet.subplots(1, len(widths), sharey=True, width_ratios=widths)
    means = [log["direct_cost"]["mean"] for log in logs.values()]
    charts.bars(
        costs, [Entry(NO_INTERVAL | {"mean": m}, MUTED, wording.number(m, "share")) for m in means]
    )
    costs.set(title="Direct cost", xlabel="Share of clicks lost")
    for axes, target in zip(panels, targets, strict=True):
        if axes is not panels[0]:
            axes.sharex(panels[0])
        for row, log in enumerate(logs.values()):
            measured = log["targets"][target]
            truths = np.array([truth or None for truth in measured["truth"]["values"]], float)
            for place, (method, look) in enumerate(looks.items()):
                errors = np.array(measured["estimates"][method]["values"], float) / truths - 1
                height = row + _SPAN * ((place + 0.5) / len(looks) - 0.5)
                charts.points(axes, errors, [height] * len(errors), look)
        charts.guide(axes, charts.BENCHMARK, x=0)
        axes.set_title(wrap(f"Target: {target}", 60 // len(targets), 2))
        axes.set_xlabel("Error, as a share of the truth")
        label_ticks(axes.xaxis, "share", gaps=4)
    for axes in costs, *panels:
        charts.name_rows(axes, list(logs), width=16)
        axes.set_yticks(np.arange(len(logs) - 1) + 0.5, minor=True)
        axes.grid(False)
        axes.grid(True, "minor", axis="y")
    entries = {}
    for method, look in looks.items():
        source = "own log" if method in WHOLE_LOG_METHODS else "random slice"
        entries[f"{report.LABELS[method]} ({source})"] = look._replace(size=9, opacity=1)
    charts.legend(sheet, entries)
    return sheet
