"""`personal` multiplies any ranker's scores by a learned taste, and corrects the counts for it."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from worlds import BestByTrial, logged, simulate, small

import feedsim
from feedsim.engine.simulation import Simulation
from feedsim.policies.ranker import personalised
from feedsim.studies.tune.space import knobs_of

TASTES = {"topics": {"count": 4, "taste_spread": 1.2}, "days": 8, "users.visits_per_day": 4}
NICHES = {"topics.niches": 3, "topics.niche_spread": 1.0}
PERSONAL = {"kind": "greedy", "personal": True}


class Negative(feedsim.Ranker):
    personal = False

    def score(self, requests, items):
        return np.where(items.id % 7, items.mean - 0.1, -np.inf)


class ByRequest(feedsim.Ranker):
    def score(self, requests, items):
        return items.mean * (1 + (requests.user[:, None] + items.id) % 3)


def paired_gain(scenario, policy, other):
    return feedsim.run(scenario, jobs=1).compare(policy, other, "ctr").row(0, named=True)


@pytest.mark.parametrize(
    "ranker",
    [
        {"kind": "greedy"},
        {"kind": "epsilon_greedy"},
        {"kind": "ucb", "c": 0.05},
        {"kind": "bayes_ucb"},
        {"kind": "thompson"},
        {"kind": "greedy", "freshness_days": 10},
        {"kind": "greedy", "prior": "content"},
        {"kind": "thompson", "candidates": {"kind": "greedy", "count": 10}},
    ],
    ids=str,
)
def test_every_ranker_of_counts_gains_from_it(ranker):
    values = TASTES | {"seeds": 4, "days": 5, "content": {}, "items.initial_impressions": 50}
    scenario = small(values, plain=ranker, personal=ranker | {"personal": True})
    assert paired_gain(scenario, "personal", "plain")["low"] > 0


@pytest.mark.parametrize(
    "ranker",
    [
        {"kind": "greedy", "freshness_days": 3},
        {"kind": "ucb"},
        {"kind": "popular"},
        {"kind": Negative},
        {"kind": ByRequest},
    ],
    ids=["tilted", "infinite", "popular", "negative", "by request"],
)
def test_a_slate_is_the_top_of_score_times_taste(ranker):
    values = TASTES | NICHES | {"feed.no_repeat_items": 20, "items.per_day": 40}
    run = Simulation(small(values, own=ranker | {"personal": {"strength": 3}}), 0, "own").advance(3)
    run.hand_to(driver=SimpleNamespace())  # Runs up to the day's first request.
    policy, users = run.serving, np.arange(200)
    keys = users.astype(np.uint64)
    requests, items = run.platform.receive(users, users, np.full(200, 3.0), keys), policy.items

    scores = policy.ranker.score(requests, items) * (1 if items.tilt is None else items.tilt)
    scores = personalised(scores, requests.context.taste(3)[:, items.niche])
    scores[(requests.seen[:, :, None] == items.id).any(axis=1)] = -np.inf
    shown = np.take_along_axis(scores, items.id.searchsorted(policy.serve(requests).item), axis=1)
    assert shown == pytest.approx(-np.sort(-scores, axis=1)[:, :5])


def test_an_item_that_only_fans_were_shown_is_not_taken_for_better():
    values = TASTES | {"days": 20, "items.per_day": 0, "items.initial_impressions": 200}
    scenario = small(values, corrected=PERSONAL, naive={"kind": "personal_greedy"})

    def overrating(policy):
        run = simulate(scenario, policy)
        items = run.serving.items[run.serving.items.impressions > 2_000]
        return items.mean.sum() / run.world.items.ctr[items.id].sum()

    assert overrating("naive") > 1.4
    assert overrating("corrected") == pytest.approx(1, abs=0.15)


def test_new_items_are_not_marked_down_against_those_with_a_history():
    values = {"days": 15, "topics": {"count": 4, "niches": 2}, "users.initial": 2_000}
    values |= {"items.initial_impressions": 5_000, "items.per_day": 30}
    policy = {"kind": "greedy", "personal": {"strength": 1}, "pool": {"graduate_at": 60}}
    run = simulate(small(values, own=policy))
    new = run.serving.items[run.serving.items.id >= 120]
    expected = new.trials @ run.world.items.ctr[new.id]
    assert new.clicks.sum() == pytest.approx(expected, rel=0.1)


def test_the_contract_check_takes_it_where_users_stop_scrolling(cli):
    scenario = small(TASTES | {"scrolling": {}}, own=PERSONAL | {"pool": "explore"})
    Path("own.toml").write_text(scenario.to_toml())
    assert cli("check own.toml").status == 0


def test_the_counts_can_be_worked_out_from_what_the_policy_was_told():
    class Own(feedsim.Ranker):
        trials = np.zeros(1_000)

        def learn(self, feedback, items):
            self.trials = self.trials + np.bincount(feedback.item, items.trials_of(feedback), 1_000)

        def score(self, requests, items):
            return items.mean

    values = TASTES | NICHES | {"items.half_life_days": 5, "feed.click_delay_minutes": 500}
    policy = simulate(small(values, own={"kind": Own, "personal": True})).serving
    assert policy.items.as_new().trials == pytest.approx(policy.ranker.trials[policy.items.id])


def test_it_knows_nothing_of_a_user_who_has_done_nothing():
    values = {"days": 1, "users.visits_per_day": 0.2, "items.initial_impressions": 10_000}
    scenario = small(TASTES | NICHES | values, plain={"kind": "greedy"}, personal=PERSONAL)
    first = pl.col("request_id") == pl.col("request_id").min().over("user_id")
    early = (
        logged(scenario, name)[1].filter(first, pl.col("time_days") < 0.25)
        for name in scenario.policies
    )
    plain, personal = (log.select("request_id", "position", "item_id") for log in early)
    assert len(plain) and plain.equals(personal)


def test_two_items_of_one_topic_have_different_fans():
    run = simulate(small(TASTES | NICHES | {"days": 1, "users.initial": 3_000}))
    users, items = np.arange(3_000), run.world.items
    requests = run.platform.receive(users, users, np.ones(3_000), users.astype(np.uint64))
    one_of = [np.flatnonzero((items.niche == niche) & (items.ctr < 0.05))[0] for niche in (0, 1, 3)]
    chances = np.log(run.world.click_chance(requests, np.tile(one_of, (3_000, 1))))
    same_topic, other_topic = np.corrcoef(chances.T)[0, 1:]
    assert items.topic[one_of].tolist() == [0, 0, 1]
    assert same_topic == pytest.approx(1.2**2 / (1.2**2 + 1), abs=4 * 0.65 / np.sqrt(3_000))
    assert other_topic == pytest.approx(0, abs=4 / np.sqrt(3_000))


def test_tastes_for_niches_are_learned():
    values = TASTES | NICHES | {"topics.taste_spread": 0, "seeds": 4}
    scenario = small(values, plain={"kind": "greedy"}, personal=PERSONAL)
    gain = paired_gain(scenario, "personal", "plain")
    assert gain["low"] > 0


def test_regret_is_exact_with_niches():
    values = TASTES | NICHES | {"days": 2, "users.initial": 60, "fatigue": {}}
    run, log, best = BestByTrial.run(small(values, own=PERSONAL), "own")
    assert run.record().summary["regret"] == pytest.approx(best - log["click_chance"].sum())


@pytest.mark.parametrize(
    ("world", "policy", "cause"),
    [
        ({}, PERSONAL, "personal = true.*no tastes to learn"),
        ({}, {"kind": "greedy", "pool": {"audience": "matched"}}, "no tastes to match"),
        (TASTES, PERSONAL | {"kind": "linucb"}, "linucb is personal already"),
        (TASTES, PERSONAL | {"kind": "personal_greedy"}, "personal already"),
        (TASTES, PERSONAL | {"kind": "random"}, "random reads no counts"),
        (TASTES, PERSONAL | {"kind": "oracle"}, "oracle reads no counts"),
        (TASTES, PERSONAL | {"personal": "yes"}, "must be true, false, or a table"),
        (TASTES, {"kind": "greedy", "pool": {"audience_share": 0.1}}, "pool is for anyone"),
        ({}, {"kind": "greedy", "pool": {"kind": "guarantee", "pace_hours": 5}}, "its own pace"),
        ({"topics.taste_spread": 0}, PERSONAL | {"pool": {"audience": "matched"}}, "no tastes to"),
        ({"topics.niche_spread": 1.0}, PERSONAL, "needs niches"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_with_the_cause(world, policy, cause):
    with pytest.raises(feedsim.InputError, match=cause):
        small(world, own=policy)


def test_tuning_searches_the_strength_and_only_a_matched_pools_audience():
    scenario = small(
        TASTES,
        matched=PERSONAL | {"pool": "explore"},
        anyone=PERSONAL | {"pool": {"audience": "anyone"}},
    )
    matched, anyone = ({knob.key for knob in knobs_of(scenario, n)} for n in scenario.policies)
    assert "personal.strength" in anyone
    assert matched - anyone == {"pool.audience_share"}
