"""Requests go to a policy, slates come back, and feedback follows."""

import enum
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from feedsim.arrays import EMPTY, Batch, Bools, Floats, Ints, Keys
from feedsim.kernels.barred import barred_ids
from feedsim.randomness import rekey

TASTE_STRENGTH = 2.0
"""Unless a policy says otherwise, a user is believed to be average with the weight of 2 clicks."""
_NO_SEQUELS = np.empty((0, 0), bool), np.empty((0, 0), bool), np.empty((0, 0))


@dataclass
class Context(Batch):
    """What the platform knew about each request's user at the time."""

    impressions: Ints
    """Items shown so far. Users who were there at the start begin at `audience.VETERAN`."""
    profile: Ints
    """Region, device and age band. All zero in a world without profiles."""
    topic_clicks: Floats
    topic_expected: Floats
    """The clicks that an average user would have given to the same items, by topic."""
    picked: Bools
    """The topics picked at sign-up."""
    recent_clicks: Ints
    """The latest items clicked, in no particular order, padded with EMPTY."""
    niche_clicks: Floats | None = None
    niche_expected: Floats | None = None
    """As the two counts by topic, where topics are divided into niches."""

    def affinity(self, strength: float = TASTE_STRENGTH) -> Floats:
        """Clicks over expected clicks for each topic, pulled towards 1 by `strength` clicks."""
        return (self.topic_clicks + strength) / (self.topic_expected + strength)

    def taste(self, strength: float = TASTE_STRENGTH) -> Floats:
        """Estimate the taste for each niche, pulled towards that for the rest of its topic."""
        if self.niche_clicks is None or self.niche_expected is None:
            return self.affinity(strength)
        # Pulled towards its whole topic, a niche would count its own clicks twice.
        each = self.niche_clicks.shape[1] // self.topic_clicks.shape[1]
        other_clicks = (self.topic_clicks + strength).repeat(each, axis=1) - self.niche_clicks
        other_expected = (self.topic_expected + strength).repeat(each, axis=1) - self.niche_expected
        expected = self.niche_expected + strength * other_expected / other_clicks
        return np.asarray((self.niche_clicks + strength) / expected)


@dataclass
class Requests(Batch):
    """Users who ask for a slate. A policy that is `personal` meets each at most once a batch."""

    id: Ints
    user: Ints
    time_days: Floats
    key: Keys
    """Seeds the policy's own draws for this request."""
    seen: Ints
    """Items that may not be shown, as repeats or as not eligible, padded with EMPTY."""
    known: Context | None = None

    @property
    def context(self) -> Context:
        if self.known is None:
            raise AttributeError("requests have a context only for rankers with personal = True")
        return self.known

    def for_stage(self, stage: int) -> Self:
        """The same requests with keys of their own, so that stages do not draw alike."""
        return replace(self, key=rekey(self.key, stage))

    def without(self, items: Ints) -> Self:
        """The same requests, with each row's items ruled out too."""
        return replace(self, seen=np.hstack([self.seen, items], dtype=np.int32))

    def limited_to(self, ids: Ints, allowed: Bools) -> Self:
        """The same requests, with the ids ruled out where their row does not allow them."""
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
    item: Ints
    """One row for each request, top slot first. A short slate ends in EMPTY."""
    source: Ints

    @classmethod
    def of(cls, item: Ints, source: Source) -> Self:
        sources = np.zeros(item.shape, np.int8)
        if source:
            sources.fill(source)
        return cls(item, sources)

    @classmethod
    def empty(cls, requests: int, slots: int) -> Self:
        return cls.of(np.full((requests, slots), EMPTY), Source.RANKER)

    def put(self, rows: Ints | Bools, slates: "Slates") -> None:
        self.item[rows], self.source[rows] = slates.item, slates.source

    def only(self, slots: Bools) -> Self:
        """Return the slates with all other slots emptied."""
        return type(self)(np.where(slots, self.item, EMPTY), self.source * slots)

    def cut_at(self, depth: Ints) -> tuple[Self, Self]:
        """Return the first so many slots of each slate, and the rest."""
        above = np.arange(self.item.shape[1]) < depth[:, None]
        return self.only(above), self.only(~above)


@dataclass
class Reactions(Batch):
    """What users did with each slot. Only a clicked item is watched, finished or liked."""

    click: Bools
    finish: Bools | None = None
    like: Bools | None = None
    watch_seconds: Floats | None = None

    def sequels(self) -> tuple[Bools, Bools, Floats]:
        """The last three, which for a kernel have no rows if they are off."""
        if self.finish is None or self.like is None or self.watch_seconds is None:
            return _NO_SEQUELS
        return self.finish, self.like, self.watch_seconds


@dataclass
class Served(Batch):
    """Requests with their slates and the reactions to them."""

    requests: Requests
    slates: Slates
    reactions: Reactions
    expected: Floats | None = None
    """The clicks that the platform expected of each slot at the time, in personal runs."""
