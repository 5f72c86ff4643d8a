"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): optimism where the evidence is thin."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.counts import confidence_reach, upper_bound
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
    scores_are_fixed = True
    default_prior = "none"

    def score(self, requests: Requests, items: Items) -> Floats:
        reach = confidence_reach(self.settings.c, items.total_trials)
        trials = items.trials if self.settings.untried_first else items.alpha + items.beta
        return np.asarray(upper_bound(items.mean, trials, reach))
