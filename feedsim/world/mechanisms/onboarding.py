"""Asking new users for their favourite topics."""

import numpy as np

from feedsim.arrays import Ints
from feedsim.feed.layout import Layout, needs_newcomers
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism


class OnboardingSettings(Settings):
    """What happens when a policy asks for favourite topics at sign-up."""

    picks: int = setting(2, "Topics that a user picks", ge=1, le=200)
    noise: float = setting(0.8, "Noise on the log tastes by which users pick", ge=0, le=100)
    dropout: float = setting(0.05, "Share of those asked who give up signing up", ge=0, le=1)


class Onboarding(Mechanism):
    """Gives the platform the topics that newcomers pick if asked, and makes some give up."""

    settings: OnboardingSettings
    built_on = "topics"
    remembers = False

    @classmethod
    def describe(cls, settings: OnboardingSettings) -> str:
        return "new users can be asked for their favourite topics"

    @classmethod
    def objection(cls, settings: OnboardingSettings, layout: Layout) -> str | None:
        if settings.picks >= layout.topics:
            return f"picks = {settings.picks} must be below topics.count = {layout.topics}."
        return needs_newcomers(layout)

    @classmethod
    def diverges(cls, settings: OnboardingSettings) -> bool:
        return settings.dropout > 0

    def admit_users(self, ids: Ints) -> None:
        if not len(asked := ids[self.users.asked_topics[ids]]):
            return
        real = self.cast.tastes(asked) if self.cast else None
        taste = self.mechanisms["topics"].tastes[asked] if real is None else real
        noise = self.keyed_rng.normals("picks", asked, taste.shape[1])
        noisy_taste = np.log(taste) + self.settings.noise * noise
        ranks = (-noisy_taste).argsort(kind="stable").argsort()
        self.audience.picked[asked] = ranks < self.settings.picks
        gives_up = self.keyed_rng.uniform("dropout", asked) < self.settings.dropout
        self.users.habit[asked[gives_up]] = 0
