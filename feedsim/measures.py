"""What a metric is: its thresholds, the period that it is measured over, and its definition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from feedsim.arrays import Bools, Floats, Ints
from feedsim.settings import Settings, setting

Tally = dict[str, float]
"""Sums by name. Only declared names are in it, so a typo fails and does not read as zero."""
Unit = Literal["count", "share", "days", "hours", "minutes", "bits", "index"]
Better = Literal["higher", "lower"]


class MetricSettings(Settings):
    """What the recorder counts as new, starved or found."""

    headline: list[str] | None = setting(
        None,
        "The metrics that lead the table and the main figure. Absent: chosen to suit the world",
        min_length=1,
        max_length=6,
    )
    new_item_days: float = setting(2.0, "An item is new until this age", gt=0, le=1e4)
    starved_impressions: int = setting(
        10, "An item that has had fewer by then has starved", ge=1, le=10**9
    )
    first_impressions: int = setting(
        100, "Impressions that count as a first fair look at an item", ge=1, le=10**9
    )
    audience_impressions: int = setting(
        500, "Impressions that a gem must win by its score to count as found", ge=1, le=10**9
    )
    wait_days: float = setting(
        3.0, "How long an item is given to reach those two numbers", gt=0, le=1e4
    )
    discoverable_clicks: int = setting(
        10, "Clicks that a new item must win by its score to count as discoverable", ge=1, le=10**9
    )
    discoverable_days: float = setting(7.0, "The age by which it must win them", gt=0, le=1e4)
    newcomer_days: int = setting(
        3, "A user is new on this many days, from that of sign-up", ge=1, le=10_000
    )
    creator_survival_days: int = setting(
        14, "A new creator who is still active after this long has survived", ge=1, le=10_000
    )


@dataclass
class MetricPeriod:
    """A stretch of a run: one day, or all the days that a summary covers."""

    start: int
    end: float
    is_summary: bool
    tally: Tally
    """Sums over the period's days."""
    settings: MetricSettings
    impressions_while_new: Ints
    """By item id."""
    mechanisms: Mapping[str, Any]
    """Those that are on, by the name of their table."""
    own_metrics: Mapping[str, Any]

    def own_value(self, name: str) -> float | None:
        metric = self.own_metrics[name]
        value: float | None = metric.value(
            {each: self.tally[f"{name}: {each}"] for each in metric.tallies}
        )
        return value

    def per(self, numerator: str, denominator: str) -> float | None:
        return self.tally[numerator] / self.tally[denominator] if self.tally[denominator] else None

    def cohort(self, born: Floats, wait_days: float) -> Bools:
        """Those who come of age on this day; in a summary, those born in it who came of age."""
        of_age = born + wait_days
        return ((born if self.is_summary else of_age) >= self.start) & (of_age < self.end)

    def during(self, times: Floats) -> Bools:
        return (times >= self.start) & (times < self.end)


@dataclass(frozen=True)
class Ratio:
    """A measure that divides one tally by another."""

    numerator: str
    denominator: str

    def __call__(self, period: MetricPeriod) -> float | None:
        return period.per(self.numerator, self.denominator)


@dataclass(frozen=True)
class MetricSpec:
    name: str
    label: str
    unit: Unit
    better: Better | None
    meaning: str
    measure: Callable[[Any], float | None]
    """Of a `MetricPeriod`. The same function gives a day's value and a summary's."""
    needs: str = ""
    """Features of the scenario, separated by spaces, without which it is left out."""

    @property
    def sign(self) -> int:
        return {"higher": 1, "lower": -1, None: 0}[self.better]


def mean(values: Floats | Ints | Bools) -> float | None:
    return float(values.sum() / len(values)) if len(values) else None
