"""Requests go to a policy, slates come back, and feedback follows."""

import enum
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from feedsim.arrays import EMPTY, Batch, Bools, Floats, Ints, Keys
from feedsim.kernels.barred import barred_ids
from feedsim.randomness import rekey

TASTE_STRENGTH = 2.0
"""The default weight, in clicks, of the belief that a user's taste is average."""
_NOTHING_AFTER_CLICK = np.empty((0, 0), bool), np.empty((0, 0), bool), np.empty((0, 0))


@dataclass
class Context(Batch):
    """What the platform knew about each request's user at the time."""

    impressions: Ints
    """The items shown so far. Users who were there at the start begin at `platform.VETERAN`."""
    profile: Ints
    """Region, device and age band, shaped (requests, 3). All are 0 without `[profiles]`."""
    topic_clicks: Floats
    """The user's clicks, shaped (requests, topics)."""
    topic_expected: Floats
    """The clicks that an average user would have given to the same items, by topic."""
    picked: Bools
    """Whether each topic was picked at sign-up."""
    recent_clicks: Ints
    """The latest items clicked, in no particular order, padded with EMPTY."""
    niche_clicks: Floats | None = None
    niche_expected: Floats | None = None
    """With `niche_clicks`, the same two counts by niche. They are None if topics are undivided."""

    def affinity(self, strength: float = TASTE_STRENGTH) -> Floats:
        """Return clicks ÷ expected clicks by topic, pulled towards 1 by `strength` clicks."""
        return (self.topic_clicks + strength) / (self.topic_expected + strength)

    def taste(self, strength: float = TASTE_STRENGTH) -> Floats:
        """Return tastes shaped (requests, niches), each pulled towards the rest of its topic."""
        if self.niche_clicks is None or self.niche_expected is None:
            return self.affinity(strength)
        # Pulled towards its whole topic, a niche would count its own clicks twice.
        niches = self.niche_clicks.shape[1] // self.topic_clicks.shape[1]
        clicks, expected = self.topic_clicks + strength, self.topic_expected + strength
        other_clicks = clicks.repeat(niches, axis=1) - self.niche_clicks
        other_expected = expected.repeat(niches, axis=1) - self.niche_expected
        expected = self.niche_expected + strength * other_expected / other_clicks
        return np.asarray((self.niche_clicks + strength) / expected)


@dataclass
class Requests(Batch):
    """Requests for a slate. A personal policy meets each user at most once in a batch."""

    id: Ints
    user: Ints
    time_days: Floats
    key: Keys
    """The key of the policy's random draws for this request."""
    seen: Ints
    """Items that may not be shown, as repeats or as not eligible, padded with EMPTY."""
    optional_context: Context | None = None

    @property
    def context(self) -> Context:
        """What the platform knew about each request's user. Only a personal policy has it."""
        if self.optional_context is None:
            raise AttributeError("requests have a context only for rankers with personal = True")
        return self.optional_context

    def for_stage(self, stage: int) -> Self:
        """Return the requests with new keys, so that different stages do not draw alike."""
        return replace(self, key=rekey(self.key, stage))

    def without(self, items: Ints) -> Self:
        """Return the requests with each one's row of `items` barred too."""
        return replace(self, seen=np.hstack([self.seen, items], dtype=np.int32))

    def limited_to(self, ids: Ints, allowed: Bools) -> Self:
        """Return the requests with ids barred where `allowed`, shaped (requests, ids), is false."""
        return replace(self, seen=barred_ids(ids, np.ascontiguousarray(allowed), self.seen))


class Source(enum.IntEnum):
    """The stage that put an item in its slot."""

    RANKER = 0
    POOL = 1
    EPSILON = 2
    RANDOM = 3
    NEWCOMER = 4
    FRESH = 5


@dataclass
class Slates(Batch):
    """The items served to each request, and the `Source` of each."""

    item: Ints
    """Item ids shaped (requests, slots), top slot first. A short slate ends in EMPTY."""
    source: Ints

    @classmethod
    def of(cls, item: Ints, source: Source) -> Self:
        """Return slates whose items all come from one source."""
        sources = np.zeros(item.shape, np.int8)
        if source:
            sources.fill(source)
        return cls(item, sources)

    @classmethod
    def empty(cls, requests: int, slots: int) -> Self:
        return cls.of(np.full((requests, slots), EMPTY), Source.RANKER)

    def put(self, rows: Ints | Bools, slates: "Slates") -> None:
        """Overwrite these rows with the given slates."""
        self.item[rows], self.source[rows] = slates.item, slates.source

    def only(self, slots: Bools) -> Self:
        """Return a copy in which every slot is emptied, except where `slots` is true."""
        return type(self)(np.where(slots, self.item, EMPTY), self.source * slots)

    def cut_at(self, depth: Ints) -> tuple[Self, Self]:
        """Return the first `depth` slots of each slate, and the rest, both at full width."""
        above = np.arange(self.item.shape[1]) < depth[:, None]
        return self.only(above), self.only(~above)


@dataclass
class Reactions(Batch):
    """What users did, shaped (requests, slots). Watches, finishes and likes need a click."""

    click: Bools
    finish: Bools | None = None
    like: Bools | None = None
    watch_seconds: Floats | None = None

    def after_click(self) -> tuple[Bools, Bools, Floats]:
        """Return the finishes, likes and seconds watched, with no rows if `[signals]` is off."""
        if self.finish is None or self.like is None or self.watch_seconds is None:
            return _NOTHING_AFTER_CLICK
        return self.finish, self.like, self.watch_seconds


@dataclass
class Served(Batch):
    """Requests with their slates and the reactions to them."""

    requests: Requests
    slates: Slates
    reactions: Reactions
    expected: Floats | None = None
    """The clicks that the platform expected of each slot at the time, in personal runs."""
