"""Phrases that the table, the verdict and the figures share."""

import json
from collections.abc import Sequence
from typing import Any

from feedsim.report.headline import request_noun
from feedsim.report.numbers import duration, number
from feedsim.scenario.scenario import Scenario


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def few(names: Sequence[str], joint: str = "or") -> str:
    """At most three names, or else two and a count."""
    return listed(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} others"], joint)


def in_a_sentence(label: str) -> str:
    return label if label[:2].isupper() else label[0].lower() + label[1:]


def run_time(cpu_seconds: float, jobs: int) -> str:
    """A sentence without its full stop."""
    return f"A run should take roughly {duration(cpu_seconds / jobs)} here, with --jobs {jobs}"


def title(scenario: Scenario) -> str:
    return scenario.title or scenario.name


def period(scenario: Scenario) -> str:
    """What the summary covers, such as "days 25–49"."""
    start = scenario.switch_day
    if not scenario.days:
        return counted(scenario.requests or 0, request_noun(scenario))
    if not start:
        return counted(scenario.days, "day")
    return f"days {start}–{scenario.days - 1}" if start < scenario.days - 1 else f"day {start}"


def seeds(scenario: Scenario) -> str:
    return f"Means of {scenario.seeds:,} seeds." if scenario.seeds > 1 else "One seed."


def scope(scenario: Scenario) -> str:
    return f"{seeds(scenario)[:-1]}, over {period(scenario)}."


def with_start(scenario: Scenario, policy: str) -> str:
    """A policy's name, and its own first day if it is only a reference."""
    day = scenario.start_day(policy)
    if policy in scenario.rivals or policy.endswith(f"day_{day}"):
        return policy
    return f"{policy} (from\u00a0day\u00a0{day})"


def more_clicks(gap: float, base: float | None) -> str:
    """Such as "12.5% more clicks"."""
    size = number(abs(gap) / base, "share") if base else number(abs(gap))
    return f"{size} {'more' if gap > 0 else 'fewer'} clicks"


def since_switch(scenario: Scenario) -> str:
    """To follow "new items", which count only from the switch on."""
    return f" published from day {scenario.switch_day}" if scenario.switch_day else ""


def starving(scenario: Scenario) -> str:
    settings = scenario.metrics
    return (
        f"under {counted(settings.starved_impressions, 'impression')} "
        f"in {counted(settings.new_item_days, 'day')}"
    )


def value_text(value: Any) -> str:
    """A setting's value, much as it is typed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={value_text(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
