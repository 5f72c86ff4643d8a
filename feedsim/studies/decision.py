"""Which policy to choose, and how sure that is."""

from collections.abc import Mapping
from typing import TypedDict

from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, Interval, differences, interval, leaders, seeds_to_settle
from feedsim.studies.goal import Goal

Policies = Mapping[str, Mapping[str, Estimate]]
"""Each policy's metrics over seeds."""


class Decision(TypedDict):
    objective: str
    higher_is_better: bool
    best: list[str]
    """The rivals within the limits that may be the best, the leader first."""
    contenders: list[str]
    """The same without an oracle, which no platform can choose."""
    lead: Interval | None
    """The first contender's paired difference from the second."""
    seeds_needed: int | None
    """About how many in all would tell the contenders apart, or show that it does not matter."""
    outside_limits: list[str]


def decide(scenario: Scenario, policies: Policies) -> Decision:
    goal, rivals = Goal.of(scenario), scenario.rivals
    outside = [name for name in rivals if goal.broken(policies[name])]
    # Of those that tie exactly, as at 0% starvation, the one with most clicks then leads.
    by_clicks = sorted(rivals, key=lambda name: -(policies[name]["clicks"]["mean"] or 0))
    values = {n: policies[n][goal.metric]["values"] for n in by_clicks if n not in outside}
    real = real_rivals(scenario)
    contenders = leaders({n: own for n, own in values.items() if n in real}, goal.higher_is_better)
    gaps = [differences(values[contenders[0]], values[name]) for name in contenders[1:]]
    margin = negligible_gap(scenario, policies, contenders)
    needed = [seeds_to_settle(gap, margin, len(contenders)) for gap in gaps]
    return Decision(
        objective=goal.metric,
        higher_is_better=goal.higher_is_better,
        best=leaders(values, goal.higher_is_better),
        contenders=contenders,
        lead=interval(gaps[0]) if gaps else None,
        seeds_needed=max(filter(None, needed), default=None),
        outside_limits=outside,
    )


def real_rivals(scenario: Scenario) -> list[str]:
    """Without the oracles, unless there is nothing else."""
    return [name for name in scenario.rivals if not scenario.is_oracle(name)] or scenario.rivals


def negligible_gap(scenario: Scenario, policies: Policies, contenders: list[str]) -> float:
    """A share of the leaders' level. Two shares can both be 0, so there the baseline's counts."""
    metric = (goal := Goal.of(scenario)).metric
    names = [*contenders[:2], *[scenario.baseline_name] * (goal.units[metric] == "share")]
    levels = [abs(policies[name][metric]["mean"] or 0) for name in names]
    return scenario.negligible * max(levels, default=0)
