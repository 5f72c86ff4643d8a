"""Newcomers who behave unlike regulars."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism, needs_newcomers
from feedsim.world.users import Users


class NoveltySettings(Settings):
    """How newcomers differ from regulars, until the novelty fades."""

    half_life_impressions: float = setting(100.0, "Novelty halves over this many items", gt=0)
    session_factor: float = setting(
        0.5, "A brand-new user's requests after a visit's first, against a regular's", ge=0, le=10
    )
    like_factor: float = setting(
        3.0, "A brand-new user's odds of liking, against a regular's", gt=0, le=100
    )


class Novelty(Mechanism):
    """It acts through sessions and signals, which ask it for their factors."""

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
        return 1 + (self.settings.session_factor - 1) * self._novelty(users)

    def like_factor(self, users: Ints) -> Floats:
        return np.asarray(self.settings.like_factor ** self._novelty(users))

    def _novelty(self, users: Ints) -> Floats:
        return novelty(self.users, users, self.settings.half_life_impressions)


def novelty(users: Users, ids: Ints, half_life_impressions: float) -> Floats:
    """1 for a brand-new user, fading to 0."""
    fading = np.exp2(-users.impressions[ids] / half_life_impressions)
    return np.where(users.signup_day[ids] > -math.inf, fading, 0.0)
