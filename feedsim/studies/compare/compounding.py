"""How much of a difference between policies is direct, and how much the growth loop adds."""

from collections.abc import Iterator

from feedsim.report.blocks import Row, Table
from feedsim.report.headline import metric_in
from feedsim.report.wording import number
from feedsim.studies.compare.result import LoopCut, Measurements, Results
from feedsim.studies.compare.tables import gain_text

_FEW_POLICIES = 4


def main_policies(results: Results) -> list[str]:
    """Return all of a few policies, or else the baseline, its best rival and the healthy feed."""
    scenario = results.scenario
    if len(scenario.policies) <= _FEW_POLICIES:
        return list(scenario.policies)
    main = scenario.baseline_name, _best_rival(results), scenario.healthy_reference
    return [name for name in scenario.policies if name in main]


def _best_rival(results: Results) -> str | None:
    """Return the change that the verdict speaks of, or else the rival with most clicks."""
    scenario = results.scenario
    by_clicks = sorted(scenario.rivals, key=lambda n: -(results.estimate(n, "clicks")["mean"] or 0))
    ranked = filter(None, [results.decision["candidate"], *by_clicks])
    return next((name for name in ranked if name != scenario.baseline_name), None)


def audience_lost(results: Results, cut: LoopCut) -> Iterator[str]:
    """Say where the baseline's audience ends beside the healthy feed's, if there is such a feed."""
    baseline, healthy = results.scenario.baseline_name, results.scenario.healthy_reference
    if healthy and _final_users(results, healthy) and _final_users(cut, healthy):
        with_loop, without = (
            _final_users(r, baseline) / _final_users(r, healthy) for r in (results, cut)
        )
        yield (
            f"{baseline} ends with {with_loop:.0%} of the daily users of {healthy}, "
            f"or {without:.0%} with the loop cut."
        )


def control_table(results: Results, cut: LoopCut) -> Table:
    """Set each policy's gain and final audience with the loop cut beside those with the loop."""
    metric, baseline, rows = results.goal.metric, results.scenario.baseline_name, list[Row]()
    for name in cut.summary["policies"]:
        gains = [
            gain_text(each, metric, each.estimate(name, metric)["vs_baseline"], baseline)
            if name != baseline
            else ""
            for each in (cut, results)
        ]
        rows.append([name, *gains, *(number(_final_users(each, name)) for each in (cut, results))])
    label = metric_in(results.scenario, metric).label
    return Table(
        ["Policy", f"{label}, loop cut", "With loop", "Final users, loop cut", "With loop"],
        rows,
        note="The growth loop is an assumption. With it cut, arrivals stay as on day 0.",
    )


def _final_users(results: Measurements, policy: str) -> float:
    return results.estimate(policy, "final_daily_users")["mean"] or 0.0
