"""The types with which metrics are defined. `metrics/definitions.py` lists the metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from feedsim.arrays import Bools, Floats, Ints
from feedsim.settings import Settings, setting

Tally = dict[str, float]
"""Sums by name. It holds only declared names, so a typo fails and does not read as zero."""
Unit = Literal["count", "share", "days", "hours", "minutes", "bits", "index"]
Better = Literal["higher", "lower"]


@dataclass(frozen=True)
class MetricSpec:
    """The definition of a metric: how it is named, shown and computed."""

    name: str
    label: str
    unit: Unit
    better: Better | None
    meaning: str
    measure: Callable[[Any], float | None]
    """The function that computes the metric from a `MetricPeriod`, for a day or a summary."""
    needs: str = ""
    """What a scenario must have for this metric, separated by spaces: tables such as "topics", or
    the features that `metrics_of` adds. A mechanism's metric should name the mechanism's table."""

    @property
    def sign(self) -> int:
        """1 if higher values are better, -1 if lower ones are, and 0 if neither is."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]


class MetricSettings(Settings):
    """The thresholds by which metrics count an item as new, starved or found."""

    headline: list[str] | None = setting(
        None,
        "The metrics that lead the table and the main figure. Absent: chosen to suit the world",
        min_length=1,
        max_length=6,
    )
    regret: bool = setting(
        True, "Whether regret is measured. It takes a search for each request's best slate"
    )
    new_item_days: float = setting(2.0, "An item is new until this age", gt=0, le=1e4)
    starved_impressions: int = setting(
        10, "A new item starves if it gets fewer impressions than this", ge=1, le=10**9
    )
    first_impressions: int = setting(
        100, "Impressions that count as a first fair look at an item", ge=1, le=10**9
    )
    audience_impressions: int = setting(
        500, "Impressions that a gem must win by its score to count as found", ge=1, le=10**9
    )
    wait_days: float = setting(
        3.0, "Days allowed to reach first_impressions and audience_impressions", gt=0, le=1e4
    )
    discoverable_clicks: int = setting(
        10, "Clicks that a new item must win by its score to count as discoverable", ge=1, le=10**9
    )
    discoverable_days: float = setting(
        7.0, "Age by which an item must win discoverable_clicks", gt=0, le=1e4
    )
    newcomer_days: int = setting(
        3, "Days for which a user is new, counting the day of sign-up", ge=1, le=10_000
    )
    creator_survival_days: int = setting(
        14, "A new creator who is still active after this long has survived", ge=1, le=10_000
    )


@dataclass
class MetricPeriod:
    """The stretch of a run that a metric is computed over: one day, or all the summary's days."""

    start: int
    end: float
    is_summary: bool
    tally: Tally
    """Sums over the period's days."""
    settings: MetricSettings
    impressions_while_new: Ints
    """The impressions that each item got while it was new, indexed by item id."""
    mechanisms: Mapping[str, Any]
    """The mechanisms that are on, by the name of their table."""
    own_metrics: Mapping[str, Any]
    """The running instances of the user's own metrics, by name."""

    def cohort(self, born: Floats, wait_days: float) -> Bools:
        """Return a mask of the items, users or creators that this period judges.

        Each is judged `wait_days` after it was born. A day takes those whose wait ends on it. A
        summary takes those that were born in it and whose wait also ended in it.
        """
        of_age = born + wait_days
        return ((born if self.is_summary else of_age) >= self.start) & (of_age < self.end)

    def during(self, times: Floats) -> Bools:
        return (times >= self.start) & (times < self.end)


@dataclass(frozen=True)
class Ratio:
    """A measure that divides one tally by another, and has no value if that is 0."""

    numerator: str
    denominator: str

    def __call__(self, period: MetricPeriod) -> float | None:
        denominator = period.tally[self.denominator]
        return period.tally[self.numerator] / denominator if denominator else None


def mean(values: Floats | Ints | Bools) -> float | None:
    """Return the mean, or None if there are no values."""
    return float(values.sum() / len(values)) if len(values) else None
