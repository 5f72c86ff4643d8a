"""The platform's records of its users. A row is a user's id."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Floats, GrowingColumns, Ints
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Context, Served
from feedsim.kernels.tally import EVERY_SLOT, add_by_topic, remember

VETERAN = 1_000_000
"""The impressions credited to users who were there before the run began."""
RECENT_CLICKS = 16
_STRENGTH = 10.0
"""Clicks' worth of belief that a profile is average."""


class Audience(GrowingColumns):
    """A user's own history is always current; only their clicks wait for the click window."""

    def __init__(self, layout: Layout, no_repeat_items: int, personal: bool) -> None:
        super().__init__()
        self._profile_sizes = layout.profile_sizes
        topics = layout.topics if personal else 0
        self.impressions = self.column("impressions", np.int64)
        self.seen = self.column("seen", np.int32, EMPTY, width=no_repeat_items)
        self.profile = self.column("profile", np.int16, width=3)
        self.picked = self.column("picked", bool, width=topics)
        self.clicks = self.column("clicks", np.int64)
        self.recent_clicks = self.column(
            "recent_clicks", np.int32, EMPTY, width=RECENT_CLICKS if personal else 0
        )
        self.topic_clicks = self.column("topic_clicks", float, width=topics)
        self.topic_expected = self.column("topic_expected", float, width=topics)
        self._has_niches = personal and layout.niches > topics
        niches = layout.niches if self._has_niches else 0
        self.niche_clicks = self.column("niche_clicks", float, width=niches)
        self.niche_expected = self.column("niche_expected", float, width=niches)
        # Clicks and expected clicks by profile and topic, summed over everyone so far.
        self._segments = np.zeros((2, math.prod(layout.profile_sizes), topics))
        self._by_trait: list[Floats] | None = None

    def add(self, users: Ints, *, veteran: bool) -> None:
        self.grow(int(users.max(initial=-1)) + 1)
        self.impressions[users] = VETERAN if veteran else 0

    def context(self, users: Ints) -> Context:
        return Context(
            self.impressions.take(users),
            self.profile.take(users, axis=0),
            self.topic_clicks.take(users, axis=0),
            self.topic_expected.take(users, axis=0),
            self.picked.take(users, axis=0),
            self.recent_clicks.take(users, axis=0),
            self.niche_clicks.take(users, axis=0) if self._has_niches else None,
            self.niche_expected.take(users, axis=0) if self._has_niches else None,
        )

    def note_shown(self, users: Ints, items: Ints) -> None:
        remember(users, items, EVERY_SLOT, self.seen, self.impressions)

    def note_clicks(self, served: Served, topic: Ints, niche: Ints) -> None:
        """Add to each user's own history."""
        users, items, click = served.requests.user, served.slates.item, served.reactions.click
        remember(users, items, click, self.recent_clicks, self.clicks)
        _add(users, served, topic, self.topic_clicks, self.topic_expected)
        if self._has_niches:
            _add(users, served, niche, self.niche_clicks, self.niche_expected)

    def pool_clicks(self, served: Served, topic: Ints) -> None:
        """Add to the statistics that users share, which change only at a refresh."""
        _, devices, ages = self._profile_sizes
        segments = self.profile.take(served.requests.user, axis=0) @ np.array(
            [devices * ages, ages, 1]
        )
        _add(segments, served, topic, *self._segments)
        self._by_trait = None

    def profile_affinity(self, profile: Ints) -> Floats:
        """How much users with each profile click on each topic, where 1 is average.

        Region, device and age band are each pooled over the other two, and multiplied.
        """
        if self._by_trait is None:
            sums = self._segments.reshape(2, *self._profile_sizes, -1)
            clicks, expected = sums.sum(axis=(1, 2, 3))
            overall = (clicks + _STRENGTH) / (expected + _STRENGTH)
            pooled = (sums.sum(axis=others) for others in [(2, 3), (1, 3), (1, 2)])
            self._by_trait = [(c + _STRENGTH) / (e * overall + _STRENGTH) for c, e in pooled]
        region, device, age = (
            t.take(own, axis=0) for t, own in zip(self._by_trait, profile.T, strict=True)
        )
        return np.asarray(region * device * age)


def _add(owners: Ints, served: Served, topic: Ints, clicks: Floats, expected: Floats) -> None:
    assert served.expected is not None
    add_by_topic(owners, served.slates.item, topic, served.reactions.click.astype(float), clicks)
    add_by_topic(owners, served.slates.item, topic, served.expected, expected)
