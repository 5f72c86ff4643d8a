"""The platform's records of its items. A row is an item's id."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from feedsim.arrays import Batch, Floats, GrowingColumns, Ints, read_only
from feedsim.feed.counts import Counting, ItemCounts
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Served
from feedsim.kernels.tally import count_shown


@dataclass
class Listing(Batch):
    """What is known of items as they enter the catalogue."""

    id: Ints
    published_day: Floats
    creator: Ints
    topic: Ints
    niche: Ints
    features: Floats
    length_seconds: Floats
    past_impressions: Ints
    past_clicks: Ints


class _Ids(GrowingColumns):
    def __init__(self) -> None:
        super().__init__()
        self.id = self.column("id", np.int64)


class Catalogue(GrowingColumns):
    """All but `served` change only at a refresh."""

    def __init__(self, layout: Layout, now: float) -> None:
        super().__init__()
        self._layout = layout
        self._counts: dict[Counting, ItemCounts] = {}
        self.now = now
        self.live: Ints = read_only(np.empty(0, np.int64))
        """The ids that may be shown, in rising order."""
        self.listed = _Ids()
        """Those of all items that were ever live."""

        self.published_day = self.column("published_day", float, math.nan)
        self.creator = self.column("creator", np.int64, -1)
        self.topic = self.column("topic", np.int64)
        self.niche = self.column("niche", np.int64)
        self.features = self.column("features", float, width=layout.content_features)
        self.length_seconds = self.column("length_seconds", float)
        self.served = self.column("served", np.int64)
        """Impressions up to this instant, which is what budgets are held to."""
        self.impressions = self.column("impressions", np.int64)
        """Impressions whose click window has closed."""
        self.search_impressions = self.column("search_impressions", float)
        self.search_clicks = self.column("search_clicks", float)

    def counts(self, counting: Counting) -> ItemCounts:
        """The table for this way of counting. Each must be asked for before the run begins."""
        if counting not in self._counts:
            assert not len(self)
            self._counts[counting] = ItemCounts(counting, self._layout, self.now)
        return self._counts[counting]

    @property
    def allows_for_audience(self) -> bool:
        """Whether any table of counts needs to know who each impression was shown to."""
        return any(counting.taste_strength for counting in self._counts)

    def keep_only(self, wanted: Collection[ItemCounts]) -> None:
        """Stop counting for policies that have left the run."""
        self._counts = {key: counts for key, counts in self._counts.items() if counts in wanted}

    def move_to(self, now: float) -> None:
        self.now = now
        for counts in self._counts.values():
            counts.move_to(now)

    def add(self, listing: Listing) -> None:
        ids, known = listing.id, len(self.listed)
        self.grow(int(ids.max()) + 1)
        self.listed.grow(known + len(ids))
        self.listed.id[known:] = ids
        for name in ("published_day", "creator", "topic", "niche", "features", "length_seconds"):
            getattr(self, name)[ids] = getattr(listing, name)
        self.served[ids] = self.impressions[ids] = shown = listing.past_impressions
        for counts in self._counts.values():
            counts.add_history(ids, listing.published_day, shown, listing.past_clicks)

    def count(self, served: Served) -> None:
        """Take in impressions whose click window has closed."""
        count_shown(served.slates.item, self.impressions)
        for counts in self._counts.values():
            counts.add(served, self.published_day, self.length_seconds, self.niche)

    def refit(self) -> None:
        for counts in self._counts.values():
            counts.refit()
