"""Which figures a comparison gets, and which of them leads."""

from collections.abc import Iterator

from feedsim.measures import MetricSpec
from feedsim.report import wording
from feedsim.report.headline import metric_in, question_kind
from feedsim.report.style import Slide, with_caveat
from feedsim.studies.compare.daily import rescue_series
from feedsim.studies.compare.figures import exposure, over_time, policies
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.verdict import gist
from feedsim.studies.offline.figures import figure as offline_figure

_FEWEST_ITEMS_TO_SCATTER = 13
_MOST_CLEAR_LINES = 6


def figures(results: Results) -> dict[str, Slide]:
    """Return Matplotlib figures by name, "main" first. They show in a notebook and can be saved."""
    caveat = results.scenario.caveat
    return {name: with_caveat(figure, caveat) for name, figure in each_figure(results)}


def each_figure(results: Results) -> Iterator[tuple[str, Slide]]:
    """Yield the name and the figure of everything that suits these results, "main" first."""
    results = results.balanced
    scenario, form = results.scenario, main_form(results)
    title, metrics, spiral = wording.title(scenario), results.headline_metrics, _spiral(results)
    fills_a_row = len(metrics) == policies.MOST_ACROSS and not spiral
    in_forest = metrics if fills_a_row else results.headline_and_clicks
    compared = len(scenario.policies) > 1

    def main(lead: str, reveal: bool = True) -> Slide:
        if form == "bandit":
            return over_time.bandit(results, lead, reveal=reveal)
        if form == "loop":
            return over_time.loop(results, title, lead, reveal=reveal)
        if form == "curves":
            return over_time.curves(results, spiral or metrics, title, lead, reveal=reveal)
        if form == "forest" and reveal:
            return policies.forest(results, in_forest, title, lead)
        return policies.bars(results, metrics, title, lead, reveal=reveal)

    if "offline" in results.summary:
        yield "main", offline_figure(results)
        yield "headline", main(gist(results))
    else:
        yield "main", main(gist(results))
        if compared:
            question = f"This is {scenario.baseline_name}. What will the other policies do?"
            yield "baseline_only", main(question, reveal=False)
    if rescue_series(scenario):
        yield "waiting", over_time.waiting(results)
    if compared and form != "forest":
        heading = f"Each policy against {scenario.baseline_name}"
        yield "differences", policies.forest(results, in_forest, heading, "")
    if form in ("bars", "forest", "loop"):
        yield "over_time", over_time.curves(results, metrics, "Day by day", "")
    if len(scenario.rivals) > 1:
        yield "payback", over_time.payback(results)
    if exposure.has_followed_user(results):
        yield "bubble", exposure.bubble(results)
    if "retrieved" in results.items.columns and (figure := exposure.retrieval(results)):
        yield "retrieval", figure
    if results.summary["funnels"]:
        yield "funnel", exposure.funnel(results)
    yield "exploration", over_time.exploration(results)
    if results.items["item"].n_unique() >= _FEWEST_ITEMS_TO_SCATTER:
        yield "gems", exposure.gems(results)
        yield "lorenz", exposure.lorenz(results)


def main_form(results: Results) -> str:
    """Return the best form for the main figure: "bandit", "bars", "curves", "forest" or "loop"."""
    scenario, metrics = results.scenario, results.headline_metrics
    if question_kind(scenario) == "bandit" and not scenario.metrics.headline:
        return "bandit"
    if question_kind(scenario) == "gates":
        return "bars"
    if len(scenario.policies) == 1:
        return "curves"
    if over_time.shows_loop(results):
        return "loop"
    clear = sum(over_time.curves_are_clear(results, metric) for metric in metrics)
    if _spiral(results):
        # Only curves can show the spiral forming and breaking.
        all_fit = not policies.left_out(results, policies.drawn(results))
        return "curves" if clear and all_fit else "forest"
    uncrowded = len(scenario.policies) <= _MOST_CLEAR_LINES
    needed = 1 if scenario.switch_day else len(metrics) / 2
    return "curves" if uncrowded and clear >= needed else "forest"


def _spiral(results: Results) -> list[MetricSpec]:
    """Return the metrics of a death spiral from cause to effect, if the run breaks one."""
    scenario = results.scenario
    if question_kind(scenario) != "spiral" or not scenario.switch_day or scenario.metrics.headline:
        return []
    steps = ["starved_share", "new_items_seen", "active_creators"]
    steps += ["shown_age_days", "ctr"] if scenario.items.half_life_days else ["ctr"]
    if scenario.retention:
        steps.append("daily_active_users")
    return [metric_in(scenario, name) for name in steps if results.has_values(name)]
