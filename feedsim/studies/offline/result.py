"""A run's `offline` section: the cost of each log, and the error of estimates made from it."""

import math
from collections.abc import Mapping, Sequence
from typing import TypedDict

from feedsim.runner.task import Run
from feedsim.statistics import NOTHING, Interval, Series, differences, interval, series

METHODS = ("replay", "item_rates", "ips", "snips")
"""The first two read the whole log, and the others its random slice."""


class LogEstimates(TypedDict):
    """One log's estimates of one target. A method that had nothing to go by is left out."""

    truth: float | None
    estimates: dict[str, Interval]


class LogFindings(TypedDict):
    """What one run's log showed."""

    random_share: float | None
    direct_cost: float | None
    targets: dict[str, LogEstimates]


class Accuracy(Series):
    """A method's estimates over the seeds."""

    bias: Interval
    error: float | None
    """The root mean square of (estimate − truth) ÷ truth."""
    intervals: int
    """Seeds whose log had enough clicks for an interval."""
    covered: int
    """Those whose interval held the truth."""


class TargetReport(TypedDict):
    truth: Series
    """The target's expected clicks per impression on the logged requests."""
    estimates: dict[str, Accuracy]


class LogReport(TypedDict):
    random_share: float | None
    direct_cost: Interval
    """The share of clicks lost on the random requests themselves."""
    clicks_change: Interval
    """Clicks ÷ the baseline's − 1, paired by seed. It counts what the ranker learned, too."""
    targets: dict[str, TargetReport]


def summarise(baseline: str, runs: Mapping[str, Sequence[Run]]) -> dict[str, LogReport]:
    """A report for each policy that kept a log. A policy's runs come in the order of seeds."""
    clicks = {name: [run["summary"]["clicks"] for run in own] for name, own in runs.items()}
    usual, reports = clicks[baseline], {}
    for name, own in runs.items():
        logs: list[LogFindings] = [run["offline"] for run in own if "offline" in run]
        if logs:
            reports[name] = LogReport(
                random_share=interval([log["random_share"] for log in logs])["mean"],
                direct_cost=interval([log["direct_cost"] for log in logs]),
                clicks_change=interval(_shares(differences(clicks[name], usual), usual)),
                targets={
                    target: _report([log["targets"][target] for log in logs])
                    for target in logs[0]["targets"]
                },
            )
    return reports


def _report(seeds: Sequence[LogEstimates]) -> TargetReport:
    truths = [seed["truth"] for seed in seeds]
    return TargetReport(
        truth=series(truths),
        estimates={
            method: _accuracy([seed["estimates"].get(method, NOTHING) for seed in seeds], truths)
            for method in METHODS
        },
    )


def _accuracy(estimates: Sequence[Interval], truths: Sequence[float | None]) -> Accuracy:
    values = [estimate["mean"] for estimate in estimates]
    misses = differences(values, truths)
    squares = [share**2 for share in _shares(misses, truths) if share is not None]
    held = [
        estimate["low"] <= truth <= estimate["high"]
        for estimate, truth in zip(estimates, truths, strict=True)
        if estimate["low"] is not None and estimate["high"] is not None and truth is not None
    ]
    return Accuracy(
        **series(values),
        bias=interval(misses),
        error=math.sqrt(sum(squares) / len(squares)) if squares else None,
        intervals=len(held),
        covered=sum(held),
    )


def _shares(parts: Sequence[float | None], wholes: Sequence[float | None]) -> list[float | None]:
    return [
        part / whole if part is not None and whole else None
        for part, whole in zip(parts, wholes, strict=True)
    ]
