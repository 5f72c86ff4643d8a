"""The results of an A/B study: each design's estimate of a launch, and its bias."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

import polars as pl

from feedsim.metrics.definitions import METRICS
from feedsim.results.result import Result
from feedsim.statistics import Interval, Series, clear_signs, differences, interval, series

LABELS = {"user": "By user", "creator": "By creator", "both": "By both"}
TRUTH = "True launch"
NOT_MEASURED = "cannot measure"
DESIGNS = tuple(LABELS)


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


class Effect(Series):
    """Treatment minus control. Both are totals for the whole feed."""

    control: Interval
    treatment: Interval


class Reading(TypedDict):
    """What a design says of one metric. If it can say nothing, `why_not` has the reason."""

    estimate: Effect | None
    bias: Series | None
    why_not: str | None


def effect(control: Sequence[float], treatment: Sequence[float]) -> Effect:
    gaps = series(differences(treatment, control))
    return Effect(**gaps, control=interval(control), treatment=interval(treatment))


def reading(estimate: Effect, truth: Effect) -> Reading:
    bias = series(differences(estimate["values"], truth["values"]))
    return Reading(estimate=estimate, bias=bias, why_not=None)


class AbResults(Result):
    """Its scenario's two policies are the control and the treatment."""

    study = "abtest"
    told_by = "feedsim.studies.abtest.report:report"

    @property
    def truth(self) -> Mapping[str, Effect]:
        """The effect of a launch on each metric."""
        truth: Mapping[str, Effect] = self.summary["truth"]
        return truth

    def reading(self, design: str, metric: str) -> Reading:
        found: Reading = self.summary["designs"][design][metric]
        return found

    def biases(self, metric: str) -> dict[str, int]:
        """For each design, 1 or -1 if it clearly reads too high or too low, and else 0."""
        trusted = ["user"] if self.summary["warning"] else DESIGNS
        gaps = {name: bias for name in trusted if (bias := self.reading(name, metric)["bias"])}
        return dict.fromkeys(DESIGNS, 0) | clear_signs(gaps, self.scenario.seeds)

    def summary_tables(self) -> dict[str, pl.DataFrame]:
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
        return {"estimates.csv": pl.DataFrame(rows, columns, orient="row")}
