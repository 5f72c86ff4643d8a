"""A second surface, which tells the platform of items that the feed has not shown."""

import math

import numpy as np
from scipy.special import ndtr

from feedsim.arrays import Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.feed.platform import Catalogue
from feedsim.kernels.draws import arrivals
from feedsim.randomness import correlated, uniforms
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism

_REPORTS_PER_DAY = 8


class SearchSettings(Settings):
    """A second surface, whose traffic no feed policy controls."""

    impressions_per_day: float = setting(50.0, "Search impressions of each live item", gt=0, le=1e4)
    quality_correlation: float = setting(
        0.7, "Correlation of an item's quality in search and in the feed", ge=0, le=1
    )


class Search(Mechanism):
    """Gives every live item search traffic, whose counts reach the platform eight times a day."""

    settings: SearchSettings
    reacts = False

    @classmethod
    def describe(cls, settings: SearchSettings) -> str:
        return "items are also clicked in search"

    @classmethod
    def memory_needed(
        cls, settings: SearchSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        return {"search.impressions_per_day": (8 + 6 * settings.impressions_per_day) * load.items}

    def setup(self) -> None:
        self.ctr = self.column("ctr", float)
        self._reported: int | None = None

    def admit_items(self, ids: Ints) -> None:
        self.grow(len(self.items))
        noise = self.keyed_rng.normal("search quality", ids)
        quality = correlated(self.items.quality[ids], noise, self.settings.quality_correlation)
        self.ctr[ids] = self.items.quantile(ndtr(quality))

    def report(self, now: float, catalogue: Catalogue) -> None:
        """Add the search counts of each reporting period that has ended since the last refresh."""
        live, span = self.items.live, 1 / _REPORTS_PER_DAY
        latest = math.floor(now * _REPORTS_PER_DAY)
        for number in range(latest if self._reported is None else self._reported, latest):
            online_days = np.minimum((number + 1) * span - self.items.listed_day[live], span)
            rates = self.settings.impressions_per_day * online_days
            rows, _, keys = arrivals(self.keyed_rng.keys("search", live, number + 1), rates)
            clicked = uniforms(keys)[:, 0] < self.ctr.take(live).take(rows)
            catalogue.search_impressions[live] += np.bincount(rows, minlength=len(live))
            catalogue.search_clicks[live] += np.bincount(rows[clicked], minlength=len(live))
        self._reported = latest
