"""The one ranker that is allowed to see the truth."""

from collections.abc import Callable

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.top_k import Ranking
from feedsim.policies.ranker import Ranker

Truth = Callable[[Requests, Ints, int, Floats | None], Ranking]
"""A function from requests, ids, a count and a tilt to the truly best items for each request."""


class Oracle(Ranker):
    """Knows every true CTR. Best for each request, but it ignores creators too."""

    personal = False
    default_prior = None
    learns = False
    takes_taste = False
    truth: Truth
    """The world's own ranking, which the engine hands over."""

    def rank(self, requests: Requests, items: Items, count: int) -> Ranking:
        return self.truth(requests, items.id, count, items.tilt)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        scores = np.zeros(listed.shape)
        for row, candidates in enumerate(listed):
            ids, values = self.truth(
                requests[row : row + 1], np.sort(candidates[candidates >= 0]), len(candidates), None
            )
            scores[row] = values[0, (candidates[:, None] == ids[0]).argmax(axis=1)]
        return scores
