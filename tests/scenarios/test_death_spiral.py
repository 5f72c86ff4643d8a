"""The main scenario's story, at full size, on seeds that no tuning and no figure has used."""

import polars as pl
import pytest
from worlds import level

import feedsim
from feedsim.statistics import interval

SEEDS = {"seed": 5_000, "seeds": 5}
FIRST_WEEK, BEFORE_SWITCH, AFTER_SWITCH, LAST_WEEK = (0, 6), (35, 41), (42, 83), (77, 83)


def run(policies, values=None):
    scenario = feedsim.load("death_spiral", SEEDS | (values or {}))
    return feedsim.run(scenario.comparing(policies.split()), jobs=1)


def ratio(results, policy, other, metric, days):
    own, others = (level(results, name, metric, days) for name in (policy, other))
    return interval((own / others).to_list())


def test_the_feed_declines_and_a_rescue_mends_it_slowly_and_not_wholly():
    results = run("greedy freshness ucb always_explored")
    for metric in "active_creators", "ctr", "daily_active_users":
        first, last = (
            level(results, "always_explored", metric, d) for d in (FIRST_WEEK, LAST_WEEK)
        )
        change = last / first - 1
        assert abs(change.mean()) < 0.03 + 3 * change.std() / len(change) ** 0.5, metric
        assert ratio(results, "greedy", "always_explored", metric, BEFORE_SWITCH)["high"] < 1
        assert ratio(results, "ucb", "greedy", metric, LAST_WEEK)["low"] > 1

    creators = results.daily.filter(policy="greedy").group_by("day").agg(pl.mean("active_creators"))
    by_day = dict(creators.iter_rows())
    assert by_day[41] < 0.8 * by_day[0] < by_day[7]

    assert ratio(results, "ucb", "greedy", "clicks", AFTER_SWITCH)["low"] > 1
    assert ratio(results, "ucb", "freshness", "clicks", AFTER_SWITCH)["mean"] > 1
    assert level(results, "ucb", "starved_share", LAST_WEEK).max() < 0.2
    for metric in "active_creators", "daily_active_users":
        assert ratio(results, "ucb", "always_explored", metric, LAST_WEEK)["high"] < 1
    returned = pl.col("active_creators").diff().over("policy", "seed", order_by="day").max()
    assert results.daily.select(returned).item() < 0.1 * by_day[41]


def test_without_reactions_the_feed_still_ages_but_keeps_its_creators():
    results = run("greedy always_explored", {"creators.react": False, "days": 21, "switch_day": 20})
    assert ratio(results, "greedy", "always_explored", "ctr", (7, 20))["high"] < 1
    for metric in "active_creators", "items_published":
        assert ratio(results, "greedy", "always_explored", metric, (7, 20))[
            "mean"
        ] == pytest.approx(1)
