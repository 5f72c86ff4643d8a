"""Whether users come back, which follows only from what they enjoyed."""

import math

import numpy as np
from scipy.special import expit, logit

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.kernels.tally import remember_enjoyment
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.round import Round

_BENEFIT_OF_THE_DOUBT = 5.0
"""Everyone starts as if they had seen this many items that just met their expectation."""


class RetentionSettings(Settings):
    """Users who enjoy too little visit less, and leave."""

    expected_enjoyment: float | None = setting(
        None, "Enjoyment per item that satisfies. Absent: the items' mean CTR", gt=0, le=3
    )
    churn: float = setting(
        0.01, "Chance that a just-satisfied user leaves after a day's use", gt=0, lt=1, live=True
    )
    first_day_churn: float = setting(
        0.4,
        "Churn on the day of sign-up; its excess over churn halves daily",
        gt=0,
        lt=1,
        live=True,
    )
    sensitivity: float = setting(
        1.5, "The odds of leaving are in proportion to satisfaction^-sensitivity", ge=0, le=20
    )
    habit: float = setting(0.3, "Visit rates are in proportion to satisfaction^habit", ge=0, le=1)
    first_items: float = setting(20.0, "Roughly how many first items weigh extra", gt=0, le=1e6)
    first_weight: float = setting(4.0, "Weight of a newcomer's very first item", ge=1, le=1000)
    half_life_impressions: float = setting(200.0, "Items after which one is half forgotten", gt=0)


class Retention(Mechanism):
    """Keeps each user's fading memory of enjoyment, and sets their habit from it each night."""

    settings: RetentionSettings

    @classmethod
    def describe(cls, settings: RetentionSettings) -> str:
        if cls.diverges(settings):
            return "users come less if they enjoy less"
        return "users leave at random"

    @classmethod
    def memory_needed(
        cls, settings: RetentionSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        return {"users.initial": 16 * load.users}

    @classmethod
    def diverges(cls, settings: RetentionSettings) -> bool:
        return bool(settings.sensitivity or settings.habit)

    def setup(self) -> None:
        self._expected = self.settings.expected_enjoyment or max(self.items.mean_ctr, 1e-9)
        half_life, depths = self.settings.half_life_impressions, range(self.layout.slots + 1)
        self._kept = np.array([2 ** (-depth / half_life) for depth in depths])
        self._enjoyed = self.column("_enjoyed", float)
        self._weight = self.column("_weight", float)

    def admit_users(self, ids: Ints) -> None:
        self.grow(len(self.users))
        # Starting users begin with a full memory of items that just satisfied them.
        veterans = ids[self.users.signup_day[ids] == -math.inf]
        self._weight[veterans] = self.settings.half_life_impressions / math.log(2)
        self._enjoyed[veterans] = self._weight[veterans] * self._expected

    def satisfaction(self, users: Ints) -> Floats:
        """Return each user's remembered enjoyment per slot ÷ the enjoyment that they expect."""
        enjoyed = self._enjoyed[users] / self._expected
        return (enjoyed + _BENEFIT_OF_THE_DOUBT) / (self._weight[users] + _BENEFIT_OF_THE_DOUBT)

    def after_round(self, round: Round) -> None:
        """Add each slate to its user's memory. A click, a finish and a like count 1 each."""
        settings, reactions = self.settings, round.reactions
        remember_enjoyment(
            round.visits.user,
            (reactions.click, *reactions.after_click()[:2]),
            self.users.impressions,
            self.users.signup_day,
            (settings.first_items, settings.first_weight),
            np.full(len(round.shown), self.layout.slots) if round.depth is None else round.depth,
            self._kept,
            self._enjoyed,
            self._weight,
        )

    def end_day(self, day: int) -> None:
        """Let each user who came today leave, or else adjust how often they visit."""
        settings, users = self.settings, self.users
        ids = np.flatnonzero(users.visits_today)
        ids = ids[users.habit[ids] > 0]
        satisfaction = self.satisfaction(ids)
        newness = np.exp2(np.floor(users.signup_day[ids]) - day)
        usual = settings.churn + (settings.first_day_churn - settings.churn) * newness
        churn = expit(logit(usual) - settings.sensitivity * np.log(satisfaction))
        stays = self.keyed_rng.uniform("churn", ids, day) >= churn
        users.habit[ids] = stays * np.clip(satisfaction**settings.habit, 0.25, 2)
