"""Topics, and personal tastes for them."""

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.measures import MetricSpec, Ratio
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.profiles import Profiles

MOST_TOPICS = 200


class TopicSettings(Settings):
    """Each item has one topic, and each user a taste for every topic."""

    count: int = setting(8, "Topics", ge=2, le=MOST_TOPICS)
    taste_spread: float = setting(
        0.8, "Standard deviation of the log of tastes; 0 makes users alike", ge=0, le=3
    )


class Topics(Mechanism):
    settings: TopicSettings
    reacts = False
    metrics = (
        MetricSpec(
            "topic_entropy",
            "Topic entropy",
            "bits",
            None,
            "Variety of the topics that a user was shown in a day, as a mean over users",
            Ratio("entropy", "users"),
            "topics",
        ),
    )

    def setup(self) -> None:
        self._profiles: Profiles | None = self.mechanisms.get("profiles")
        self.tastes = self.column("tastes", float, width=self.settings.count)
        """Multiplies an item's appeal. Its mean over new users is 1."""

    def admit_items(self, ids: Ints) -> None:
        if self.items.given is None or self.items.given.topic is None:
            self.items.topic[ids] = self.keyed_rng.integers("topic", ids, self.settings.count)

    def admit_users(self, ids: Ints) -> None:
        self.grow(len(self.users))
        spread = self.settings.taste_spread
        liking = self.keyed_rng.normals("taste", ids, self.settings.count)
        if self._profiles is not None:
            liking = self._profiles.blend(ids, liking)
        self.tastes[ids] = np.exp(spread * liking - spread**2 / 2)

    def taste(self, users: Ints, affinity: Floats | None) -> Floats:
        return self.tastes.take(users, axis=0)
