"""A plain bandit: regret as it mounts, and where the pulls went."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from feedsim.report import wording
from feedsim.report.colours import INK, policy_colours
from feedsim.report.headline import request_noun
from feedsim.report.numbers import number
from feedsim.report.style import Slide, label_ticks, slide, styled
from feedsim.studies.compare.charts.parts import PolicyLines, bands_note, drawn, left_out
from feedsim.studies.compare.charts.rows import name_rows
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.series import band, running_totals

_MOST_MACHINES = 12
_FEWEST_POINTS = 6


@styled()
def bandit(results: Results, lead: str, *, reveal: bool = True) -> Slide:
    scenario, names = results.scenario, drawn(results)
    notes = f"Regret is the clicks that the best choice would have added. {bands_note(scenario)}"
    moments, totals = running_totals(results, "regret")
    if len(moments) < _FEWEST_POINTS and not scenario.days:
        notes += " It is recorded once a simulated day: fewer users would give finer curves."
    figure = slide(wording.title(scenario), notes + left_out(results, names), lead=lead)
    few = scenario.items.starting <= _MOST_MACHINES and scenario.items.lifetime_days is None
    axes, *beside = figure.subplots(1, 1 + few, squeeze=False)[0]

    shown = names if reveal else [scenario.baseline_name]
    lines, noun = PolicyLines(scenario, shown), request_noun(scenario)
    for name in shown:
        lines.draw(axes, name, moments, band(totals[name]))
    axes.set_xlim(0, moments[-1] or 1)
    axes.set_ylim(0, 1.15 * max(totals[name][:, -1].mean() for name in names) or 1)
    axes.set_title("Regret so far", weight="bold")
    axes.set_xlabel("Days" if scenario.days else f"{noun.title()}s")
    axes.set_ylabel("clicks")
    label_ticks(axes.xaxis)
    label_ticks(axes.yaxis)
    if few:
        _draw_shares(beside[0], results, names, shown)
    lines.key(figure)
    return figure


def machine_shares(results: Results) -> pl.DataFrame:
    """policy, rank (0 is a seed's best machine), and the means of true_ctr and share of pulls."""
    run = "policy", "seed"
    return (
        results.items.with_columns(
            rank=pl.col("true_ctr").rank("ordinal", descending=True).over(run) - 1,
            share=(pl.col("impressions") / pl.col("impressions").sum().over(run)).fill_nan(0),
        )
        .group_by("policy", "rank")
        .agg(pl.col("true_ctr", "share").mean())
        .sort("rank")
    )


def _draw_shares(axes: Axes, results: Results, names: list[str], shown: list[str]) -> None:
    table, colours = machine_shares(results), policy_colours(results.scenario)
    rates = table.filter(pl.col("policy") == names[0])["true_ctr"]
    image, size = np.ones((len(names), len(rates), 3)), 13 if len(rates) <= 7 else 10
    for row, name in enumerate(names):
        for column, share in enumerate(table.filter(pl.col("policy") == name)["share"]):
            text = "?"
            if name in shown:
                text = f"{share:.0%}"
                image[row, column] -= share**0.7 * (1 - np.array(to_rgb(colours[name])))
            ink = "white" if image[row, column] @ (0.3, 0.6, 0.1) < 0.5 else INK
            axes.text(column, row, text, ha="center", va="center", color=ink, size=size)
    axes.imshow(image, aspect="auto", interpolation="nearest")
    name_rows(axes, names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xticks(range(len(rates)), [number(round(r, 3), "share") for r in rates], size=size)
    pulls = request_noun(results.scenario) == "pull"
    axes.set_xlabel("Machines, by chance of paying" if pulls else "Items, by true CTR")
    axes.set_title(f"Share of {'pulls' if pulls else 'impressions'}", weight="bold")
    axes.grid(False)
    axes.spines[:].set_visible(False)
