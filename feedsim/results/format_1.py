"""Checking that a run saved in format 1 is complete, though it has no manifest to say so.

Missing files and tables that are cut short are refused. Edited values are not looked for.
"""

import csv
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from feedsim.results.tables import DamageError, check_rows, count_rows, expecting_shape
from feedsim.scenario.scenario import Scenario

_FOLLOWED_USERS = 24
"""The number of users whose feeds format 1 recorded in topics.parquet."""
_SURE_VISITS = 50
"""If the followed users are expected to make this many visits, some visit was surely recorded."""


def check_run(folder: Path, scenario: Scenario, tables: Mapping[str, pl.DataFrame]) -> None:
    """Raise DamageError if a table is missing, or has lost rows."""
    daily = tables["daily.csv"]
    with expecting_shape("daily.csv"):
        _check_days(scenario, daily)
        _check_last_row(folder / "daily.csv")
        starting = scenario.items.starting * len(scenario.policies) * scenario.seeds
        items = starting + int(daily["items_published"].sum())
        check_rows("items.parquet", len(tables["items.parquet"]), items)
        if not len(tables.get("topics.parquet", ())) and _needs_topics(scenario, daily):
            raise DamageError("topics.parquet is missing or empty")
        if (log := folder / "log.parquet").exists():
            check_rows(log.name, count_rows(log), int(daily["impressions"].sum()))


def _check_days(scenario: Scenario, daily: pl.DataFrame) -> None:
    """Check that daily.csv holds exactly the scenario's runs, each with all of its days."""
    runs = daily.partition_by("policy", "seed", as_dict=True)
    for policy in scenario.policies:
        for seed in scenario.seed_list:
            rows, run = runs.pop((policy, seed), daily.clear()), f"{policy} on seed {seed}"
            if rows["day"].to_list() != list(range(scenario.days or max(len(rows), 1))):
                days = f"{scenario.days} days" if scenario.days else "days"
                raise DamageError(
                    f"daily.csv has {len(rows)} rows for {run}, and not one for each of the {days} "
                    "of scenario.toml"
                )
            if scenario.requests not in (None, requests := rows["requests"].sum()):
                raise DamageError(
                    f"daily.csv has {requests:,.0f} requests for {run}, but scenario.toml has "
                    f"{scenario.requests:,}"
                )
    if runs:
        policy, seed = next(iter(runs))
        raise DamageError(f"daily.csv has {policy} on seed {seed}, which scenario.toml lacks")


def _check_last_row(path: Path) -> None:
    """Refuse a CSV file that ends in mid-row, whose lost cells Polars would read as empty."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *_, last = filter(any, csv.reader(file))
    if len(last) < len(header):
        raise DamageError(f"{path.name} breaks off in its last row")


def _needs_topics(scenario: Scenario, daily: pl.DataFrame) -> bool:
    """Return whether topics.parquet was surely saved. It was not if no followed user ever came."""
    users = scenario.users.initial + (daily["signups"].sum() if "signups" in daily else 0)
    visits = daily.filter(policy=scenario.baseline_name)["impressions"].sum() / scenario.feed.slots
    followed = min(_FOLLOWED_USERS, scenario.users.initial)
    return bool(scenario.topics and visits * followed > _SURE_VISITS * users)
