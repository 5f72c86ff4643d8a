"""Days before day 0: every policy learns from them, and no result counts them."""

import tomllib

import polars as pl
import pytest
from worlds import rich, simulate, small

import feedsim
from feedsim.engine.branches import arms_of, branch, families, run_until, work
from feedsim.engine.simulation import Simulation

POLICIES = {
    "greedy": {"kind": "greedy"},
    "pool": {"kind": "greedy", "pool": {"kind": "tiered", "tiers": [20, 60]}, "switch_day": 0},
    "twin": {"kind": "greedy", "pool": {"kind": "tiered", "tiers": [20, 60]}, "switch_day": 0},
    "linear": {"kind": "linucb"},
}
WARM = {"days": 4, "switch_day": 1, "warm_up": {"days": 5, "policy": "pool"}}


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log.parquet"
    return feedsim.run(rich(WARM, **POLICIES), jobs=1, log=path), pl.read_parquet(path)


def test_no_result_counts_the_warm_up(warmed):
    results, log = warmed
    assert results.daily["day"].unique().to_list() == results.topics["day"].unique().to_list()
    assert results.daily["day"].unique().to_list() == [0, 1, 2, 3]
    assert log["time_days"].min() >= 0 == log["request_id"].min()
    assert len(log) == results.items["impressions"].sum() == results.daily["impressions"].sum()
    assert log["click"].sum() == results.items["clicks"].sum()
    assert (log["source"] == "pool").sum() == results.items["pool_impressions"].sum()
    assert (~results.items["starting"]).sum() == results.daily["items_published"].sum()


def test_serving_the_warm_up_makes_a_policy_no_different(warmed):
    results, _ = warmed
    found = results.summary["policies"]
    assert found["pool"] == found["twin"]
    alone = results.scenario.comparing(["greedy", "linear"])
    reread = feedsim.from_tables(tomllib.loads(alone.to_toml()))
    again = feedsim.run(reread, jobs=1).summary["policies"]["linear"]
    assert again == {metric: found["linear"][metric] for metric in again}


@pytest.mark.parametrize("kind", ["greedy", "thompson", "linucb"])
def test_every_policy_has_learned_by_day_0(kind):
    def first_day(values):
        still = {"days": 1, "items.per_day": 0, "items.initial": 30, "users.initial": 1_000}
        return simulate(small(still | values, p={"kind": kind})).recorder.daily[0]["regret"]

    assert first_day({"warm_up": {"days": 6, "policy": {"kind": "random"}}}) < first_day({}) / 3


def test_the_world_lives_through_the_warm_up():
    values = {"warm_up": {"days": 5, "policy": "greedy"}, "items.lifetime_days": 4}
    run = simulate(small(values | {"items.initial_age_days": 2}))
    assert run.record().items["item"].min() >= 120
    assert run.recorder.daily[0]["starved_share"] is not None


def test_requests_are_counted_from_day_0():
    values = {"days": None, "requests": 500, "warm_up": {"days": 3, "policy": "greedy"}}
    assert simulate(small(values)).record().summary["requests"] == 500


def test_a_fork_in_mid_warm_up_runs_on_alike_and_progress_adds_up():
    scenario, done = rich(WARM, **POLICIES), []
    fork = Simulation(scenario, 0, "greedy", ["pool"]).advance(2).fork("pool").advance()
    assert fork.recorder.daily == simulate(scenario, "pool").recorder.daily
    (names,) = families(scenario, scenario.policies)
    arms = arms_of(scenario, names)
    ends = branch(
        scenario, 0, arms, lambda _, run: run_until(run, None, done.append).day, (), done.append
    )
    assert list(ends.values()) == [scenario.days] * 4
    assert sum(done) == pytest.approx(work(scenario, arms))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("greedi", "Did you mean greedy"),
        (3, "must name a policy"),
        ({"kind": "ucb", "c": -1}, "warm_up.policy.c"),
        ({"kind": "personal_greedy"}, r"needs a \[topics\]"),
    ],
)
def test_a_wrong_policy_is_refused_by_name(policy, message):
    with pytest.raises(feedsim.InputError, match=message):
        small({"warm_up": {"days": 2, "policy": policy}})
