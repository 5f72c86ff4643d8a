"""The results of a sweep: the shape of its `summary.json`, and its tidy tables."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, cast

import polars as pl

from feedsim.metrics.definitions import METRICS
from feedsim.results.damage import refusing, whole
from feedsim.results.folders import whole_file
from feedsim.results.manifest import Manifest
from feedsim.results.opening import open_saved
from feedsim.results.storage import to_json
from feedsim.results.tables import check_copy, save_csv
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, Interval
from feedsim.studies.compare.result import whole_counts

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
    """Each has a metric, a relation and a bound."""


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
    metrics: dict[str, Estimate]
    borderline: list[str]
    """The metrics whose mean meets its limit, but not the whole of their interval."""


class Confirmation(TypedDict):
    """The best setting, run again on seeds that had no say in choosing it."""

    seeds: list[int]
    error: str | None
    baseline: str
    metrics: dict[str, Estimate]
    within_limits: bool
    borderline: list[str]
    runner_up: Candidate | None
    vs_runner_up: Interval | None


class Answer(TypedDict):
    where: dict[str, Any]
    tried: int
    qualified: int
    best: list[Candidate]
    """The best within the limits, then those that it does not beat. Empty if none qualifies."""
    nearest: Candidate | None
    """If none qualifies, the one that misses the limits by least."""
    confirmation: Confirmation | None


class Summary(TypedDict):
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
    cells: list[CellResult]


@dataclass(frozen=True)
class Sweep:
    summary: Summary
    folder: Path

    @property
    def errors(self) -> list[tuple[dict[str, Any], str]]:
        """The settings and the cause of each failed cell or confirmation."""
        errors = [(cell["settings"], cell["error"]) for cell in self.summary["cells"]]
        for answer in self.summary["answers"]:
            if trial := answer["confirmation"]:
                errors.append((answer["where"] | answer["best"][0]["settings"], trial["error"]))
        return [(settings, error) for settings, error in errors if error]

    def runs(self) -> pl.DataFrame:
        """A row for each cell, policy and seed, and a column for each metric."""
        rows = [
            labels
            | {"seed": seed}
            | {name: found["values"][number] for name, found in metrics.items()}
            for labels, metrics in self._policies()
            for number, seed in enumerate(self.summary["seeds"])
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
        numeric = {axis["name"] for axis in self.summary["axes"] if is_numeric(axis)}
        return [
            (
                {
                    f"vary.{name}" if name in _OWN_COLUMNS else name: (
                        value if name in numeric else value_text(value)
                    )
                    for name, value in cell["settings"].items()
                }
                | {"policy": policy},
                metrics,
            )
            for cell in self.summary["cells"]
            for policy, metrics in cell["policies"].items()
        ]


def is_numeric(axis: SweptAxis) -> bool:
    return all(type(value) in (int, float) for value in axis["values"])


def value_text(value: Any) -> str:
    """A setting's value, much as it is typed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={value_text(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {value_text(value)}" for key, value in settings.items())


def save_sweep(sweep: Sweep, manifest: Manifest, logs: list[str] | None = None) -> None:
    """`logs` names each run's log, in the order of the table of runs."""
    runs = sweep.runs().with_columns(log=pl.Series(logs)) if logs else sweep.runs()
    for name, table in ("runs.csv", runs), ("cells.csv", sweep.cells()):
        if len(table):
            with whole_file(sweep.folder / name) as draft:
                save_csv(table, draft)
    manifest.save(sweep.folder)
    with whole_file(sweep.folder / "summary.json") as draft:  # Last: it marks a finished sweep.
        draft.write_text(to_json(sweep.summary) + "\n", encoding="utf-8")


def open_sweep(folder: Path) -> tuple[Sweep, Scenario]:
    saved = open_saved(folder)
    sweep = Sweep(cast(Summary, saved.summary), folder)
    with refusing(folder), whole("summary.json"):
        check_copy(folder / "runs.csv", sweep.runs())
        check_copy(folder / "cells.csv", sweep.cells())
    return sweep, saved.scenario
