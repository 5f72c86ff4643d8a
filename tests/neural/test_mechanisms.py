"""Newcomers, and young items, that differ in what is finished and liked."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from worlds import logged, rich, simulate, small

from feedsim.arrays import EMPTY
from feedsim.errors import InputError

TABLES = "newcomer_likes", "young_item_likes"
WORLD = {
    "days": 3,
    "items": {"initial": 2000, "per_day": 2000, "ctr": {"mean": 0.3, "spread": 0.5}},
    "items.initial_age_days": 10,
    "users": {"initial": 200, "signups_per_day": 200, "visits_per_day": 2},
    "content": {},
    "signals": {},
}
UNREMEMBERING = small(
    {"days": 2, "users.signups_per_day": 30, "content": {}, "signals": {}}, t={"kind": "thompson"}
)
OWN_SPREAD = 0.7 * np.sqrt(1 - 0.5**2)


class Chances:
    def __init__(self):
        self.parts = []

    def observe(self, round_):
        shown, slots = round_.slates.item, round_.slates.item.shape[1]
        columns = {
            "user": round_.requests.user.repeat(slots),
            "time": round_.requests.time_days.repeat(slots),
            "item": shown.ravel(),
            **{name: getattr(round_.chances, name).ravel() for name in ("click", "finish", "like")},
        }
        self.parts.append(pl.DataFrame(columns))


def watched(values):
    """The world, and the true chances of every slot."""
    seen = Chances()
    run = simulate(small(WORLD | values, random={"kind": "random"}), observers=[seen])
    return run.world, pl.concat(seen.parts)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("world", [rich({"days": 3}), UNREMEMBERING])
def test_strength_0_changes_nothing(world, table):
    at_0 = world.changed({f"{table}.strength": 0})
    assert logged(at_0)[1].equals(logged(world)[1])
    assert at_0.diverging() == world.diverging()


def test_the_trait_takes_a_share_of_an_items_own_depth_that_fades():
    for table, half_life in zip(TABLES, ("half_life_impressions", "half_life_days"), strict=True):
        world, slots = watched({table: {"strength": 0.8, half_life: 8}})
        item, signals = slots["item"].to_numpy(), world.mechanisms["signals"]
        if table == "newcomer_likes":
            before = slots.select(pl.int_range(pl.len()).over("user") // 5 * 5).to_numpy()[:, 0]
            share = 0.8 * 0.5 ** (before / 8) * (slots["user"].to_numpy() >= 200)
        else:
            share = 0.8 * 0.5 ** ((slots["time"].to_numpy() - world.items.published_day[item]) / 8)
        assert share.min() < 0.4 < 0.75 < share.max()
        own = np.sqrt(1 - share) * signals.own_depth[item]
        own += np.sqrt(share) * world.mechanisms[table].trait[item]
        depth = 0.7 * 0.5 * world.items.quality[item] + OWN_SPREAD * own
        longer = np.log(world.items.length_seconds[item] / 30)
        assert logit(slots["like"].to_numpy()) == pytest.approx(logit(0.1) + depth)
        assert logit(slots["finish"].to_numpy()) == pytest.approx(logit(0.4) + depth - longer)


def test_the_traits_can_be_read_off_the_content_and_are_unrelated_to_all_else():
    world, _ = watched({table: {} for table in TABLES})
    items = world.items
    traits = np.array([world.mechanisms[table].trait for table in TABLES])
    weights = np.linalg.lstsq(items.features, traits.T, rcond=None)[0]
    assert items.features @ weights == pytest.approx(traits.T)
    # So they move neither the mean nor the spread of depth, among the items that a ranker shows.
    parts = np.vstack([traits, items.quality, world.mechanisms["signals"].own_depth])
    error = np.sqrt((1 + np.eye(4)) / len(items))
    assert (abs(parts @ parts.T / len(items) - np.eye(4)) < 4 * error).all()


def test_clicks_keep_their_chances_while_likes_change():
    usual, other = (
        watched({f"{table}.strength": strength for table in TABLES})[1].sort("time", "item")
        for strength in (0, 1)
    )
    assert other.select("user", "item", "click").equals(usual.select("user", "item", "click"))
    assert (other["like"] - usual["like"]).abs().mean() > 0.01


def test_empty_slots_have_chances_that_are_numbers():
    few = {"items.initial": 0, "items.per_day": 3, "young_item_likes.half_life_days": 0.001}
    _, slots = watched(few | {"creators": {"initial": 2}, "newcomer_likes": {}})
    assert 0 < (slots["item"] == EMPTY).mean() < 1
    assert slots["like"].is_finite().all()


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"young_item_likes": {}, "signals": None}, r"needs a \[signals\]"),
        ({"young_item_likes": {}, "content": None}, r"\[content\] table"),
        ({"newcomer_likes": {}, "content.features": 2}, "3 or more features"),
        ({"newcomer_likes": {}, "users.signups_per_day": 0}, "no newcomers"),
        ({"newcomer_likes.strength": 1.5}, "strength"),
    ],
)
def test_a_world_that_cannot_have_them_is_refused(values, advice):
    with pytest.raises(InputError, match=advice):
        small(WORLD).changed(values)
