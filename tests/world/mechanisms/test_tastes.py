"""Tastes for topics, and the mechanisms that reveal or move them."""

import numpy as np
import pytest
from worlds import show, simulate, small, world_of

USERS, ONE = np.arange(20_000), np.array([0])


def with_tastes(users, **tables):
    return world_of(small({"users.initial": users, "topics.count": 4} | tables))


def show_topics(world, topics):
    """One slate to user 0. A topic of -1 is an empty slot."""
    first = {topic: item for item, topic in enumerate(world.items.topic)} | {-1: -1}
    show(world, [[first[topic] for topic in topics]])


def test_profiles_explain_the_stated_share_of_taste():
    values = {"users.initial": len(USERS), "topics.count": 100, "profiles.taste_share": 0.3}
    topics = world_of(small(values)).mechanisms["topics"]
    liking = np.log(topics.tastes)
    segment = np.ravel_multi_index(topics.audience.profile.T, (4, 2, 4))
    within = np.mean([liking[segment == number].var(axis=0) for number in range(32)])
    assert within == pytest.approx(0.7 * 0.8**2, rel=0.01)
    # The profiles' own effects are 1,000 draws, so the whole is known less well.
    assert liking.var() == pytest.approx(0.8**2, rel=0.06)
    assert topics.tastes.mean() == pytest.approx(1, abs=0.06)


def test_picks_are_the_favourites_until_noise_hides_them():
    def picked_the_favourite(noise):
        values = {"users": {"initial": 0, "signups_per_day": 20_000}, "topics.count": 4}
        values["onboarding"] = {"picks": 1, "noise": noise}
        world = world_of(small(values, p={"kind": "personal_greedy"}))
        world.begin_day(0, lambda users: np.ones(len(users), bool), lambda _: None)
        topics = world.mechanisms["topics"]
        picks = topics.audience.picked
        assert (picks.sum(axis=1) == 1).all()
        return picks[np.arange(len(picks)), topics.tastes.argmax(axis=1)].mean()

    assert picked_the_favourite(0) == 1
    assert picked_the_favourite(100) == pytest.approx(0.25, abs=0.02)


def test_fatigue_follows_a_topics_excess_share_and_wears_off():
    world = with_tastes(1, fatigue={"strength": 2, "half_life_impressions": 4})
    fatigue, ones = world.mechanisms["fatigue"], np.ones((1, 4))
    show_topics(world, [0, 0, 0, 0])
    excess = (0.25 + 1) / 2 - 0.25
    assert fatigue.taste(ONE, ones)[0] == pytest.approx([np.exp(-2 * excess), 1, 1, 1])
    for _ in range(30):
        show_topics(world, [0, 1, 2, 3])
    assert fatigue.taste(ONE, ones) == pytest.approx(ones)


def test_drift_moves_taste_half_way_in_its_half_life_and_creates_none():
    world = with_tastes(1, drift={"half_life_impressions": 4})
    taste = world.mechanisms["topics"].tastes
    before = taste[0].copy()
    for _ in range(2):
        show_topics(world, [2, 2, -1, -1])
    assert taste[0] == pytest.approx((before + np.array([0, 0, before.sum(), 0])) / 2)


@pytest.mark.parametrize("items", [12, 120])
def test_a_system_with_no_history_does_not_take_average_users_for_averse(items):
    world = {"days": 2, "topics": {"taste_spread": 0}, "items.initial": items, "items.per_day": 0}
    run = simulate(small(world | {"feed.refresh_minutes": 1440}, p={"kind": "personal_greedy"}))
    audience = run.platform.audience
    # Greedy shows the items that were lucky, so somewhat more is expected than comes.
    assert 0.6 < audience.topic_clicks.sum() / audience.topic_expected.sum() < 1.2
