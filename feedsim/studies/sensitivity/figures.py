"""The figures of a sensitivity study: each policy's gains, and one gain against what moves it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from feedsim.report import charts
from feedsim.report.charts import Entry, Look
from feedsim.report.colours import MUTED, policy_colours
from feedsim.report.labels import setting_label
from feedsim.report.style import Slide, label_ticks, panels, slide, styled, wrap
from feedsim.report.wording import capitalised, value_text
from feedsim.statistics import clear_sign
from feedsim.studies.sensitivity.analysis import as_interval
from feedsim.studies.sensitivity.result import Sensitivity
from feedsim.studies.sensitivity.verdict import cause, in_plain_words, signed, verdict

_MOST_PANELS = 4


@styled()
def gains(result: Sensitivity) -> Slide:
    """Draw each policy's range, above its gain in each world."""
    lines, colours = verdict(result), policy_colours(result.scenario)
    sheet = slide(lines[0], lead=lines[1], height=0.6 * len(result.changes) + 2)
    axes, entries = sheet.subplots(), []
    for name in result.changes:
        gain = as_interval(result.summary["policies"][name]["gain"])
        text = "no value" if gain["mean"] is None else signed(gain["mean"])
        worlds = [world["gains"][name] for world in result.worlds]
        entries.append(Entry(gain, colours[name], text, not clear_sign(gain), worlds))
    charts.intervals(axes, entries)
    charts.guide(axes, charts.BENCHMARK, x=0)
    charts.name_rows(axes, result.changes)
    label_ticks(axes.xaxis, "share", gaps=8)
    axes.set_xlabel(_gain_label(result))
    charts.legend(
        sheet,
        {
            "Median and range": Look(MUTED, "-", "o", 9),
            "May gain or lose": Look(MUTED, "", "o", 9, fill="white"),
            "One world": Look(MUTED, "", ".", opacity=0.5),
        },
    )
    return sheet


@styled()
def hangs_on(result: Sensitivity) -> Slide:
    """Draw the candidate's gain against the keys that move it, or else against the first keys."""
    name, worlds = str(result.decision["candidate"]), result.worlds
    influences = {each["key"]: each for each in result.summary["hangs_on"]}
    keys = list(influences or dict.fromkeys(key for world in worlds for key in world["values"]))
    keys, colour = keys[:_MOST_PANELS], policy_colours(result.scenario)[name]
    lead = cause(result) if result.decision["outcome"] != "withheld" else ""
    sheet = slide(f"What moves the gain of {name}", "Each dot is one world.", lead=lead)
    for axes, key in zip(panels(sheet, len(keys), _MOST_PANELS, sharey=True), keys, strict=True):
        having = [world for world in worlds if key in world["values"]]
        values = [world["values"][key] for world in having]
        gains = np.array([world["gains"][name] for world in having], float)
        charts.points(axes, _places(axes, values), gains, Look(colour, "", "o", 8, opacity=0.75))
        charts.guide(axes, charts.BENCHMARK, y=0)
        axes.set_title(wrap(capitalised(in_plain_words(result.scenario, key)), 84 // len(keys)))
        axes.set_xlabel(wrap(capitalised(setting_label(result.scenario, key)), 90 // len(keys)))
        label_ticks(axes.yaxis, "share")
    sheet.axes[0].set_ylabel(wrap(_gain_label(result), 40))
    return sheet


def _places(axes: Axes, values: Sequence[Any]) -> list[float]:
    """Label the x axis for these values, and return their places on it."""
    if all(type(value) in (int, float) for value in values):
        label_ticks(axes.xaxis, gaps=4)
        return list(values)
    labels = sorted({value_text(value) for value in values})
    charts.name_columns(axes, [wrap(label, 12, 2) for label in labels])
    return [labels.index(value_text(value)) for value in values]


def _gain_label(result: Sensitivity) -> str:
    goal = result.goal
    return f"Change in {goal.labels[goal.metric]} against {result.decision['baseline']}"
