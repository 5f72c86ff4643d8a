"""The most-clicked list, where the rich get richer fastest."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.counts import clicks_today
from feedsim.policies.ranker import Ranker


class Popular(Ranker):
    """Ranks by total clicks: with corrected counts, those that its impressions would get today."""

    personal = False
    scores_are_fixed = True
    default_prior = None

    def score(self, requests: Requests, items: Items) -> Floats:
        return np.asarray(clicks_today(items.clicks, items.looks, items.trials))
