"""The one rule about the truth: while it is hidden, the page shows only what a platform could know.

No panel reads a run. Each reads a `Seen`, from which the truth has been taken out.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from feedsim.api.arrays import Floats
from feedsim.api.scenario import Scenario
from feedsim.api.simulation import METRICS, Values
from feedsim.api.studies import LogEstimates
from feedsim.classroom.audience import BY_RECORDS, BY_TRUTH
from feedsim.classroom.runs import ItemSnapshot, Run

WEEK = 7
"""Panels and closing cards average this many days, since one day is too noisy."""
HIDDEN = "truth hidden"
"""The note on the card of a world or player that no platform could know."""
_FROM_TRUE_RATES = {
    "regret", "gems_found", "gems_found_share", "estimate_error",
    "good_items_killed", "poor_items_promoted",
}  # fmt: skip
_KNOWABLE = {*METRICS, "judged", "clicked", "members"} - _FROM_TRUE_RATES
"""The metrics and counts that stay. A user's own metric may read true chances, so it does not."""


def is_knowable(name: str) -> bool:
    """Return whether a real platform could know a metric, or one of a run's counts."""
    return name in _KNOWABLE


def is_knowable_world(scenario: Scenario, policy: str) -> bool:
    """Return whether a real platform could know how a policy does.

    An oracle acts on the truth. An offline target was never launched: its result is the very truth
    that the estimates try to guess.
    """
    targets = scenario.offline.targets if scenario.offline else []
    return not (scenario.is_oracle(policy) or policy in targets)


class Seen:
    """What the page may show of a run. Whatever is hidden, or has not yet happened, is None."""

    def __init__(self, run: Run | None, truth: bool) -> None:
        self.truth, self.day = truth, run.day if run else 0
        self.hidden = bool(run and not (truth or is_knowable_world(run.setup.scenario, run.policy)))
        self._run = None if self.hidden else run
        self._series: dict[tuple[str, bool], Floats] = {}

    def hides(self, name: str) -> bool:
        return self.hidden or not (self.truth or is_knowable(name))

    def series(self, name: str, totals: bool = False) -> Floats:
        """Return a metric or a count for each finished day, with NaN where it has no value."""
        if not self._run or self.hides(name):
            return np.full(self.day, np.nan)
        if (name, totals) not in self._series:
            run = self._run
            daily = run.counts if run.counts and name in run.counts[0] else run.daily
            days = run.totals if totals else daily
            self._series[name, totals] = np.array([day.get(name) for day in days], float)
        return self._series[name, totals]

    def mean(self, name: str, first: int, end: int) -> float | None:
        """Return the mean of a metric or a count over the days from `first` until `end`."""
        values = self.series(name)[max(first, 0) : end]
        return mean_of(values[~np.isnan(values)].tolist())

    def latest(self, name: str, totals: bool, days: int = 1) -> float | None:
        """Return a metric for all days so far, or else its mean over the last few."""
        if not totals:
            return self.mean(name, self.day - days, self.day)
        latest: Values = self._run.totals[-1] if self._run and self.day else {}
        return None if self.hides(name) else latest.get(name)

    def topics(self) -> Floats | None:
        return self._run.topics if self._run else None

    def audience(self) -> Floats | None:
        """Return new items' impressions and clicks by true taste, or else by estimated taste."""
        if not self._run or self._run.audience is None:
            return None
        return np.asarray(self._run.audience[BY_TRUTH if self.truth else BY_RECORDS])

    def items(self) -> ItemSnapshot | None:
        items = self._run.items() if self._run else None
        if items is None or self.truth:
            return items
        no_gems = np.zeros(len(items.id), bool)
        return items._replace(true_ctr=None, gem=no_gems, found_gem=no_gems)

    def estimates(self) -> dict[str, LogEstimates] | None:
        targets = self._run.estimates() if self._run else None
        if targets is None or self.truth:
            return targets
        return {n: LogEstimates(truth=None, estimates=t["estimates"]) for n, t in targets.items()}


def mean_of(values: Sequence[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
