"""A run's `offline` section: the cost of each log, and the error of estimates made from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from feedsim.metrics.record import Record
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Interval, differences, interval
from feedsim.studies.abtest.result import Series, series
from feedsim.studies.evaluate.result import Estimate

METHODS = ("replay", "item_rates", "ips", "snips")
"""The first two read the whole log, and the others its random slice."""


class Attempt(NamedTuple):
    """One log's estimates of one target. A method that had nothing to go by is left out."""

    truth: float | None
    estimates: dict[str, Estimate]


@dataclass(kw_only=True)
class LoggerRecord(Record):
    random_share: float | None
    direct_cost: float | None
    attempts: dict[str, Attempt]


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


def summarise(scenario: Scenario, records: Sequence[Record]) -> dict[str, LogReport]:
    """A report for each policy that kept a log. A policy's records come in the order of seeds."""
    usual = [r.summary["clicks"] for r in records if r.policy == scenario.baseline_name]
    logs: dict[str, list[LoggerRecord]] = {}
    for record in records:
        if isinstance(record, LoggerRecord):
            logs.setdefault(record.policy, []).append(record)
    return {
        name: LogReport(
            random_share=interval([run.random_share for run in runs])["mean"],
            direct_cost=interval([run.direct_cost for run in runs]),
            clicks_change=interval(
                _shares(differences([run.summary["clicks"] for run in runs], usual), usual)
            ),
            targets={
                target: _report([run.attempts[target] for run in runs])
                for target in runs[0].attempts
            },
        )
        for name, runs in logs.items()
    }


def _report(attempts: Sequence[Attempt]) -> TargetReport:
    truths = [attempt.truth for attempt in attempts]
    return TargetReport(
        truth=series(truths),
        estimates={
            method: _accuracy([a.estimates.get(method, Estimate(None)) for a in attempts], truths)
            for method in METHODS
        },
    )


def _accuracy(estimates: Sequence[Estimate], truths: Sequence[float | None]) -> Accuracy:
    values = [estimate.mean for estimate in estimates]
    misses = differences(values, truths)
    squares = [share**2 for share in _shares(misses, truths) if share is not None]
    held = [
        estimate.low <= truth <= estimate.high
        for estimate, truth in zip(estimates, truths, strict=True)
        if estimate.low is not None and estimate.high is not None and truth is not None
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
