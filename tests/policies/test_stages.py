"""Ranking for finishes, likes and watch time."""

import numpy as np
import polars as pl
import pytest
from worlds import logged, simulate, small

import feedsim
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
    policies = {aim: plain | {"score_weights": {aim: 1}} for aim in [*aims, "click"]}
    results = feedsim.run(small(WORLD | {"seeds": 8}, plain=plain, **policies), jobs=1)
    for aim, metric in aims.items():
        assert clear_sign(results.estimate(aim, metric)["vs_baseline"]) == 1, aim
    assert (
        results.estimate("click", "clicks")["values"]
        == results.estimate("plain", "clicks")["values"]
    )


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
