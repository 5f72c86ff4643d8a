"""The results of comparing a scenario's policies over its seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from feedsim.metrics.record import Record, Values
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import Estimate, estimate, leaders
from feedsim.version import __version__


@dataclass(frozen=True)
class Results:
    scenario: Scenario
    summary: dict[str, Any]
    """What `summary.json` holds."""
    daily: pl.DataFrame
    """policy, seed, day, then a column for each metric."""
    items: pl.DataFrame
    """A row for each policy, seed and published item."""
    topics: pl.DataFrame
    """policy, seed, user, day, topic, impressions: a few users' feeds. Empty without topics."""

    def estimate(self, policy: str, metric: str) -> Estimate:
        found: Estimate = self.summary["policies"][policy][metric]
        return found

    @property
    def metrics(self) -> list[str]:
        return self.daily.columns[3:]


def rivals(scenario: Scenario) -> list[str]:
    """The policies that may win. One that starts before the switch is only a reference."""
    return [name for name in scenario.policies if scenario.start_day(name) >= scenario.switch_day]


def estimates(
    runs: Mapping[str, Sequence[Values]], baseline: str
) -> dict[str, dict[str, Estimate]]:
    """Each policy's metrics over seeds, from its runs' summaries in seed order."""
    return {
        policy: {
            metric: estimate([run[metric] for run in own], [run[metric] for run in runs[baseline]])
            for metric in own[0]
        }
        for policy, own in runs.items()
    }


def collect(scenario: Scenario, records: Sequence[Record]) -> Results:
    """The records come in the order of the scenario's policies, then of its seeds."""
    order = list(scenario.policies)
    policies = estimates(
        {name: [record.summary for record in records if record.policy == name] for name in order},
        scenario.baseline_name,
    )
    items = item_table(records)
    summary = {
        "format": FORMAT,
        "version": __version__,
        "title": scenario.title,
        "baseline": scenario.baseline_name,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "policies": policies,
        "leaders": leaders({name: policies[name]["clicks"]["values"] for name in rivals(scenario)}),
        "funnels": _funnels(scenario, items),
    }
    daily = pl.concat([_labelled(record, _daily_columns(record)) for record in records])
    topics = pl.concat([_labelled(record, _topic_columns(record)) for record in records])
    return Results(scenario, summary, whole_counts(daily), items, topics)


def item_table(records: Sequence[Record]) -> pl.DataFrame:
    return pl.concat([_labelled(record, record.items) for record in records], how="diagonal")


def whole_counts(daily: pl.DataFrame) -> pl.DataFrame:
    counts = "impressions clicks requests gems_found items_published new_items_seen signups"
    return daily.cast({name: pl.Int64 for name in counts.split() if name in daily.columns})


def _labelled(record: Record, columns: Mapping[str, Any]) -> pl.DataFrame:
    table = pl.DataFrame(columns, nan_to_null=True)
    labels = {"policy": pl.lit(record.policy), "seed": pl.lit(record.seed, pl.Int64)}
    return table.with_columns(**labels).select(*labels, *table.columns)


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
