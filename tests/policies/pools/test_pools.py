"""Pools keep their shares, positions, budgets and order."""

import math

import numpy as np
import polars as pl
import pytest
from worlds import logged, simulate, small

from feedsim.policies.pools import tiered

PROVEN = {"items.initial_impressions": 10**6, "items.initial": 40}
FROM_POOL = pl.col("source") == "pool"


def pooled(values=None, prior=None, **pool):
    policy = {"kind": "popular", "pool": pool} | ({"prior": prior} if prior else {})
    return small(values, only=policy)


@pytest.mark.parametrize("share", [0, 0.003, 0.05, 0.1, 0.33, 1])
@pytest.mark.parametrize("refresh", [{}, {"feed.refresh_minutes": None, "days": 1}])
def test_a_fractional_share_is_honoured_over_time(share, refresh):
    _, log = logged(pooled(refresh, share=share, graduate_at=10**6))
    assert abs(len(log.filter(FROM_POOL)) - share * len(log)) < 1


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_pool_fills_the_chosen_positions_in_turn(share):
    _, log = logged(pooled(share=share, positions=[4, 2], graduate_at=10**6))
    assert set(log.filter(FROM_POOL)["position"]) == {2, 4}


def test_budgets_hold_inside_a_batch_and_unused_slots_go_back():
    run, log = logged(pooled(PROVEN | {"items.initial_impressions": 500}, share=0.6, graduate_at=7))
    items = pl.DataFrame(run.record().items).filter(~pl.col("starting"), pl.col("listed_day") < 6)
    assert set(items["pool_impressions"]) == {7}
    assert len(log) == 5 * log["request_id"].n_unique()


def test_newcomers_and_regulars_share_one_budget():
    policy = {"kind": "popular", "newcomers": {"epsilon": 0, "handover_impressions": 10}}
    policy["pool"] = {"share": 0.4, "graduate_at": 12}
    values = {"users.signups_per_day": 100, "items.initial_impressions": 500}
    assert simulate(small(values, only=policy)).record().items["pool_impressions"].max() == 12


def test_cold_items_fill_a_slate_when_warm_ones_run_out():
    _, log = logged(pooled({"items.initial": 5, "items.per_day": 0}, share=0.2))
    assert set(log.group_by("request_id").agg(pl.col("item_id").n_unique())["item_id"]) == {5}


def test_an_even_pool_levels_its_items():
    run = simulate(pooled(PROVEN, share=0.2, graduate_at=10**5))
    items = pl.DataFrame(run.record().items).filter(~pl.col("starting"), pl.col("listed_day") < 4)
    assert items["impressions"].min() >= 10
    assert run.record().summary["pool_load"] > 100


@pytest.mark.parametrize("pool", [{"graduate_at": 400}, {"kind": "tiered", "tiers": [400]}])
def test_the_best_predicted_content_is_tried_first(pool):
    values = {"items.initial_impressions": 1_000, "content.quality_correlation": 1}
    run = simulate(pooled(values | {"items.per_day": 40}, "content", share=0.2, **pool))
    items = pl.DataFrame(run.record().items).filter(~pl.col("starting"))
    tried = items.filter(pl.col("pool_impressions") > 0)["true_ctr"]
    assert tried.mean() > items["true_ctr"].quantile(0.8)


def test_an_overloaded_tiered_pool_finishes_what_it_has_started():
    run = simulate(pooled(PROVEN, kind="tiered", share=0.2, tiers=[200], gate="raw"))
    items = pl.DataFrame(run.record().items).filter(pl.col("pool_impressions") > 0)
    assert len(items) >= 6
    assert (items["pool_impressions"] < 200).sum() <= 1
    summary = run.record().summary
    assert summary["pool_load"] > 1
    assert summary["pool_backlog"] > 10


def test_each_tier_has_its_own_bar():
    values = {"items.ctr": [0.02, 0.3, 0.55, 0.9], "items.initial": None, "items.per_day": 0}
    pool = {"tiers": [100, 200, 300], "bars": [0.15, 0.42, 0.7], "relative": False}
    run = simulate(pooled(values | {"feed.slots": 1}, kind="tiered", share=1, gate="raw", **pool))
    items = run.record().items
    assert items["tiers_passed"].tolist() == [0, 1, 2, 3]
    assert items["standing"].tolist() == ["eliminated"] * 3 + ["graduated"]


def test_a_low_position_is_not_held_against_an_item():
    values = PROVEN | {"feed.position_bias": 1, "users.initial": 6_000, "items.per_day": 20}
    pool = {"kind": "tiered", "share": 0.2, "positions": [5], "tiers": [250], "gate": "raw"}
    summary = simulate(pooled(values, **pool)).record().summary
    # Uncorrected, a fifth of the clicks would kill nearly all of them.
    assert summary["good_items_killed"] < 0.3


def test_a_guarantee_is_kept_and_paced():
    values = PROVEN | {"users.initial": 2_000, "feed.refresh_minutes": 60}
    run, log = logged(pooled(values, kind="guarantee", share=0.2, impressions=60, within_hours=24))
    assert run.record().summary["guarantee_met"] == 1
    given = log.filter(FROM_POOL)
    age = given["time_days"].to_numpy() - run.world.items.published_day[given["item_id"]]
    assert 0.3 < np.median(age) < 0.45


# From 400,000 items of Beta(2.29, 166), with the bar at the mean; see docs/validation.md.
@pytest.mark.parametrize(
    ("gate", "killed", "promoted"),
    [
        (tiered.Raw, 0.041, 0.108),
        (tiered.LowerBound, 0.356, 0.002),
        (tiered.ThreeWay, 0.006, 0.037),
    ],
)
def test_gates_make_their_known_mistakes(gate, killed, promoted):
    rng, count, bar = np.random.default_rng(0), 100_000, 2.29 / 168.29
    ctr = rng.beta(2.29, 166, count)
    verdict, clicks = np.zeros(count, int), np.zeros(count)
    for trials in 500, 1_000, 1_500:
        clicks += rng.binomial(500, ctr)
        smoothed = (clicks + 2.29) / (trials + 168.29)
        evidence = tiered.Evidence(clicks, np.full(count, trials), smoothed, bar)
        latest = gate(gate.Settings(), None, None).judge(evidence)
        verdict = np.where(verdict == tiered.WAIT, latest, verdict)
    passed = np.where(verdict == tiered.WAIT, smoothed >= bar, verdict == tiered.PROMOTE)
    good, poor = ctr > np.quantile(ctr, 0.8), ctr < np.median(ctr)
    for found, wanted in (~passed[good], killed), (passed[poor], promoted):
        error = math.sqrt(wanted * (1 - wanted) / len(found) * 1.25)
        assert found.mean() == pytest.approx(wanted, abs=4 * error + 0.0005)


def test_starting_items_can_overload_a_pool():
    assert simulate(pooled({"items.per_day": 0}, kind="tiered")).record().summary["pool_load"] > 1


def test_a_share_that_rises_between_two_refreshes_has_its_places_at_once():
    change = {"day": 1, "key": "policies.own.pool.share", "value": 0.4}
    values = {"days": 2, "feed.refresh_minutes": 2880, "changes": [change]}
    _, log = logged(small(values, own={"kind": "greedy", "pool": {"share": 0.0}}))
    pooled = log.filter(source="pool")
    assert set(pooled["position"]) == {2, 4}
    assert len(pooled) == 0.4 * (log["time_days"] >= 1).sum()


def test_a_gate_on_finish_rate_keeps_what_is_finished_rather_than_what_is_clicked():
    def promoted_over_eliminated(signal):
        pool = {"kind": "tiered", "share": 1, "tiers": [100], "signals": [signal], "gate": "raw"}
        world = {"users.initial": 800, "signals": {"quality_correlation": 0}}
        run = simulate(small(world, p={"kind": "random", "pool": pool}))
        items = pl.DataFrame(run.record().items)
        good, poor = (items.filter(standing=fate) for fate in ("graduated", "eliminated"))
        return {key: good[key].mean() / poor[key].mean() for key in ("true_ctr", "length_seconds")}

    on_ctr, on_finish = promoted_over_eliminated("ctr"), promoted_over_eliminated("finish")
    assert on_ctr["true_ctr"] > 2 > on_finish["true_ctr"]
    assert on_finish["length_seconds"] < 0.7 < on_ctr["length_seconds"]
