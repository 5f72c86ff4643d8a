"""Topics, and personal tastes for them."""

from typing import Self

import numpy as np
from pydantic import model_validator

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.measures import MetricSpec, Ratio
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.profiles import Profiles

MOST_TOPICS = 200
_MOST_NICHES = 1_000
_NICHE_SPREAD = 0.6


class TopicSettings(Settings):
    """Each item has one topic, and each user a taste for every topic."""

    count: int = setting(8, "Number of topics", ge=2, le=MOST_TOPICS)
    taste_spread: float = setting(
        0.8, "Standard deviation of the log of tastes; 0 makes users alike", ge=0, le=3
    )
    niches: int = setting(
        1, "Niches in each topic, each with fans of its own", ge=1, le=_MOST_NICHES // 2
    )
    niche_spread: float = setting(
        _NICHE_SPREAD,
        "Standard deviation of the log of a user's tastes for the niches of one topic",
        ge=0,
        le=3,
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.count * self.niches > _MOST_NICHES:
            raise ValueError(f"count × niches must be at most {_MOST_NICHES:,}. Lower one.")
        if self.niches == 1 and self.niche_spread != _NICHE_SPREAD:
            raise ValueError("niche_spread needs niches to tell apart. Set niches to 2 or more.")
        return self


class Topics(Mechanism):
    """Gives items their topics and niches, and users their tastes, which are indexed by user id."""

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

    @classmethod
    def describe(cls, settings: TopicSettings) -> str | None:
        return "users have tastes" if settings.taste_spread or settings.niches > 1 else None

    @classmethod
    def memory_needed(
        cls, settings: TopicSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        tastes = settings.count + (layout.niches if settings.niches > 1 else 0)
        return {"users.initial and topics.count": 8 * tastes * load.users}

    def setup(self) -> None:
        self._profiles: Profiles | None = self.mechanisms.get("profiles")
        self.tastes = self.column("tastes", float, width=self.settings.count)
        """The factor on appeal, shaped (users, topics). Its mean over new users is 1."""
        self._is_divided = self.settings.niches > 1
        self._niche_tastes = self.column(
            "_niche_tastes", float, width=self.layout.niches if self._is_divided else 0
        )

    def admit_items(self, ids: Ints) -> None:
        items, niches = self.items, self.settings.niches
        if items.given is None or items.given.topic is None:
            items.topic[ids] = self.keyed_rng.integers("topic", ids, self.settings.count)
        items.niche[ids] = items.topic[ids] * niches + self.keyed_rng.integers("niche", ids, niches)

    def admit_users(self, ids: Ints) -> None:
        self.grow(len(self.users))
        liking = self.keyed_rng.normals("taste", ids, self.settings.count)
        if self._profiles is not None:
            liking = self._profiles.blend(ids, liking)
        self.tastes[ids] = _with_mean_one(liking, self.settings.taste_spread)
        if self._is_divided:
            liking = self.keyed_rng.normals("niche taste", ids, self.layout.niches)
            self._niche_tastes[ids] = _with_mean_one(liking, self.settings.niche_spread)

    def taste(self, users: Ints, affinity: Floats | None) -> Floats:
        return self.tastes.take(users, axis=0)

    def by_niche(self, users: Ints, affinity: Floats) -> Floats:
        """Refine the users' affinities for topics into affinities for niches."""
        if not self._is_divided:
            return affinity
        by_topic = affinity.repeat(self.settings.niches, axis=1)
        return np.asarray(by_topic * self._niche_tastes.take(users, axis=0))


def _with_mean_one(normals: Floats, spread: float) -> Floats:
    return np.asarray(np.exp(spread * normals - spread**2 / 2))
