"""The results of a sweep: the shape of its `summary.json`, and its tidy tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict, cast

import polars as pl

from feedsim.metrics.definitions import METRICS
from feedsim.report.wording import value_text
from feedsim.results.result import Result
from feedsim.results.tables import with_integer_counts
from feedsim.scenario.origin import Locate
from feedsim.statistics import Estimate, Interval
from feedsim.studies.decision import Decision
from feedsim.studies.goal import MetricSeries

_INTERVAL = ("mean", "low", "high")
_RESERVED_COLUMNS = {*METRICS, *_INTERVAL, "policy", "seed", "metric", "log"}


class SweptAxis(TypedDict):
    """One varied key, or a named bundle of keys that move together."""

    name: str
    values: list[Any]
    bundles: dict[str, dict[str, Any]] | None
    chosen: bool
    """Whether the best setting is sought along it. If not, each value gets its own answer."""


class SavedObjective(TypedDict):
    """The metric that is sought. Each limit has the fields of a `Limit`."""

    metric: str
    higher_is_better: bool
    limits: list[dict[str, Any]]


class TradeOff(TypedDict):
    """A policy's change in clicks as a share of the baseline's, early and late, paired by seed."""

    short_term: Interval
    long_term: Interval


class CellResult(TypedDict):
    """One cell's numbers. With a dataset, it also holds that dataset's section of the summary."""

    settings: dict[str, Any]
    baseline: str
    from_day: int
    error: str | None
    """Why the cell failed. It then has no numbers."""
    rivals: list[str]
    """The policies that may win."""
    leaders: list[str]
    """The rival with the best objective, followed by those that it does not clearly beat."""
    policies: dict[str, dict[str, Estimate]]
    trade_off: dict[str, TradeOff]


class Crossover(TypedDict):
    """A change of winner between two values of an axis."""

    axis: str
    where: dict[str, Any]
    """The values of the other axes."""
    between: list[Any]
    winners: list[str]
    clear: bool
    """Whether each winner beats the other at its own end."""


class Candidate(TypedDict):
    """A policy with its values on the chosen axes, and the goal's metrics."""

    policy: str
    settings: dict[str, Any]
    metrics: MetricSeries


class Confirmation(TypedDict):
    """The most promising change and the baseline, run again on seeds that did not pick it."""

    seeds: list[int]
    error: str | None
    baseline: str
    metrics: dict[str, Estimate]


class Answer(TypedDict):
    """What to choose in one world. `where` has its values on the axes that are not chosen."""

    where: dict[str, Any]
    tried: int
    qualified: int
    """The number of the options tried that are not outside a limit."""
    best: list[Candidate]
    """The qualified options that may be the best, the leader first."""
    nearest: Candidate | None
    """The option that misses the limits by least, if none qualifies."""
    confirmation: Confirmation | None
    decision: NotRequired[Decision]
    """The decision, made on fresh seeds if there is a confirmation. Release 0.2.0 saved none."""
    recommended: NotRequired[Candidate | None]


class BaselineAsWritten(TypedDict):
    """The baseline without the grid's changes, in a world where the grid changes it."""

    where: dict[str, Any]
    metrics: dict[str, Estimate]


class SweepSummary(TypedDict):
    """The whole of a sweep's summary.json."""

    format: int
    version: str
    study: str
    title: str
    baseline: str
    seeds: list[int]
    axes: list[SweptAxis]
    objective: SavedObjective
    flips: list[Crossover]
    answers: list[Answer]
    baselines_as_written: NotRequired[list[BaselineAsWritten]]
    cells: list[CellResult]


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """The results of a sweep. `runs` and `cells` give them as tidy tables."""

    study = "sweep"
    report_function = "feedsim.studies.sweep.report:report"

    swept_files: Callable[[Locate], tuple[str, dict[str, str]]] | None = None
    """Gives the scenario's files for saving, including the plug-ins that only some cells name."""
    run_logs: Sequence[str] = ()
    """Each run's log file, in the order of the table of runs."""

    @property
    def findings(self) -> SweepSummary:
        """The summary, with its fields typed."""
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
            if confirmation := answer["confirmation"]:
                errors.append((answer["where"], confirmation["error"]))
        return [(settings, error) for settings, error in errors if error]

    def runs(self) -> pl.DataFrame:
        """Return a row for each cell, policy and seed, and a column for each metric."""
        rows = [
            labels
            | {"seed": seed}
            | {name: estimate["values"][number] for name, estimate in metrics.items()}
            for labels, metrics in self._policies()
            for number, seed in enumerate(self.findings["seeds"])
        ]
        return with_integer_counts(pl.DataFrame(rows, infer_schema_length=None))

    def cells(self) -> pl.DataFrame:
        """Return a row for each cell, policy and metric, with its mean and paired difference."""
        rows = [
            labels
            | {"metric": name, **{part: estimate.get(part) for part in _INTERVAL}}
            | {f"vs_baseline_{part}": value for part, value in estimate["vs_baseline"].items()}
            for labels, metrics in self._policies()
            for name, estimate in metrics.items()
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _policies(self) -> Iterator[tuple[dict[str, Any], dict[str, Estimate]]]:
        """Yield the label columns and the metrics of each policy in each cell."""
        numeric = {axis["name"] for axis in self.findings["axes"] if is_numeric(axis)}
        reserved = {*_RESERVED_COLUMNS, *self.scenario.own_metrics}
        for cell in self.findings["cells"]:
            labels = {}
            for name, value in cell["settings"].items():
                column = f"vary.{name}" if name in reserved else name
                labels[column] = value if name in numeric else value_text(value)
            for policy, metrics in cell["policies"].items():
                yield labels | {"policy": policy}, metrics


def is_numeric(axis: SweptAxis) -> bool:
    return all(type(value) in (int, float) for value in axis["values"])


def describe(settings: Mapping[str, Any]) -> str:
    """Return settings under their full keys, as "feed.slots = 5, days = 30"."""
    return ", ".join(f"{key} = {value_text(value)}" for key, value in settings.items())
