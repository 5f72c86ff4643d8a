"""How newcomers behave, whatever the policy."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from worlds import logged, show, small, world_of


def within_four_errors(happened, chances):
    return abs((happened - chances).sum()) < 4 * np.sqrt((chances * (1 - chances)).sum())


@pytest.fixture(scope="module")
def clicks():
    world = {
        "days": 4,
        "items": {"initial": 300, "ctr": {"mean": 0.6, "spread": 0}},
        "users": {"initial": 300, "signups_per_day": 300},
        "signals": {"depth_spread": 0},
        "sessions": {"requests": 3},
        "novelty": {"half_life_impressions": 20},
    }
    run, log = logged(small(world, random={"kind": "random"}))
    before = pl.int_range(pl.len()).over("user_id") - pl.col("position") + 1
    return log.with_columns(
        length=run.world.items.length_seconds[log["item_id"].to_numpy()],
        novelty=pl.when(pl.col("user_id") >= 300).then(0.5 ** (before / 20)).otherwise(0),
    ).filter(click=1)


def test_likes_fade_with_novelty_into_a_regulars(clicks):
    for low, high in (0, 0.01), (0.01, 0.5), (0.5, 1):
        some = clicks.filter(pl.col("novelty").is_between(low, high))
        chances = expit(logit(0.1) + np.log(3) * some["novelty"].to_numpy())
        assert within_four_errors(some["like"].to_numpy(), chances)


def test_finishing_depends_on_length_and_watch_time_on_finishing(clicks):
    for some in clicks.filter(pl.col("length") < 30), clicks.filter(pl.col("length") >= 30):
        chances = expit(logit(0.4) - np.log(some["length"].to_numpy() / 30))
        assert within_four_errors(some["finish"].to_numpy(), chances)
    assert ((clicks["watch_seconds"] == clicks["length"]) == (clicks["finish"] == 1)).all()
    assert (clicks["watch_seconds"] <= clicks["length"]).all()


def test_the_first_items_weigh_most_on_a_newcomers_satisfaction():
    values = {"items.ctr.mean": 0.5, "users": {"initial": 0, "signups_per_day": 20}}
    world = world_of(small(values | {"retention": {}}))
    world.begin_day(0, lambda users: np.zeros(len(users), bool), lambda _: None)
    for enjoys in [True, False], [False, True]:  # Each enjoys 20 items of 40.
        show(world, np.tile(np.arange(20), (2, 1)), np.repeat([enjoys], 20, axis=0).T)
        world.users.impressions += 20
    good_start, good_end = world.mechanisms["retention"].satisfaction(np.arange(2))
    assert good_start > 1.15 > 0.85 > good_end
