"""The platform's records of its items and its users, which all policies in a run share."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from feedsim.arrays import EMPTY, Batch, Floats, GrowingColumns, Ints, Keys, read_only
from feedsim.feed.counts import Counting, ItemCounts
from feedsim.feed.layout import FeedSettings, Layout
from feedsim.feed.messages import Context, Reactions, Requests, Served, Slates
from feedsim.kernels.barred import count_among
from feedsim.kernels.tally import EVERY_SLOT, add_clicks, count_shown, remember

VETERAN = 1_000_000
"""The impressions credited to users who were there before the run began."""
RECENT_CLICKS = 16
_PROFILE_STRENGTH = 10.0
"""The weight, in clicks, of the belief that a profile's taste is average."""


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
    """What the platform knows of items, by id. All but `served` change only at a refresh."""

    def __init__(self, layout: Layout, now: float) -> None:
        super().__init__()
        self._layout = layout
        self._counts: dict[Counting, ItemCounts] = {}
        self.now = now
        self.live: Ints = read_only(np.empty(0, np.int64))
        """The ids that may be shown, in rising order."""
        self.listed = _Ids()
        """The ids of all items that were ever live, in its column `id`."""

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
        """Return the table for this way of counting. Ask for each before any item is added."""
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
        ids, first = listing.id, len(self.listed)
        self.grow(int(ids.max()) + 1)
        self.listed.grow(first + len(ids))
        self.listed.id[first:] = ids
        for name in ("published_day", "creator", "topic", "niche", "features", "length_seconds"):
            getattr(self, name)[ids] = getattr(listing, name)
        self.served[ids] = self.impressions[ids] = shown = listing.past_impressions
        for counts in self._counts.values():
            counts.add_history(ids, listing.published_day, shown, listing.past_clicks)

    def count(self, served: Served) -> None:
        """Add impressions whose click window has closed to every table of counts."""
        count_shown(served.slates.item, self.impressions)
        for counts in self._counts.values():
            counts.add(served, self.published_day, self.length_seconds, self.niche)

    def refit(self) -> None:
        for counts in self._counts.values():
            counts.refit()


class Audience(GrowingColumns):
    """What the platform knows of users, by id.

    A user's history is always current; only their clicks wait for the click window.
    """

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
        """Return a copy of what is known of these users now."""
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
        """Count the items, shaped (users, slots), and remember them to prevent repeats."""
        remember(users, items, EVERY_SLOT, self.seen, self.impressions)

    def note_clicks(self, served: Served, topic: Ints, niche: Ints) -> None:
        """Add the clicks to each user's history. `topic` and `niche` go by item id."""
        users, items, click = served.requests.user, served.slates.item, served.reactions.click
        remember(users, items, click, self.recent_clicks, self.clicks)
        _add_clicks(users, served, topic, self.topic_clicks, self.topic_expected)
        if self._has_niches:
            _add_clicks(users, served, niche, self.niche_clicks, self.niche_expected)

    def note_profile_clicks(self, served: Served, topic: Ints) -> None:
        """Add the clicks to the totals of each user's profile. Call it only at a refresh."""
        _, devices, ages = self._profile_sizes
        profiles = self.profile.take(served.requests.user, axis=0)
        segments = profiles @ np.array([devices * ages, ages, 1])
        _add_clicks(segments, served, topic, *self._segments)
        self._by_trait = None

    def profile_affinity(self, profile: Ints) -> Floats:
        """Return how much each profile clicks on each topic, shaped (users, topics). 1 is average.

        Region, device and age band are each pooled over the other two, and multiplied.
        """
        if self._by_trait is None:
            sums = self._segments.reshape(2, *self._profile_sizes, -1)
            clicks, expected = sums.sum(axis=(1, 2, 3))
            overall = (clicks + _PROFILE_STRENGTH) / (expected + _PROFILE_STRENGTH)
            pooled = (sums.sum(axis=others) for others in [(2, 3), (1, 3), (1, 2)])
            self._by_trait = [
                (clicks + _PROFILE_STRENGTH) / (expected * overall + _PROFILE_STRENGTH)
                for clicks, expected in pooled
            ]
        traits = zip(self._by_trait, profile.T, strict=True)
        region, device, age = (affinity.take(values, axis=0) for affinity, values in traits)
        return np.asarray(region * device * age)


def _add_clicks(
    owners: Ints, served: Served, topic: Ints, clicks: Floats, expected: Floats
) -> None:
    """Add the actual and the expected clicks to their tables, by each request's owner and topic."""
    assert served.expected is not None
    items, click = served.slates.item, served.reactions.click
    add_clicks(owners, items, click, served.expected, topic, clicks, expected)


class Platform:
    """The catalogue and the audience. Policies share them, so one that takes over has the logs."""

    def __init__(self, feed: FeedSettings, layout: Layout, personal: bool, now: float) -> None:
        self.layout = layout
        self.personal = personal
        """Whether any policy reads users' histories. Keeping them costs time and memory."""
        self.learning = True
        """Whether any policy learns from feedback, and so needs each request's context kept."""
        self.by_profile = personal
        """Whether any policy reads what users of each profile click on."""
        self.catalogue = Catalogue(layout, now)
        self.audience = Audience(layout, feed.no_repeat_items, personal)
        self._clicks_are_late = feed.click_delay_minutes > 0

    def receive(self, ids: Ints, users: Ints, times: Floats, keys: Keys) -> Requests:
        """Return requests for these visits, with each user's seen items and context."""
        context = self.audience.context(users) if self.personal else None
        return Requests(ids, users, times, keys, self.audience.seen.take(users, axis=0), context)

    def log(
        self, requests: Requests, slates: Slates, reactions: Reactions, counts: ItemCounts
    ) -> Served:
        """Record the impressions, and return what `settle` takes in once their clicks are known.

        `counts` are the serving policy's. The expected clicks are worked out from them.
        """
        count_shown(slates.item, self.catalogue.served)
        if self.personal or requests.seen.size:
            self.audience.note_shown(requests.user, slates.item)
        # The seen items are too big to keep for as long as clicks can be late.
        none_seen = np.empty((len(slates.item), 0), np.int32)
        read_later = self.learning or self.catalogue.allows_for_audience
        context = requests.optional_context if read_later else None
        kept = Requests(
            requests.id, requests.user, requests.time_days, requests.key, none_seen, context
        )
        served = Served(kept, slates, reactions)
        if self.personal:
            served.expected = self._expected_clicks(slates.item, reactions, counts)
            if not self._clicks_are_late:
                self.audience.note_clicks(served, self.catalogue.topic, self.catalogue.niche)
                served.expected = served.expected if self.by_profile else None
        return served

    def settle(self, served: Served) -> None:
        """Count impressions whose click window has closed. Called only at a refresh."""
        self.catalogue.count(served)
        if self.by_profile:
            self.audience.note_profile_clicks(served, self.catalogue.topic)
        if self.personal and self._clicks_are_late:
            self.audience.note_clicks(served, self.catalogue.topic, self.catalogue.niche)

    def _expected_clicks(self, items: Ints, reactions: Reactions, counts: ItemCounts) -> Floats:
        """Return the clicks that an average user would give, shaped (requests, slots)."""
        if not counts.total_looks:
            # With no counts to compare with, any guess would mark these topics up or down for good.
            return reactions.click.astype(float)
        usual = counts.usual_ctr(self.catalogue.live, self.catalogue.published_day)
        return usual.take(items) * self.layout.attention  # Empty slots' values are never read.

    def eligible(self, requests: Requests) -> Ints:
        """Return how many live items each request may be shown."""
        live = self.catalogue.live
        return len(live) - count_among(live, requests.seen)
