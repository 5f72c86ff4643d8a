"""Newcomers who behave unlike regulars."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout, needs_newcomers
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.users import Users


class NoveltySettings(Settings):
    """How newcomers differ from regulars, until the novelty fades."""

    half_life_impressions: float = setting(100.0, "Novelty halves over this many items", gt=0)
    session_factor: float = setting(
        0.5, "Factor on a brand-new user's requests after the first of a visit", ge=0, le=10
    )
    like_factor: float = setting(3.0, "Factor on a brand-new user's odds of liking", gt=0, le=100)


class Novelty(Mechanism):
    """Provides the factors by which `Sessions` and `Signals` make newcomers differ."""

    settings: NoveltySettings

    @classmethod
    def describe(cls, settings: NoveltySettings) -> str:
        return "newcomers behave unlike regulars"

    @classmethod
    def objection(cls, settings: NoveltySettings, layout: Layout) -> str | None:
        return needs_newcomers(layout)

    @classmethod
    def diverges(cls, settings: NoveltySettings) -> bool:
        return False

    def session_factor(self, users: Ints) -> Floats:
        newness = novelty(self.users, users, self.settings.half_life_impressions)
        return 1 + (self.settings.session_factor - 1) * newness

    def like_factor(self, users: Ints) -> Floats:
        newness = novelty(self.users, users, self.settings.half_life_impressions)
        return np.asarray(self.settings.like_factor**newness)


def novelty(users: Users, ids: Ints, half_life_impressions: float) -> Floats:
    """Return users' novelty: 1 at sign-up, fading with impressions, and 0 for starting users."""
    fading = np.exp2(-users.impressions[ids] / half_life_impressions)
    return np.where(users.signup_day[ids] > -math.inf, fading, 0.0)
