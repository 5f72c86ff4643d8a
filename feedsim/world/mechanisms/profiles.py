"""Users' profiles, which the platform knows from sign-up and which hint at their tastes."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.randomness import correlated
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism


class ProfileSettings(Settings):
    """Region, device and age band, known from sign-up."""

    regions: int = setting(4, "Number of regions", ge=1, le=100)
    devices: int = setting(2, "Number of kinds of device", ge=1, le=20)
    age_bands: int = setting(4, "Number of age bands", ge=1, le=20)
    taste_share: float = setting(
        0.2, "Share of the variance in log taste that the profile explains", ge=0, le=1
    )

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.regions, self.devices, self.age_bands


class Profiles(Mechanism):
    """Draws each user's profile, from which `Topics` takes part of their tastes."""

    settings: ProfileSettings
    built_on = "topics"
    reacts = False

    @classmethod
    def describe(cls, settings: ProfileSettings) -> str | None:
        return "a user's profile hints at their tastes" if settings.taste_share else None

    def admit_users(self, ids: Ints) -> None:
        for trait, size in enumerate(self.settings.sizes):
            values = self.keyed_rng.integers(f"profile {trait}", ids, size)
            self.audience.profile[ids, trait] = values

    def blend(self, ids: Ints, liking: Floats) -> Floats:
        """Mix users' standard normal likings, shaped (users, topics), with their profiles'."""
        shared, topics = np.zeros_like(liking), liking.shape[1]
        for trait, size in enumerate(self.settings.sizes):
            effects = self.keyed_rng.normals(f"profile taste {trait}", np.arange(size), topics)
            shared += effects[self.audience.profile[ids, trait]] / math.sqrt(3)
        return correlated(shared, liking, math.sqrt(self.settings.taste_share))
