"""The results of comparing a scenario's policies over its seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from feedsim.errors import InputError, suggest
from feedsim.metrics.recorder import Record, Values
from feedsim.results.result import Result, open_study
from feedsim.results.tables import (
    DamageError,
    item_table,
    labelled,
    read_csv,
    read_table,
    whole_counts,
)
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, differences, estimates, interval
from feedsim.studies.decision import Contest, Decision, decide, may_be_best
from feedsim.studies.goal import Goal


class Measurements:
    """Policies' metrics over seeds, and day by day."""

    scenario: Scenario
    summary: dict[str, Any]
    tables: Mapping[str, pl.DataFrame]

    @property
    def daily(self) -> pl.DataFrame:
        """policy, seed, day, then a column for each metric."""
        return self.tables["daily.csv"]

    def estimate(self, policy: str, metric: str) -> Estimate:
        policies = self.summary["policies"]
        if policy not in policies:
            raise InputError(f"{policy} is no policy of these results. {suggest(policy, policies)}")
        if metric not in policies[policy]:
            hint = suggest(metric, policies[policy])
            raise InputError(f"{metric} is no metric of these results. {hint}")
        found: Estimate = policies[policy][metric]
        return found

    def compare(self, policy: str, against: str, metrics: str | Sequence[str] = ()) -> pl.DataFrame:
        """A row for each metric: the two means, and their paired difference with its interval."""
        rows = []
        for metric in [metrics] if isinstance(metrics, str) else metrics or self.metrics:
            own, other = self.estimate(policy, metric), self.estimate(against, metric)
            gap = interval(differences(own["values"], other["values"]))
            rows.append([metric, own["mean"], other["mean"], gap["mean"], gap["low"], gap["high"]])
        numbers = dict.fromkeys(["value", "against", "difference", "low", "high"], pl.Float64)
        return pl.DataFrame(rows, {"metric": pl.String, **numbers}, orient="row")

    @property
    def metrics(self) -> list[str]:
        return self.daily.columns[3:]


@dataclass(repr=False)
class LoopCut(Measurements):
    """The control for `[growth]`: some of the policies again, with arrivals held as on day 0."""

    scenario: Scenario
    summary: dict[str, Any]
    tables: Mapping[str, pl.DataFrame]

    def __repr__(self) -> str:
        return f"<LoopCut with the policies {', '.join(self.summary['policies'])}>"


class Results(Result, Measurements):
    study: ClassVar[str | None] = None
    told_by = "feedsim.studies.compare.report:report"

    @property
    def items(self) -> pl.DataFrame:
        """A row for each policy, seed and published item."""
        return self.tables["items.parquet"]

    @property
    def topics(self) -> pl.DataFrame:
        """policy, seed, user, day, topic, impressions: a few users' feeds. Empty without topics."""
        return self.tables.get("topics.parquet", pl.DataFrame())

    @cached_property
    def loop_cut(self) -> LoopCut | None:
        """The control, if the scenario has a growth loop."""
        if (control := self.summary.get("loop_cut")) is None:
            return None
        daily = {"daily.csv": self.tables["loop_cut.csv"]}
        return LoopCut(self.scenario.with_loop_cut(), control, daily)

    @cached_property
    def goal(self) -> Goal:
        return Goal.of(self.scenario)

    @cached_property
    def decision(self) -> Decision:
        """The choice, worked out afresh, so that old results are judged by today's rule."""
        return decide(self.goal, self.contest)

    @cached_property
    def contest(self) -> Contest:
        """The options that the decision is made among."""
        return Contest.of(self.scenario, self.summary["policies"])

    @classmethod
    def read_tables(
        cls, folder: Path, summary: dict[str, Any], names: list[str]
    ) -> dict[str, pl.DataFrame]:
        names = ["items.parquet", *["topics.parquet"] * (folder / "topics.parquet").exists()]
        by_day = ["daily.csv", *["loop_cut.csv"] * ("loop_cut" in summary)]
        daily = {name: _read_daily(folder / name, summary) for name in by_day}
        return daily | {name: read_table(folder / name) for name in names}


def open_results(folder: str | Path) -> Results:
    """What `run` or `tune` saved. Their plug-ins are not loaded; `load(folder)` does that."""
    if not isinstance(found := open_study(Path(folder)), Results):
        raise InputError(f"{folder} holds the results of `{found.study}`, not of `run`.")
    return found


def _read_daily(path: Path, summary: dict[str, Any]) -> pl.DataFrame:
    """In the order in which it was saved, however it has been sorted since."""
    policies = list(summary["policies"])
    labels = {"policy": pl.String, "seed": pl.Int64, "day": pl.Int64}
    metrics = dict.fromkeys(summary["policies"][summary["baseline"]], pl.Float64)
    daily = read_csv(path, {**labels, **metrics})
    if unknown := set(daily["policy"].fill_null("")) - set(policies):
        raise DamageError(f"{path.name} has a policy {min(unknown)!r}, which summary.json lacks")
    return whole_counts(daily.sort(pl.col("policy").cast(pl.Enum(policies)), "seed", "day"))


def collect(scenario: Scenario, records: Sequence[Record]) -> Results:
    """The records come in the order of the scenario's policies, then of its seeds."""
    policies, items = _estimates(scenario, records), item_table(records)
    summary = {
        "title": scenario.title,
        "baseline": scenario.baseline_name,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "policies": policies,
        "leaders": may_be_best(Goal(), Contest(policies, scenario.baseline_name, scenario.rivals)),
        "decision": decide(Goal.of(scenario), Contest.of(scenario, policies)),
        "funnels": _funnels(scenario, items),
    }
    topics = pl.concat([labelled(_topic_columns(r), r.policy, r.seed) for r in records])
    tables = {"daily.csv": _daily_table(records), "items.parquet": items}
    return Results.of(
        scenario, summary, tables=tables | ({"topics.parquet": topics} if len(topics) else {})
    )


def add_control(results: Results, records: Sequence[Record]) -> Results:
    """Add the control's records, which come in the same order as `collect` takes them."""
    return replace(
        results,
        summary=results.summary | {"loop_cut": {"policies": _estimates(results.scenario, records)}},
        tables={**results.tables, "loop_cut.csv": _daily_table(records)},
    )


def _estimates(scenario: Scenario, records: Sequence[Record]) -> dict[str, dict[str, Estimate]]:
    summaries: dict[str, list[Values]] = {}
    for record in records:
        summaries.setdefault(record.policy, []).append(record.summary)
    return estimates(summaries, scenario.baseline_name)


def _daily_table(records: Sequence[Record]) -> pl.DataFrame:
    return whole_counts(pl.concat([labelled(_daily_columns(r), r.policy, r.seed) for r in records]))


def _daily_columns(record: Record) -> dict[str, Any]:
    metrics = {
        name: np.array([day[name] for day in record.daily], float) for name in record.summary
    }
    return {"day": np.arange(len(record.daily)), **metrics}


def _topic_columns(record: Record) -> dict[str, Any]:
    day, user, topic = np.nonzero(record.topics)
    impressions = record.topics[day, user, topic].astype(np.int64)
    return {"user": user, "day": day, "topic": topic, "impressions": impressions}


def _funnels(scenario: Scenario, items: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """For each tiered policy and tier, the items that entered and their fates: means a seed."""
    funnels = {}
    for name, policy in scenario.policies.items():
        if policy.pool and policy.pool.kind == "tiered":
            standings = items.select("policy", "tiers_passed", "standing", "impressions_at_verdict")
            entered = standings.filter(
                pl.col("policy") == name, ~pl.col("standing").is_in(["unseen", "bypassed"])
            )
            funnels[name] = [
                {"impressions": size} | _fates(entered, tier, scenario.seeds)
                for tier, size in enumerate(policy.pool.settings.tiers)
            ]
    return funnels


def _fates(items: pl.DataFrame, tier: int, seeds: int) -> dict[str, Any]:
    passed, standing = items["tiers_passed"], items["standing"]
    fates = {
        "entered": passed >= tier,
        "promoted": passed > tier,
        "eliminated": (passed == tier) & (standing == "eliminated"),
        "undecided": (passed == tier) & (standing == "testing"),
    }
    # A gate that waits for more evidence decides well past the tier's own size.
    dropped_at = items["impressions_at_verdict"].filter(fates["eliminated"]).mean()
    counts = {fate: int(rows.sum()) / seeds for fate, rows in fates.items()}
    return counts | {"eliminated_at_impressions": dropped_at}
