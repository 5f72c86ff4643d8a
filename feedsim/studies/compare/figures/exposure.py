"""A comparison's figures of where the impressions went: to which items, and to which topics."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from feedsim.arrays import Floats
from feedsim.report import charts, wording
from feedsim.report.charts import Curve, Look
from feedsim.report.colours import FAINT, INK, MUTED, policy_colours
from feedsim.report.headline import request_noun
from feedsim.report.style import Slide, label_ticks, panels, slide, styled, wrap
from feedsim.studies.compare.daily import band
from feedsim.studies.compare.figures.policies import bands_note, drawn, left_out, line_looks
from feedsim.studies.compare.result import Results

_MOST_DOTS = 1_500
_ITEM_SHARES = np.linspace(0, 1, 401)
"""The points along the x axis of a Lorenz curve."""
_FATE_FILLS = "#54102f", "#a8456f", "#e3a9c1", FAINT
"""The fills of the fates in `retrieval_fates`. An earlier death is darker."""


@styled()
def gems(results: Results) -> Slide:
    """Draw items' true CTR against the impressions they won. Good items that lie low are buried."""
    scenario, names = results.scenario, drawn(results, 8)
    audience, wait = scenario.metrics.audience_impressions, scenario.metrics.wait_days
    # Results of format 1 did not tell the ranker's impressions from a pool's.
    won = "ranked_impressions" if "ranked_impressions" in results.items else "impressions"
    won_label = "impressions won by its score" if won != "impressions" else won
    items = new_items(results, wait).select("policy", "true_ctr", won).collect()
    age = wording.counted(wait, "day")
    which = f"a new item{wording.since_switch(scenario)}, at least {age} old"
    if items.is_empty():
        items, which = results.items, "an item"
    is_sampled = (items["policy"].value_counts()["count"] > _MOST_DOTS).any()
    source = "sampled from" if is_sampled else "from"
    notes = (
        f"Each dot is {which}, {source} {wording.counted(scenario.seeds, 'seed')}. A gem is in the "
        f"top tenth by true CTR, and buried (◆) if it ends with under {audience:,} {won_label}."
    )
    if scenario.dataset:
        notes += " A gem that few people like is rightly shown to few."
    figure = slide(
        "Buried gems: true CTR against impressions won", notes + left_out(results, names)
    )
    colours, gem_ctr = policy_colours(scenario), scenario.ctr_quantile(0.9)
    grid = panels(figure, len(names), 3 if len(names) <= 6 else 4, sharex=True, sharey=True)
    for axes, name in zip(grid, names, strict=True):
        rows = items.filter(policy=name)
        buried = rows.filter(pl.col("true_ctr") > gem_ctr)[won].to_numpy() < audience
        finding = f"{buried.mean():.0%} of gems buried" if len(buried) else "no gems"
        axes.set_title(f"{wrap(name, 22, 1)}\n{finding}", size=14)
        dots = rows.sample(min(len(rows), _MOST_DOTS), seed=0)
        ctr, impressions = dots["true_ctr"].to_numpy(), dots[won].to_numpy()
        buried, size = (ctr > gem_ctr) & (impressions < audience), 2.5 if len(dots) > 300 else 5.5
        # Heights are log(1 + impressions), since the scale needs room for zero.
        for kept, look in (
            (~buried, Look(colours[name], "", "o", size, opacity=0.4)),
            (buried, Look(INK, "", "D", size + 2, fill=colours[name])),
        ):
            charts.points(axes, ctr[kept], np.log1p(impressions[kept]), look)
        charts.guide(axes, charts.THRESHOLD, x=gem_ctr, y=math.log1p(audience))
        axes.grid(False)
    most = max(items[won].to_numpy().max(), audience)
    ticks = np.array([0, *10 ** np.arange(1, int(np.log10(most)) + 1)])
    grid[0].set_yticks(np.log1p(ticks), [wording.compact(tick) for tick in ticks])
    grid[0].set_xlim(left=0)
    label_ticks(grid[0].xaxis, "share", gaps=4)
    figure.supylabel(won_label.capitalize(), color=MUTED, size=14)
    figure.supxlabel("True CTR", color=MUTED, size=14)
    return figure


def new_items(results: Results, age_days: float) -> pl.LazyFrame:
    """Return the items that were published in the summary's period, and reached this age in it."""
    scenario = results.scenario
    ends = results.daily.group_by("policy", "seed").agg(last_day=pl.col("day").max())
    # A run that ends on `requests` stops somewhere in its last day.
    end = pl.col("last_day") + (1 if scenario.days else 0)
    born = pl.col("published_day")
    items = results.items.lazy().join(ends.lazy(), ["policy", "seed"], maintain_order="left")
    return items.filter(~pl.col("starting"), born >= scenario.switch_day, born + age_days < end)


@styled()
def lorenz(results: Results) -> Slide:
    """Draw each policy's Lorenz curve of impressions over items."""
    scenario, names = results.scenario, drawn(results)
    looks = line_looks(results, names)
    figure = slide(
        "How unequal exposure is: the Lorenz curve",
        f"Impressions over {wording.period(scenario)}. The further a curve sags, the more goes to "
        f"a few items. {bands_note(scenario, looks)}{left_out(results, names)}",
    )
    axes, series = figure.subplots(), {}
    for name, look in looks.items():
        gini = wording.number(results.estimate(name, "exposure_gini")["mean"], "index")
        label = f"{wording.with_start(scenario, name)}: Gini {gini}"
        series[label] = Curve(_ITEM_SHARES, band(lorenz_curves(results, name)), look)
    charts.points(axes, [0, 1], [0, 1], charts.ZERO)
    charts.write(axes, "equal exposure", (0.8, 0.82), color=MUTED, ha="right", va="bottom")
    charts.curves(axes, list(series.values()))
    axes.set(xlim=(0, 1.003), ylim=(-0.01, 1))
    axes.set(xlabel="Live items, from the least shown", ylabel="Their share of impressions")
    label_ticks(axes.xaxis, "share")
    label_ticks(axes.yaxis, "share")
    charts.corner_legend(axes, {label: curve.look for label, curve in series.items()})
    return figure


def lorenz_curves(results: Results, policy: str) -> Floats:
    """Return the share of impressions that the least-shown items got, shaped (seeds, points)."""
    listed, start = pl.col("listed_day"), results.scenario.switch_day
    outlived_start = (pl.col("retired_day") > pl.max_horizontal(listed, start)).fill_null(True)
    items = results.items.lazy().filter(listed.is_finite(), outlived_start, policy=policy)
    live = items.select("seed", "impressions_since_switch").collect()
    curves = np.full((results.scenario.seeds, len(_ITEM_SHARES)), np.nan)
    for curve, run in zip(curves, live.partition_by("seed"), strict=False):
        totals = np.append(0, np.sort(run["impressions_since_switch"].to_numpy()).cumsum())
        if totals[-1]:
            curve[:] = np.interp(_ITEM_SHARES, np.linspace(0, 1, len(totals)), totals / totals[-1])
    return curves


@styled()
def funnel(results: Results) -> Slide:
    """Draw what each tier's gate decided, in a panel for each policy with a tiered pool."""
    funnels, colours = results.summary["funnels"], policy_colours(results.scenario)
    figure = slide(
        "The tier funnel",
        "Items that entered each tier in the whole run, and what its gate decided. A gate may "
        "wait for more than the tier's impressions, so the mean at elimination is given. "
        + wording.seeds(results.scenario),
        1.7 + math.ceil(len(funnels) / 2) * (0.6 + 0.65 * max(map(len, funnels.values()))),
    )
    widest = max(tiers[0]["entered"] for tiers in funnels.values()) or 1
    others = {"eliminated": "#aaaaaa", "waiting, or still on trial": "white"}
    for axes, (name, tiers) in zip(panels(figure, len(funnels), 2), funnels.items(), strict=True):
        captions = []
        for tier in tiers:
            passed = "graduated" if tier is tiers[-1] else "promoted"
            caption = f"{tier['promoted']:,.0f} of {tier['entered']:,.0f} {passed}, "
            caption += f"{tier['eliminated']:,.0f} eliminated"
            if dropped_at := tier.get("eliminated_at_impressions"):
                caption += f" at {dropped_at:,.0f}"
            captions.append(caption)
        counts = [[tier["promoted"], tier["eliminated"], tier["undecided"]] for tier in tiers]
        charts.stacked_bars(axes, counts, [colours[name], *others.values()], captions)
        charts.name_rows(axes, [f"from {tier['impressions']:,}" for tier in tiers])
        axes.set(xlim=(0, 1.01 * widest), ylabel="Impressions")
        axes.set_title(wrap(name, 36, 1), weight="bold")
    promoted = {"promoted (in the policy's colour)": colours[next(iter(funnels))]}
    charts.legend(figure, promoted | others)
    return figure


@styled()
def retrieval(results: Results) -> Slide | None:
    """Draw how far new items got from retrieval to a slate, or return None if there are none."""
    scenario, fates = results.scenario, retrieval_fates(results)
    if fates.is_empty():
        return None
    figure = slide(
        "Where new items died",
        f"How far new items{wording.since_switch(scenario)} had got when the run ended, of those "
        f"at least {wording.counted(scenario.metrics.new_item_days, 'day')} old, from "
        f"{wording.counted(scenario.seeds, 'seed')}. Policies with a candidate stage only.",
    )
    axes = figure.subplots()
    charts.stacked_bars(axes, fates.drop("policy").rows(), _FATE_FILLS)
    charts.name_rows(axes, fates["policy"].to_list())
    axes.set_xlim(0, 1.002)
    charts.legend(figure, dict(zip(fates.columns[1:], _FATE_FILLS, strict=True)))
    return figure


def retrieval_fates(results: Results) -> pl.DataFrame:
    """Return a row for each policy with a candidate stage: its new items' shares by fate."""
    settings = results.scenario.metrics
    items = new_items(results, settings.new_item_days).drop_nulls("retrieved").collect()
    retrieved, often = pl.col("retrieved"), settings.first_impressions
    # A pool can show an item that was never retrieved, so being shown is asked first.
    starved = pl.col("impressions") < settings.starved_impressions
    fates = {
        "never retrieved": starved & (retrieved == 0),
        f"starved, retrieved under {often:,} times": starved & retrieved.is_between(1, often - 1),
        "starved, though retrieved more": starved & (retrieved >= often),
        f"shown {settings.starved_impressions:,} times or more": ~starved,
    }
    return items.group_by("policy", maintain_order=True).agg(
        **{fate: rows.mean() for fate, rows in fates.items()}
    )


def draw_machine_shares(
    axes: Axes, results: Results, names: Sequence[str], revealed: Collection[str]
) -> None:
    """Draw each policy's share of pulls by machine, or question marks if it is not revealed."""
    table, colours = machine_shares(results), policy_colours(results.scenario)
    fills, texts = [], []
    for name in names:
        shares, shown = table.filter(policy=name)["share"], name in revealed
        fills.append([charts.tint(colours[name], share**0.7 if shown else 0) for share in shares])
        texts.append([f"{share:.0%}" if shown else "?" for share in shares])
    rates = table.filter(policy=names[0])["true_ctr"]
    size = 13 if len(rates) <= 7 else 10
    charts.cell_map(axes, np.array(fills), texts, size)
    charts.name_rows(axes, names)
    axes.set_ylim(top=-0.5)
    axes.set_xticks(
        range(len(rates)), [wording.number(round(r, 3), "share") for r in rates], size=size
    )
    pulls = request_noun(results.scenario) == "pull"
    axes.set_xlabel("Machines, by chance of paying" if pulls else "Items, by true CTR")
    axes.set_title(f"Share of {'pulls' if pulls else 'impressions'}", weight="bold")


def machine_shares(results: Results) -> pl.DataFrame:
    """Return the mean `true_ctr` and `share` of pulls by `policy` and `rank`, where 0 is best."""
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


@styled()
def bubble(results: Results) -> Slide:
    """Draw one user's feed by topic and day under each policy, to show a filter bubble."""
    scenario, names = results.scenario, drawn(results, 6)
    user, shares = topic_shares(results)
    figure = slide(
        "One user's feed, by topic and day",
        f"User {user} of the first seed, the most faithful of those followed. Topics are in "
        f"order of their share under {scenario.baseline_name}. White is a day without a visit"
        f"{'; the dashed line is the switch' if scenario.switch_day else ''}."
        + left_out(results, names),
    )
    grid, scale = panels(figure, len(names), 2, sharex=True, sharey=True), charts.share_scale()
    for axes, name in zip(grid, names, strict=True):
        charts.heat_map(axes, shares[name], scale)
        if name != scenario.baseline_name and (start := scenario.start_day(name)):
            charts.guide(axes, Look(INK, "--", width=1.5), x=start - 0.5)
        axes.set_title(wrap(name, 36, 1), weight="bold")
        label_ticks(axes.xaxis, whole=True)
        axes.set(yticks=[], ylabel="Topics", xlabel="Day" if axes in grid[-2:] else "")
    bar = figure.colorbar(scale, ax=grid, label="Share of the day's feed", aspect=30, pad=0.02)
    label_ticks(bar.ax.yaxis, "share")
    return figure


def has_followed_user(results: Results) -> bool:
    """Return whether any followed user of the first seed still visits once the policies differ."""
    if results.topics.is_empty():
        return False
    rows = results.topics.filter(pl.col("seed") == pl.col("seed").min())
    return bool((rows["day"] >= results.scenario.switch_day).any())


def topic_shares(results: Results) -> tuple[int, dict[str, Floats]]:
    """Return a user, and their feed's shares by policy, shaped (topics, days). Days away are NaN.

    The user is chosen for coming often and staying long, and not for their bubble.
    """
    scenario = results.scenario
    assert scenario.topics
    rows = results.topics.filter(pl.col("seed") == pl.col("seed").min())
    visits = rows.unique(["policy", "user", "day"])
    user = int(np.bincount(visits["user"].to_numpy(), visits["day"].to_numpy() + 1).argmax())
    days = results.daily["day"].to_numpy().max() + 1
    counts = {name: np.zeros((scenario.topics.count, days)) for name in scenario.policies}
    for row in rows.filter(user=user).iter_rows(named=True):
        counts[row["policy"]][row["topic"], row["day"]] = row["impressions"]
    order = np.argsort(-counts[scenario.baseline_name].sum(axis=1), kind="stable")
    with np.errstate(invalid="ignore"):
        return user, {name: grid[order] / grid.sum(axis=0) for name, grid in counts.items()}
