"""A comparison's verdict: the common one, with the costs of the change."""

from collections.abc import Iterator

from feedsim.report.headline import metric_in
from feedsim.report.wording import counted, listed
from feedsim.statistics import signs_against
from feedsim.studies.compare.payback import dips, seeds_ever_behind, span
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.tables import leading_metrics, signs
from feedsim.studies.decision import Contest, gain_of
from feedsim.studies.goal import Goal
from feedsim.studies.verdict import Gain, gain_in_words, in_words

_WATCHED = ("watch_hours", "daily_active_users", "active_creators", "next_day_retention")
"""A clear loss in one of these is told, whatever the headline metrics are."""
_MOST_LOSSES = 2


def verdict(results: Results) -> list[str]:
    """Return the answer in about five lines."""
    decision = results.decision
    candidate, details = decision["candidate"], []
    if candidate in decision["contenders"] and decision["outcome"] in ("change", "unknown"):
        details = [*_early_cost(results, candidate), *price(results, results.contest, candidate)]
    return in_words(
        decision,
        results.goal,
        direct=_direct_gain(results),
        details=details,
        when_settled=_next_step(results),
    )


def _direct_gain(results: Results) -> Gain | None:
    decision, metric, cut = results.decision, results.goal.metric, results.loop_cut
    names = [str(decision["candidate"]), decision["baseline"]]
    if not cut or not set(names) <= set(cut.summary["policies"]):
        return None
    own, base = (cut.estimate(name, metric) for name in names)
    return Gain(gain_of(own, base, decision["picked_from"]), base["mean"])


def _early_cost(results: Results, name: str) -> Iterator[str]:
    scenario, goal = results.scenario, results.goal
    if results.decision["baseline"] != scenario.baseline_name:
        return  # A tuning has no daily numbers for the baseline as written.
    if (dip := dips(results)[name]) is None:
        behind = seeds_ever_behind(results)[name]
        some = f", though it is behind for a time on {behind} of {scenario.seeds} seeds"
        yield f"It costs no clicks at first{some if behind else ''}."
    elif dip.repaid is not None:
        noise = " (within noise)" if dip.may_be_noise else ""
        yield (
            f"At first it costs {counted(dip.clicks, 'click')}{noise}, repaid after "
            f"{span(scenario, dip.repaid)}."
        )
    elif goal.metric != "clicks" and signs(results, "clicks")[name] >= 0:
        # A clear loss is told with the others.
        yield f"It ends with {difference(goal, results.contest, name, 'clicks')}."


def price(results: Results, contest: Contest, name: str) -> Iterator[str]:
    """Tell a policy's clear losses against the contest's baseline, in other metrics."""
    goal, lost = results.goal, []
    for metric in dict.fromkeys(["clicks", *_WATCHED, *(m.name for m in leading_metrics(results))]):
        if metric not in (goal.metric, "regret") and metric in contest.options[contest.baseline]:
            found = {policy: metrics[metric] for policy, metrics in contest.options.items()}
            better = metric_in(results.scenario, metric).sign
            if signs_against(contest.baseline, found)[name] * better < 0:
                lost.append(difference(goal, contest, name, metric))
    if lost:
        yield f"The price: {listed(lost[:_MOST_LOSSES])}."


def difference(goal: Goal, contest: Contest, name: str, metric: str, picked_from: int = 1) -> str:
    """Return a policy's difference from the baseline, such as "12.5% ±2.0 more clicks"."""
    own, base = (contest.options[each][metric] for each in (name, contest.baseline))
    return gain_in_words(goal, metric, Gain(gain_of(own, base, picked_from), base["mean"]))


def _next_step(results: Results) -> str:
    decision, is_tuned = results.decision, "tuning" in results.summary
    if decision["outcome"] == "nothing" and decision["outside_limits"]:
        other = "try other policies" if is_tuned else "let feedsim tune aim for them"
        return f"Next: loosen the limits, or {other}."
    if not (decision["recommended"] and decision["candidate"]):
        return ""
    if not is_tuned:
        return "Next: feedsim tune checks that no rival is only badly tuned."
    if decision["outcome"] == "change":
        return "Next: test it on real users. feedsim abtest shows which design to trust."
    return ""
