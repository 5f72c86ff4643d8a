"""Publishing: from a chance to publish to an item that waits for the next refresh."""

import math
from collections.abc import Sequence

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.catalogue import Listing
from feedsim.kernels.draws import arrivals
from feedsim.randomness import KeyedRng
from feedsim.world.items import TrueItems
from feedsim.world.mechanism import Mechanism, PublishChances


class Supply:
    def __init__(
        self, items: TrueItems, mechanisms: Sequence[Mechanism], keyed_rng: KeyedRng, first_day: int
    ) -> None:
        self.items, self._mechanisms, self._keyed_rng = items, mechanisms, keyed_rng
        self._waiting: Ints = np.empty(0, np.int64)
        self.next_change = -math.inf
        """No item is listed or retired before this time."""

        ids = np.arange(items.settings.starting)
        items.grow(len(ids))
        age_days = items.settings.initial_age_days * keyed_rng.uniform("age", ids)
        self._publish(ids, first_day - age_days)

    def plan(self, day: int) -> None:
        """Settle what is published during the day."""
        if not (self.items.settings.per_day or self._mechanisms):
            return
        keys = self._keyed_rng.keys("chances", np.arange(1), day)
        times = day + arrivals(keys, np.array([self.items.settings.per_day]))[1]
        chances = PublishChances(times, np.full(len(times), -1), np.ones(len(times), bool))
        for mechanism in self._mechanisms:
            chances = mechanism.plan_items(day, chances)
        ids = len(self.items) + np.arange(len(chances.taken))
        self.items.grow(len(self.items) + len(ids))
        self.items.creator[ids] = chances.creator
        taken = chances.taken & self.items.exist(ids)
        self._publish(ids[taken], chances.time_days[taken])

    def _publish(self, ids: Ints, times: Floats) -> None:
        if not len(ids):
            return
        self.items.create(ids, times)
        for mechanism in self._mechanisms:
            mechanism.admit_items(ids)
        self.items.settle_ctr(ids)
        self._waiting = np.concatenate([self._waiting, ids])
        self.next_change = min(self.next_change, float(times.min()))

    def turn_over(self, now: float) -> Listing:
        """Bring the live items up to date, and describe those that are new."""
        items = self.items
        due = items.published_day[self._waiting] <= now
        ids, self._waiting = self._waiting[due], self._waiting[~due]
        items.turn_over(ids, now)
        next_listing = items.published_day[self._waiting].min(initial=math.inf)
        self.next_change = min(next_listing, items.next_retirement)

        starting = ids < items.settings.starting
        history, clicks = items.settings.initial_impressions, np.zeros(len(ids), np.int64)
        if history and starting.any():
            clicks[starting] = items.past_clicks(ids[starting], history)
        return Listing(
            id=ids,
            published_day=items.published_day[ids],
            creator=items.creator[ids],
            topic=items.topic[ids],
            niche=items.niche[ids],
            features=items.features[ids],
            length_seconds=items.length_seconds[ids],
            past_impressions=starting * history,
            past_clicks=clicks,
        )
