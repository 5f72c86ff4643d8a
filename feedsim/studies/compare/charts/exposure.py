"""Which items got the impressions."""

import numpy as np
import polars as pl

from feedsim.arrays import Floats
from feedsim.report import wording
from feedsim.report.colours import INK, MUTED, policy_colours
from feedsim.report.numbers import compact, number
from feedsim.report.style import Slide, label_ticks, panels, slide, styled, wrap
from feedsim.studies.compare.charts.parts import PolicyLines, bands_note, drawn, left_out
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.series import band

_MOST_DOTS = 1_500
_SHARES = np.linspace(0, 1, 401)


def new_items(results: Results, age_days: float) -> pl.LazyFrame:
    """The items published in the summary's period that reached this age in it."""
    scenario = results.scenario
    ends = results.daily.group_by("policy", "seed").agg(last_day=pl.col("day").max())
    # A run that ends on `requests` stops somewhere in its last day.
    end = pl.col("last_day") + bool(scenario.days)
    born = pl.col("published_day")
    items = results.items.lazy().join(ends.lazy(), ["policy", "seed"], maintain_order="left")
    return items.filter(~pl.col("starting"), born >= scenario.switch_day, born + age_days < end)


@styled()
def gems(results: Results) -> Slide:
    """True CTR against impressions won. Good items that lie low are the buried gems."""
    scenario, names = results.scenario, drawn(results, 8)
    audience, wait = scenario.metrics.audience_impressions, scenario.metrics.wait_days
    # Results of format 1 did not tell the ranker's impressions from a pool's.
    won = "ranked_impressions" if "ranked_impressions" in results.items else "impressions"
    items = new_items(results, wait).select("policy", "true_ctr", won).collect()
    age = wording.counted(wait, "day")
    which = f"a new item{wording.since_switch(scenario)}, at least {age} old"
    if items.is_empty():
        items, which = results.items, "an item"
    counted = "impressions won by its score" if won != "impressions" else won
    bar = scenario.ctr_quantile(0.9)
    niche = " A gem that few people like is rightly shown to few." * bool(scenario.dataset)
    seeds = wording.counted(scenario.seeds, "seed")
    thinned = (items["policy"].value_counts()["count"] > _MOST_DOTS).any()
    figure = slide(
        "Buried gems: true CTR against impressions won",
        f"Each dot is {which}, {'sampled ' * thinned}from {seeds}."
        f" A gem is in the top tenth by true CTR, and buried (◆) if it ends with under "
        f"{audience:,} {counted}.{niche}{left_out(results, names)}",
    )
    colours = policy_colours(scenario)
    grid = panels(figure, len(names), 3 if len(names) <= 6 else 4, sharex=True, sharey=True)
    for axes, name in zip(grid, names, strict=True):
        own = items.filter(pl.col("policy") == name)
        found = own.filter(pl.col("true_ctr") > bar)[won].to_numpy() >= audience
        buried = f"{1 - found.mean():.0%} of gems buried" if len(found) else "no gems"
        axes.set_title(f"{wrap(name, 24, 1)}\n{buried}", size=14)
        dots = own.sample(min(len(own), _MOST_DOTS), seed=0)
        ctr, shown = dots["true_ctr"].to_numpy(), dots[won].to_numpy()
        size = 3 if len(dots) > 300 else 6
        lost, height = (ctr > bar) & (shown < audience), _height(shown)
        axes.plot(ctr[~lost], height[~lost], "o", color=colours[name], ms=size, mew=0, alpha=0.45)
        axes.plot(
            ctr[lost], height[lost], "D", color=colours[name], ms=size + 1.5, mec=INK, mew=0.6
        )
        axes.axvline(bar, color=MUTED, linewidth=1, linestyle=":")
        axes.axhline(_height(np.array(audience)).item(), color=MUTED, linewidth=1, linestyle=":")
        axes.grid(False)
    most = max(items[won].to_numpy().max(), audience)
    ticks = np.array([0, *10 ** np.arange(1, int(np.log10(most)) + 1)])
    grid[0].set_yticks(_height(ticks), [compact(tick) for tick in ticks])
    grid[0].set_xlim(left=0)
    label_ticks(grid[0].xaxis, "share")
    grid[0].locator_params(axis="x", nbins=4)
    figure.supylabel(counted.capitalize(), color=MUTED, size=14)
    figure.supxlabel("True CTR", color=MUTED, size=14)
    return figure


def _height(impressions: Floats) -> Floats:
    """A logarithmic scale that has room for zero."""
    return np.log10(1 + impressions)


def lorenz_curves(results: Results, policy: str) -> Floats:
    """For each seed, the share of impressions that the least-shown `_SHARES` of items got."""
    listed, start = pl.col("listed_day"), results.scenario.switch_day
    outlived_start = (pl.col("retired_day") > pl.max_horizontal(listed, start)).fill_null(True)
    own = results.items.lazy().filter(
        pl.col("policy") == policy, listed.is_finite(), outlived_start
    )
    live = own.select("seed", "impressions_since_switch").collect()
    curves = np.full((results.scenario.seeds, len(_SHARES)), np.nan)
    for curve, run in zip(curves, live.partition_by("seed"), strict=False):
        running = np.append(0, np.sort(run["impressions_since_switch"].to_numpy()).cumsum())
        if running[-1]:
            curve[:] = np.interp(_SHARES, np.linspace(0, 1, len(running)), running / running[-1])
    return curves


@styled()
def lorenz(results: Results) -> Slide:
    scenario, names = results.scenario, drawn(results)
    figure = slide(
        "How unequal exposure is: the Lorenz curve",
        f"Impressions over {wording.period(scenario)}. The further a curve sags, the more goes to "
        f"a few items. {bands_note(scenario)}{left_out(results, names)}",
    )
    axes, lines = figure.subplots(), PolicyLines(scenario, names)
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
    axes.text(0.62, 0.6, "equal exposure", color=MUTED, va="top")
    for name in names:
        lines.draw(axes, name, _SHARES, band(lorenz_curves(results, name)))
    axes.set(xlim=(0, 1.003), ylim=(-0.01, 1))
    axes.set(xlabel="Live items, from the least shown", ylabel="Their share of impressions")
    label_ticks(axes.xaxis, "share")
    label_ticks(axes.yaxis, "share")
    ginis = {name: results.estimate(name, "exposure_gini")["mean"] for name in names}
    notes = {name: f": Gini {number(gini, 'index')}" for name, gini in ginis.items()}
    key = lines.entries(notes)
    axes.legend(key.values(), [wrap(label, 50, 1) for label in key], loc="upper left")
    return figure
