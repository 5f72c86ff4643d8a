"""A folder in format 1 has no manifest, so its files are checked against one another."""

import csv
import html
import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from feedsim.results.tables import (
    DamageError,
    check_rows,
    check_setting,
    check_settings,
    count_rows,
    whole,
)
from feedsim.scenario.keys import join_key, with_values
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import estimate, interval

_KEYS = {
    None: "title baseline from_day policies leaders funnels",
    "abtest": "title control treatment treated_share from_day truth designs warning",
    "sweep": "title baseline axes objective flips answers cells",
    "poso_study": "baseline logged_by tuning days rows networks variants control "
    "gain_over_control behaviour submergence gates",
}
_TOTALS = ("impressions", "clicks", "requests", "regret", "signups", "items_published")
_IN_REPORT = re.compile(r"<summary>scenario\.toml[^<]*</summary><pre>([^<]*)</pre>")
_RUN = ("policy", "seed")
_SURE_VISITS = 50


def check(
    folder: Path, settings: dict[str, Any], scenario: Scenario, summary: dict[str, Any]
) -> None:
    """What every study's scenario.toml and summary.json must agree on."""
    study = summary.get("study")
    with whole("summary.json"):
        if missing := {"seeds", *_KEYS[study].split()} - summary.keys():
            raise DamageError(f'summary.json has no "{min(missing)}"')
        for key, now, saved in _repeated(settings, scenario, summary):
            check_setting(key, now, saved, "summary.json")
        _check_estimates(summary, scenario.seeds)
        _check_against_report(folder, settings, is_sweep=study == "sweep")
        if study is None:
            _check_leaders(scenario, summary)


def _repeated(
    settings: dict[str, Any], scenario: Scenario, summary: dict[str, Any]
) -> Iterator[tuple[str, Any, Any]]:
    """Each setting that the summary repeats, with its value in either file."""
    study, names = summary.get("study"), list(scenario.policies)
    yield "format", settings.get("format"), 1
    yield "seeds", scenario.seeds, len(summary["seeds"])
    yield "the list of seeds", list(scenario.seed_list), summary["seeds"]
    if "from_day" in summary:
        yield "switch_day", scenario.switch_day, summary["from_day"]
    if study == "abtest":
        yield "the list of policies", names, [summary["control"], summary["treatment"]]
    else:
        yield "baseline", scenario.baseline_name, summary.get("logged_by", summary["baseline"])
    if study == "sweep":
        vary = scenario.sweep.vary if scenario.sweep else {}
        axes = [_axis(axis["name"], axis["values"]) for axis in summary["axes"]]
        yield "sweep.vary", [_axis(name, values) for name, values in vary.items()], axes
    if study is None:
        yield "title", scenario.title, summary["title"]
        yield "the list of policies", names, list(summary["policies"])
        yield "the use of [offline]", bool(scenario.offline), "offline" in summary
        for name, policy in scenario.policies.items():
            now = policy.pool.settings.tiers if policy.pool and policy.pool.kind == "tiered" else []
            saved = [tier["impressions"] for tier in summary["funnels"].get(name, [])]
            yield join_key(["policies", name, "pool", "tiers"]), now, saved


def _axis(name: str, values: list[Any]) -> list[Any]:
    # In scenario.toml, a plug-in's path is cut to its file name.
    return [name, *("a plug-in" if ".py:" in str(value) else value for value in values)]


def _check_leaders(scenario: Scenario, summary: dict[str, Any]) -> None:
    clicks = {name: summary["policies"][name]["clicks"]["mean"] for name in scenario.rivals}
    named = summary["leaders"]
    if not set(named) <= set(clicks) or clicks[named[0]] < max(clicks.values()):
        raise DamageError('the "leaders" in summary.json are not the rivals with the most clicks')


def _check_estimates(node: Any, seeds: int, *place: str) -> None:
    """Every mean and interval must follow from the seeds' values beside it."""
    if isinstance(node, dict) and isinstance(node.get("values"), list) and "mean" in node:
        if len(node["values"]) != seeds or not _agree(node, interval(node["values"])):
            raise DamageError(f"{'.'.join(place)} in summary.json does not fit its values")
    elif isinstance(node, dict | list):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            _check_estimates(inner, seeds, *place, str(key))
    if isinstance(node, dict) and "from_day" in node and node.get("policies"):
        for policy, metrics in node["policies"].items():
            for name, base in node["policies"][node["baseline"]].items():
                paired = estimate(metrics[name]["values"], base["values"])["vs_baseline"]
                if not _agree(metrics[name]["vs_baseline"], paired):
                    raise DamageError(
                        f"{policy}'s difference in {name} in summary.json does not fit its values"
                    )


def _agree(saved: Mapping[str, Any], found: Mapping[str, Any]) -> bool:
    return all(_close(saved[key], found[key]) for key in ("mean", "low", "high"))


def _close(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)


def _check_against_report(folder: Path, settings: dict[str, Any], is_sweep: bool) -> None:
    """report.html quotes the scenario, and is the only other record of most settings."""
    quoted = {}
    with suppress(OSError, ValueError):  # It is made from the rest, so it may be missing.
        if found := _IN_REPORT.search((folder / "report.html").read_text("utf-8")):
            quoted = tomllib.loads(html.unescape(found[1]))
    if quoted.get("format") != 1:
        return
    if is_sweep:  # Its scenario.toml leaves out the defaults of varied kinds, and plug-ins' paths.
        grid = dict.fromkeys(["sweep.vary", "sweep.bundles"])
        settings, quoted = with_values(settings, grid), with_values(quoted, grid)
        quoted["policies"] = _only_keys_of(settings["policies"], quoted.get("policies"))
    check_settings(settings, quoted, "report.html")


def _only_keys_of(model: Any, value: Any) -> Any:
    if not (isinstance(model, dict) and isinstance(value, dict)):
        return value
    return {key: _only_keys_of(model[key], value[key]) for key in model if key in value}


def check_run(
    folder: Path, scenario: Scenario, summary: dict[str, Any], tables: Mapping[str, pl.DataFrame]
) -> None:
    """What a plain run's tables must add up to."""
    daily = tables["daily.csv"]
    with whole("daily.csv"):
        _check_days(scenario, daily)
        _check_last_row(folder / "daily.csv")
        _check_daily_numbers(scenario, daily, summary)
    with whole("items.parquet"):
        _check_items(scenario, daily, tables["items.parquet"], bool(summary["funnels"]))
    with whole("topics.parquet"):
        _check_topics(scenario, daily, tables.get("topics.parquet", pl.DataFrame()))
    if (log := folder / "log.parquet").exists():
        check_rows(log.name, count_rows(log), int(daily["impressions"].sum()))


def _check_days(scenario: Scenario, daily: pl.DataFrame) -> None:
    runs = daily.partition_by(_RUN, as_dict=True)
    for policy in scenario.policies:
        for seed in scenario.seed_list:
            own = runs.pop((policy, seed), daily.clear())
            who, requests = _who(policy, seed), own["requests"].sum()
            if own["day"].to_list() != list(range(scenario.days or max(len(own), 1))):
                each = f"{scenario.days} days" if scenario.days else "days"
                raise DamageError(
                    f"daily.csv has {len(own)} rows for {who}, and not one for each of the {each} "
                    "of scenario.toml"
                )
            if scenario.requests not in (None, requests):
                raise DamageError(
                    f"daily.csv has {requests:,.0f} requests for {who}, but scenario.toml has "
                    f"{scenario.requests:,}"
                )
    if runs:
        raise DamageError(f"daily.csv has rows for {_who(*next(iter(runs)))}, which was not run")


def _check_last_row(path: Path) -> None:
    """Polars takes the cells that a broken-off copy lacks for empty ones."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *_, last = filter(any, csv.reader(file))
    if len(last) < len(header):
        raise DamageError("daily.csv breaks off in its last row")


def _check_daily_numbers(scenario: Scenario, daily: pl.DataFrame, summary: dict[str, Any]) -> None:
    counted = daily.filter(pl.col("day") >= scenario.switch_day)
    for name in (name for name in _TOTALS if name in daily.columns):
        saved = {
            (policy, seed): value
            for policy in scenario.policies
            for seed, value in zip(
                scenario.seed_list, summary["policies"][policy][name]["values"], strict=True
            )
        }
        _check_totals(name, "daily.csv", _totals(counted, name), "summary.json", saved)
    shared = daily.filter(policy=scenario.baseline_name).drop("policy")
    for policy in scenario.policies:
        before = pl.col("day") < (day := scenario.start_day(policy))
        own = daily.filter(before, policy=policy)
        if not own["clicks", "impressions"].equals(shared.filter(before)["clicks", "impressions"]):
            raise DamageError(
                f"{policy} has switch_day = {day} in scenario.toml, but in daily.csv it differs "
                "from the baseline before then"
            )
    for row in daily.select(*_RUN, "day", "clicks", "impressions", "ctr").iter_rows():
        policy, seed, day, clicks, impressions, ctr = row
        if not _close(ctr, clicks / impressions if impressions else None):
            raise DamageError(
                f"the ctr in daily.csv is not clicks ÷ impressions for {_who(policy, seed)} on day "
                f"{day} (a spreadsheet may have rounded it)"
            )
    if (daily["impressions"] > daily["requests"] * scenario.feed.slots).any():
        raise DamageError("daily.csv has more impressions than feed.slots in scenario.toml allows")


def _check_items(
    scenario: Scenario, daily: pl.DataFrame, items: pl.DataFrame, tiered: bool
) -> None:
    items = items.with_columns(items_published=~pl.col("starting"))
    for name in "impressions", "clicks", "items_published":
        _check_totals(
            name, "items.parquet", _totals(items, name), "daily.csv", _totals(daily, name)
        )
    starting = dict.fromkeys(_totals(daily, "clicks"), scenario.items.starting)
    _check_totals(
        "starting items", "items.parquet", _totals(items, "starting"), "scenario.toml", starting
    )
    policies = scenario.policies.values()
    expected = {
        **dict.fromkeys(["item", "published_day", "true_ctr", "listed_day", "retired_day"], True),
        **dict.fromkeys(["impressions_while_new", "impressions_since_switch"], True),
        "creator": scenario.creators,
        "topic": scenario.topics,
        "length_seconds": scenario.signals,
        "pool_impressions": any(policy.pool for policy in policies),
        "retrieved": any(policy.candidates for policy in policies),
    }
    if tiered:
        expected |= {"tiers_passed": True, "standing": True}
    for column, wanted in expected.items():
        if bool(wanted) != (column in items.columns):
            has = "lacks" if wanted else "has"
            raise DamageError(f"items.parquet {has} the column {column}, against scenario.toml")


def _check_topics(scenario: Scenario, daily: pl.DataFrame, topics: pl.DataFrame) -> None:
    if topics.is_empty():
        # The file was left out if none of the first 24 users ever came.
        users = scenario.users.initial + (daily["signups"].sum() if "signups" in daily else 0)
        shown = daily.filter(policy=scenario.baseline_name)["impressions"].sum()
        followed = min(24, scenario.users.initial)
        if scenario.topics and shown * followed > _SURE_VISITS * scenario.feed.slots * users:
            raise DamageError("topics.parquet is missing or empty")
        return
    days = topics.group_by(*_RUN, "user", "day").agg(shown=pl.col("impressions").sum())
    days = days.join(daily, on=[*_RUN, "day"], how="left")
    slots = scenario.feed.slots
    cut = (pl.col("impressions") == pl.col("requests") * slots) & (pl.col("shown") % slots > 0)
    if len(days.filter(cut | pl.col("requests").is_null())):
        raise DamageError("topics.parquet does not add up to the slates in daily.csv")
    # Whatever the policy, the same users come on the first day.
    first = days.filter(day=0).group_by("seed", "user").len()
    if scenario.days and (first["len"] != len(scenario.policies)).any():
        raise DamageError("topics.parquet has a user under some policies, but not under all")


def _totals(table: pl.DataFrame, column: str) -> dict[tuple[str, int], float]:
    rows = table.group_by(_RUN, maintain_order=True).agg(pl.col(column).sum()).iter_rows()
    return {(policy, seed): total for policy, seed, total in rows}


def _check_totals(
    what: str,
    file: str,
    found: Mapping[tuple[str, int], Any],
    witness: str,
    saved: Mapping[tuple[str, int], Any],
) -> None:
    for run in {**saved, **found}:
        if not _close(own := found.get(run, 0), other := saved.get(run, 0)):
            raise DamageError(
                f"{file} has {own:,.10g} {what} for {_who(*run)}, but {witness} has {other:,.10g}"
            )


def _who(policy: str, seed: int) -> str:
    return f"{policy} on seed {seed}"
