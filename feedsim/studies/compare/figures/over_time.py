"""A comparison's figures over time: daily curves, the growth loop, payback, regret and delay.

Without `reveal`, a figure shows only the baseline, on the scales that all the policies need.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from feedsim.arrays import Floats
from feedsim.measures import MetricSpec
from feedsim.report import charts, wording
from feedsim.report.animation import CAPTION_ROOM, animate
from feedsim.report.charts import Curve, Entry, Look
from feedsim.report.colours import INK, MUTED
from feedsim.report.headline import metric_in, request_noun
from feedsim.report.style import (
    ARROW,
    Slide,
    label_ticks,
    panels,
    slide,
    styled,
    unit_of,
    with_caveat,
    wrap,
)
from feedsim.scenario.scenario import Scenario
from feedsim.studies.compare.daily import (
    Band,
    band,
    by_day,
    by_whole_day,
    click_balances,
    clicks_lost,
    rescue_series,
    running_totals,
)
from feedsim.studies.compare.figures.exposure import draw_machine_shares
from feedsim.studies.compare.figures.policies import (
    bands_note,
    drawn,
    left_out,
    legend_entries,
    line_looks,
)
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.verdict import gist, waiting_cost

_FEWEST_DAYS = 5
_FEWEST_REGRET_POINTS = 6
_MOST_MACHINES = 12
_LAST_DAYS = 7
_SMOOTHED_DAYS = 5
_LOOP_LINKS = {
    "starved_share": "Starved items",
    "active_creators": "Creators",
    "gems_found": "Good items",
    "enjoyment": "Enjoyment",
    "daily_active_users": "Daily users",
    "signups": "Sign-ups",
}
_LOOP_PLACES = (0, 1, 2, 5, 4, 3)
"""The links run clockwise in two rows, which puts the users under the creators they attract."""
_LOOP_CUT = Look(INK, (0, (1, 1.4)), width=2.6)


@styled()
def curves(
    results: Results, metrics: Sequence[MetricSpec], title: str, lead: str, *, reveal: bool = True
) -> Slide:
    """Draw each policy day by day, in a panel per metric."""
    scenario, names = results.scenario, drawn(results)
    looks = line_looks(results, names if reveal else [scenario.baseline_name])
    notes = bands_note(scenario, looks) + (left_out(results, names) if reveal else "")
    if any(metric.name == "starved_share" for metric in metrics):
        notes = f"Starved: {wording.starved_definition(scenario)}. {notes}"
    if scenario.switch_day and len(names) > 1:
        notes = f"Until the switch, {scenario.baseline_name} serves. {notes}"
    if scenario.first_day:
        notes = f"Day 0 follows {wording.counted(-scenario.first_day, 'day')} of warm-up. {notes}"
    figure = slide(title, notes, 9.0 if len(metrics) > 4 else 0, lead=lead)
    for axes, metric in zip(panels(figure, len(metrics), 4), metrics, strict=True):
        daily = by_whole_day(results, metric.name)
        _draw_days(axes, scenario, metric, {name: band(daily[name]) for name in names}, looks)
        _mark_days(axes, scenario, daily[names[0]].shape[1])
        pad = 24 if scenario.switch_day or scenario.changes else 9
        axes.set_title(wrap(metric.label, 19 if len(metrics) == 4 else 26), weight="bold", pad=pad)
    charts.legend(figure, legend_entries(results, looks))
    return figure


def curves_are_clear(results: Results, metric: MetricSpec) -> bool:
    """Return whether, on a typical day, the policies lie further apart than a band is wide."""
    daily = by_whole_day(results, metric.name).values()
    bands = [band(values[:, results.scenario.switch_day :]) for values in daily]
    means = np.array([mean for mean, _, _ in bands])
    reaches = np.nan_to_num([high - mean for mean, _, high in bands])
    days = np.count_nonzero(~np.isnan(means), axis=0) >= min(len(bands), 2)
    if days.sum() < _FEWEST_DAYS:
        return False
    spread = np.nanmax(means[:, days], axis=0) - np.nanmin(means[:, days], axis=0)
    return len(bands) == 1 or bool(np.median(spread) > 2 * np.median(reaches[:, days]))


def exploration(results: Results) -> Slide:
    """Draw how much of the feed goes to little-shown and new items, day by day."""
    scenario, names = results.scenario, ["exploration_share"]
    lead = (
        "Exploration: impressions of items shown under "
        f"{scenario.metrics.first_impressions:,} times so far."
    )
    if not results.items["starting"].all():
        names.append("new_item_share")
        lead += f" An item is new for {wording.counted(scenario.metrics.new_item_days, 'day')}."
    if results.has_values("pool_backlog"):
        names.append("pool_backlog")
    metrics = [metric_in(scenario, name) for name in names]
    return curves(results, metrics, "How much each policy explores", lead)


def shows_loop(results: Results) -> bool:
    """Return whether the run has every link of the growth loop, and a switch that breaks it."""
    scenario = results.scenario
    fits = scenario.growth and scenario.switch_day and not scenario.metrics.headline
    return bool(fits) and all(results.has_values(name) for name in _LOOP_LINKS)


@styled()
def loop(results: Results, title: str, lead: str, *, reveal: bool = True) -> Slide:
    """Draw a panel for each link of the growth loop, joined by arrows."""
    scenario, names = results.scenario, results.main_policies
    baseline, cut = scenario.baseline_name, results.loop_cut
    looks = line_looks(results, names if reveal else [baseline])
    notes = (
        f"Starved: {wording.starved_definition(scenario)}. Good items: new ones of the best tenth "
        f"that win an audience, each day. Enjoyment: 1 is the usual level. "
        f"{bands_note(scenario, looks)} Each point is a mean of {_SMOOTHED_DAYS} days."
    )
    if reveal and (others := len(scenario.policies) - len(names)):
        notes += f" Left out: {wording.counted(others, 'other policy', 'other policies')}."
    figure = slide(title, notes, 9.4, lead=lead)
    grid, cut_label = figure.add_gridspec(2, 3), f"{baseline}, with the loop cut"
    for step, (name, label) in enumerate(_LOOP_LINKS.items()):
        axes, daily = figure.add_subplot(grid[_LOOP_PLACES[step]]), by_whole_day(results, name)
        bands = {policy: band(_smoothed(daily[policy])) for policy in names}
        if cut and name in ("daily_active_users", "signups"):
            bands[cut_label] = band(_smoothed(by_whole_day(cut, name)[baseline]))
        _draw_days(axes, scenario, metric_in(scenario, name), bands, looks)
        if reveal and (control := bands.get(cut_label)):
            charts.points(axes, np.arange(len(control.mean)) + 1, control.mean, _LOOP_CUT)
        _mark_days(axes, scenario, daily[baseline].shape[1])
        axes.set(ylabel="", xlabel="Days" if step >= 3 else "")
        axes.set_title(f"{step + 1}  {label}", weight="bold", size=20, pad=24)
    _draw_arrows(figure.axes)
    entries = legend_entries(results, looks)
    if cut and reveal:
        entries[cut_label] = _LOOP_CUT
    charts.legend(figure, entries)
    return figure


@styled()
def payback(results: Results) -> Slide:
    """Draw each rival's running total of clicks, less the baseline's."""
    scenario, names = results.scenario, drawn(results)
    moments, balances, _ = click_balances(results)
    looks = {name: look for name, look in line_looks(results, names).items() if name in balances}
    figure = slide(
        "What each policy cost, and when it paid back",
        f"Clicks so far, less those of {scenario.baseline_name} on the same seed. "
        f"{bands_note(scenario, looks)}{left_out(results, names)}"
        + (" These gains hold only in this one fitted world." if scenario.log else ""),
    )
    # An early dip is invisible on the scale of the final gain, so it gets a panel of its own.
    early = len(moments) // 5 + 1
    ends = {"At first": early, "The whole run": None} if early > 3 else {"": None}
    for axes, (title, end) in zip(panels(figure, len(ends), 2), ends.items(), strict=True):
        totals = {name: band(balances[name][:, :end]) for name in looks}
        charts.curves(axes, [Curve(moments[:end], totals[name], looks[name]) for name in looks])
        charts.guide(axes, charts.BENCHMARK, y=0)
        axes.set_title(title, weight="bold")
        axes.margins(x=0, y=0.1)
        _label_running_totals(axes, scenario)
    figure.axes[0].set_ylabel("Clicks gained")
    charts.legend(figure, legend_entries(results, looks))
    return figure


@styled()
def bandit(results: Results, lead: str, *, reveal: bool = True) -> Slide:
    """Draw each policy's regret so far and, if there are few machines, where its pulls went."""
    scenario, names = results.scenario, drawn(results)
    looks = line_looks(results, names if reveal else [scenario.baseline_name])
    notes = "Regret is the clicks that the best choice would have added. "
    notes += bands_note(scenario, looks)
    moments, totals = running_totals(results, "regret")
    if len(moments) < _FEWEST_REGRET_POINTS and not scenario.days:
        notes += " It is recorded once a simulated day: fewer users would give finer curves."
    figure = slide(wording.title(scenario), notes + left_out(results, names), lead=lead)
    few = scenario.items.starting <= _MOST_MACHINES and scenario.items.lifetime_days is None
    axes, *beside = panels(figure, 2 if few else 1, 2)
    charts.curves(axes, [Curve(moments, band(totals[name]), looks[name]) for name in looks])
    most = max(totals[name][:, -1].mean() for name in names)
    axes.set(xlim=(0, moments[-1] or 1), ylim=(0, 1.15 * most or 1), ylabel="clicks")
    axes.set_title("Regret so far", weight="bold")
    _label_running_totals(axes, scenario)
    if few:
        draw_machine_shares(beside[0], results, names, looks)
    charts.legend(figure, legend_entries(results, looks))
    return figure


@styled()
def waiting(results: Results) -> Slide:
    """Draw each rescue day by day, above the clicks that it lost in all and at the end."""
    scenario, rescues = results.scenario, rescue_series(results.scenario)
    days, names = scenario.days or 0, [*rescues, scenario.baseline_name]
    labels = [*(f"from day {scenario.start_day(name)}" for name in rescues), "never"]
    colours = [*charts.ordered_colours(len(rescues)), INK]
    looks = {name: Look(colour) for name, colour in zip(names, colours, strict=True)}
    notes = f"The policy of {rescues[0]} takes over from {names[-1]}. {bands_note(scenario, looks)}"
    figure = slide("What does waiting cost?", notes, 8.4, lead=waiting_cost(results))
    above, below = figure.subplots(2, 2, height_ratios=[3, 2])

    wanted = {"active_creators": scenario.creators, "daily_active_users": scenario.retention}
    shown = [*filter(wanted.get, wanted), "ctr", "clicks"]
    for axes, metric in zip(above, (metric_in(scenario, name) for name in shown), strict=False):
        daily = by_day(results, metric.name)
        _draw_days(axes, scenario, metric, {name: band(daily[name]) for name in names}, looks)
        axes.set_title(metric.label, weight="bold")

    last = min(_LAST_DAYS, days - scenario.start_day(rescues[-1]))
    first_days = {
        "Clicks lost in the whole run": 0,
        f"Still lost in the last {wording.counted(last, 'day')}": days - last,
    }
    for axes, (title, first_day) in zip(below, first_days.items(), strict=True):
        entries = []
        for name, lost in clicks_lost(results, names, first_day).items():
            lost["high"] = lost["high"] and min(lost["high"], 1)  # No more than all can be lost.
            entries.append(Entry(lost, looks[name].colour, wording.number(lost["mean"], "share")))
        charts.bars(axes, entries, room=0.25)
        charts.name_rows(axes, labels[1:])
        axes.set_title(title, weight="bold")
    charts.legend(figure, dict(zip(labels, looks.values(), strict=True)))
    return figure


def animation(results: Results) -> bytes:
    """Return a GIF of the loop or the headline curves, captioned with the first headline metric."""
    scenario, metrics = results.scenario, results.headline_metrics
    metric, baseline, title = metrics[0], scenario.baseline_name, wording.title(scenario)
    daily = by_whole_day(results, metric.name)
    best_rival = results.decision["candidate"] or baseline
    means = {name: band(daily[name]).mean for name in (baseline, best_rival)}
    captions = []
    for day in range(len(means[baseline])):
        values = [
            f"{wording.number(float(mean[day]), metric.unit)} under {name}"
            for name, mean in means.items()
            if not np.isnan(mean[day]) and (day >= scenario.switch_day or name == baseline)
        ]
        caption = f"After {wording.counted(day + 1, 'day')}."
        if values:
            caption += f" {metric.label}: {', '.join(values)}."
        if day == scenario.switch_day - 1:
            caption += " Now each policy takes over a copy of this world."
        captions.append(caption)
    captions[-1] = gist(results) or captions[-1]
    if shows_loop(results):
        figure = loop(results, title, CAPTION_ROOM)
    else:
        figure = curves(results, metrics, title, CAPTION_ROOM)
    return animate(with_caveat(figure, scenario.caveat), captions, pause=scenario.switch_day - 1)


def _draw_days(
    axes: Axes,
    scenario: Scenario,
    metric: MetricSpec,
    bands: Mapping[str, Band],
    looks: Mapping[str, Look],
) -> None:
    """Draw the policies in `looks` day by day, on a scale that holds all of `bands`."""
    # A day's value stands at its end, so that the lines part exactly at the switch.
    days, series = np.arange(len(bands[scenario.baseline_name].mean)) + 1.0, []
    for name, look in looks.items():
        # Until its switch, a policy's days are the baseline's.
        start = 0 if name == scenario.baseline_name else max(scenario.start_day(name) - 1, 0)
        values = charts.possible(bands[name], metric.unit)
        series.append(Curve(days[start:], values[:, start:], look))
    charts.curves(axes, series)
    charts.fit_scale(axes, bands.values(), metric.unit)
    axes.set(xlim=(0, len(days) * 1.01), xlabel="Days")
    axes.set_ylabel(unit_of(metric.name, metric.unit), size=13)
    axes.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])


def _mark_days(axes: Axes, scenario: Scenario, days: int) -> None:
    """Mark the switch and the first few scheduled changes, if they fall within so many days."""
    marks: dict[float, str] = {}
    if scenario.switch_day:
        marks[scenario.switch_day] = "switch"
        charts.shade(axes, 0, scenario.switch_day, "#f3f3f3")
    for change in scenario.changes[:3]:
        marks.setdefault(change.day, "change")
    charts.mark_moments(axes, {day: text for day, text in marks.items() if 0 < day < days})


def _label_running_totals(axes: Axes, scenario: Scenario) -> None:
    axes.set_xlabel("Days" if scenario.days else f"{request_noun(scenario).title()}s")
    label_ticks(axes.xaxis, whole=True)
    label_ticks(axes.yaxis)


def _smoothed(rows: Floats) -> Floats:
    """Return each day's mean with the days just before it, leaving out those without a value."""
    padded = np.pad(rows, ((0, 0), (_SMOOTHED_DAYS - 1, 0)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHED_DAYS, axis=1)
    return np.asarray(np.ma.masked_invalid(windows).mean(axis=2).filled(np.nan))


def _draw_arrows(links: list[Axes]) -> None:
    """Draw an arrow from each link to the next, and from the users back to the creators."""
    starved, creators, good_items, _, users, signups = links
    style: dict[str, Any] = {"gid": ARROW, "color": MUTED, "xycoords": "axes fraction"}
    for axes, arrow in (starved, "→"), (creators, "→"), (users, "←"), (signups, "⇆"):
        charts.write(axes, arrow, (1, 0.5), (14, 0), ha="left", size=44, in_layout=True, **style)
    for axes, arrow in (good_items, "↓"), (creators, "↑"):
        charts.write(axes, arrow, (0.5, 0), (0, -22), va="top", size=40, in_layout=True, **style)
