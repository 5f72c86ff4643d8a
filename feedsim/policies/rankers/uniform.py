"""Uniformly random slates: all exploration, and no use made of it."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.draws import uniforms_at
from feedsim.policies.ranker import Ranker


class Uniform(Ranker):
    """Shows items uniformly at random."""

    personal = False
    default_prior = None
    learns = False
    takes_taste = False
    scores_are_rates = False

    def score(self, requests: Requests, items: Items) -> Floats:
        if items.tilt is None:
            return np.zeros(len(items))  # Ties break at random.
        return uniforms_at(requests.key, 0, np.array(items.id)[None])
