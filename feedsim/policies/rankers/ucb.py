"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): optimism where the evidence is thin."""

import math

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.policies.ranker import Ranker
from feedsim.settings import Settings as BaseSettings, setting


class UpperConfidenceBound(Ranker):
    """Ranks by mean + c·√(2 ln N / n), untried items first."""

    class Settings(BaseSettings):
        c: float = setting(1.0, "Weight of the bonus", ge=0, le=1000, live=True, tune=(0.01, 2))
        untried_first: bool = setting(
            True, "With false, n includes the prior's trials, so new items do not flood a batch"
        )

    settings: Settings
    personal = False
    default_prior = "none"

    def score(self, requests: Requests, items: Items) -> Floats:
        reach = self.settings.c * math.sqrt(2 * math.log(max(items.total_trials, 1)))
        trials = items.trials if self.settings.untried_first else items.alpha + items.beta
        bonus = reach / np.sqrt(np.maximum(trials, 1e-300))
        return np.where(trials > 0, items.mean + bonus, np.inf)
