"""What slot_machines and tiered_pools teach, on fewer seeds and days."""

import feedsim


def test_learning_beats_sticking_and_spreading_and_c_2_explores_too_much():
    results = feedsim.run(feedsim.load("slot_machines", {"seeds": 14}), jobs=1)
    regret = {name: results.estimate(name, "regret") for name in results.scenario.policies}
    for worse in "stick_with_one", "spread_evenly", "ucb_as_taught":
        assert regret["thompson"]["high"] < regret[worse]["low"]
    assert regret["ucb_tuned"]["high"] < regret["ucb_as_taught"]["low"]


def test_the_lower_bound_kills_most_and_items_climb_every_tier():
    scenario = feedsim.load("tiered_pools", {"seeds": 4, "days": 8})
    results = feedsim.run(scenario.comparing(["three_way", "lower_bound"]), jobs=1)
    assert results.estimate("lower_bound", "good_items_killed")["vs_baseline"]["low"] > 0
    last = results.summary["funnels"]["three_way"][-1]
    assert last["impressions"] == 50_000
    assert last["promoted"] > 0
