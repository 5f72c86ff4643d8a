"""Users who tire of a topic that fills their feed."""

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.round import Round


class FatigueSettings(Settings):
    """Too much of one topic makes it less appealing."""

    strength: float = setting(
        2.0,
        "Appeal is multiplied by exp(-strength × the topic's excess share)",
        ge=0,
        le=50,
        live=True,
    )
    half_life_impressions: float = setting(50.0, "Items after which one is half forgotten", gt=0)


class Fatigue(Mechanism):
    """Lowers a user's taste for a topic that has more than an even share of their recent feed."""

    settings: FatigueSettings
    built_on = "topics"

    @classmethod
    def describe(cls, settings: FatigueSettings) -> str | None:
        return "users tire of a topic" if settings.strength else None

    @classmethod
    def memory_needed(
        cls, settings: FatigueSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        return {"users.initial and topics.count": 8 * layout.topics * load.users}

    @classmethod
    def diverges(cls, settings: FatigueSettings) -> bool:
        return settings.strength > 0

    def setup(self) -> None:
        topics = self.layout.topics
        self._even_share = 1 / topics
        self.recent_share = self.column("recent_share", float, self._even_share, width=topics)

    def admit_users(self, ids: Ints) -> None:
        self.grow(len(self.users))

    def taste(self, users: Ints, affinity: Floats | None) -> Floats:
        excess = np.maximum(self.recent_share.take(users, axis=0) - self._even_share, 0)
        return np.asarray(affinity * np.exp(-self.settings.strength * excess))

    def after_round(self, round: Round) -> None:
        users = round.visits.user
        shown, share = round.topic_mix(self.items.topic, self.layout.topics)
        kept = np.exp2(-shown / self.settings.half_life_impressions)
        self.recent_share[users] = kept * self.recent_share.take(users, axis=0) + (1 - kept) * share
