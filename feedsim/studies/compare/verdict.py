"""The answer in about five lines: what to choose, by how much, how sure, the cost, what next."""

from collections.abc import Iterator

from feedsim.report.headline import metric_in
from feedsim.report.numbers import number
from feedsim.report.wording import counted, few, in_a_sentence, listed
from feedsim.statistics import relative
from feedsim.studies.compare.payback import dips, seeds_ever_behind, span
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.tables import gain_text, leading_metrics, measured, signs
from feedsim.studies.goal import limit_in_words

_WATCHED = ("watch_hours", "daily_active_users", "active_creators", "next_day_retention")
"""A clear loss in one of these is told, whatever the headline metrics are."""
_MOST_LOSSES = 2


def verdict(results: Results) -> list[str]:
    scenario, contenders = results.scenario, results.decision["contenders"]
    if len(scenario.rivals) == 1:
        name = scenario.baseline_name
        level = _level(results, name, results.goal.metric)
        return [f"{name} has no rival to be compared with. Its {level}.", *_limits(results)]
    if not contenders:
        return [_nothing_to_choose(results)]
    parts = [_certainty, _limits, _oracle, _early_cost, _losses, _next_step]
    return [choice(results), *(line for part in parts for line in part(results))]


def choice(results: Results) -> str:
    scenario, (best, *tied) = results.scenario, results.decision["contenders"]
    baseline, label = scenario.baseline_name, _label(results, results.goal.metric)
    if _all_alike(results):
        return f"No winner: {few([best, *tied], 'and')} have exactly the same {label}."
    if best == baseline:
        if not tied:
            return f"Keep {best}: it leads on {label}."
        return f"Keep {best} for now: it leads on {label}."
    gain = _than_baseline(results, best, results.goal.metric)
    if baseline in tied:
        return f"No clear winner. {best} leads, with {gain}."
    return f"Choose {best}, with {gain}."


def _all_alike(results: Results) -> bool:
    names = results.decision["contenders"]
    values = [results.estimate(name, results.goal.metric)["values"] for name in names]
    return 1 < len(names) == len(results.scenario.rivals) and values.count(values[0]) == len(values)


def _nothing_to_choose(results: Results) -> str:
    goal, policies, rivals = results.goal, results.summary["policies"], results.scenario.rivals
    if results.decision["outside_limits"] != rivals:
        return f"No policy has a value of {goal.metric}, so none can be chosen. Try more days."
    nearest = min(rivals, key=lambda name: goal.shortfall(policies[name]))
    levels = [_level(results, nearest, limit.metric) for limit in goal.broken(policies[nearest])]
    return f"No policy meets the limits. The nearest is {nearest}, whose {listed(levels)}."


def _certainty(results: Results) -> Iterator[str]:
    decision, seeds = results.decision, results.scenario.seeds
    best, *tied = decision["contenders"]
    if seeds == 1:
        yield "One seed cannot rule out luck."
    elif not tied:
        if len(results.scenario.rivals) - len(decision["outside_limits"]) > 1:
            others = (
                "every rival within the limits" if decision["outside_limits"] else "every rival"
            )
            others = "every real rival" if decision["best"][0] != best else others
            yield f"It wins: it clearly beats {others}, allowing for their number."
    elif (lead := decision["lead"]) and not _all_alike(results):
        gap = gain_text(results, results.goal.metric, lead, against=tied[0])
        yield f"But {seeds} seeds cannot tell it from {few(tied)}."
        if tied[0] != results.scenario.baseline_name:  # That one has just been told.
            yield f"Its difference from {tied[0]} is {gap}."


def _limits(results: Results) -> Iterator[str]:
    goal, policies, decision = results.goal, results.summary["policies"], results.decision
    for limit in goal.limits:
        if out := [n for n in decision["outside_limits"] if limit in goal.broken(policies[n])]:
            yield f"Outside {limit_in_words(limit)}: {few(out, 'and')}."
    for best in decision["contenders"][:1] if results.scenario.seeds > 1 else ():
        if close := [limit_in_words(limit) for limit in goal.borderline(policies[best])]:
            yield f"{best} meets {listed(close)} on average, but not beyond noise."


def _oracle(results: Results) -> Iterator[str]:
    if (leader := results.decision["best"][0]) != results.decision["contenders"][0]:
        gain = _than_baseline(results, leader, results.goal.metric)
        yield f"{leader} reads the truth, so it is only a bound: {gain}."


def _early_cost(results: Results) -> Iterator[str]:
    scenario, best = results.scenario, results.decision["contenders"][0]
    if best == scenario.baseline_name:
        return
    if (dip := dips(results)[best]) is None:
        behind = seeds_ever_behind(results)[best]
        some = f", though it is behind for a time on {behind} of {scenario.seeds} seeds"
        yield f"It costs no clicks at first{some * bool(behind)}."
    elif dip.repaid is not None:
        noise = " (within noise)" * dip.may_be_noise
        yield (
            f"At first it costs {counted(dip.clicks, 'click')}{noise}, repaid after "
            f"{span(scenario, dip.repaid)}."
        )
    elif signs(results, "clicks")[best] >= 0:  # A clear loss is told with the others.
        yield f"It ends with {_than_baseline(results, best, 'clicks')}."


def _losses(results: Results) -> Iterator[str]:
    scenario, best = results.scenario, results.decision["contenders"][0]
    names = dict.fromkeys(["clicks", *_WATCHED, *(m.name for m in leading_metrics(results))])
    lost = [
        _than_baseline(results, best, name).removesuffix(f" than {scenario.baseline_name}")
        for name in names
        if name not in (results.goal.metric, "regret") and measured(results, name)
        if signs(results, name)[best] * metric_in(scenario, name).sign < 0
    ]
    if lost:
        yield f"The price: {listed(lost[:_MOST_LOSSES])}."


def _next_step(results: Results) -> Iterator[str]:
    scenario, decision = results.scenario, results.decision
    small = number(scenario.negligible, "share")
    if scenario.seeds == 1:
        yield "Next: try --seeds 5."
    elif needed := decision["seeds_needed"]:
        yield f"Next: about {needed:,} seeds would settle it, or show a gap under {small}."
    elif decision["contenders"][1:] and not _all_alike(results):
        yield f"Next: the gap is under {small}, too small to matter, so take the simplest."
    elif _all_alike(results):
        return
    elif "tuning" not in results.summary:
        yield "Next: feedsim tune checks that no rival is only badly tuned."
    elif decision["contenders"][0] != scenario.baseline_name:
        yield "Next: test it on real users. feedsim abtest shows which design to trust."


def _label(results: Results, metric: str) -> str:
    return in_a_sentence(metric_in(results.scenario, metric).label)


def _level(results: Results, policy: str, metric: str) -> str:
    mean, unit = results.estimate(policy, metric)["mean"], metric_in(results.scenario, metric).unit
    return f"{metric} " + ("has no value" if mean is None else f"is {number(mean, unit)}")


def _than_baseline(results: Results, policy: str, metric: str) -> str:
    """Such as "12.5% ±2.0 more clicks than greedy"."""
    baseline, gap = results.scenario.baseline_name, results.estimate(policy, metric)["vs_baseline"]
    if gap["mean"] is None:
        return _level(results, policy, metric).replace(" is ", " at ")
    up = gap["mean"] >= 0
    size = gain_text(results, metric, relative(gap, 1 if up else -1), baseline).removeprefix("+")
    unit, label = metric_in(results.scenario, metric).unit, _label(results, metric)
    if unit == "count" and label.endswith("s"):
        return f"{size} {'more' if up else 'fewer'} {label} than {baseline}"
    return f"{label} {size} {'higher' if up else 'lower'} than {baseline}"
