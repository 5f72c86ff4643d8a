"""The results of a sweep: the shape of its `summary.json`, and its tidy tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict, cast

import polars as pl

from feedsim.metrics.definitions import METRICS
from feedsim.report.wording import value_text
from feedsim.results.result import Result
from feedsim.results.tables import whole_counts
from feedsim.scenario.origin import Locate
from feedsim.statistics import Estimate, Interval
from feedsim.studies.decision import Decision
from feedsim.studies.goal import Measured

_INTERVAL = ("mean", "low", "high")
_OWN_COLUMNS = {*METRICS, *_INTERVAL, "policy", "seed", "metric", "log"}


class SweptAxis(TypedDict):
    name: str
    values: list[Any]
    bundles: dict[str, dict[str, Any]] | None
    chosen: bool
    """Whether the best setting is sought along it. If not, each value gets its own answer."""


class Objective(TypedDict):
    metric: str
    higher_is_better: bool
    limits: list[dict[str, Any]]
    """Each has a metric, a relation and a bound, which may be `relative` to the baseline."""


class TradeOff(TypedDict):
    """Clicks ÷ the baseline's, less 1, paired by seed."""

    short_term: Interval
    long_term: Interval


class CellResult(TypedDict):
    settings: dict[str, Any]
    baseline: str
    from_day: int
    error: str | None
    """Why the cell failed. It then has no numbers."""
    rivals: list[str]
    """The policies that may win."""
    leaders: list[str]
    """The best of them by the objective's metric, then those that it does not beat."""
    policies: dict[str, dict[str, Estimate]]
    trade_off: dict[str, TradeOff]


class Flip(TypedDict):
    axis: str
    where: dict[str, Any]
    """The values of the other axes."""
    between: list[Any]
    winners: list[str]
    clear: bool
    """Whether each winner beats the other at its own end."""


class Candidate(TypedDict):
    policy: str
    settings: dict[str, Any]
    metrics: Measured


class Confirmation(TypedDict):
    """The most promising change and the baseline, run again on seeds that did not pick it."""

    seeds: list[int]
    error: str | None
    baseline: str
    metrics: dict[str, Estimate]


class Answer(TypedDict):
    where: dict[str, Any]
    tried: int
    qualified: int
    """The number of settings that are not outside a limit."""
    best: list[Candidate]
    """Those of them that may be the best, the leader first."""
    nearest: Candidate | None
    """If none qualifies, the one that misses the limits by least."""
    confirmation: Confirmation | None
    decision: NotRequired[Decision]
    """That of the confirmation, if there is one. Release 0.2.0 saved none."""
    recommended: NotRequired[Candidate | None]


class BaselineAsWritten(TypedDict):
    """The baseline without the grid's changes, in a world where the grid changes it."""

    where: dict[str, Any]
    metrics: dict[str, Estimate]


class SweepSummary(TypedDict):
    format: int
    version: str
    study: str
    title: str
    baseline: str
    seeds: list[int]
    axes: list[SweptAxis]
    objective: Objective
    flips: list[Flip]
    answers: list[Answer]
    baselines_as_written: NotRequired[list[BaselineAsWritten]]
    cells: list[CellResult]


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    study = "sweep"
    told_by = "feedsim.studies.sweep.report:report"

    swept_files: Callable[[Locate], tuple[str, dict[str, str]]] | None = None
    """In place of the scenario's own, which lack what only its cells name."""
    run_logs: Sequence[str] = ()
    """Each run's log file, in the order of the table of runs."""

    @property
    def findings(self) -> SweepSummary:
        return cast(SweepSummary, self.summary)

    def scenario_files(self, locate: Locate) -> tuple[str, dict[str, str]]:
        return (self.swept_files or super().scenario_files)(locate)

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        logs = {"log": pl.Series(self.run_logs)} if self.run_logs else {}
        return {"runs.csv": self.runs().with_columns(**logs), "cells.csv": self.cells()}

    @property
    def errors(self) -> list[tuple[dict[str, Any], str]]:
        """The settings and the cause of each failed cell or confirmation."""
        errors = [(cell["settings"], cell["error"]) for cell in self.findings["cells"]]
        for answer in self.findings["answers"]:
            if trial := answer["confirmation"]:
                errors.append((answer["where"], trial["error"]))
        return [(settings, error) for settings, error in errors if error]

    def runs(self) -> pl.DataFrame:
        """A row for each cell, policy and seed, and a column for each metric."""
        rows = [
            labels
            | {"seed": seed}
            | {name: found["values"][number] for name, found in metrics.items()}
            for labels, metrics in self._policies()
            for number, seed in enumerate(self.findings["seeds"])
        ]
        return whole_counts(pl.DataFrame(rows, infer_schema_length=None))

    def cells(self) -> pl.DataFrame:
        """A row for each cell, policy and metric, with its interval and paired difference."""
        rows = [
            labels
            | {"metric": name, "mean": found["mean"], "low": found["low"], "high": found["high"]}
            | {f"vs_baseline_{part}": value for part, value in found["vs_baseline"].items()}
            for labels, metrics in self._policies()
            for name, found in metrics.items()
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _policies(self) -> list[tuple[dict[str, Any], dict[str, Estimate]]]:
        numeric = {axis["name"] for axis in self.findings["axes"] if is_numeric(axis)}
        return [
            (
                {
                    f"vary.{name}"
                    if name in {*_OWN_COLUMNS, *self.scenario.own_metrics}
                    else name: (value if name in numeric else value_text(value))
                    for name, value in cell["settings"].items()
                }
                | {"policy": policy},
                metrics,
            )
            for cell in self.findings["cells"]
            for policy, metrics in cell["policies"].items()
        ]


def is_numeric(axis: SweptAxis) -> bool:
    return all(type(value) in (int, float) for value in axis["values"])


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {value_text(value)}" for key, value in settings.items())
