"""Each metric, worked out again from the log of every impression."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from worlds import rich, simulate, small

import feedsim
from feedsim.world.truth import Truth

SWITCH, DAYS = 2, 11


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    values = {
        "days": DAYS,
        "switch_day": SWITCH,
        "metrics": {"first_impressions": 30, "audience_impressions": 60},
    }
    scenario = rich(
        values, greedy={"kind": "greedy"}, mixed={"kind": "epsilon_greedy", "epsilon": 0.2}
    )
    path = tmp_path_factory.mktemp("log") / "log.parquet"
    results = feedsim.run(scenario, jobs=1, log=path)
    mixed = pl.col("policy") == "mixed"
    items = results.items.filter(mixed).rename({"item": "item_id"})
    log = (
        pl.read_parquet(path)
        .filter(mixed)
        .join(
            items.select("item_id", "published_day", "starting", "topic"),
            "item_id",
            maintain_order="left",
        )
        .with_columns(
            day=pl.col("time_days").floor(),
            age=pl.col("time_days") - pl.col("published_day"),
            nth=pl.int_range(1, pl.len() + 1).over("item_id"),
        )
    )
    summary = {name: found["mean"] for name, found in results.summary["policies"]["mixed"].items()}
    return summary, results.daily.filter(mixed), items, log


def new_items(items, wait):
    return items.filter(
        ~pl.col("starting"), pl.col("published_day").is_between(SWITCH, DAYS - wait)
    )


def test_the_log_is_whole_and_in_order(run):
    _, daily, items, log = run
    assert log["time_days"].is_sorted()
    assert log.group_by("day").len().sort("day")["len"].to_list() == daily["impressions"].to_list()
    assert items["clicks"].sum() == daily["clicks"].sum() == log["click"].sum()


def test_sums_and_rates_cover_the_days_from_the_switch(run):
    summary, _, items, log = run
    log = log.filter(pl.col("day") >= SWITCH)
    wanted = {
        "clicks": log["click"].sum(),
        "ctr": log["click"].mean(),
        "requests": log["request_id"].n_unique(),
        "new_item_share": ((log["age"] < 2) & ~log["starting"]).mean(),
        "exploration_share": ((log["nth"] <= 30) & ~log["starting"]).mean(),
        "items_published": len(new_items(items, 0)),
        "watch_hours": log["watch_seconds"].sum() / 3600,
        "finish_rate": log["finish"].sum() / log["click"].sum(),
        "like_rate": log["like"].sum() / log["click"].sum(),
        "daily_active_users": log.n_unique(["day", "user_id"]) / (DAYS - SWITCH),
    }
    assert {name: summary[name] for name in wanted} == pytest.approx(wanted)


def test_starvation_by_day_and_by_cohort(run):
    summary, daily, items, log = run
    early = log.filter(pl.col("age") < 2).group_by("item_id").len()
    items = items.join(early, "item_id", how="left").with_columns(
        starved=pl.col("len").fill_null(0) < 10
    )
    assert 0 < summary["starved_share"] == pytest.approx(new_items(items, 2)["starved"].mean())
    turning = items.filter(~pl.col("starting"), (pl.col("published_day") + 2).floor() == 6)
    assert daily["starved_share"][6] == pytest.approx(turning["starved"].mean())
    assert daily["starved_share"][:2].to_list() == [None, None]


def test_items_that_never_get_a_first_look_count_as_the_whole_wait(run):
    summary, _, items, log = run
    cohort = new_items(items, 3).join(log.filter(pl.col("nth") == 30), "item_id", how="left")
    assert 0 < cohort["age"].null_count() < len(cohort)
    hours = 24 * cohort["age"].fill_null(3).clip(upper_bound=3).mean()
    assert summary["hours_to_first_100"] == pytest.approx(hours)


def test_gems_are_the_top_tenth_that_reach_an_audience(run):
    summary, _, items, log = run
    strength = 0.92 / (0.08 * 0.7**2) - 1
    gems = items.filter(pl.col("true_ctr") > stats.beta(0.08 * strength, 0.92 * strength).ppf(0.9))
    won = log.filter(source="ranker").with_columns(
        nth=pl.int_range(1, pl.len() + 1).over("item_id")
    )
    found = won.filter(pl.col("nth") == 60, pl.col("day") >= SWITCH, ~pl.col("starting"))
    assert summary["gems_found"] == len(found.join(gems, "item_id")) > 0


def test_a_gem_that_only_a_pool_showed_is_not_found():
    pool = {"kind": "tiered", "share": 0.6, "tiers": [100], "gate": "raw", "bars": [100]}
    values = {"days": 12, "items.initial_impressions": 5_000, "metrics.audience_impressions": 100}
    record = simulate(small(values, killing={"kind": "popular", "pool": pool})).record()
    assert record.summary["good_items_killed"] == 1
    assert (record.items["impressions"][~record.items["starting"]] >= 100).sum() > 50
    assert record.summary["gems_found"] == record.summary["gems_found_share"] == 0


def test_new_items_seen_and_the_age_of_what_is_shown(run):
    summary, _, items, log = run
    assert summary["new_items_seen"] == (new_items(items, 2)["impressions_while_new"] >= 10).sum()
    ages = log.filter(pl.col("day") >= SWITCH)["age"]
    assert summary["shown_age_days"] == pytest.approx(ages.mean())


def test_a_pool_that_takes_over_from_another_has_its_own_accounts():
    pool = {"kind": "greedy", "pool": {"graduate_at": 30}}
    results = feedsim.run(small({"switch_day": 4}, a=pool, b=pool), jobs=1)
    kept, taken_over = (results.estimate(name, "pool_load")["mean"] for name in "ab")
    assert taken_over == pytest.approx(kept, rel=0.2)


def test_gini_and_coverage_count_the_live_items_that_were_not_shown(run):
    _, daily, items, log = run
    live = items.filter(pl.col("listed_day") < 6, pl.col("retired_day").fill_null(99) > 5)
    counts = log.filter(pl.col("day") == 5).group_by("item_id").len()
    exposure = live.join(counts, "item_id", how="left")["len"].fill_null(0).to_numpy().astype(float)
    gini = np.abs(exposure[:, None] - exposure).mean() / (2 * exposure.mean())
    assert daily["exposure_gini"][5] == pytest.approx(gini)
    assert daily["coverage"][5] == pytest.approx((exposure > 0).mean())


@pytest.mark.parametrize(("name", "wait"), [("next_day_retention", 1), ("day_7_retention", 7)])
def test_retention_follows_each_days_newcomers(run, name, wait):
    summary, _, _, log = run
    users = (
        log.filter(pl.col("user_id") >= 300)
        .group_by("user_id")
        .agg(first=pl.col("day").min(), back=(pl.col("day") == pl.col("day").min() + wait).any())
        .filter(pl.col("first").is_between(SWITCH, DAYS - 1 - wait))
    )
    assert 0 < summary[name] == pytest.approx(users["back"].mean())


def test_newcomers_and_regulars_are_split_by_their_first_days(run):
    summary, _, _, log = run
    young = pl.col("day") - pl.col("day").min().over("user_id") < 3
    log = log.with_columns(new=young & (pl.col("user_id") >= 300)).filter(pl.col("day") >= SWITCH)
    assert summary["newcomer_ctr"] == pytest.approx(log.filter("new")["click"].mean())
    assert summary["regular_ctr"] == pytest.approx(log.filter(~pl.col("new"))["click"].mean())


def test_topic_entropy_is_per_user_and_day(run):
    _, daily, _, log = run
    counts = log.filter(pl.col("day") == 4).group_by("user_id", "topic").len()
    entropy = counts.group_by("user_id").agg(pl.col("len").cast(float).entropy(math.e))["len"]
    assert daily["topic_entropy"][4] == pytest.approx(entropy.mean() / math.log(2))


def test_an_unfinished_last_day_does_not_lower_daily_users():
    record = simulate(small({"days": None, "requests": 650})).record()
    *whole, last = [day["daily_active_users"] for day in record.daily]
    assert last is None
    assert record.summary["daily_active_users"] == pytest.approx(np.mean(whole))


def test_a_late_starter_may_win_but_not_one_with_a_head_start():
    late, early = {"kind": "thompson", "switch_day": 3}, {"kind": "oracle", "switch_day": 0}
    scenario = small(
        {"switch_day": 1, "seeds": 4}, random={"kind": "random"}, late=late, early=early
    )
    assert feedsim.run(scenario, jobs=1).summary["leaders"] == ["late"]


def test_without_regret_no_best_slate_is_sought_and_nothing_else_changes(monkeypatch):
    world = {"days": 2, "topics": {}}
    expected = simulate(small(world)).recorder.daily
    assert all(day.pop("regret") > 0 for day in expected)
    monkeypatch.delattr(Truth, "best_clicks")
    assert simulate(small(world | {"metrics.regret": False})).recorder.daily == expected
