"""The results of an A/B study: each design's estimate of a launch, and its bias."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import polars as pl

from feedsim.metrics.definitions import METRICS
from feedsim.results.damage import refusing, whole
from feedsim.results.opening import open_saved
from feedsim.results.storage import save_study
from feedsim.results.tables import check_copy, save_csv
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Interval, differences, interval

DESIGNS = ("user", "creator", "both")


class Measure(NamedTuple):
    label: str
    meaning: str


MEASURES = {
    "clicks": Measure(METRICS["clicks"].label, METRICS["clicks"].meaning),
    "new_item_impressions": Measure(
        "New-item impressions", "Impressions of items under 2 days old (a setting)"
    ),
    **{
        name: Measure(METRICS[name].label, METRICS[name].meaning)
        for name in ("active_creators", "items_published")
    },
}
"""All are sums over users or creators, so an arm's scales up to the whole feed."""


class Series(Interval):
    values: list[float | None]
    """One for each seed."""


class Effect(Series):
    """Treatment minus control. Both are totals for the whole feed."""

    control: Interval
    treatment: Interval


class Reading(TypedDict):
    """What a design says of one metric. If it can say nothing, `why_not` has the reason."""

    estimate: Effect | None
    bias: Series | None
    why_not: str | None


def series(values: Sequence[float | None]) -> Series:
    return Series(**interval(values), values=list(values))


def effect(control: Sequence[float], treatment: Sequence[float]) -> Effect:
    gaps = series(differences(treatment, control))
    return Effect(**gaps, control=interval(control), treatment=interval(treatment))


def reading(estimate: Effect, truth: Effect) -> Reading:
    bias = series(differences(estimate["values"], truth["values"]))
    return Reading(estimate=estimate, bias=bias, why_not=None)


@dataclass(frozen=True)
class AbResults:
    scenario: Scenario
    """Its two policies are the control and the treatment."""
    summary: dict[str, Any]

    @property
    def truth(self) -> Mapping[str, Effect]:
        """The effect of a launch on each metric."""
        truth: Mapping[str, Effect] = self.summary["truth"]
        return truth

    def reading(self, design: str, metric: str) -> Reading:
        found: Reading = self.summary["designs"][design][metric]
        return found

    def by_seed(self) -> pl.DataFrame:
        """A row for each metric, design that can measure it, and seed."""
        rows = [
            (metric, design, seed, value, true, value - true)
            for metric, truth in self.truth.items()
            for design in DESIGNS
            if (estimate := self.reading(design, metric)["estimate"])
            for seed, value, true in zip(
                self.summary["seeds"], estimate["values"], truth["values"], strict=True
            )
            if value is not None and true is not None
        ]
        columns = ["metric", "design", "seed", "estimate", "truth", "bias"]
        return pl.DataFrame(rows, columns, orient="row")


def save(results: AbResults, folder: Path) -> None:
    logs = "log.parquet", "items.parquet", "arms.parquet"
    save_study(results.scenario, results.summary, folder, logs=logs)
    save_csv(results.by_seed(), folder / "estimates.csv")


def open_abtest(folder: Path) -> AbResults:
    saved = open_saved(folder)
    results = AbResults(saved.scenario, saved.summary)
    with refusing(folder), whole("summary.json"):
        check_copy(folder / "estimates.csv", results.by_seed())
    return results
