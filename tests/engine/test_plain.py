"""The compiled loop of a plain bandit gives exactly what one refresh after another gives."""

import numpy as np
import polars as pl
import pytest
from worlds import logged, small

import feedsim
from feedsim.engine import plain, simulation
from feedsim.engine.simulation import Simulation
from feedsim.runner.saved import nearly_equal

POLICIES = {
    **{
        kind: {"kind": kind}
        for kind in ("random", "oracle", "popular", "greedy", "ucb", "thompson")
    },
    "epsilon": {"kind": "epsilon_greedy", "epsilon": 0.3, "prior": "none"},
    "with_prior": {"kind": "ucb", "c": 0.2, "untried_first": False, "prior": {"a": 1, "b": 4}},
    "below_one": {"kind": "thompson", "prior": {"a": 0.4, "b": 0.7}},
}
ARMS = {"items": {"ctr": [0.5, 0.4, 0.4, 0.1, 0.0]}, "feed": {"slots": 1}}
WORLDS = {
    "arms": ARMS,
    "short slates": ARMS | {"feed.slots": 7, "days": None, "requests": 333},
    "refitted": {
        "items": {"initial": 70, "ctr": {"mean": 0.2}},
        "feed": {"slots": 3, "position_bias": 0.7, "refresh_requests": 7},
    },
    "turnover": {
        "items": {"initial": 0, "per_day": 25, "capacity": 8, "ctr": {"mean": 0.4}},
        "feed": {"slots": 2},
        "users.signups_per_day": 20,
    },
    "a past": ARMS | {"items.initial_impressions": 9, "warm_up": {"days": 1, "policy": "epsilon"}},
}


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("policy", POLICIES)
def test_it_is_identical_to_the_general_path(world, policy, monkeypatch):
    scenario = small({"days": 2, "users.initial": 200} | WORLDS[world], **POLICIES)
    compiled = []

    def counted(*arguments):
        compiled.append(len(found[0]) if (found := plain.plain_slates(*arguments)) else 0)
        return found

    monkeypatch.setattr(simulation, "plain_slates", counted)
    fast = Simulation(scenario, 0, policy).advance().record()
    assert sum(compiled) > 0.7 * fast.summary["requests"]

    monkeypatch.setattr(simulation, "is_plain", lambda *_: False)
    general = Simulation(scenario, 0, policy).advance().record()
    assert (fast.daily, fast.summary) == (general.daily, general.summary)
    np.testing.assert_equal(fast.items, general.items)


def test_a_policy_that_waits_takes_over_the_same_counts(monkeypatch):
    policies = {
        "a": {"kind": "ucb"},
        "b": {"kind": "thompson", "memory_days": 1, "pool": "explore"},
    }
    scenario = small({"days": 3} | WORLDS["refitted"], **policies)

    def taken_over():
        return vars(Simulation(scenario, 0, "a", ["b"]).advance(1).fork("b").advance().record())

    fast = taken_over()
    monkeypatch.setattr(simulation, "is_plain", lambda *_: False)
    assert nearly_equal(fast, taken_over())


@pytest.mark.parametrize(
    "values",
    [
        {"feed.no_repeat_items": 2},
        {"feed.click_delay_minutes": 5},
        {"items.half_life_days": 2},
        {"topics": {}},
        {"policies.greedy.pool": "explore"},
        {"policies.greedy.boost": {}},
        {"policies.greedy.memory_days": 3},
        {"policies.greedy.random_traffic": 0.1},
    ],
)
def test_anything_more_takes_the_general_path(values):
    scenario = small(ARMS | values)
    assert not plain.is_plain(scenario, Simulation(scenario, 0, "greedy").serving)


@pytest.mark.parametrize("policy", ["random", "thompson", "epsilon"])
def test_its_log_is_that_of_the_general_path(policy):
    scenario = small({"days": 2, "users.initial": 100} | ARMS, own=POLICIES[policy])
    feedsim.run(scenario, jobs=1, log="log.parquet")
    assert pl.read_parquet("log.parquet").drop("policy", "seed").equals(logged(scenario)[1])
