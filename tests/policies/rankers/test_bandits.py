"""With every mechanism off, the engine is a textbook bandit, and must act like one."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from worlds import logged, rich, simulate, small

import feedsim

FLAT = {"a": 1, "b": 1}


def bandit(arms, policy, requests, slots=1, seeds=1, **feed):
    return feedsim.from_tables(
        {
            "requests": requests,
            "seeds": seeds,
            "items": {"ctr": arms},
            "feed": {"slots": slots, **feed},
            "policies": {"only": policy},
        }
    )


# Means and standard errors from river 0.27.0 and obp 0.5.7; docs/validation.md has them all.
@pytest.mark.parametrize(
    ("arms", "policy", "requests", "seeds", "published", "error"),
    [
        ([n / 100 for n in range(1, 11)], {"kind": "ucb"}, 10_000, 8, 334.0, 0.5),
        ([0.9, 0.6], {"kind": "epsilon_greedy", "prior": "none"}, 10_000, 6, 154.5, 0.6),
        ([0.7, 0.8, 0.9], {"kind": "thompson", "prior": FLAT}, 1_000, 50, 10.4, 0.3),
    ],
)
def test_regret_agrees_with_other_libraries(arms, policy, requests, seeds, published, error):
    results = feedsim.run(bandit(arms, policy, requests, seeds=seeds), jobs=1)
    regrets = results.estimate("only", "regret")["values"]
    assert abs(np.mean(regrets) - published) < 3.5 * math.hypot(stats.sem(regrets), error)


def test_regret_is_the_expected_clicks_lost():
    run, log = logged(bandit([0.5, 0.3, 0.1], {"kind": "random"}, 500, slots=2))
    assert run.record().summary["regret"] == pytest.approx(500 * 0.8 - log["click_chance"].sum())


def test_ucb_follows_its_formula_at_every_step():
    _, log = logged(bandit([0.6, 0.5, 0.1, 0.4], {"kind": "ucb", "c": 0.7}, 400))
    pulls, wins = np.zeros(4), np.zeros(4)
    for step, (item, click) in enumerate(log.select("item_id", "click").rows()):
        if step < 4:
            assert pulls[item] == 0
        else:
            index = wins / pulls + 0.7 * np.sqrt(2 * math.log(step) / pulls)
            assert index[item] == pytest.approx(index.max())
        pulls[item] += 1
        wins[item] += click


def test_epsilon_greedy_ranks_by_mean_and_not_by_total():
    policy = {"kind": "epsilon_greedy", "epsilon": 0.5, "prior": "none"}
    _, log = logged(bandit([0.5, 0.45, 0.55], policy, 600))
    pulls, wins = np.zeros(3), np.zeros(3)
    for item, click, source in log.select("item_id", "click", "source").rows():
        means = wins / np.maximum(pulls, 1)
        assert source == "epsilon" or means[item] == means.max()
        pulls[item] += 1
        wins[item] += click


def test_epsilon_is_per_slot_and_reaches_every_arm_alike():
    policy = {"kind": "epsilon_greedy", "epsilon": 0.2}
    _, log = logged(bandit([0.9] + [0.1] * 9, policy, 20_000, slots=3, refresh_requests=500))
    explored = log.filter(pl.col("source") == "epsilon")
    for column, values in ("position", range(1, 4)), ("item_id", range(10)):
        counts = [(explored[column] == value).sum() for value in values]
        assert stats.chisquare(counts).pvalue > 1e-4
    assert stats.binomtest(len(explored), len(log), 0.2).pvalue > 1e-4


@pytest.mark.parametrize("kind", ["greedy", "popular", "ucb", "thompson", "oracle", "linucb"])
def test_equal_items_get_equal_traffic_while_feedback_is_late(kind):
    run = simulate(bandit([0.3] * 6, {"kind": kind}, 6_000, refresh_requests=6_000))
    assert stats.chisquare(run.record().items["impressions"]).pvalue > 1e-4


def test_the_posterior_counts_non_clicks_and_not_impressions():
    run = simulate(bandit([1.0, 0.0], {"kind": "thompson", "prior": {"a": 2, "b": 3}}, 51, slots=2))
    items = run.policies["only"].items
    assert (items.alpha.tolist(), items.beta.tolist()) == ([52, 2], [3, 53])


def test_thompson_draws_afresh_for_every_request():
    scenario = small({"feed.refresh_minutes": 10_000, "days": 2}, t={"kind": "thompson"})
    _, log = logged(scenario)
    slates = log.group_by("request_id").agg("item_id")["item_id"]
    assert slates.n_unique() == len(slates)


def test_the_oracle_has_no_regret():
    summary = simulate(rich(oracle={"kind": "oracle"})).record().summary
    assert summary["regret"] == pytest.approx(0, abs=1e-9)
    assert summary["clicks"] > 0


@pytest.mark.parametrize("policy", [{"kind": "random"}, {"kind": "greedy", "random_traffic": 0.3}])
def test_a_random_slates_propensity_is_one_over_the_eligible_items(policy):
    values = {"items.initial": 30, "items.per_day": 0, "feed.no_repeat_items": 10, "days": 3}
    _, log = logged(small(values, only=policy))
    earlier = pl.col("request_id").rank("dense").over("user_id") - 1
    log = log.with_columns(eligible=30 - (5 * earlier).clip(upper_bound=10))
    random = log.filter(pl.col("source") == "random")
    assert random["eligible"].n_unique() == 3
    assert np.allclose(random["propensity"], 1 / random["eligible"])
    assert log["propensity"].null_count() == len(log) - len(random)


@pytest.mark.parametrize("kind", ["linucb", "linear_thompson"])
def test_linear_bandits_cope_with_items_that_have_little_data(kind):
    run = simulate(small({"topics": {}, "profiles": {}, "users.initial": 3}, only={"kind": kind}))
    summary = run.record().summary
    assert summary["impressions"] == 5 * summary["requests"] > 0
