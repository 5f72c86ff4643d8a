"""What a change costs: its clear losses in the metrics that are not the objective."""

from collections.abc import Iterator, Sequence

from feedsim.report.headline import headline, metric_in
from feedsim.report.wording import listed
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import count_known, differences, signs_against
from feedsim.studies.decision import Contest, Decision
from feedsim.studies.goal import Goal
from feedsim.studies.verdict import Gain, gain_in_words

_WATCHED = ("clicks", "watch_hours", "daily_active_users", "active_creators", "next_day_retention")
"""A clear loss in one of these metrics is reported, whatever the headline metrics are."""
_MOST_LOSSES, _MOST_NAMED = 2, 4


def priced(decision: Decision) -> str | None:
    """Return the change whose price is worth telling, because it is or may be the choice."""
    may_change = decision["outcome"] in ("change", "unknown")
    candidate = decision["candidate"]
    return candidate if may_change and candidate in decision["contenders"] else None


def price(
    goal: Goal, scenario: Scenario, contest: Contest, name: str, *, even_if_none: bool = False
) -> Iterator[str]:
    """State an option's clear losses against the baseline, or else where none was found."""
    option, baseline = contest.options[name], contest.options[contest.baseline]
    losses, spared = [], []
    for metric in watched_metrics(goal, scenario):
        if not (metric in option and metric in baseline):
            continue
        if count_known(differences(option[metric]["values"], baseline[metric]["values"])) < 2:
            continue
        options = {each: of[metric] for each, of in contest.options.items() if metric in of}
        if signs_against(contest.baseline, options)[name] * metric_in(scenario, metric).sign < 0:
            losses.append(gain_in_words(goal, metric, Gain.of(option[metric], baseline[metric])))
        else:
            spared.append(goal.labels[metric])
    if losses or even_if_none:
        yield from price_in_words(losses, spared)


def watched_metrics(goal: Goal, scenario: Scenario) -> list[str]:
    """Return the metrics in which a loss is part of the price."""
    names = dict.fromkeys([*_WATCHED, *(metric.name for metric in headline(scenario))])
    others = (name for name in names if name not in (goal.metric, "regret"))
    return [name for name in others if metric_in(scenario, name).sign]


def price_in_words(losses: Sequence[str], spared: Sequence[str]) -> Iterator[str]:
    """State the first losses or, if there are none, the labels of the metrics that were checked."""
    if losses:
        yield f"The price: {listed(losses[:_MOST_LOSSES])}."
    elif spared:
        yield f"The price: no clear loss in {listed(spared[:_MOST_NAMED], 'or')}."
