"""The results of tuning: those of a comparison, and how each policy's settings were chosen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NotRequired, TypedDict

import polars as pl

from feedsim.report.wording import value_text
from feedsim.scenario.origin import Locate
from feedsim.statistics import Interval, series
from feedsim.studies.compare.result import Results
from feedsim.studies.decision import Contest, Decision, decide
from feedsim.studies.goal import Goal, MetricSeries

TUNED = "tuned.toml"


class Move(TypedDict):
    """The effect of moving a tuned setting to `value`, measured on the fresh seeds."""

    value: Any
    change: Interval
    """The objective's paired difference from that of the tuned policy."""
    sign: int
    """The change's clear sign (1, -1 or 0), allowing for the number of the policy's moves."""
    within_limits: bool


class SettingFindings(TypedDict):
    """One setting's values before and after tuning, and how much it matters."""

    written: Any
    chosen: Any
    range: list[Any]
    """The two ends of the range, or all the choices."""
    scale: str
    edge: str | None
    """The end, "low" or "high", beyond which a better value may lie."""
    moves: list[Move]


class TrialRecord(TypedDict):
    """One trial, as summary.json holds it."""

    values: dict[str, Any]
    means: dict[str, float | None]
    """The goal's metrics on the tuning seeds, where luck flatters the best trial.

    A trial that stopped early has the first trial's mean, plus its paired difference from that.
    """
    seeds: NotRequired[int]
    """The number of tuning seeds on which it ran."""
    within_limits: bool
    chosen: bool
    error: str | None


class PolicyTuning(TypedDict):
    """All that tuning found out about one policy."""

    final: NotRequired[Decision | None]
    """The decision on the final seeds. None if no trial looked better than the first."""
    excludes_written: NotRequired[bool]
    """Whether a range that was asked for leaves out the written value."""
    as_written: Move
    settings: dict[str, SettingFindings]
    trials: list[TrialRecord]


class Tuning(TypedDict):
    """The "tuning" entry of summary.json."""

    trials: int
    seeds: list[int]
    retuning: NotRequired[Decision | None]
    final_seeds: NotRequired[list[int]]
    policies: dict[str, PolicyTuning]
    baseline_as_written: dict[str, list[float | None]] | None
    """The untuned baseline's values by metric and fresh seed, if tuning changed the baseline."""


@dataclass
class Retuned:
    """The tuned policies, set beside the baseline as it was written."""

    goal: Goal
    tuned: Contest
    written: MetricSeries
    """The untuned baseline's metrics. They are empty if tuning left it as it was."""
    looks: int

    @cached_property
    def decision(self) -> Decision | None:
        """The decision between the baseline as written and as tuned, if they differ."""
        if not self.written:
            return None
        name, both = self.tuned.baseline, self.against_written
        options = {each: both.options[each] for each in (both.baseline, name)}
        return decide(self.goal, Contest(options, both.baseline, looks=self.looks))

    @property
    def contest(self) -> Contest:
        """The tuned policies. Their baseline is the tuned one only if that is worth the change."""
        if not self.decision:
            return self.tuned
        if self.decision["outcome"] == "change":
            return replace(self.tuned, limits_base=self.written)
        return self.against_written

    @property
    def against_written(self) -> Contest:
        """The tuned policies, with the untuned baseline as their baseline."""
        tuned, name = self.tuned, f"{self.tuned.baseline} as written"
        options = {name: self.written, **tuned.options}
        return Contest(options, name, [name, *(tuned.rivals or ())], tuned.oracles)


class TuneResults(Results):
    """A comparison of the tuned policies. Its `scenario` holds the tuned settings."""

    study = "tune"
    report_function = "feedsim.studies.tune.report:report"

    @property
    def tuning(self) -> Tuning:
        tuning: Tuning = self.summary["tuning"]
        return tuning

    @cached_property
    def retuned(self) -> Retuned:
        tuned = Contest.of(self.scenario, self.summary["policies"])
        values = self.tuning["baseline_as_written"] or {}
        written = {metric: series(values[metric]) for metric in values}
        return Retuned(self.goal, tuned, written, self.looks)

    @property
    def retuning(self) -> Decision | None:
        """The decision between the baseline as written and as tuned, if tuning changed it."""
        return self.retuned.decision

    @cached_property
    def contest(self) -> Contest:
        return self.retuned.contest

    def _decide(self) -> Decision:
        decision = super()._decide()
        if decision["recommended"] not in self.scenario.policies:
            decision["recommended"] = None  # The baseline as written is no policy of tuned.toml.
        return decision

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """Return trials.csv, which has a row for each policy, trial and setting."""
        rows = [
            {"policy": name, "trial": number, "setting": key, "value": value_text(value)}
            | trial["means"]
            | ({"seeds": trial["seeds"]} if "seeds" in trial else {})
            | {"chosen": int(trial["chosen"])}
            for name, policy in self.tuning["policies"].items()
            for number, trial in enumerate(policy["trials"], 1)
            for key, value in trial["values"].items()
        ]
        return {"trials.csv": pl.DataFrame(rows, infer_schema_length=None)}

    def other_files(self, locate: Locate) -> dict[str, str]:
        return {TUNED: self.scenario.to_toml(locate)}
