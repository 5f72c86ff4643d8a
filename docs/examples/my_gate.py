"""A gate that decides once the posterior is sure enough, and otherwise waits."""

import numpy as np
from scipy.special import betainc

import feedsim


class Confident(feedsim.Gate):
    class Settings(feedsim.Settings):
        confidence: float = feedsim.setting(0.9, "How sure a verdict must be", gt=0.5, lt=1)

    def judge(self, evidence):
        failures = np.maximum(evidence.trials - evidence.successes, 0)
        below_bar = betainc(1 + evidence.successes, 1 + failures, min(evidence.bar, 1))
        verdict = np.full(len(below_bar), feedsim.WAIT)
        verdict[below_bar > self.settings.confidence] = feedsim.DROP
        verdict[1 - below_bar > self.settings.confidence] = feedsim.PROMOTE
        return verdict
