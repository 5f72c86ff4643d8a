"""The ladder that serves new users."""

import numpy as np
import polars as pl
from worlds import logged, small

WORLD = {
    "days": 3,
    "items.initial": 200,
    "items.initial_impressions": 500,
    "items.initial_age_days": 9,
    "users": {"initial": 50, "signups_per_day": 200, "visits_per_day": 3},
    "topics": {"count": 5},
    "profiles": {"taste_share": 0.8},
    "onboarding": {"dropout": 0},
    "signals": {},
}


def newcomers_feed(ladder, values=None, ranker=None):
    """The run, and its impressions with each item's topic and the user's true taste for it."""
    policy = (ranker or {"kind": "greedy"}) | {"newcomers": ladder}
    run, log = logged(small(WORLD | (values or {}), ladder=policy))
    item, user = log["item_id"].to_numpy(), log["user_id"].to_numpy()
    topic = run.world.items.topic[item]
    return run, log.with_columns(
        topic=topic,
        taste=run.world.mechanisms["topics"].tastes[user, topic],
        length=run.world.items.length_seconds[item],
        published=run.world.items.published_day[item],
        number=pl.int_range(pl.len()).over("user_id"),
    )


def test_the_ranker_takes_over_at_the_hand_over_and_always_serves_regulars():
    _, log = newcomers_feed({"handover_impressions": 15, "shorter_items": True})
    on_ladder = (log["user_id"] >= 50) & (log["number"] < 15)
    assert (on_ladder == (log["source"] == "newcomer")).all()


def test_the_curated_pool_is_proven_and_varied_with_a_share_of_fresh_items():
    _, log = newcomers_feed({"curated": {"variety": 0.5, "fresh_share": 0.2, "per_topic": 3}})
    log = log.filter(pl.col("user_id") >= 50, pl.col("time_days") > 1)
    curated, fresh = log.filter(source="newcomer"), log.filter(source="fresh")
    by_refresh = curated.group_by(pl.col("time_days") // 0.25, "topic")
    assert by_refresh.agg(pl.n_unique("item_id"))["item_id"].max() <= 3
    assert curated["topic"].n_unique() == 5
    assert abs(len(fresh) / len(log) - 0.2) < 4 * np.sqrt(0.2 * 0.8 / len(log))
    assert (fresh["time_days"] - fresh["published"]).max() < 1.25  # It ages until a refresh.


def mean_taste(log, rows):
    """Over users, less four standard errors. Tastes average 1."""
    means = log.filter(pl.col("user_id") >= 50, rows).group_by("user_id").agg(pl.mean("taste"))
    return means["taste"].mean() - 4 * means["taste"].std() / np.sqrt(len(means))


def test_profiles_and_picks_suit_the_very_first_slate():
    first = (pl.col("number") < 5) & (pl.col("time_days") > 1)
    for step in "similar_profiles", "picked_topics":
        assert mean_taste(newcomers_feed({step: True})[1], first) > 1
    assert mean_taste(newcomers_feed({"picked_topics": {"lift": 1}})[1], first) < 1


def test_thompson_sampling_over_topics_learns_a_users_taste():
    _, log = newcomers_feed({"topic_thompson": True}, {"profiles": None})
    assert mean_taste(log, pl.col("number") < 5) < 1 < mean_taste(log, pl.col("number") >= 20)


def test_shorter_items_are_finished_more():
    _, log = newcomers_feed({"shorter_items": {"power": 1}})
    new, regular = (log.filter(source=source, click=1) for source in ("newcomer", "ranker"))
    assert new["length"].mean() < regular["length"].mean() / 2
    error = np.sqrt(0.25 / len(new) + 0.25 / len(regular))
    assert new["finish"].mean() > regular["finish"].mean() + 4 * error


def test_newcomers_and_regulars_explore_at_their_own_rates():
    _, log = newcomers_feed({"epsilon": 0.4}, ranker={"kind": "epsilon_greedy", "epsilon": 0.1})
    for rows, rate in (pl.col("user_id") >= 50, 0.4), (pl.col("user_id") < 50, 0.1):
        random = log.filter(rows)["source"] == "epsilon"
        assert abs(random.mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / len(random))
