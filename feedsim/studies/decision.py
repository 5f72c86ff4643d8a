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
    goal, rivals = Goal.of(scenario.objective), scenario.rivals
    outside = [name for name in rivals if goal.broken(policies[name])]
    values = {name: policies[name][goal.metric]["values"] for name in rivals if name not in outside}
    real = {name: own for name, own in values.items() if not scenario.is_oracle(name)}
    contenders = leaders(real or values, goal.higher_is_better)
    gaps = [differences(values[contenders[0]], values[name]) for name in contenders[1:]]
    margin = scenario.negligible * _scale_of(scenario, policies, goal.metric, contenders)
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


def _scale_of(scenario: Scenario, policies: Policies, metric: str, contenders: list[str]) -> float:
    """What a negligible gap is a share of: the larger of the leader's and baseline's levels."""
    names = [scenario.baseline_name, *contenders[:1]]
    return max(abs(policies[name][metric]["mean"] or 0) for name in names)
