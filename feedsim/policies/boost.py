"""A plain score boost for new items."""

import numpy as np

from feedsim.arrays import Bools
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.top_k import Ranking, top_listed
from feedsim.policies.ranker import Ranker, weighted
from feedsim.settings import Settings, setting


class BoostSettings(Settings):
    """Multiplies the scores of young items."""

    factor: float = setting(
        2.0, "What the score is multiplied by", ge=1, le=1e6, live=True, tune=(1.1, 10)
    )
    age_days: float = setting(
        2.0, "Items younger than this are boosted", gt=0, le=1e6, tune=(0.25, 10)
    )

    def covers(self, items: Items) -> Bools:
        return items.age_days < self.age_days


def rank_boosted(
    ranker: Ranker, boost: BoostSettings, requests: Requests, items: Items, count: int
) -> Ranking:
    """Rank young and old items apart and merge them, which keeps every ranker's fast path."""
    young, old = items.keep(
        boost, lambda: (items[boost.covers(items)], items[~boost.covers(items)])
    )
    if not len(young) or not len(old):
        return ranker.rank(requests, items, count)
    young_ids, young_scores = ranker.rank(requests, young, count)
    old_ids, old_scores = ranker.rank(requests.for_stage(100), old, count)
    scores = np.hstack([weighted(young_scores, boost.factor), old_scores])
    return top_listed(np.hstack([young_ids, old_ids]), scores, requests.for_stage(101).key, count)
