"""Counts that know about age, counts that fade, and the tilt towards young items."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from worlds import logged, rich, simulate, small

import feedsim
from feedsim.feed.layout import Ageing
from feedsim.registry import KINDS

AGEING = {"items.half_life_days": 2, "feed.position_bias": 0.5, "items.initial_age_days": 3}
HISTORY = {"items.initial_impressions": 30}
LEARNERS = sorted(set(KINDS["ranker"]) - {"random", "oracle"})
EXPLORER = {"kind": "epsilon_greedy", "epsilon": 0.5, "prior": {"a": 2, "b": 20}}


def worked_out(run, log, half_life, memory):
    """Each live item's clicks and trials when new, from the log and its history."""
    items, now = run.policies["only"].items, run.platform.catalogue.now
    log = log.filter(pl.col("time_days") < now)
    ids, times = log["item_id"].to_numpy(), log["time_days"].to_numpy()
    born, size = run.world.items.published_day, len(run.world.items)
    kept = 2 ** ((times - now) / memory)
    worth = log["position"].to_numpy() ** -0.5 * 2 ** ((born[ids] - times) / half_life)
    clicks, trials = (
        np.bincount(ids, kept * log["click"], size),
        np.bincount(ids, kept * worth, size),
    )
    past = 2 ** ((born[:120] - now) / memory)
    clicks[:120] += past * run.world.items.past_clicks(np.arange(120), 30)
    trials[:120] += past * 30
    return clicks[items.id], trials[items.id]


@pytest.mark.parametrize("memory", [None, 1.5, 0.004])
@pytest.mark.parametrize("counts", ["age_corrected", "lifetime"])
def test_the_posterior_is_the_one_worked_out_from_the_log(counts, memory):
    policy = EXPLORER | {"counts": counts} | ({"memory_days": memory} if memory else {})
    run, log = logged(small(AGEING | HISTORY, only=policy))
    half_life, items = 2 if counts == "age_corrected" else np.inf, run.policies["only"].items
    clicks, trials = worked_out(run, log, half_life, memory or np.inf)
    left = 2 ** (-items.age_days / half_life)

    assert items.clicks == pytest.approx(clicks)
    assert items.trials == pytest.approx(trials / left)
    assert items.mean == pytest.approx(left * (2 + clicks) / (22 + np.maximum(trials, clicks)))
    assert items.predicted == pytest.approx(left * 2 / 22)


@pytest.mark.parametrize("spread", [0, 1])
def test_corrected_rates_are_todays_and_lifetime_rates_are_too_high(spread):
    values = AGEING | {"items.ageing_spread": spread, "users.initial": 4_000, "days": 3}
    values |= {"items.initial": 600, "items.per_day": 0}

    def errors(counts):
        run = simulate(small(values, only={"kind": "random", "counts": counts}))
        items = run.policies["only"].items
        return items.clicks / items.trials - run.world.items.appeal(items.id, items.now_days)

    corrected, lifetime = errors("age_corrected"), errors("lifetime")
    assert abs(corrected.mean()) < 4 * stats.sem(corrected)
    assert lifetime.mean() > 4 * stats.sem(lifetime)


@pytest.mark.parametrize("spread", [0, 0.5, 2])
def test_the_platforms_curve_is_the_mean_of_the_items_own(spread):
    values = {"items.half_life_days": 5, "items.ageing_spread": spread, "items.initial": 20_000}
    items = simulate(small(values | {"days": 1, "users.initial": 1})).world.items
    curve, ids = Ageing.halving_in(5, spread), np.arange(20_000)
    rates = items.halvings_per_day[ids]
    assert curve.left(np.array([5.0])) == pytest.approx(0.5)
    assert rates.std() / rates.mean() == pytest.approx(spread, rel=0.06, abs=1e-9)
    for age in 1.0, 5.0, 20.0:
        left = items.appeal(ids, age) / items.ctr[ids]
        wanted = curve.left(np.array([age]))[0]
        assert left.mean() == pytest.approx(wanted, abs=4 * stats.sem(left) + 1e-12)


@pytest.mark.parametrize("topics", [None, {}])
def test_the_oracle_has_no_regret_where_items_age_at_their_own_rates(topics):
    values = AGEING | {"items.ageing_spread": 1.5, "feed.refresh_minutes": 2880, "topics": topics}
    run, log = logged(small(values, only={"kind": "oracle"}))
    assert run.record().summary["regret"] == pytest.approx(0, abs=1e-9)
    if topics is None:
        items = run.world.items
        for time, shown in log.filter(position=1).select("time_days", "item_id")[::20].rows():
            live = np.flatnonzero(items.listed_day <= time)
            assert shown == live[items.appeal(live, time).argmax()]


def daily(policy, values=None):
    return simulate(
        rich({"days": 3, "users.initial": 60} | (values or {}), p=policy)
    ).recorder.daily


@pytest.mark.parametrize("kind", LEARNERS)
def test_every_learner_heeds_age_memory_and_freshness(kind):
    plain = daily({"kind": kind})
    for setting in {"counts": "lifetime"}, {"memory_days": 0.5}, {"freshness_days": 0.5}:
        clicks = [day["regret"] for day in daily({"kind": kind} | setting)]
        assert clicks != [day["regret"] for day in plain]


@pytest.mark.parametrize("kind", ["greedy", "thompson", "ucb", "popular", "linucb"])
def test_where_nothing_ages_both_kinds_of_counts_are_the_same(kind):
    policy, still = {"kind": kind, "pool": "tiered"}, {"items.half_life_days": None}
    assert daily(policy, still) == daily(policy | {"counts": "lifetime"}, still)


@pytest.mark.parametrize(
    "policy",
    [
        *({"kind": kind} for kind in ("greedy", "thompson", "oracle", "random", "personal_greedy")),
        {"kind": "thompson", "candidates": {"kind": "random", "count": 500}},
        {"kind": "greedy", "boost": {"age_days": 0.5}},
    ],
)
def test_a_steep_tilt_shows_the_newest_first(policy):
    values = {"topics": {}, "items.per_day": 8, "items.initial_age_days": 0.4, "days": 3}
    run, log = logged(small(values, only=policy | {"freshness_days": 0.001}))
    items, top = run.world.items, log.filter(position=1)
    newest = [items.published_day[items.listed_day <= time].max() for time in top["time_days"]]
    assert (newest - items.published_day[top["item_id"]] < 0.03).all()
    assert log["propensity"].is_null().all()


def test_a_plug_in_is_corrected_and_tilted_like_a_built_in(tmp_path):
    (tmp_path / "own.py").write_text(
        "import feedsim\n"
        "class Mean(feedsim.Ranker):\n"
        "    def score(self, requests, items): return items.mean\n"
        "class Tilted(feedsim.Ranker):\n"
        "    def score(self, requests, items): return items.mean * 2 ** (-items.age_days / 3)\n"
    )
    fresh = daily({"kind": "greedy", "freshness_days": 3})
    assert daily({"kind": f"{tmp_path}/own.py:Mean"}) == daily({"kind": "greedy"}) != fresh
    assert daily({"kind": f"{tmp_path}/own.py:Mean", "freshness_days": 3}) == fresh
    assert daily({"kind": f"{tmp_path}/own.py:Tilted"}) == fresh


def test_a_gate_does_not_hold_an_items_wait_against_it():
    values = {"items.half_life_days": 3, "items.initial_age_days": 8, "items.per_day": 0}
    values |= {"items.ctr": {"mean": 0.3, "spread": 0}, "users.initial": 3_000, "days": 3}
    pool = {"kind": "tiered", "share": 1.0, "tiers": [300], "gate": "raw"}
    pool |= {"relative": False, "bars": [0.15]}

    def promoted(counts):
        policy = {"kind": "greedy", "pool": pool, "counts": counts}
        return (simulate(small(values, p=policy)).record().items["tiers_passed"] > 0).mean()

    assert promoted("age_corrected") > 0.9
    assert promoted("lifetime") < 0.4


def test_policies_that_count_differently_do_not_disturb_each_other():
    policies = {
        "a": {"kind": "personal_greedy"},
        "b": {"kind": "personal_greedy", "counts": "lifetime"},
        "c": {"kind": "thompson", "memory_days": 1},
    }
    scenario = rich({"switch_day": 2, "days": 4}, **policies)
    together = feedsim.run(scenario, jobs=1).summary["policies"]
    for name in "bc":
        pair = feedsim.run(scenario.comparing(["a", name]), jobs=1).summary["policies"]
        assert pair[name] == together[name]


def test_format_1_means_lifetime_counts_also_for_policies_that_are_added_to_it():
    old = small(AGEING | {"format": 1}, a={"kind": "greedy"}, b={"kind": "ucb", "memory_days": 3})
    for scenario in old, old.comparing(["a", "thompson"]), old.changed({"policies.c.kind": "ucb"}):
        assert {policy.counts for policy in scenario.policies.values()} == {"lifetime"}
        assert "format = 2" in scenario.to_toml()
    explicit = small(AGEING, a={"kind": "greedy", "counts": "lifetime"})
    default = small(AGEING, a={"kind": "greedy"})
    days = [simulate(scenario).recorder.daily for scenario in (old, explicit, default)]
    assert days[0] == days[1] != days[2]


def test_a_memory_is_refused_where_nothing_is_learned():
    with pytest.raises(feedsim.InputError, match="nothing to forget"):
        small(only={"kind": "random", "memory_days": 3})
