"""Showing each user more of the topics that they clicked: the loop behind a filter bubble."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Requests
from feedsim.kernels.top_k import Ranking
from feedsim.policies.part import needs
from feedsim.policies.ranker import Ranker, rank_by_topic
from feedsim.settings import Settings as BaseSettings, setting


class PersonalGreedy(Ranker):
    """Ranks by the posterior mean CTR times the user's affinity for the topic."""

    class Settings(BaseSettings):
        strength: float = setting(
            2.0,
            "Clicks' worth of belief that a user is average",
            gt=0,
            le=1e6,
            live=True,
            tune=(0.2, 50),
        )
        epsilon: float = setting(
            0.0, "Chance that a slot is random", ge=0, le=1, live=True, tune=(0.005, 0.5)
        )

    settings: Settings
    scores_are_fixed = True

    @classmethod
    def objection(cls, settings: Settings, layout: Layout) -> str | None:
        return needs(layout, "topics", "personal_greedy")

    @property
    def random_slot_share(self) -> float:
        return self.settings.epsilon

    def score(self, requests: Requests, items: Items) -> Floats:
        affinity = requests.context.affinity(self.settings.strength)
        return np.asarray(items.mean * affinity[:, items.topic])

    def rank(self, requests: Requests, items: Items, count: int) -> Ranking:
        affinity = requests.context.affinity(self.settings.strength)
        return rank_by_topic(requests, items, items.mean, affinity, count)
