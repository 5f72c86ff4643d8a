"""A comparison day by day: means with bands, running totals, early costs and the cost of delay."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtrit

from feedsim.arrays import Floats
from feedsim.scenario.keys import split_key
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import LEVEL, Interval, clear_signs, interval
from feedsim.studies.compare.result import Measurements, Results

_FEWEST_RESCUES = 3


class Band(NamedTuple):
    """A mean and its 95% interval at each of several points, with NaN for a missing value."""

    mean: Floats
    low: Floats
    high: Floats

    def at(self, column: int) -> Interval:
        mean, low, high = (None if np.isnan(v[column]) else float(v[column]) for v in self)
        return Interval(mean=mean, low=low, high=high)


class Dip(NamedTuple):
    """A policy's early cost: the low point of its running total of clicks, less the baseline's."""

    clicks: int
    share: float
    """The cost as a share of the baseline's clicks until then."""
    moment: float
    """The day of the low point, or the requests served by then if the run ends on `requests`."""
    repaid: float | None
    """The moment from which the total stays at zero or above. None if it ends below."""
    may_be_noise: bool
    """Whether there are several seeds, and they do not put the low point clearly below zero."""


def band(rows: Floats) -> Band:
    """Return the interval of each column of values shaped (seeds, points), ignoring NaN."""
    seeds = np.count_nonzero(~np.isnan(rows), axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(rows, axis=0) / seeds
        variance = np.nansum((rows - mean) ** 2, axis=0) / (seeds - 1)
        reach = stdtrit(seeds - 1, 1 - LEVEL / 2) * np.sqrt(variance / seeds)
    return Band(mean, mean - reach, mean + reach)


def by_day(results: Measurements, metric: str) -> dict[str, Floats]:
    """Return each policy's values, shaped (seeds, days), with NaN where a run has none."""
    scenario, daily = results.scenario, results.daily
    days = daily["day"].to_numpy()
    grid = np.full((len(scenario.policies), scenario.seeds, days.max() + 1), np.nan)
    policies = daily["policy"].replace_strict({n: i for i, n in enumerate(scenario.policies)})
    seeds = daily["seed"].to_numpy() - scenario.seed
    grid[policies.to_numpy(), seeds, days] = daily[metric].to_numpy()
    return dict(zip(scenario.policies, grid, strict=True))


def by_whole_day(results: Measurements, metric: str) -> dict[str, Floats]:
    """Return `by_day`, up to the last day that no run's `requests` limit cut short."""
    grids = by_day(results, metric)
    if results.scenario.days:
        return grids
    lengths = results.daily.group_by("policy", "seed").len()["len"].to_numpy()
    return {name: grid[:, : max(lengths.min() - 1, 1)] for name, grid in grids.items()}


def running_totals(results: Results, metric: str) -> tuple[Floats, dict[str, Floats]]:
    """Return moments from the switch on, and each policy's totals, shaped (seeds, moments).

    The moments are days gone by or, if the run ends on `requests`, requests served. Those are
    known only at each day's end, which differs by seed, so totals between them are interpolated.
    """
    scenario = results.scenario

    def totals(name: str) -> dict[str, Floats]:
        return {
            policy: np.pad(np.nancumsum(grid[:, scenario.switch_day :], axis=1), ((0, 0), (1, 0)))
            for policy, grid in by_day(results, name).items()
        }

    values = totals(metric)
    if scenario.days:
        return np.arange(scenario.switch_day, scenario.days + 1.0), values
    served = totals("requests")
    moments = np.unique(served[scenario.baseline_name].mean(axis=0).round())
    for name, rows in values.items():
        pairs = zip(served[name], rows, strict=True)
        values[name] = np.array([np.interp(moments, *pair) for pair in pairs])
        values[name][:, -1] = rows[:, -1]
    return moments, values


def click_balances(results: Results) -> tuple[Floats, dict[str, Floats], Floats]:
    """Return moments, each rival's running clicks less the baseline's, and the baseline's mean.

    The moments and the balances' shape are those of `running_totals`.
    """
    moments, totals = running_totals(results, "clicks")
    base = totals.pop(results.scenario.baseline_name)
    rivals = [name for name in results.scenario.rivals if name in totals]
    return moments, {name: totals[name] - base for name in rivals}, base.mean(axis=0)


def dips(results: Results) -> dict[str, Dip | None]:
    """Return each rival's dip, or None if on average it is never behind the baseline."""
    moments, balances, base = click_balances(results)
    bands = {name: band(balance) for name, balance in balances.items()}
    lowest = {name: int(bands[name].mean.argmin()) for name in bands}
    gaps = {name: bands[name].at(low) for name, low in lowest.items() if low}
    clear = clear_signs(gaps, results.scenario.seeds)
    by_rival: dict[str, Dip | None] = dict.fromkeys(bands)
    for name, (mean, _, _) in bands.items():
        if mean[low := lowest[name]] < 0:
            after = int(np.flatnonzero(mean < 0)[-1]) + 1
            repaid = float(moments[after]) if after < len(mean) else None
            clicks, share = max(round(-mean[low]), 1), -mean[low] / base[low]
            may_be_noise = results.scenario.seeds > 1 and not clear[name]
            by_rival[name] = Dip(clicks, share, moments[low], repaid, may_be_noise)
    return by_rival


def seeds_ever_behind(results: Results) -> dict[str, int]:
    """Count the seeds on which each rival's running clicks were ever below the baseline's."""
    _, balances, _ = click_balances(results)
    return {name: int((balance < 0).any(axis=1).sum()) for name, balance in balances.items()}


def rescue_series(scenario: Scenario) -> list[str]:
    """Return the largest set of policies that differ only in their first day, the earliest first.

    Such a set shows what it costs to delay a remedy. With too few of them, the list is empty.
    """
    alike: dict[str, dict[int, str]] = defaultdict(dict)
    for name, policy in scenario.policies.items():
        changes = [
            (change.day, key[2:], change.value)
            for change in scenario.changes
            if (key := split_key(change.key))[:2] == ["policies", name]
        ]
        if name != scenario.baseline_name:
            settings = repr([policy.without_switch_day(), changes])
            alike[settings].setdefault(scenario.start_day(name), name)
    by_start = max(alike.values(), key=len, default={})
    return [by_start[day] for day in sorted(by_start)] if len(by_start) >= _FEWEST_RESCUES else []


def clicks_lost(results: Results, names: list[str], from_day: int = 0) -> dict[str, Interval]:
    """Return each later policy's shortfall, as a share of the first one's clicks on that seed."""
    days = results.daily.filter(pl.col("day") >= from_day)
    totals = days.group_by("policy", "seed").agg(pl.col("clicks").sum()).sort("seed")
    first, *later = (totals.filter(policy=name)["clicks"].to_list() for name in names)
    return {
        name: interval([1 - a / b if b else None for a, b in zip(clicks, first, strict=True)])
        for name, clicks in zip(names[1:], later, strict=True)
    }
