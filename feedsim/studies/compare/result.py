"""The results of comparing a scenario's policies over its seeds."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from feedsim.errors import InputError, suggest
from feedsim.metrics.record import Record
from feedsim.results.damage import DamageError
from feedsim.results.result import Result
from feedsim.results.tables import item_table, labelled, read_csv, read_table, whole_counts
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, differences, estimates, interval, leaders
from feedsim.studies.decision import Decision, decide
from feedsim.studies.goal import Goal
from feedsim.studies.registry import open_study


class Results(Result):
    study: ClassVar[str | None] = None
    told_by = "feedsim.studies.compare.report:report"

    @property
    def daily(self) -> pl.DataFrame:
        """policy, seed, day, then a column for each metric."""
        return self.tables["daily.csv"]

    @property
    def items(self) -> pl.DataFrame:
        """A row for each policy, seed and published item."""
        return self.tables["items.parquet"]

    @property
    def topics(self) -> pl.DataFrame:
        """policy, seed, user, day, topic, impressions: a few users' feeds. Empty without topics."""
        return self.tables.get("topics.parquet", pl.DataFrame())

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

    @property
    def goal(self) -> Goal:
        return Goal.of(self.scenario)

    @cached_property
    def decision(self) -> Decision:
        """Worked out here for results that were saved without one."""
        return self.summary.get("decision") or decide(self.scenario, self.summary["policies"])

    @classmethod
    def read_tables(
        cls, folder: Path, summary: dict[str, Any], names: list[str]
    ) -> dict[str, pl.DataFrame]:
        names = ["items.parquet", *["topics.parquet"] * (folder / "topics.parquet").exists()]
        daily = {"daily.csv": _read_daily(folder / "daily.csv", summary)}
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
        raise DamageError(f"daily.csv has a policy {min(unknown)!r}, which summary.json lacks")
    return whole_counts(daily.sort(pl.col("policy").cast(pl.Enum(policies)), "seed", "day"))


def collect(scenario: Scenario, records: Sequence[Record]) -> Results:
    """The records come in the order of the scenario's policies, then of its seeds."""
    order = list(scenario.policies)
    policies = estimates(
        {name: [record.summary for record in records if record.policy == name] for name in order},
        scenario.baseline_name,
    )
    items = item_table(records)
    summary = {
        "title": scenario.title,
        "baseline": scenario.baseline_name,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "policies": policies,
        "leaders": leaders({name: policies[name]["clicks"]["values"] for name in scenario.rivals}),
        "decision": decide(scenario, policies),
        "funnels": _funnels(scenario, items),
    }
    daily = pl.concat([labelled(_daily_columns(r), r.policy, r.seed) for r in records])
    topics = pl.concat([labelled(_topic_columns(r), r.policy, r.seed) for r in records])
    tables = {"daily.csv": whole_counts(daily), "items.parquet": items}
    return Results.of(
        scenario, summary, tables=tables | ({"topics.parquet": topics} if len(topics) else {})
    )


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
            entered = items.filter(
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
