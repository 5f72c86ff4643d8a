"""Worlds are drawn evenly from the ranges, and a fitted scenario's rivals follow its baseline."""

import numpy as np
import pytest
from worlds import small

import feedsim
from feedsim.studies.sensitivity.worlds import Worlds

FITTED = {"log": {"window": {"start": 1, "days": 2}}}
WARY = {"kind": "greedy", "prior": {"mean": 0.02, "strength": 10}}
POLICIES = {
    "current": WARY,
    "pool": WARY | {"pool": {"graduate_at": 30}},
    "thompson": WARY | {"kind": "thompson"},
    "own_prior": WARY | {"prior": {"a": 1, "b": 9}},
}


def drawn(uncertain, values=None, count=16):
    worlds = Worlds(small({"uncertain": uncertain} | (values or {}), **POLICIES))
    return list(worlds.valid(worlds.draw(count)))


def test_the_draws_fill_each_range_and_each_world_has_seeds_of_its_own():
    ranges = {
        "items.ctr.spread": "0.2..1",
        "feed.slots": "2..5",
        "items.half_life_days": [3, "off"],
    }
    scenarios = [scenario for _, scenario in drawn(ranges)]
    spreads = [scenario.items.ctr.spread for scenario in scenarios]
    assert np.ptp(np.histogram(spreads, 4, (0.2, 1))[0]) <= 2
    assert {scenario.feed.slots for scenario in scenarios} == {2, 3, 4, 5}
    assert [scenario.items.half_life_days for scenario in scenarios].count(None) == 8
    assert [seed for scenario in scenarios for seed in scenario.seed_list] == list(range(16))
    assert [world for world, _ in drawn(ranges, count=5)] == [w for w, _ in drawn(ranges)][:5]


def test_rivals_keep_their_difference_from_a_fitted_baseline():
    forgetful = {"kind": "epsilon_greedy", "memory_days": "1..3"}
    ranges = {"policies.current": [WARY | {"prior": {"mean": "0.03..0.05"}}, forgetful]}
    worlds = drawn(ranges, FITTED | {"warm_up": {"days": 1, "policy": WARY}})
    assert {world.values["policies.current"] for world, _ in worlds} == {"option 1", "option 2"}
    for world, scenario in worlds:
        current, pool, thompson, own_prior = scenario.policies.values()
        assert scenario.warm_up_policy.model_dump() == current.model_dump()
        assert pool.model_dump(exclude={"pool"}) == current.model_dump(exclude={"pool"})
        assert pool.pool.settings.graduate_at == 30
        assert (thompson.ranker.kind, own_prior.prior.kind) == ("thompson", "fixed")
        assert thompson.memory_days == world.values.get("policies.current.memory_days")
        if not thompson.memory_days:
            assert thompson.prior.settings.mean == world.values["policies.current.prior.mean"]


def test_in_any_other_scenario_only_the_named_policy_changes():
    for _, scenario in drawn({"policies.current.prior.mean": "0.03..0.05"}, count=4):
        assert scenario.policies["current"].prior.settings.mean >= 0.03
        assert scenario.policies["pool"].prior.settings.mean == 0.02


def test_worlds_whose_values_clash_are_skipped():
    worlds = drawn({"items.ctr.mean": "0.05..0.6", "items.ctr.spread": "0.1..3"})
    assert 0 < len(worlds) < 16


@pytest.mark.parametrize(
    ("ranges", "told"),
    [
        ({}, "nothing in an .uncertain. table"),
        ({"items.ctr.sprad": "0.2..1"}, "Did you mean spread"),
        ({"items.ctr.mean": "0.1..2"}, "must be below 1"),
        ({"items.ctr.mean": "0.2..0.1"}, "must be a range"),
        ({"items.ctr.mean": 0.1}, "must be a range"),
        ({"seeds": "1..4"}, "same in every world"),
        ({"policies.current": [{"kind": "greedy", "memory": "1..2"}]}, "memory_days"),
    ],
)
def test_a_mistake_in_a_range_is_named(ranges, told):
    with pytest.raises(feedsim.InputError, match=told):
        drawn(ranges)


@pytest.mark.parametrize("name", ["a.b", 'Ann\'s "new" one'])
def test_a_rival_of_any_name_follows_the_baseline(name):
    ranges = {"uncertain": {"policies.current.prior.mean": "0.03..0.05"}}
    worlds = Worlds(small(ranges | FITTED, current=WARY, **{name: POLICIES["pool"]}))
    means = [each.policies[name].prior.settings.mean for _, each in worlds.valid(worlds.draw(4))]
    assert len(means) == 4
    assert min(means) >= 0.03
