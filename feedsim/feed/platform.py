"""The records that all policies in a run share."""

from dataclasses import replace

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.feed.audience import Audience
from feedsim.feed.catalogue import Catalogue
from feedsim.feed.counts import ItemCounts
from feedsim.feed.layout import FeedSettings, Layout
from feedsim.feed.messages import Reactions, Requests, Served, Slates
from feedsim.kernels.barred import count_among
from feedsim.kernels.tally import count_shown


class Platform:
    """The platform owns the counts, so a policy that takes over inherits the logs."""

    def __init__(self, feed: FeedSettings, layout: Layout, personal: bool, now: float) -> None:
        self.layout = layout
        self.personal = personal
        """Whether any policy reads users' histories. Keeping them costs time and memory."""
        self.catalogue = Catalogue(layout, now)
        self.audience = Audience(layout, feed.no_repeat_items, personal)
        self._clicks_are_late = feed.click_delay_minutes > 0

    def receive(self, ids: Ints, users: Ints, times: Floats, keys: Keys) -> Requests:
        context = self.audience.context(users) if self.personal else None
        return Requests(ids, users, times, keys, self.audience.seen.take(users, axis=0), context)

    def log(
        self, requests: Requests, slates: Slates, reactions: Reactions, counts: ItemCounts
    ) -> Served:
        """Note what is known at once, and return what `settle` takes in later.

        `counts` are the serving policy's, from which the clicks were expected.
        """
        count_shown(slates.item, self.catalogue.served)
        if self.personal or requests.seen.size:
            self.audience.note_shown(requests.user, slates.item)
        if requests.seen.size:  # Too big to keep for as long as clicks can be late.
            nothing = np.empty((len(requests), 0), np.int32)
            requests = replace(requests, seen=nothing)
        served = Served(requests, slates, reactions)
        if self.personal:
            served.expected = self._expected_clicks(slates.item, reactions, counts)
            if not self._clicks_are_late:
                self.audience.note_clicks(served, self.catalogue.topic)
        return served

    def settle(self, served: Served) -> None:
        """Count impressions whose click window has closed. Called only at a refresh."""
        self.catalogue.count(served)
        if self.personal:
            self.audience.pool_clicks(served, self.catalogue.topic)
            if self._clicks_are_late:
                self.audience.note_clicks(served, self.catalogue.topic)

    def _expected_clicks(self, items: Ints, reactions: Reactions, counts: ItemCounts) -> Floats:
        if not counts.total_looks:
            # With no counts to compare with, any guess would mark these topics up or down for good.
            return reactions.click.astype(float)
        shown = items != EMPTY
        expected = np.zeros(items.shape)
        ids = items[shown]
        expected[shown] = counts.usual_ctr(ids, self.catalogue.published_day[ids])
        return expected * self.layout.attention

    def eligible(self, requests: Requests) -> Ints:
        """How many items each request may be shown."""
        live = self.catalogue.live
        return len(live) - count_among(live, requests.seen)
