"""Numbers and phrases as tables, verdicts and figures write them.

A `unit` is a metric's unit. A "share" is written in per cent.
"""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from feedsim.errors import printable
from feedsim.report.headline import request_noun
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Interval, relative

MISSING = "–"
_SUFFIXES = {"share": "%", "days": " d", "hours": " h", "minutes": " min", "bits": " bits"}
_NOT_EMOJI = re.compile("[^\u200d\U0001f000-\U0001faff\U000e0020-\U000e007f]+")
"""Emoji are built with joiners and tags, and can be newer than Python's tables of letters."""


def number(value: float | None, unit: str = "count") -> str:
    """Format a value with three significant digits and every whole one: 12,345 or 4.56%."""
    if value is None:
        return MISSING
    value = _scaled(value, unit)
    decimals = 0 if math.isclose(value, round(value)) else _decimals(value)
    if decimals and unit == "share" and abs(value) < 1:
        decimals -= 1
    return _digits(value, decimals) + _SUFFIXES.get(unit, "")


def with_interval(interval: Interval, unit: str = "count") -> str:
    """Format a level as 4.56% [4.41, 4.71]. A share's interval is cut at 0 and 100%."""
    low, high = interval["low"], interval["high"]
    if low is not None and high is not None and unit == "share":
        interval = Interval(mean=interval["mean"], low=max(low, 0), high=min(high, 1))
    return _bracketed(interval, unit, _SUFFIXES.get(unit, ""), sign="")


def difference(interval: Interval, unit: str = "count") -> str:
    """Format a difference as +1.20 pt [+0.85, +1.55]. Shares differ by percentage points."""
    return _bracketed(interval, unit, " pt" if unit == "share" else _SUFFIXES.get(unit, ""), "+")


def plus_minus(interval: Interval, unit: str = "count") -> str:
    """Format a difference with a symmetric interval briefly, as +1.20 ±0.35."""
    if (mean := interval["mean"]) is None:
        return MISSING
    reach = None if interval["high"] is None else _scaled(interval["high"] - mean, unit)
    mean = _scaled(mean, unit)
    decimals = _decimals(max(abs(mean), reach or 0))
    return _digits(mean, decimals, "+") + ("" if reach is None else f" ±{_digits(reach, decimals)}")


def change(gap: Interval, unit: str, base: float | None) -> str:
    """Format a difference briefly: in points for a share, and otherwise in per cent of `base`."""
    if gap["mean"] is None:
        return MISSING
    if unit == "share":
        return f"{plus_minus(gap, unit)} pt"
    if not base:
        return plus_minus(gap, unit)
    size, _, reach = plus_minus(relative(gap, abs(base)), "share").partition(" ")
    return f"{size}% {reach}".strip()


def per_cent(change: Interval) -> str:
    """Format a relative change as +4.5% [+2.0, +7.0]."""
    return _bracketed(change, "share", "%", "+")


def duration(seconds: float) -> str:
    """Format a time roughly, as 40 seconds or 3 hours."""
    units = ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), units[-1])
    count = max(round(float(f"{seconds / size:.2g}")), 1)
    return counted(count, name)


def compact(value: float) -> str:
    """Format a value for an axis, as 2,500, 25k or 2.5M."""
    for size, letter, least in (1e9, "B", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4):
        if abs(value) >= least:
            return f"{value / size:,g}{letter}"
    return f"{round(value, 12) + 0:,g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 day" or "1,200 users"."""
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], joint: str = "and") -> str:
    """Join names as in "a, b and c"."""
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def abridged(names: Sequence[str], joint: str = "or") -> str:
    """Join up to three names. Of more, give two and the number of others."""
    return listed(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} others"], joint)


def in_a_sentence(label: str) -> str:
    """Return a label with a small first letter, unless it begins with an abbreviation."""
    return label if label[:2].isupper() else label[0].lower() + label[1:]


def capitalised(label: str) -> str:
    """Return a label with a capital first letter, and the rest as it is."""
    return label[:1].upper() + label[1:]


def legible(text: str) -> str:
    """Escape the control characters in a user's text, but leave its emoji whole."""
    return _NOT_EMOJI.sub(lambda match: printable(match[0]), text)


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
    return f"{seeds(scenario).removesuffix('.')}, over {period(scenario)}."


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


def starved_definition(scenario: Scenario) -> str:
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


def _bracketed(interval: Interval, unit: str, suffix: str, sign: str) -> str:
    if (mean := interval["mean"]) is None:
        return MISSING
    ends = [_scaled(end, unit) for end in (interval["low"], interval["high"]) if end is not None]
    mean = _scaled(mean, unit)
    decimals = _decimals(max(abs(value) for value in (mean, *ends)))
    bounds = ", ".join(_digits(end, decimals, sign) for end in ends)
    return _digits(mean, decimals, sign) + suffix + (f" [{bounds}]" if bounds else "")


def _scaled(value: float, unit: str) -> float:
    return 100 * value if unit == "share" else value


def _decimals(value: float) -> int:
    """Return how many decimals give three significant digits, up to at most four decimals."""
    return min(max(2 - math.floor(math.log10(abs(value))), 0), 4) if value else 0


def _digits(value: float, decimals: int, sign: str = "") -> str:
    return f"{value:{sign}z,.{decimals}f}" if value else "0"
