"""The records that all policies in a run share."""

import numpy as np

from feedsim.arrays import Floats, Ints, Keys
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
        self.learning = True
        """Whether any policy learns from feedback, and so needs each request's context kept."""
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
        # What was seen is too big to keep for as long as clicks can be late.
        seen, known = np.empty((len(slates.item), 0), np.int32), requests.known
        kept = requests.id, requests.user, requests.time_days, requests.key, seen
        read_later = self.learning or self.catalogue.allows_for_audience
        served = Served(Requests(*kept, known if read_later else None), slates, reactions)
        if self.personal:
            served.expected = self._expected_clicks(slates.item, reactions, counts)
            if not self._clicks_are_late:
                self.audience.note_clicks(served, self.catalogue.topic, self.catalogue.niche)
        return served

    def settle(self, served: Served) -> None:
        """Count impressions whose click window has closed. Called only at a refresh."""
        self.catalogue.count(served)
        if self.personal:
            self.audience.pool_clicks(served, self.catalogue.topic)
            if self._clicks_are_late:
                self.audience.note_clicks(served, self.catalogue.topic, self.catalogue.niche)

    def _expected_clicks(self, items: Ints, reactions: Reactions, counts: ItemCounts) -> Floats:
        if not counts.total_looks:
            # With no counts to compare with, any guess would mark these topics up or down for good.
            return reactions.click.astype(float)
        usual = counts.usual_ctr(self.catalogue.live, self.catalogue.published_day)
        return usual.take(items) * self.layout.attention  # Nothing reads an empty slot's.

    def eligible(self, requests: Requests) -> Ints:
        """How many items each request may be shown."""
        live = self.catalogue.live
        return len(live) - count_among(live, requests.seen)
