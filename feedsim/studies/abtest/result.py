"""The results of an A/B study: each design's estimate of a launch, and its bias."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, TypedDict

import polars as pl

from feedsim.report.headline import metric_in
from feedsim.results.result import Result
from feedsim.statistics import PerSeed, Series, clear_signs, differences, series
from feedsim.studies.decision import Contest, Decision, decide
from feedsim.studies.goal import Goal

LABELS = {"user": "By user", "creator": "By creator", "both": "By both"}
TRUTH = "True launch"
NOT_MEASURED = "cannot measure"
DESIGNS = tuple(LABELS)


class Measure(NamedTuple):
    """How a metric is named and explained in the report."""

    label: str
    meaning: str
    unit: str


class Effect(Series):
    """The treatment less the control, seed by seed, with both scaled to the whole feed."""

    control: Series
    treatment: Series


class Reading(TypedDict):
    """A design's estimate of one metric and its bias, or else in `why_not` why it has none."""

    estimate: Effect | None
    bias: Series | None
    why_not: str | None


def effect(control: PerSeed, treatment: PerSeed) -> Effect:
    gaps = series(differences(treatment, control))
    return Effect(**gaps, control=series(control), treatment=series(treatment))


def reading(estimate: Effect, truth: Effect) -> Reading:
    bias = series(differences(estimate["values"], truth["values"]))
    return Reading(estimate=estimate, bias=bias, why_not=None)


class AbResults(Result):
    """The results of an A/B study, whose scenario's policies are the control and the treatment."""

    study = "abtest"
    report_function = "feedsim.studies.abtest.report:report"

    @property
    def truth(self) -> Mapping[str, Effect]:
        """The effect of a launch on each metric."""
        truth: Mapping[str, Effect] = self.summary["truth"]
        return truth

    def reading(self, design: str, metric: str) -> Reading:
        saved: Reading = self.summary["designs"][design][metric]
        return saved

    @cached_property
    def goal(self) -> Goal:
        return Goal.of(self.scenario)

    @cached_property
    def decision(self) -> Decision:
        """Whether to launch the treatment, judged by its true effect."""
        return decide(self.goal, self.contest)

    @cached_property
    def contest(self) -> Contest:
        """The control and the treatment, each launched in a world of its own."""
        arms = {metric: _arms(launch) for metric, launch in self.truth.items()}
        policies = {
            policy: {metric: both[arm] for metric, both in arms.items()}
            for arm, policy in enumerate(self.scenario.policies)
        }
        return Contest.of(self.scenario, policies)

    def measure(self, name: str) -> Measure:
        if name == "new_item_impressions":
            meaning = "Impressions of items under 2 days old (a setting)"
            return Measure("New-item impressions", meaning, "count")
        metric = metric_in(self.scenario, name)
        return Measure(metric.label, metric.meaning, metric.unit)

    def trusted(self, metric: str) -> dict[str, Series]:
        """Return the bias of each design that measures the metric with a trustworthy interval."""
        names = ["user"] if self.summary["warning"] else DESIGNS
        biases = {name: self.reading(name, metric)["bias"] for name in names}
        return {name: bias for name, bias in biases.items() if bias and bias["mean"] is not None}

    def biases(self, metric: str) -> dict[str, int]:
        """Return 1 or -1 for each design that clearly reads too high or too low, and else 0."""
        return dict.fromkeys(DESIGNS, 0) | clear_signs(self.trusted(metric), self.scenario.seeds)

    def best_design(self) -> str | None:
        """Return the design with the least squared error, of those with no clear bias."""
        if self.scenario.seeds == 1:
            return None
        signs = self.biases(self.goal.metric)
        errors = {
            name: sum(error**2 for error in bias["values"] if error is not None)
            for name, bias in self.trusted(self.goal.metric).items()
            if not signs[name]
        }
        return min(errors, key=errors.__getitem__, default=None)

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """Return estimates.csv, with a row for each metric, design that measures it, and seed."""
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


def _arms(launch: Effect) -> tuple[Series, Series]:
    """Return the control and the treatment. Release 0.2.0 saved only their gaps seed by seed."""
    control, treatment, gaps = launch["control"], launch["treatment"], launch["values"]
    if "values" not in control:
        level = control["mean"]
        control = control | {"values": [level] * len(gaps)}
        treatment = treatment | {"values": [None if g is None else g + level for g in gaps]}
    return control, treatment
