"""The figures of `feedsim poso`, from its summary."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from feedsim.api.charts import Slide, label_ticks, legend, slide, styled
from feedsim.api.reports import BLUE, INK, MUTED, ORANGE, SKY, number
from feedsim.api.simulation import Interval
from feedsim.neural.poso.decision import Summary
from feedsim.neural.poso.result import BASELINE, QUESTIONS, SUMMED_UP
from feedsim.neural.poso.tables import GAP_SCALES, USERS

_BEHAVIOURS = {
    "items_per_visit": ("Items in a visit", "count"),
    "watch_seconds_per_visit": ("Seconds watched in a visit", "count"),
    "item_seconds": ("Seconds in an item shown", "count"),
    "ctr": ("CTR", "share"),
    "finish_rate": ("Finish rate", "share"),
    "like_rate": ("Like rate", "share"),
}
_FEATURES = {"newness": "User's\nnewness", "region": "User's\nregion", "item_ctr": "Item's\nCTR"}
_MASKED = {
    "flag": ("Plain, with the flag as an input", MUTED),
    "poso_flag": ("POSO, gated by the flag", SKY),
    "poso": ("POSO, gated by impressions", BLUE),
}
_ALONG = {
    "flag": ("The flag", MUTED, "s"),
    "plain": ("The count or age as a plain input", ORANGE, "D"),
    "poso": ("POSO", BLUE, "o"),
}
_GATES = {
    "mlp_layer_1": "MLP, layer 1",
    "mlp_layer_2": "MLP, layer 2",
    "mha_key": "Attention's keys",
    "mha_value": "Attention's values",
    "mmoe": "MMoE's experts",
}


def _spread(intervals: Sequence[Interval], scale: float = 1) -> tuple[list[float], list[float]]:
    """Means and half-widths. A missing mean is not drawn."""
    means = [np.nan if (mean := each["mean"]) is None else mean for each in intervals]
    highs = [np.nan if (high := each["high"]) is None else high for each in intervals]
    return [scale * m for m in means], [scale * (h - m) for h, m in zip(highs, means, strict=True)]


@styled()
def strengths(found: Summary) -> Slide:
    figure = slide(
        "POSO, the flag and a plain input, as newness changes what is liked",
        "Means over finish and like, with paired 95% intervals. Higher is better. "
        "The truth knows what no input shows.",
    )
    grid = figure.subplots(2, 2, sharey="col")
    for row, (name, question) in zip(grid, QUESTIONS.items(), strict=True):
        places = np.array([point["strength"] for point in found[name]])
        against = {"truth": "the truth", "plain": f"the plain {question.plain}"}
        for axes, other in zip(row, against, strict=True):
            for model, nudge in zip(_ALONG, (-0.015, 0, 0.015), strict=True):
                if model != other:
                    gaps = [point["scores"][model]["gauc"][f"vs_{other}"] for point in found[name]]
                    means, reaches = _spread(gaps, GAP_SCALES["gauc"])
                    _, colour, marker = _ALONG[model]
                    along = places + nudge * places[-1]
                    axes.errorbar(along, means, reaches, c=colour, marker=marker, elinewidth=1.4)
            axes.axhline(0, color=INK if other == "truth" else ORANGE, linestyle="--")
            axes.set_xticks(places, [f"{place:g}" for place in places])
            axes.set_title(f"{question.label}, against {against[other]}")
            axes.set_xlabel(question.setting)
            axes.set_ylabel("GAUC, points")
            axes.locator_params(axis="y", nbins=5)
    keys = {text: Line2D([], [], c=c, marker=marker) for text, c, marker in _ALONG.values()}
    legend(figure, keys | {"The truth": Line2D([], [], c=INK, linestyle="--")})
    return figure


@styled()
def gains(summary: Summary) -> Slide:
    figure = slide(
        "Each variant against the plain network with the flag",
        "Means over click, finish and like on later days, with paired 95% intervals. "
        "To the right is better.",
    )
    names = [name for name in summary["networks"] if name != BASELINE]
    panels = [(group, metric) for group in USERS for metric in GAP_SCALES]
    for axes, (group, metric) in zip(figure.subplots(1, 4, sharey=True), panels, strict=True):
        gaps = [summary["variants"][n][group][SUMMED_UP][metric]["vs_baseline"] for n in names]
        means, reaches = _spread(gaps, GAP_SCALES[metric])
        for row, (name, mean, reach) in enumerate(zip(names, means, reaches, strict=True)):
            colour = BLUE if name.startswith("poso") else MUTED
            axes.errorbar(mean if metric == "gauc" else -mean, row, xerr=reach, fmt="o", c=colour)
        axes.axvline(0, color=INK, linewidth=1)
        axes.set_title(USERS[group])
        axes.set_xlabel("GAUC gained, points" if metric == "gauc" else "Log loss saved × 1,000")
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=4)
    return figure


@styled()
def behaviour(summary: Summary) -> Slide:
    figure = slide(
        "How new users differ from regulars",
        "In the training days, with 95% intervals over seeds. The labels give new against regular.",
    )
    axes: Axes = figure.subplots()
    measured = [summary["behaviour"][name] for name in _BEHAVIOURS]
    ratios, reaches = _spread([each["ratio"] for each in measured])
    gaps = np.array(ratios) - 1
    axes.barh(range(len(gaps)), gaps, 0.6, xerr=reaches, color=np.where(gaps > 0, BLUE, ORANGE))
    labels = [
        f"{label}\n{number(each['new']['mean'], unit)} vs {number(each['regular']['mean'], unit)}"
        for (label, unit), each in zip(_BEHAVIOURS.values(), measured, strict=True)
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.axvline(0, color=INK, linewidth=1)
    axes.grid(axis="x")
    axes.grid(axis="y", visible=False)
    label_ticks(axes.xaxis, "share")
    axes.set_xlabel("New users' difference from regulars")
    return figure


@styled()
def submergence(summary: Summary) -> Slide:
    figure = slide(
        "Submergence: how far masking one feature moves the last hidden layer",
        "Newness is already off in most rows, so on the left it must look small. "
        "On the right it need not. 95% intervals over seeds.",
    )
    models = summary["submergence"]
    features, width = list(models[BASELINE]), 0.8 / len(models)
    panels = {"all": "All rows", "new": "New users' rows"}
    for axes, rows in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for place, name in enumerate(name for name in _MASKED if name in models):
            means, reaches = _spread([models[name][feature][rows] for feature in features])
            places = np.arange(len(features)) + (place + 0.5) * width - 0.4
            axes.bar(places, means, 0.92 * width, yerr=reaches, color=_MASKED[name][1])
        axes.set_xticks(range(len(features)), [_FEATURES[feature] for feature in features])
        axes.set_title(panels[rows])
        label_ticks(axes.yaxis, "share")
    figure.axes[0].set_ylabel("Mean change ÷ mean activation")
    figure.axes[0].set_ylim(bottom=0)
    legend(figure, {text: Patch(color=c) for name, (text, c) in _MASKED.items() if name in models})
    return figure


@styled()
def gates(summary: Summary, variant: str) -> Slide:
    of_items = variant == "poso_item_age"
    figure = slide(
        f"Gate values along {'an item' if of_items else 'a user'}'s life",
        f"C · g(z), with a line for each of a gate's outputs; 1 changes nothing. Variant "
        f"{variant} on seed {summary['seeds'][0]}.",
    )
    found = summary["gates"][variant]
    # Impressions are whole, so a bucket that begins at 12.5 begins at 13.
    starts = [f"{start if of_items else np.ceil(start):g}" for start in found["from"]]
    buckets = [f"{low}–{high}" for low, high in pairwise(starts)] + [f"{starts[-1]}+"]
    grid = figure.subplots(1, len(found["values"]), sharey=True)
    for axes, (name, values) in zip(grid, found["values"].items(), strict=True):
        many = len(values) > 8
        axes.plot(np.transpose(values), c=BLUE, lw=1.2 if many else 2, alpha=0.5 if many else 0.8)
        axes.axhline(1, color=INK, linewidth=1)
        axes.set_xticks(range(len(buckets)), buckets, rotation=90)
        axes.set_title(_GATES[name])
        axes.set_ylim(0, 2)
    grid[0].set_ylabel("C · g(z)")
    life = "The item's age in days" if of_items else "Items that the user has been shown"
    figure.supxlabel(life, color=MUTED, size=14)
    return figure
