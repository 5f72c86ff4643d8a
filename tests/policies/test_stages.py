"""The stages around a ranker: score weights, boost and diversity."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from worlds import logged, simulate, small

import feedsim
from feedsim.policies.ranker import weighted
from feedsim.policies.stages import MaximalMarginalRelevance
from feedsim.statistics import clear_sign

WORLD = {"signals": {"quality_correlation": 0}, "users.initial": 1_500, "items.per_day": 0}
WORLD |= {"items.initial": 40, "items.initial_impressions": 300}


def test_the_counts_hold_what_followed_the_clicks_of_the_run():
    run, log = logged(small(WORLD | {"days": 2}, p={"kind": "thompson"}))
    items = run.serving.items
    seen = log.filter(pl.col("time_days") < items.now_days)
    for name, column in {
        "followed_clicks": "click",
        "likes": "like",
        "watch_seconds": "watch_seconds",
    }.items():
        expected = np.bincount(seen["item_id"], seen[column], len(items))
        assert getattr(items, name) == pytest.approx(expected)


def test_a_starting_items_past_clicks_do_not_count_as_unfinished():
    run = simulate(
        small(
            WORLD | {"days": 2, "signals.depth_spread": 0, "signals.length_spread": 0},
            p={"kind": "random"},
        )
    )
    clicks = run.serving.items.followed_clicks.sum()
    assert run.serving.items.typical("finish")[0] == pytest.approx(
        0.4, abs=4 * (0.24 / clicks) ** 0.5
    )


@pytest.mark.parametrize("kind", ["greedy", "thompson", "ucb"])
def test_each_weight_raises_its_own_metric_and_click_alone_changes_nothing(kind):
    aims = {"finish": "finish_rate", "like": "like_rate", "watch_minutes": "watch_hours"}
    plain = {"kind": kind} | ({"c": 0.05} if kind == "ucb" else {})
    policies = {aim: plain | {"score_weights": {aim: 1}} for aim in aims}
    results = feedsim.run(small(WORLD | {"seeds": 8}, plain=plain, **policies), jobs=1)
    for aim, metric in aims.items():
        assert clear_sign(results.estimate(aim, metric)["vs_baseline"]) == 1, aim
    by_click = simulate(small(WORLD, p=plain | {"score_weights": {"click": 1}}))
    assert by_click.record().summary["clicks"] == results.estimate("plain", "clicks")["values"][0]


@pytest.mark.parametrize(
    ("values", "policy", "told"),
    [
        ({}, {"kind": "greedy", "score_weights": {"like": 1}}, r"needs a \[signals\]"),
        (WORLD, {"kind": "greedy", "score_weights": {}}, "are all 0"),
        (WORLD, {"kind": "random", "score_weights": {"like": 1}}, "no scores to adjust"),
    ],
)
def test_weights_that_mean_nothing_are_refused(values, policy, told):
    with pytest.raises(feedsim.InputError, match=told):
        small(values, p=policy)


def test_a_boost_lifts_young_items_only():
    world = {"items.initial_impressions": 500, "items.initial_age_days": 500, "days": 4}
    boost = {"factor": 1_000, "age_days": 1}
    run, log = logged(small(world, p={"kind": "greedy", "boost": boost}))
    born = run.world.items.published_day
    for (refresh,), shown in log.group_by(pl.col("time_days") // 0.25 / 4):
        young = np.flatnonzero((born <= refresh) & (born > refresh - 1))
        each_slate = shown.group_by("request_id").agg(pl.col("item_id").is_in(young).sum())
        assert (each_slate["item_id"] == min(len(young), 5)).all()


def test_a_boost_never_sinks_a_negative_score():
    assert weighted(np.array([0.2, -0.2]), 2).tolist() == [0.4, -0.1]


ITEMS = SimpleNamespace(id=np.array([3, 5, 8, 9, 12]), topic_of_id=np.zeros(13, int))
ITEMS.topic_of_id[ITEMS.id] = np.array([0, 0, 0, 1, 2])


def rerank(weight, listed, scores):
    settings = MaximalMarginalRelevance.Settings(weight=weight)
    reranker = MaximalMarginalRelevance(settings, SimpleNamespace(slots=3, topics=3), None)
    return reranker.rerank(None, ITEMS, np.array([listed]), np.array([scores]))[0].tolist()


@pytest.mark.parametrize(
    ("weight", "slate"), [(0.0, [3, 5, 8]), (0.3, [3, 9, 5]), (0.5, [3, 9, 12]), (1.0, [3, 9, 12])]
)
@pytest.mark.parametrize("scale", [1, 1e-4])
def test_weight_trades_relevance_for_new_topics_at_any_scale(weight, slate, scale):
    assert rerank(weight, ITEMS.id, scale * np.array([1, 0.9, 0.8, 0.6, 0])) == slate


def test_short_lists_and_infinite_scores_leave_no_gap():
    assert rerank(0.5, [5, 3, -1, -1], [np.inf, 0.1, -np.inf, -np.inf]) == [5, 3, -1]
    assert rerank(0.5, [-1] * 4, [-np.inf] * 4) == [-1, -1, -1]
