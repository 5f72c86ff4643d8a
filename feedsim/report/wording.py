"""Phrases that the table, the verdict and the figures share."""

import json
from collections.abc import Sequence
from typing import Any

from feedsim.report.headline import request_noun
from feedsim.report.numbers import duration, number
from feedsim.scenario.scenario import Scenario


def counted(count: float, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 day" or "1,200 users"."""
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], joint: str = "and") -> str:
    """Join names as in "a, b and c"."""
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def few(names: Sequence[str], joint: str = "or") -> str:
    """Join up to three names. Of more, give two and the number of others."""
    return listed(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} others"], joint)


def in_a_sentence(label: str) -> str:
    """Return a label with a small first letter, unless it begins with an abbreviation."""
    return label if label[:2].isupper() else label[0].lower() + label[1:]


def run_time(cpu_seconds: float, jobs: int) -> str:
    """Return a sentence on how long a run should take, without its full stop."""
    return f"A run should take roughly {duration(cpu_seconds / jobs)} here, with --jobs {jobs}"


def title(scenario: Scenario) -> str:
    return scenario.title or scenario.name


def period(scenario: Scenario) -> str:
    """Return the period that the summary covers, such as "days 25–49"."""
    start = scenario.switch_day
    if not scenario.days:
        return counted(scenario.requests or 0, request_noun(scenario))
    if not start:
        return counted(scenario.days, "day")
    return f"days {start}–{scenario.days - 1}" if start < scenario.days - 1 else f"day {start}"


def seeds(scenario: Scenario) -> str:
    return f"Means of {scenario.seeds:,} seeds." if scenario.seeds > 1 else "One seed."


def scope(scenario: Scenario) -> str:
    """Return a sentence such as "Means of 6 seeds, over days 25–49"."""
    return f"{seeds(scenario)[:-1]}, over {period(scenario)}."


def with_start(scenario: Scenario, policy: str) -> str:
    """Return a policy's name, with its first day if it is only a reference."""
    day = scenario.start_day(policy)
    if policy in scenario.rivals or policy.endswith(f"day_{day}"):
        return policy
    return f"{policy} (from\u00a0day\u00a0{day})"


def more_clicks(gap: float, base: float | None) -> str:
    """Return a phrase such as "12.5% more clicks", or a count of clicks if `base` is 0."""
    size = number(abs(gap) / base, "share") if base else number(abs(gap))
    return f"{size} {'more' if gap > 0 else 'fewer'} clicks"


def since_switch(scenario: Scenario) -> str:
    """Return the words that follow "new items" if only those since the switch count."""
    return f" published from day {scenario.switch_day}" if scenario.switch_day else ""


def starving(scenario: Scenario) -> str:
    """Return what makes an item starved, such as "under 3 impressions in 2 days"."""
    settings = scenario.metrics
    return (
        f"under {counted(settings.starved_impressions, 'impression')} "
        f"in {counted(settings.new_item_days, 'day')}"
    )


def value_text(value: Any) -> str:
    """Format a setting's value much as it is typed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={value_text(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
