"""The candidate stage, and its record of what it retrieved."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Floats, GrowingColumns, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.tally import count_shown
from feedsim.policies.ranker import SCORES_AT_ONCE, Ranker


class Retrieval(GrowingColumns):
    """Counts retrievals, to tell an item that was never a candidate from one that lost."""

    def __init__(self, ranker: Ranker) -> None:
        super().__init__()
        self.ranker = ranker
        self.retrieved = self.column("retrieved", np.int64)
        self.first_day = self.column("first_day", float, math.inf)

    def retrieve(self, requests: Requests, items: Items, count: int) -> Ints:
        listed, _ = self.ranker.rank(requests.for_stage(200), items, count)
        self.grow(int(items.id[-1]) + 1)
        rows, places = np.nonzero((listed >= 0) & (self.retrieved[listed] == 0))
        np.minimum.at(self.first_day, listed[rows, places], requests.time_days[rows])
        count_shown(listed, self.retrieved)
        return listed


def score_only_candidates(ranker: Ranker, requests: Requests, items: Items, listed: Ints) -> Floats:
    """Score each request's candidates, handing the ranker no item that none of them lists."""
    scores, places = np.zeros(listed.shape), items.id.searchsorted(listed)
    step = max(SCORES_AT_ONCE // len(items), math.isqrt(SCORES_AT_ONCE // listed.shape[1]))
    for start in range(0, len(requests), step):
        rows, is_listed = slice(start, start + step), np.zeros(len(items), bool)
        is_listed[places[rows][listed[rows] != EMPTY]] = True
        if is_listed.any():
            scores[rows] = ranker.score_listed(
                requests[rows], items.narrowed(is_listed), listed[rows]
            )
    return scores
