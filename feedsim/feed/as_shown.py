"""Items as they stood when they were shown.

By the time feedback arrives, the platform's counts include it. A model that was trained on those
counts would read each label off its own inputs.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedsim.arrays import Batch, Bools, Floats, Ints
from feedsim.feed.items import BetaParameters, CatalogueView, Items

BYTES_PER_IMPRESSION = 3 * 130
"""A snapshot has 16 numbers, and is copied when it is handed over."""


@dataclass
class Snapshot(Batch):
    """All that can change about an item, with a row for each impression."""

    id: Ints
    now_days: Floats
    counts: Floats
    prior_a: Floats
    prior_b: Floats
    impressions: Ints
    search_impressions: Floats
    search_clicks: Floats


class ItemsAsShown(Items):
    """A view with an entry for each impression. Its `now_days` has one for each too."""

    def __init__(self, view: CatalogueView, snapshot: Snapshot) -> None:
        super().__init__(view, snapshot.id)
        self.now_days, self._snapshot = snapshot.now_days, snapshot  # type: ignore[assignment]

    def __getitem__(self, index: Ints | Bools) -> Items:
        return ItemsAsShown(self._view, self._snapshot[index])

    def prior(self) -> BetaParameters:
        return self._snapshot.prior_a, self._snapshot.prior_b

    def _read_column(self, name: str) -> Any:
        saved = getattr(self._snapshot, name, None)
        return super()._read_column(name) if saved is None else saved

    def _read_count(self, column: int) -> Floats:
        return self._snapshot.counts[:, column]

    def _seen_through(self, view: CatalogueView) -> Items:
        return ItemsAsShown(view, self._snapshot)


class ShownItems:
    """Keeps each impression's snapshot until its feedback comes, which is in the same order."""

    def __init__(self) -> None:
        self._waiting: deque[Snapshot] = deque()

    def add(self, view: CatalogueView, live: Items, ids: Ints) -> None:
        """Note the items of the latest impressions, as the policy sees them now."""
        catalogue = view.catalogue
        a, b = (
            np.broadcast_to(each, ids.shape) for each in live.prior_of(live.id.searchsorted(ids))
        )
        self._waiting.append(
            Snapshot(
                ids,
                np.full(len(ids), catalogue.now, float),
                view.counts.read_rows(ids),
                a,
                b,
                catalogue.impressions[ids],
                catalogue.search_impressions[ids],
                catalogue.search_clicks[ids],
            )
        )

    def release(self, view: CatalogueView, impressions: int) -> Items:
        """Hand over the earliest so many impressions."""
        parts = []
        while impressions:
            first = self._waiting.popleft()
            if len(first) > impressions:
                self._waiting.appendleft(first[impressions:])
            parts.append(first[:impressions])
            impressions -= len(parts[-1])
        return ItemsAsShown(view, Snapshot.join(parts))
