"""The simplest optimism: an item's posterior mean, plus some of its standard deviations."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.policies.ranker import Ranker
from feedsim.settings import Settings as BaseSettings, setting


class BayesUcb(Ranker):
    """Ranks by the posterior mean CTR plus z of its standard deviations."""

    class Settings(BaseSettings):
        z: float = setting(1.0, "Standard deviations", ge=0, le=1000, live=True, tune=(0.25, 4))

    settings: Settings
    personal = False
    needs_prior = True
    scores_are_fixed = True

    def score(self, requests: Requests, items: Items) -> Floats:
        variance = items.mean * (1 - items.mean) / (items.alpha + items.beta + 1)
        return np.asarray(items.mean + self.settings.z * np.sqrt(variance))
