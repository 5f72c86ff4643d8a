"""Batching, forking, workers and the order of policies must not change a number."""

import gc
import types

import numpy as np
import polars as pl
import pytest
from worlds import logged, rich, simulate, small

import feedsim
from feedsim.engine.simulation import Simulation

POLICIES = {
    "greedy": {"kind": "greedy"},
    "thompson": {"kind": "thompson", "prior": "combined"},
    "pool": {"kind": "epsilon_greedy", "pool": {"kind": "tiered", "tiers": [20, 60]}},
    "linear": {"kind": "linear_thompson", "newcomers": {"topic_thompson": True}},
    "matched": {"kind": "thompson", "personal": True, "pool": {"graduate_at": 20, "pace_hours": 9}},
}


@pytest.mark.parametrize(
    ("world", "policy"),
    [
        *[
            ({}, {"kind": k})
            for k in ("greedy", "ucb", "personal_greedy", "epsilon_greedy", "oracle")
        ],
        ({"scrolling": {}, "topics.niches": 2}, {"kind": "bayes_ucb", "personal": True}),
    ],
    ids=str,
)
@pytest.mark.parametrize("delay", [0, 100])
def test_batches_give_exactly_what_one_request_at_a_time_gives(world, policy, delay, monkeypatch):
    values = {"days": 3, "users.initial": 60, "users.visits_per_day": 2}
    scenario = rich(values | world | {"feed.click_delay_minutes": delay}, only=policy)
    batched, batched_log = logged(scenario)
    monkeypatch.setattr("feedsim.engine.simulation.REQUESTS_AT_ONCE", 1)
    single, single_log = logged(scenario)
    assert batched_log.equals(single_log)
    assert batched.record().summary == pytest.approx(single.record().summary)


def test_two_copies_of_a_policy_give_identical_results():
    copies = {f"{name} {n}": policy for name, policy in POLICIES.items() for n in (1, 2)}
    found = feedsim.run(rich({"switch_day": 2, "days": 4}, **copies), jobs=1).summary["policies"]
    for name in POLICIES:
        assert found[f"{name} 1"] == found[f"{name} 2"]
    assert found["greedy 1"] != found["thompson 1"]


def test_jobs_and_the_order_and_company_of_policies_change_nothing():
    values = {"switch_day": 2, "days": 4, "seeds": 2, "baseline": "greedy"}
    plain = feedsim.run(rich(values, **POLICIES), jobs=1)
    backwards = feedsim.run(rich(values, **dict(reversed(POLICIES.items()))), jobs=2)
    fewer = feedsim.run(rich(values, **POLICIES).comparing(["greedy", "pool", "matched"]), jobs=1)

    assert plain.summary["policies"] == backwards.summary["policies"]
    assert plain.daily.sort("policy", "seed", "day").equals(
        backwards.daily.sort("policy", "seed", "day")
    )
    for name in "pool", "matched":
        assert plain.summary["policies"][name] == fewer.summary["policies"][name]


def test_a_fork_runs_on_as_the_original_would_and_leaves_it_alone():
    scenario = rich(**POLICIES)
    whole = simulate(scenario, "pool").record()
    trunk = Simulation(scenario, 0, "pool", waiting=["linear"]).advance(2)
    other, same = trunk.fork("linear").advance(), trunk.fork("pool").advance()
    assert same.record().daily == trunk.advance().record().daily == whole.daily
    assert other.record().daily[:2] == whole.daily[:2]
    assert other.record().daily[2] != whole.daily[2]


def test_every_policy_meets_the_same_items_and_the_same_luck():
    values = {"creators.initial": 5, "days": 12}
    scenario = small(values, greedy={"kind": "popular"}, random={"kind": "random"})
    (starved, first), (fed, second) = logged(scenario, "greedy"), logged(scenario, "random")

    columns = "item", "published_day", "true_ctr"
    few, many = (
        {*zip(*(run.record().items[c] for c in columns), strict=True)} for run in (starved, fed)
    )
    assert few < many
    shared = first.join(second, on=["request_id", "user_id", "time_days", "item_id"])
    assert len(shared) > 200
    assert shared["click"].equals(shared["click_right"], check_names=False)


def test_one_more_user_disturbs_no_other():
    _, fewer = logged(small({"users.initial": 50}, only={"kind": "oracle"}))
    _, more = logged(small({"users.initial": 51}, only={"kind": "oracle"}))
    assert more.filter(pl.col("user_id") < 50).drop("request_id").equals(fewer.drop("request_id"))


def test_seeds_differ_and_no_global_generator_is_touched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    scenario = rich({"days": 2}, **POLICIES)
    regrets = {simulate(scenario, "linear", seed).record().summary["regret"] for seed in range(3)}
    assert len(regrets) == 3
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_nothing_that_a_policy_holds_leads_to_the_truth():
    run = Simulation(rich(**POLICIES), 0, "pool", waiting=POLICIES).advance(2)
    reached, frontier = {}, list(run.policies.values())
    while frontier:
        thing = frontier.pop()
        code = isinstance(thing, type | types.ModuleType | types.FunctionType)
        if id(thing) not in reached and not code:
            reached[id(thing)] = thing
            frontier += gc.get_referents(thing)
    homes = {type(thing).__module__ for thing in reached.values()}
    assert "feedsim.feed.platform" in homes
    assert not [home for home in homes if home.startswith(("feedsim.world", "feedsim.engine"))]


def test_a_policy_cannot_write_to_the_counts():
    items = simulate(small()).policies["greedy"].items
    for column in items.clicks, items.mean, items.id:
        with pytest.raises(ValueError, match="read-only"):
            column[0] = 1
