"""One remedy that takes over on several days, and what each delay costs."""

from collections import defaultdict

import polars as pl

from feedsim.scenario.keys import split_key
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Interval, interval
from feedsim.studies.compare.result import Results

_FEWEST_DATES = 3


def rescue_series(scenario: Scenario) -> list[str]:
    """The largest set of policies that differ only in their start, the earliest first."""
    alike: dict[str, dict[int, str]] = defaultdict(dict)
    for name, policy in scenario.policies.items():
        changes = [
            (change.day, key[2:], change.value)
            for change in scenario.changes
            if (key := split_key(change.key))[:2] == ["policies", name]
        ]
        if name != scenario.baseline_name:
            settings = repr([policy.apart_from_start(), changes])
            alike[settings].setdefault(scenario.start_day(name), name)
    dates = max(alike.values(), key=len, default={})
    return [dates[day] for day in sorted(dates)] if len(dates) >= _FEWEST_DATES else []


def clicks_lost(results: Results, names: list[str], from_day: int = 0) -> dict[str, Interval]:
    """Each later policy's shortfall, as a share of the first one's clicks on the same seed."""
    days = results.daily.filter(pl.col("day") >= from_day)
    totals = days.group_by("policy", "seed").agg(pl.col("clicks").sum()).sort("seed")
    first, *later = (totals.filter(policy=name)["clicks"].to_list() for name in names)
    return {
        name: interval(
            [1 - own / best if best else None for own, best in zip(seeds, first, strict=True)]
        )
        for name, seeds in zip(names[1:], later, strict=True)
    }
