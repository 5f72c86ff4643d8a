"""The figure of a tuning: each policy's trials along each of its settings."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from feedsim.report import charts
from feedsim.report.charts import Look
from feedsim.report.colours import INK, MUTED, policy_colours
from feedsim.report.headline import metric_in
from feedsim.report.style import Slide, label_ticks, panels, slide, styled, unit_of, wrap
from feedsim.report.wording import capitalised, compact, value_text
from feedsim.scenario.keys import OFF
from feedsim.studies.knobs import leading_number
from feedsim.studies.tune.report import label
from feedsim.studies.tune.result import SettingFindings, TuneResults

_MOST_PANELS, _ACROSS = 32, 4
_TRIAL = Look(MUTED, "", "o", opacity=0.7)
_CHOSEN = Look(INK, "", "*", 18, fill=MUTED, on_top=True)
_AS_WRITTEN = Look(INK, "", "s", 19, fill="none")


@styled()
def figure(results: TuneResults) -> Slide:
    """Draw the objective against each tuned setting, with a dot for each trial."""
    metric = metric_in(results.scenario, results.goal.metric)
    colours, policies = policy_colours(results.scenario), results.tuning["policies"]
    settings = [(name, key) for name, policy in policies.items() for key in policy["settings"]]
    notes = "Each dot is a trial on the tuning seeds, where the best is flattered by luck. A "
    notes += "policy's other settings differ from dot to dot."
    if len(settings) > _MOST_PANELS:
        notes += f" These are the first {_MOST_PANELS} settings."
        settings = settings[:_MOST_PANELS]
    height = 1.6 + 2.6 * math.ceil(len(settings) / _ACROSS)
    sheet = slide(f"{metric.label} along each setting", notes, height)
    for axes, (name, key) in zip(panels(sheet, len(settings), _ACROSS), settings, strict=True):
        policy, setting = policies[name], policies[name]["settings"][key]
        trials = policy["trials"]
        places = _lay_out(axes, setting, [trial["values"][key] for trial in trials])
        for trial, x in zip(trials, places, strict=True):
            if (mean := trial["means"][metric.name]) is None:
                continue
            look = _CHOSEN if trial["chosen"] else _TRIAL._replace(colour=colours[name])
            fill = colours[name] if trial["within_limits"] else "white"
            charts.points(axes, x, mean, look._replace(fill=fill))
            if trial is trials[0] and not policy.get("excludes_written"):
                charts.points(axes, x, mean, _AS_WRITTEN)
        label_ticks(axes.yaxis, metric.unit)
        axes.margins(y=0.15)
        scale = " (log scale)" if setting["scale"] == "log" else ""
        axes.set_xlabel(wrap(capitalised(label(results, name, key)) + scale, 26, 2))
        axes.set_title(wrap(name, 22, 1), weight="bold", size=14)
    sheet.axes[0].set_ylabel(unit_of(metric.name, metric.unit))
    entries = {"A trial": _TRIAL, "The one chosen": _CHOSEN, "As written": _AS_WRITTEN}
    if results.goal.limits:
        entries["Outside the limits"] = _TRIAL._replace(fill="white")
    charts.legend(sheet, entries)
    return sheet


def _lay_out(axes: Axes, setting: SettingFindings, values: Sequence[Any]) -> list[float]:
    """Set up the x axis for a setting's range, and return where each of these values lies on it."""
    if setting["scale"] == "choice":
        absent = OFF if OFF in setting["range"] else "not set"
        texts = [absent if value is None else value_text(value) for value in values]
        names = list(dict.fromkeys([*map(value_text, setting["range"]), *texts]))
        charts.name_columns(axes, [wrap(name, 10, 2) for name in names])
        return [names.index(text) for text in texts]
    low, high = map(leading_number, setting["range"])
    ticks = {low: compact(low), high: compact(high)}
    for end in ticks:
        charts.guide(axes, charts.THRESHOLD, x=end)
    # An absent setting has no number, so it stands to the left of the range.
    outside = low / (high / low) ** 0.5 if setting["scale"] == "log" else low - (high - low) / 2
    if None in values:
        ticks[outside] = "not set"
    axes.set_xscale(setting["scale"])
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()
    axes.margins(x=0.1)
    return [outside if value is None else leading_number(value) for value in values]
