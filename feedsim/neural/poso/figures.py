"""The figures of `feedsim poso`, which are drawn from its summary."""

from itertools import pairwise

import numpy as np

from feedsim.api.charts import Slide, charts, label_ticks, slide, styled
from feedsim.api.reports import BLUE, INK, MUTED, ORANGE, SKY, number
from feedsim.api.statistics import Interval
from feedsim.neural.poso.result import BASELINE, GAP_SCALES, QUESTIONS, SUMMED_UP, USERS, Summary

_BEHAVIOURS = {
    "items_per_visit": ("Items in a visit", "count"),
    "watch_seconds_per_visit": ("Seconds watched in a visit", "count"),
    "item_seconds": ("Seconds in an item shown", "count"),
    "ctr": ("CTR", "share"),
    "finish_rate": ("Finish rate", "share"),
    "like_rate": ("Like rate", "share"),
}
_FEATURES = {"newness": "User's\nnewness", "region": "User's\nregion", "item_ctr": "Item's\nCTR"}
_MASKED_MODELS = {
    "flag": ("Plain, with the flag as an input", MUTED),
    "poso_flag": ("POSO, gated by the flag", SKY),
    "poso": ("POSO, gated by impressions", BLUE),
}
_STRENGTH_MODELS = {
    "flag": ("The flag", charts.Look(MUTED, marker="s")),
    "plain": ("The count or age as a plain input", charts.Look(ORANGE, marker="D")),
    "poso": ("POSO", charts.Look(BLUE, marker="o")),
}
_GATES = {
    "mlp_layer_1": "MLP, layer 1",
    "mlp_layer_2": "MLP, layer 2",
    "mha_key": "Attention's keys",
    "mha_value": "Attention's values",
    "mmoe": "MMoE's experts",
}


@styled()
def strengths(sweeps: Summary) -> Slide:
    """Draw each model's GAUC against the truth and the plain input, along the strengths."""
    figure = slide(
        "POSO, the flag and a plain input, as newness changes what is liked",
        "Means over finish and like, with paired 95% intervals. Higher is better. "
        "The truth knows what no input shows.",
    )
    grid = figure.subplots(2, 2, sharey="col")
    for row, (name, question) in zip(grid, QUESTIONS.items(), strict=True):
        places = np.array([point["strength"] for point in sweeps[name]])
        against = {"truth": "the truth", "plain": f"the plain {question.plain}"}
        for axes, other in zip(row, against, strict=True):
            series = []
            for model, (_, look) in _STRENGTH_MODELS.items():
                if model != other:
                    gaps = (point["scores"][model]["gauc"][f"vs_{other}"] for point in sweeps[name])
                    values = GAP_SCALES["gauc"] * charts.arrays(gaps)
                    series.append(charts.Curve(places, values, look))
            charts.error_bars(axes, series, spread=0.015 * len(series) * places[-1])
            charts.guide(axes, charts.Look(INK if other == "truth" else ORANGE, "--"), y=0)
            axes.set_xticks(places, [f"{place:g}" for place in places])
            axes.set_title(f"{question.label}, against {against[other]}")
            axes.set(xlabel="Strength: how far what is liked differs", ylabel="GAUC, points")
            axes.locator_params(axis="y", nbins=5)
    truth = {"The truth": charts.Look(INK, "--", width=2.4)}
    charts.legend(figure, dict(_STRENGTH_MODELS.values()) | truth)
    return figure


@styled()
def gains(summary: Summary) -> Slide:
    """Draw each variant's gain in GAUC and in log loss, for new and for regular users."""
    figure = slide(
        "Each variant against the plain network with the flag",
        "Means over click, finish and like on later days, with paired 95% intervals. "
        "To the right is better.",
    )
    names = [name for name in summary["networks"] if name != BASELINE]
    panels = [(group, metric) for group in USERS for metric in GAP_SCALES]
    for axes, (group, metric) in zip(figure.subplots(1, 4, sharey=True), panels, strict=True):
        # Less log loss is better, so its sign is turned round.
        scale, entries = GAP_SCALES[metric] * (1 if metric == "gauc" else -1), []
        for name in names:
            gap = summary["variants"][name][group][SUMMED_UP][metric]["vs_baseline"]
            colour = BLUE if name.startswith("poso") else MUTED
            mean, low, high = scale * charts.arrays([gap])[:, 0]
            entries.append(charts.Entry(Interval(mean=mean, low=low, high=high), colour))
        charts.intervals(axes, entries)
        charts.name_rows(axes, names)
        charts.guide(axes, charts.BENCHMARK, x=0)
        axes.set_title(USERS[group])
        axes.set_xlabel("GAUC gained, points" if metric == "gauc" else "Log loss saved × 1,000")
        axes.locator_params(axis="x", nbins=4)
    return figure


@styled()
def behaviour(summary: Summary) -> Slide:
    """Draw how far each measure of new users' behaviour lies from that of regular users."""
    figure = slide(
        "How new users differ from regulars",
        "In the training days, with 95% intervals over seeds. The labels give new against regular.",
    )
    axes, entries, labels = figure.subplots(), [], []
    for name, (label, unit) in _BEHAVIOURS.items():
        measured = summary["behaviour"][name]
        mean, low, high = charts.arrays([measured["ratio"]])[:, 0] - 1
        gap = Interval(mean=mean, low=low, high=high)
        entries.append(charts.Entry(gap, BLUE if mean > 0 else ORANGE))
        new, regular = (number(measured[group]["mean"], unit) for group in ("new", "regular"))
        labels.append(f"{label}\n{new} vs {regular}")
    charts.bars(axes, entries)
    charts.name_rows(axes, labels, width=30)
    charts.guide(axes, charts.BENCHMARK, x=0)
    axes.grid(axis="x")
    label_ticks(axes.xaxis, "share")
    axes.set_xlabel("New users' difference from regulars")
    return figure


@styled()
def submergence(summary: Summary) -> Slide:
    """Draw how much each model relies on each feature, in all rows and in new users' rows."""
    figure = slide(
        "Submergence: how far masking one feature moves the last hidden layer",
        "Newness is already off in most rows, so on the left it must look small. "
        "On the right it need not. 95% intervals over seeds.",
    )
    models = summary["submergence"]
    features = list(models[BASELINE])
    shown = {name: style for name, style in _MASKED_MODELS.items() if name in models}
    panels = {"all": "All rows", "new": "New users' rows"}
    for axes, rows in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        series = {
            colour: charts.arrays(models[name][feature][rows] for feature in features)
            for name, (_, colour) in shown.items()
        }
        charts.grouped_bars(axes, series, [_FEATURES[feature] for feature in features])
        axes.set_title(panels[rows])
        label_ticks(axes.yaxis, "share")
    figure.axes[0].set_ylabel("Mean change ÷ mean activation")
    figure.axes[0].set_ylim(bottom=0)
    charts.legend(figure, dict(shown.values()))
    return figure


@styled()
def gates(summary: Summary, variant: str) -> Slide:
    """Draw a variant's gate outputs along the life of a user, or of an item."""
    of_items = variant == "poso_item_age"
    figure = slide(
        f"Gate values along {'an item' if of_items else 'a user'}'s life",
        f"C · g(z), with a line for each of a gate's outputs; 1 changes nothing. Variant "
        f"{variant} on seed {summary['seeds'][0]}.",
    )
    gating = summary["gates"][variant]
    # Impressions are whole, so a bucket that begins at 12.5 begins at 13.
    starts = [f"{start if of_items else np.ceil(start):g}" for start in gating["from"]]
    buckets = [f"{low}–{high}" for low, high in pairwise(starts)] + [f"{starts[-1]}+"]
    grid = figure.subplots(1, len(gating["values"]), sharey=True)
    for axes, (name, values) in zip(grid, gating["values"].items(), strict=True):
        width, opacity = (1.2, 0.5) if len(values) > 8 else (2, 0.8)
        look = charts.Look(BLUE, width=width, opacity=opacity)
        charts.points(axes, range(len(buckets)), np.transpose(values), look)
        charts.guide(axes, charts.BENCHMARK, y=1)
        axes.set_xticks(range(len(buckets)), buckets, rotation=90)
        axes.set_title(_GATES[name])
        axes.set_ylim(0, 2)
    grid[0].set_ylabel("C · g(z)")
    life = "The item's age in days" if of_items else "Items that the user has been shown"
    figure.supxlabel(life, color=MUTED, size=14)
    return figure
