"""A promise to creators: so many impressions within so many hours."""

import numpy as np

from feedsim.arrays import Ints
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.policies.pools.pool import Pool, PoolSettings, Queue
from feedsim.settings import setting

_PACE = 0.75
"""The share of the time allowed by which delivery aims to end, leaving slack for quiet hours."""


class Guarantee(Pool):
    """Tops each new item up to a promised number of impressions, at an even pace."""

    class Settings(Pool.Settings):
        impressions: int = setting(
            100, "Impressions promised to each item", ge=1, le=10**9, tune=(5, 1000)
        )
        within_hours: float = setting(24.0, "Time allowed, from publication", gt=0, le=1e6)

    settings: Settings

    @classmethod
    def objection(cls, settings: PoolSettings, layout: Layout) -> str | None:
        if settings.pace_hours is not None:
            return "a guarantee keeps its own pace, by within_hours. Remove pace_hours."
        return super().objection(settings, layout)

    def setup(self) -> None:
        self._last_review: float | None = None

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        promise, allowed = self.settings.impressions, self.settings.within_hours / 24
        # The goal holds until the next refresh, which is taken to be as far off as the last.
        ahead = 0.0 if self._last_review is None else items.now_days - self._last_review
        self._last_review = items.now_days
        rows = np.flatnonzero(items.age_days < allowed)[::-1]
        # Those furthest along come first. By deadline, an overloaded pool would keep no promise.
        rows = rows[np.lexsort((-items.predicted[rows], -served[rows]))]
        due = np.minimum((items.age_days[rows] + ahead) / (allowed * _PACE), 1)
        return Queue(items.id[rows], np.ceil(promise * due).astype(np.int64))
