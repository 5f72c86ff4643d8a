"""Rewards add up to the objective, and are paid in the step that earned them."""

import numpy as np
import polars as pl
import pytest
from episodes import greedy, play, reported
from worlds import logged, rich, small

import feedsim
from feedsim.metrics.definitions import metrics_of

TINY = {"days": 4, "users.initial": 60, "items.initial": 30}


def test_any_metric_can_be_the_reward():
    own = {"kind": "greedy", "pool": {"kind": "tiered", "tiers": [5, 20]}}
    values = TINY | {"switch_day": 1, "feed.refresh_minutes": 1000, "metrics.wait_days": 1}
    scenario = rich(values, own=own)
    wanted = reported(scenario, "own")["metrics"]
    names = [each.name for each in metrics_of(scenario) if wanted[each.name] is not None]
    names.remove("regret")  # Refused where worlds diverge.
    assert len(names) > 30
    for name in names:
        env = feedsim.FeedEnv(scenario.changed({"objective.maximize": name}))
        assert sum(play(env, greedy).rewards) == pytest.approx(wanted[name], rel=1e-12), name


def test_a_minimised_objective_is_negated():
    scenario = small(TINY | {"objective.minimize": "regret"})
    rewards = play(feedsim.FeedEnv(scenario), greedy).rewards
    assert max(rewards) < 0
    assert -sum(rewards) == pytest.approx(reported(scenario, "greedy")["metrics"]["regret"])


def test_each_step_pays_its_own_clicks_and_a_ratio_its_change():
    scenario = small(TINY | {"feed.refresh_minutes": 500, "feed.click_delay_minutes": 600})
    step = (pl.col("time_days") * 1440 // 500).alias("step")
    steps = logged(scenario)[1].group_by(step).agg(pl.sum("click"), pl.len()).sort("step")
    assert play(feedsim.FeedEnv(scenario), greedy).rewards == steps["click"].to_list()

    rewards = play(feedsim.FeedEnv(scenario.changed({"objective.maximize": "ctr"})), greedy).rewards
    running = steps["click"].cum_sum() / steps["len"].cum_sum()
    assert np.cumsum(rewards) == pytest.approx(running.to_numpy())


def test_days_that_the_summary_leaves_out_pay_nothing():
    policies = {"old": {"kind": "random"}, "early": {"kind": "greedy", "switch_day": 1}}
    env = feedsim.FeedEnv(small(TINY | {"switch_day": 2}, **policies), policy="early")
    rewards = play(env, greedy).rewards
    assert rewards[:4] == [0] * 4
    assert len(rewards) == 12 and min(rewards[4:]) > 0


def test_an_objective_with_no_value_is_not_passed_off_as_zero():
    env = feedsim.FeedEnv(small({"days": 1, "objective.minimize": "starved_share"}))
    with pytest.warns(UserWarning, match="starved_share has no value on seed 0"):
        assert play(env, greedy).info["metrics"]["starved_share"] is None


def test_an_objective_that_a_run_refuses_is_refused():
    with pytest.raises(feedsim.InputError, match="Did you mean clicks"):
        feedsim.FeedEnv(small({"objective.maximize": "click"}))
    calm = small({"objective.minimize": "regret", "creators.react": False})
    with pytest.raises(feedsim.InputError, match="Regret cannot rank"):
        feedsim.FeedEnv(calm, settings={"creators.react": (False, True)})
