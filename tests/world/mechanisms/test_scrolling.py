"""A click can end the look down a slate, and what was not reached is no impression."""

import itertools

import numpy as np
import polars as pl
import pytest
from worlds import logged, rich, simulate, small

from feedsim.studies.abtest.study import AbTest

CTR = np.array([0.6, 0.45, 0.3, 0.2, 0.1])
FIXED = {
    "days": 1,
    "items": {"ctr": CTR.tolist()},
    "users.initial": 30_000,
    "feed.slots": 3,
    "feed.position_bias": 0.5,
}
ATTENTION = np.arange(1, 4) ** -0.5


def closed_form(ctr, stop):
    """Return the expected clicks of a slate whose items have these CTRs."""
    chances = ATTENTION * np.array(ctr)
    return (1 - np.prod(1 - stop * chances)) / stop if stop else chances.sum()


@pytest.mark.parametrize("stop", [0, 0.4, 1])
def test_clicks_and_depth_follow_the_closed_form(stop):
    run, log = logged(small(FIXED | {"scrolling.stop_chance": stop}, best={"kind": "oracle"}))
    slates = log.group_by("request_id").agg(pl.sum("click"), depth=pl.len())
    depth = 1 + np.cumprod(1 - stop * ATTENTION * CTR[:3])[:2].sum()
    for column, expected in ("click", closed_form(CTR[:3], stop)), ("depth", depth):
        error = slates[column].std() / np.sqrt(len(slates))
        assert slates[column].mean() == pytest.approx(expected, abs=4 * error + 1e-9)
    assert run.record().summary["regret"] == 0
    assert run.record().summary["scroll_depth"] == pytest.approx(slates["depth"].mean())


@pytest.mark.parametrize("stop", [0.4, 1])
def test_regret_is_against_the_best_of_all_orders(stop):
    run, log = logged(small(FIXED | {"scrolling.stop_chance": stop}, any={"kind": "random"}))
    values = np.array([closed_form(slate, stop) for slate in itertools.permutations(CTR, 3)])
    summary = run.record().summary
    error = values.std() / np.sqrt(summary["requests"])
    regret = summary["regret"] / summary["requests"]
    assert regret == pytest.approx(values.max() - values.mean(), abs=4 * error)
    assert set(log["propensity"]) == {1 / len(CTR)}
    chances = CTR[log["item_id"]] * ATTENTION[log["position"] - 1]
    assert log["click_chance"].to_numpy() == pytest.approx(chances)


def test_a_log_is_the_top_of_the_same_log_without_scrolling():
    _, whole = logged(small(FIXED, any={"kind": "random"}))
    _, cut = logged(small(FIXED | {"scrolling.stop_chance": 1}, any={"kind": "random"}))
    clicks_above = (pl.col("click").cum_sum() - pl.col("click")).over("request_id")
    assert cut.equals(whole.filter(clicks_above == 0))


def test_a_chance_of_zero_changes_no_number():
    plain, still = (simulate(rich(v)).record() for v in ({}, {"scrolling.stop_chance": 0}))
    assert plain.summary.items() <= still.summary.items()


def test_nobody_counts_a_slot_that_was_not_reached():
    policy = {"kind": "greedy", "personal": True, "pool": {"share": 0.4, "graduate_at": 12}}
    values = {"scrolling.stop_chance": 1, "items.ctr.mean": 0.3, "items.initial_impressions": 0}
    run, log = logged(rich(values, own=policy))

    def counted(rows, column, like):
        return np.bincount(rows[column], minlength=len(like)).tolist() == like.tolist()

    assert run.record().summary["scroll_depth"] < 4
    assert counted(log, "item_id", run.platform.catalogue.served)
    assert counted(log, "item_id", run.world.items.impressions)
    assert counted(log, "user_id", run.world.users.impressions)
    assert counted(log.filter(source="pool"), "item_id", run.serving.allocator.pool_impressions)
    seen = run.platform.audience.seen
    remembered = {(user, seen[user, place]) for user, place in np.argwhere(seen >= 0)}
    assert remembered <= set(log.select("user_id", "item_id").rows())


def test_stopping_early_is_no_disappointment():
    values = {"items": {"ctr": [0.5] * 8}, "retention": {}, "scrolling.stop_chance": 1}
    run = simulate(small(values | {"retention.half_life_impressions": 5}))
    felt = run.world.mechanisms["retention"].satisfaction(np.arange(300))
    # Had the unreached slots counted as unenjoyed, it would be about 0.65.
    assert felt.mean() == pytest.approx(1, abs=0.08)


def test_regret_follows_a_change_in_mid_run():
    change = {"day": 1, "key": "scrolling.stop_chance", "value": 1.0}
    values = FIXED | {"days": 2, "users.initial": 50, "scrolling": {}, "changes": [change]}
    assert simulate(small(values, best={"kind": "oracle"})).record().summary["regret"] == 0


def test_every_design_of_an_ab_test_takes_scrolling_and_matched_pools():
    pool = {"kind": "greedy", "personal": True, "pool": {"share": 0.2, "graduate_at": 15}}
    tiers = pool | {"pool": {"kind": "tiered", "tiers": [10, 30], "pace_hours": 12}}
    scenario = rich({"days": 3, "scrolling": {}, "topics.niches": 2}, pool=pool, tiers=tiers)
    designs = AbTest(scenario, "pool", "tiers").run(jobs=1).summary["designs"]
    assert set(designs) == {"user", "creator", "both"}
