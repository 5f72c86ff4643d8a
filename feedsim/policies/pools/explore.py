"""The explore pool: a share of slots for items that have hardly been seen."""

from typing import Literal

import numpy as np

from feedsim.arrays import Ints
from feedsim.feed.items import Items
from feedsim.policies.pools.pool import BudgetSettings, Pool, Queue
from feedsim.settings import setting


class ExplorePool(Pool):
    """Gives its slots to items under an impression threshold."""

    class Settings(BudgetSettings):
        graduate_at: int = setting(
            1_000,
            "An item leaves the pool at this many impressions",
            ge=1,
            le=10**9,
            live=True,
            tune=(5, 2000),
        )
        order: Literal["auto", "even", "best_first"] = setting(
            "auto",
            "even: the least seen first. best_first: the best predicted first, each to the end. "
            "auto: best_first if the prior tells items apart",
            tune=["even", "best_first"],
        )

    settings: Settings

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        settings, wanted = self.settings, self.settings.order
        # An item stays while its budget could still move. Among equals, the newest comes first.
        rows = np.flatnonzero(served < settings.largest_budget(settings.graduate_at))[::-1]
        alike = np.ndim(items.prior()[0]) == 0
        even = wanted == "even" or (wanted == "auto" and alike)
        if not (even and alike):
            waiting = np.zeros(len(rows), bool) if even else dealt[rows] == 0
            rows = rows[np.lexsort((-items.predicted[rows], waiting))]
        return Queue(items.id[rows], settings.budgets(settings.graduate_at, items, rows), even)
