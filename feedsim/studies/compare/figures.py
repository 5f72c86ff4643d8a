"""The figures that suit a run."""

from collections.abc import Iterator

from feedsim.measures import MetricSpec
from feedsim.report import wording
from feedsim.report.headline import metric_in, story
from feedsim.report.style import Slide, with_caveat
from feedsim.studies.compare.charts import exposure, fates, over_time
from feedsim.studies.compare.charts.bandit import bandit
from feedsim.studies.compare.charts.bubble import bubble, has_a_user
from feedsim.studies.compare.charts.loop import loop, shows_loop
from feedsim.studies.compare.charts.parts import drawn, left_out
from feedsim.studies.compare.charts.rows import MOST_ACROSS, bars, forest
from feedsim.studies.compare.charts.waiting import waiting
from feedsim.studies.compare.findings import gist
from feedsim.studies.compare.rescues import rescue_series
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.tables import headline_metrics, leading_metrics, measured
from feedsim.studies.offline.figure import figure as offline_figure

_FEWEST_ITEMS_TO_SCATTER = 13
_MOST_CLEAR_LINES = 6


def figures(results: Results) -> dict[str, Slide]:
    """Matplotlib figures by name, "main" first. Each displays in a notebook, and has `savefig`."""
    return {name: with_caveat(each, results.scenario.caveat) for name, each in each_figure(results)}


def main_form(results: Results) -> str:
    """What answers the question best: "bandit", "bars", "curves", "forest" or "loop"."""
    scenario, metrics = results.scenario, headline_metrics(results)
    if story(scenario) == "bandit" and not scenario.metrics.headline:
        return "bandit"
    if story(scenario) == "gates":
        return "bars"
    if len(scenario.policies) == 1:
        return "curves"
    if shows_loop(results):
        return "loop"
    clear = sum(over_time.curves_are_clear(results, metric) for metric in metrics)
    if _decline(results):
        # Only curves can show the spiral forming and breaking.
        return "curves" if clear and not left_out(results, drawn(results)) else "forest"
    uncrowded = len(scenario.policies) <= _MOST_CLEAR_LINES
    needed = 1 if scenario.switch_day else len(metrics) / 2
    return "curves" if uncrowded and clear >= needed else "forest"


def _decline(results: Results) -> list[MetricSpec]:
    """Where a spiral forms and is broken, its steps in order. Otherwise nothing."""
    scenario = results.scenario
    if story(scenario) != "spiral" or not scenario.switch_day or scenario.metrics.headline:
        return []
    steps = ["starved_share", "new_items_seen", "active_creators"]
    steps += ["shown_age_days"] * bool(scenario.items.half_life_days) + ["ctr"]
    steps += ["daily_active_users"] * bool(scenario.retention)
    return [metric_in(scenario, name) for name in steps if measured(results, name)]


def each_figure(results: Results) -> Iterator[tuple[str, Slide]]:
    scenario, form = results.scenario, main_form(results)
    title, metrics = wording.title(scenario), headline_metrics(results)
    summed_up = (
        metrics
        if len(metrics) == MOST_ACROSS and not _decline(results)
        else leading_metrics(results)
    )
    compared = len(scenario.policies) > 1

    def main(lead: str, reveal: bool) -> Slide:
        if form == "bandit":
            return bandit(results, lead, reveal=reveal)
        if form == "loop":
            return loop(results, title, lead, reveal=reveal)
        if form == "forest" and reveal:
            return forest(results, summed_up, title, lead)
        if form == "curves":
            return over_time.curves(
                results, _decline(results) or metrics, title, lead, reveal=reveal
            )
        return bars(results, metrics, title, lead, reveal=reveal)

    if "offline" in results.summary:
        yield "main", offline_figure(results)
        yield "headline", main(gist(results), reveal=True)
    else:
        yield "main", main(gist(results), reveal=True)
    if compared and "offline" not in results.summary:
        question = f"This is {scenario.baseline_name}. What will the other policies do?"
        yield "baseline_only", main(question, reveal=False)
    if rescue_series(scenario):
        yield "waiting", waiting(results)
    if compared and form != "forest":
        heading = f"Each policy against {scenario.baseline_name}"
        yield "differences", forest(results, summed_up, heading, "")
    if form in ("bars", "forest", "loop"):
        yield "over_time", over_time.curves(results, metrics, "Day by day", "")
    if len(scenario.rivals) > 1:
        yield "payback", over_time.payback(results)
    if has_a_user(results):
        yield "bubble", bubble(results)
    if "retrieved" in results.items.columns and (figure := fates.retrieval(results)):
        yield "retrieval", figure
    if results.summary["funnels"]:
        yield "funnel", fates.funnel(results)
    yield "exploration", over_time.exploration(results)
    if results.items["item"].n_unique() >= _FEWEST_ITEMS_TO_SCATTER:
        yield "gems", exposure.gems(results)
        yield "lorenz", exposure.lorenz(results)
