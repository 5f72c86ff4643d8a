"""Which policies a comparison's figures show, how they look, and figures with a row for each."""

import math
from collections.abc import Iterable, Mapping, Sequence

from matplotlib.axes import Axes

from feedsim.measures import MetricSpec
from feedsim.report import charts, wording
from feedsim.report.charts import Entry, Look
from feedsim.report.colours import MUTED, PALETTE, policy_colours
from feedsim.report.style import Slide, label_differences, panels, slide, styled, wrap
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, clear_signs, differences, interval, series
from feedsim.studies.compare.daily import Band, rescue_series
from feedsim.studies.compare.result import Results

MOST_ACROSS = 4
_MOST_LINES = len(PALETTE) + 1
_MOST_ROWS = 40
_AS_WRITTEN = ""
"""The key of the row for a tuned baseline as it was written. No policy can have this name."""


def drawn(results: Results, most: int = _MOST_LINES) -> list[str]:
    """Return the policies to draw, in order: the baseline, the choice and the most clicked."""
    kept, names = (results.scenario.baseline_name, _choice(results)), _drawable(results.scenario)
    ranked = sorted(
        names, key=lambda name: (name not in kept, -(results.mean(name, "clicks") or 0))
    )
    return [name for name in names if name in ranked[:most]]


def left_out(results: Results, names: Sequence[str]) -> str:
    """Return a sentence for the subtitle if `drawn` dropped any policies for want of room."""
    count = len(_drawable(results.scenario)) - len(names)
    return f" The {count} other policies, with fewer clicks, are left out." if count else ""


def bands_note(scenario: Scenario, looks: Mapping[str, Look]) -> str:
    if scenario.seeds == 1:
        return "One seed, so no intervals."
    return f"Means of {scenario.seeds:,} seeds, {charts.bands_note(looks)}."


def line_looks(results: Results, names: Iterable[str]) -> dict[str, Look]:
    """Return each policy's line. A reference is dashed."""
    scenario, colours = results.scenario, policy_colours(results.scenario)
    shown = {name: colours[name] for name in names}
    looks = charts.line_looks(shown, scenario.baseline_name, _choice(results))
    return {
        n: look if n in scenario.rivals else look._replace(line="--") for n, look in looks.items()
    }


def legend_entries(results: Results, looks: Mapping[str, Look]) -> dict[str, Look]:
    return {_label(results, name, len(looks) > 1): look for name, look in looks.items()}


def _choice(results: Results) -> str | None:
    """Return the recommended policy, or else the change that the verdict speaks of."""
    return results.decision["recommended"] or results.decision["candidate"]


def _label(results: Results, name: str, reveal: bool) -> str:
    is_chosen = reveal and name == results.decision["recommended"]
    return wording.with_start(results.scenario, name) + (charts.RECOMMENDED if is_chosen else "")


@styled()
def forest(results: Results, metrics: Sequence[MetricSpec], title: str, lead: str) -> Slide:
    """Draw each policy's difference from the baseline, paired by seed, in a panel per metric."""
    scenario, baseline = results.scenario, results.scenario.baseline_name
    notes = f"Differences from {baseline}, labelled with each policy's own value. "
    notes += wording.scope(scenario)
    if scenario.seeds > 1:
        notes += " Bars are paired 95% intervals; a hollow dot is within noise."
    figure, grid, colours = _rows_slide(results, metrics, title, lead, notes)
    for axes, metric in zip(grid, metrics, strict=True):
        clear, entries = results.signs(metric.name), []
        for name, colour in colours.items():
            estimate = _estimate(results, name, metric.name)
            gap = estimate["vs_baseline"]
            if name == _AS_WRITTEN:  # As in the decision on retuning, it is tested alone.
                clear |= clear_signs({name: gap}, scenario.seeds)
            hollow = name != baseline and scenario.seeds > 1 and not clear[name]
            entries.append(
                Entry(gap, colour, wording.number(estimate["mean"], metric.unit), hollow)
            )
        charts.intervals(axes, entries)
        charts.guide(axes, charts.ZERO, x=0)
        axes.margins(x=0.16)
        label_differences(axes, metric.name, metric.unit, gaps=3)
    return figure


@styled()
def bars(
    results: Results, metrics: Sequence[MetricSpec], title: str, lead: str, *, reveal: bool = True
) -> Slide:
    """Draw each policy's values. Without `reveal`, all but the baseline's are question marks."""
    scenario = results.scenario
    notes = wording.scope(scenario)
    if scenario.seeds > 1:
        notes += " Lines are 95% intervals."
    if any(metric.name in ("good_items_killed", "poor_items_promoted") for metric in metrics):
        notes += " Good is the top fifth by true CTR, and poor the bottom half."
    figure, grid, colours = _rows_slide(results, metrics, title, lead, notes, reveal)
    for axes, metric in zip(grid, metrics, strict=True):
        values = charts.arrays(_estimate(results, name, metric.name) for name in colours)
        levels, entries = Band(*charts.possible(values, metric.unit)), []
        for row, (name, colour) in enumerate(colours.items()):
            level, hidden = levels.at(row), not reveal and name != scenario.baseline_name
            entries.append(
                Entry(level, colour, wording.number(level["mean"], metric.unit), hidden=hidden)
            )
        charts.bars(axes, entries)
    return figure


def _rows_slide(
    results: Results,
    metrics: Sequence[MetricSpec],
    title: str,
    lead: str,
    notes: str,
    reveal: bool = True,
) -> tuple[Slide, list[Axes], dict[str, str]]:
    """Return a slide, its empty panel for each metric, and each row's colour by policy."""
    scenario, names = results.scenario, drawn(results, _MOST_ROWS)
    palette = policy_colours(scenario)
    colours = {name: palette[name] for name in names}
    labels = [_label(results, name, reveal and len(names) > 1) for name in names]
    if _baseline_as_written(results):
        colours[_AS_WRITTEN] = MUTED
        labels.append(f"{scenario.baseline_name} as\u00a0written")
    down = math.ceil(len(metrics) / MOST_ACROSS)
    height = 1.6 + down * (1.2 + 0.45 * len(labels))
    figure = slide(title, notes + left_out(results, names), height, lead=lead)
    grid = panels(figure, len(metrics), MOST_ACROSS, sharey=True)
    for axes, metric in zip(grid, metrics, strict=True):
        charts.name_rows(axes, labels)
        axes.set_title(wrap(metric.label, max(60 * down // len(metrics), 15)), weight="bold")
    return figure, grid, colours


def _estimate(results: Results, name: str, metric: str) -> Estimate:
    if name != _AS_WRITTEN:
        return results.estimate(name, metric)
    tuned = results.estimate(results.scenario.baseline_name, metric)["values"]
    values = _baseline_as_written(results).get(metric, [None] * len(tuned))
    return Estimate(**series(values), vs_baseline=interval(differences(values, tuned)))


def _baseline_as_written(results: Results) -> Mapping[str, Sequence[float | None]]:
    """Return the baseline's untuned values by metric and seed, if a tuning changed it."""
    return results.summary.get("tuning", {}).get("baseline_as_written") or {}


def _drawable(scenario: Scenario) -> list[str]:
    """Return the policies, except for the later rescues that only the waiting figure shows."""
    repeats = set(rescue_series(scenario)[1:]) - set(scenario.rivals)
    return [name for name in scenario.policies if name not in repeats]
