"""What kind of question a scenario asks, and the metrics that answer it."""

import dataclasses
from typing import Literal

from feedsim.measures import MetricSpec
from feedsim.metrics.definitions import METRICS, metrics_of
from feedsim.scenario.scenario import Scenario

StoryKind = Literal["bandit", "gates", "users", "spiral", "plain"]

_MOST_PLUGIN_METRICS = 2
_DEFAULTS: dict[StoryKind, list[str]] = {
    "bandit": ["regret", "ctr"],
    "gates": ["good_items_killed", "poor_items_promoted", "clicks"],
    "users": ["next_day_retention", "daily_active_users", "ctr"],
    "spiral": ["starved_share", "ctr", "active_creators"],
    "plain": ["ctr", "topic_entropy", "exposure_gini"],
}


def question_kind(scenario: Scenario) -> StoryKind:
    """Return the kind of question that a scenario asks, judging by what it switches on."""
    pools = [policy.pool for policy in scenario.policies.values()]
    mechanisms = scenario.switched_on()
    if len(pools) > 1 and all(pool and pool.kind == "tiered" for pool in pools):
        return "gates"
    if scenario.items.per_day and (scenario.creators or "signups" not in mechanisms):
        return "spiral"
    if mechanisms & {"signups", "retention"}:
        return "users"
    # A bandit is judged by regret, which cannot compare policies with different eligibilities.
    gated = any(policy.eligibility for policy in scenario.policies.values())
    if mechanisms or gated or scenario.own_metrics or scenario.switch_day:
        return "plain"
    return "bandit" if scenario.metrics.regret else "plain"


def headline(scenario: Scenario) -> list[MetricSpec]:
    """Return the metrics that lead the table and the main figure."""
    present = {metric.name for metric in metrics_of(scenario)}
    chosen = [name for name in scenario.metrics.headline or () if name in present]
    if not chosen:
        chosen = [name for name in _DEFAULTS[question_kind(scenario)] if name in present]
        if "active_creators" in chosen and not scenario.creators:
            chosen[chosen.index("active_creators")] = "coverage"
        if question_kind(scenario) == "spiral" and scenario.retention:
            chosen.append("daily_active_users")
        chosen += list(scenario.own_metrics)[:_MOST_PLUGIN_METRICS]
    return [metric_in(scenario, name) for name in dict.fromkeys(chosen)]


def metric_in(scenario: Scenario, name: str) -> MetricSpec:
    """Return a metric's definition, with a label that matches this scenario's thresholds."""
    if name in scenario.own_metrics:
        return scenario.own_metrics[name].spec(name)
    if name == "hours_to_first_100":
        label = f"Hours to first {scenario.metrics.first_impressions:,}"
        return dataclasses.replace(METRICS[name], label=label)
    return METRICS[name]


def request_noun(scenario: Scenario) -> str:
    """Return "pull" for a bandit with one slot, and otherwise "request"."""
    return "pull" if question_kind(scenario) == "bandit" and scenario.feed.slots == 1 else "request"
