"""Each policy's trials along each of its settings."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from feedsim.measures import MetricSpec
from feedsim.report import style
from feedsim.report.colours import INK, MUTED, policy_colours
from feedsim.report.headline import metric_in
from feedsim.report.style import panels
from feedsim.report.wording import value_text
from feedsim.studies.tune.result import SettingFindings, TrialRecord, TuneResults
from feedsim.studies.tune.space import first

_MOST_PANELS, _ACROSS = 32, 4


@style.styled()
def figure(results: TuneResults) -> style.Slide:
    metric, colours = (
        metric_in(results.scenario, results.goal.metric),
        policy_colours(results.scenario),
    )
    every = [
        (name, key, found, policy["trials"])
        for name, policy in results.tuning["policies"].items()
        for key, found in policy["settings"].items()
    ]
    shown = every[:_MOST_PANELS]
    notes = "Each dot is a trial on the tuning seeds, where the best is flattered by luck. A "
    notes += "policy's other settings differ from dot to dot."
    notes += f" These are the first {_MOST_PANELS} settings." * (len(every) > _MOST_PANELS)
    height = max(style.SIZE[1], 1.6 + 2.6 * -(-len(shown) // _ACROSS))
    slide = style.slide(f"{metric.label} along each setting", notes, (style.SIZE[0], height))
    grid = panels(slide, len(shown), _ACROSS)
    for axes, (name, key, found, trials) in zip(grid, shown, strict=True):
        _draw(axes, key, found, trials, metric, colours[name])
        axes.set_title(style.wrap(name, 22, 1), weight="bold", size=14)
    grid[0].set_ylabel(style.unit_of(metric.name, metric.unit))
    marks: dict[str, dict[str, Any]] = {
        "A trial": {"marker": "o"},
        "The one chosen": {"marker": "*", "markersize": 16},
    }
    if results.goal.limits:
        marks["Outside the limits"] = {"marker": "o", "markerfacecolor": "white"}
    style.legend(
        slide, {text: Line2D([], [], color=MUTED, ls="", **m) for text, m in marks.items()}
    )
    return slide


def _draw(
    axes: Axes,
    key: str,
    found: SettingFindings,
    trials: list[TrialRecord],
    metric: MetricSpec,
    colour: str,
) -> None:
    choices = found["scale"] == "choice"
    names = list(
        dict.fromkeys(value_text(v) for v in [*found["range"], *(t["values"][key] for t in trials)])
    )
    for trial in trials:
        value, mean = trial["values"][key], trial["means"][metric.name]
        if value is not None and mean is not None:
            x = names.index(value_text(value)) if choices else first(value)
            face = colour if trial["within_limits"] else "white"
            if trial["chosen"]:
                axes.plot(x, mean, "*", color=face, mec=INK, ms=18, zorder=3)
            else:
                axes.plot(x, mean, "o", color=colour, mfc=face, ms=6, alpha=0.7)
    if choices:
        axes.set_xticks(range(len(names)), [style.wrap(name, 10, 2) for name in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
    else:
        for end in found["range"]:
            axes.axvline(first(end), color=MUTED, linewidth=1, linestyle=":")
        axes.set_xscale(found["scale"])
        style.label_ticks(axes.xaxis)
        axes.set_xticks([first(end) for end in found["range"]])
    style.label_ticks(axes.yaxis, metric.unit)
    axes.margins(y=0.15)
    axes.set_xlabel(style.wrap(key + " (log scale)" * (found["scale"] == "log"), 28, 2))
