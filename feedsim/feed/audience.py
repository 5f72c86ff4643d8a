"""The platform's records of its users. A row is a user's id."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Floats, GrowingColumns, Ints
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Context, Served
from feedsim.kernels.tally import add_by_topic, push

VETERAN = 1_000_000
"""The impressions credited to users who were there before the run began."""
RECENT_CLICKS = 16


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
        # Clicks and expected clicks by profile and topic, summed over everyone so far.
        self._segments = np.zeros((2, math.prod(layout.profile_sizes), topics))

    def add(self, users: Ints, *, veteran: bool) -> None:
        self.grow(int(users.max(initial=-1)) + 1)
        self.impressions[users] = VETERAN if veteran else 0

    def context(self, users: Ints) -> Context:
        return Context(
            self.impressions[users],
            self.profile[users],
            self.topic_clicks[users],
            self.topic_expected[users],
            self.picked[users],
            self.recent_clicks[users],
        )

    def note_shown(self, users: Ints, items: Ints) -> None:
        push(users, items, self.seen, self.impressions)

    def note_clicks(self, served: Served, topic: Ints) -> None:
        """Add to each user's own history."""
        users, items, click = served.requests.user, served.slates.item, served.reactions.click
        push(users, np.where(click, items, EMPTY), self.recent_clicks, self.clicks)
        _add(users, served, topic, self.topic_clicks, self.topic_expected)

    def pool_clicks(self, served: Served, topic: Ints) -> None:
        """Add to the statistics that users share, which change only at a refresh."""
        profile = self.profile[served.requests.user]
        segments = np.asarray(np.ravel_multi_index(tuple(profile.T), self._profile_sizes))
        _add(segments, served, topic, *self._segments)

    def profile_affinity(self, profile: Ints, strength: float = 10.0) -> Floats:
        """How much users with each profile click on each topic, where 1 is average.

        Region, device and age band are each pooled over the other two, and multiplied.
        """
        sums = self._segments.reshape(2, *self._profile_sizes, -1)
        clicks, expected = sums.sum(axis=(1, 2, 3))
        overall = (clicks + strength) / (expected + strength)
        affinity = np.ones((len(profile), sums.shape[-1]))
        for trait, others in enumerate([(2, 3), (1, 3), (1, 2)]):
            clicks, expected = sums.sum(axis=others)
            affinity *= ((clicks + strength) / (expected * overall + strength))[profile[:, trait]]
        return affinity


def _add(owners: Ints, served: Served, topic: Ints, clicks: Floats, expected: Floats) -> None:
    assert served.expected is not None
    add_by_topic(owners, served.slates.item, topic, served.reactions.click.astype(float), clicks)
    add_by_topic(owners, served.slates.item, topic, served.expected, expected)
