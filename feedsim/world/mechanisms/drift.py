"""Tastes that follow the feed."""

import numpy as np

from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.topics import Topics
from feedsim.world.round import Round


class DriftSettings(Settings):
    """Tastes move towards what is shown."""

    half_life_impressions: float = setting(
        2000.0, "Tastes move half way to the feed's mix in this many items", gt=0, live=True
    )


class Drift(Mechanism):
    """Moves each user's tastes towards the mix of topics in their slates, keeping the total."""

    settings: DriftSettings
    built_on = "topics"

    @classmethod
    def describe(cls, settings: DriftSettings) -> str:
        return "tastes follow the feed"

    def setup(self) -> None:
        self._topics: Topics = self.mechanisms["topics"]

    def after_round(self, round: Round) -> None:
        users = round.visits.user
        shown, share = round.topic_mix(self.items.topic, self.layout.topics)
        taste = self._topics.tastes.take(users, axis=0)
        kept = np.exp2(-shown / self.settings.half_life_impressions)
        pull = (1 - kept) * share * np.einsum("ij->i", taste)[:, None]
        self._topics.tastes[users] = kept * taste + pull
