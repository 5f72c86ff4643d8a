"""Arrivals that follow the feed: users bring users, and an audience draws creators."""

from collections import deque
from typing import NamedTuple

import numpy as np

from feedsim.measures import MetricPeriod, MetricSettings, MetricSpec, Ratio, Tally, mean
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.creators import Creators
from feedsim.world.round import Round
from feedsim.world.users import Intake


class GrowthSettings(Settings):
    """Sign-ups and new creators follow the feed's health."""

    follows_feed: bool = setting(
        True, "If false, sign-ups and new creators keep their rates of day 0", live=True
    )
    word_of_mouth: float = setting(
        0.5, "Share of users.signups_per_day that present users bring in", ge=0, le=1, live=True
    )
    sensitivity: float = setting(
        1.0, "A user's referrals are in proportion to enjoyment^sensitivity", ge=0, le=10, live=True
    )
    usual_enjoyment: float | None = setting(
        None,
        "Enjoyment per slot at which word of mouth is steady. Absent: the level at the end of the "
        "warm-up, or without a warm-up the level that users expect",
        gt=0,
        le=3,
    )
    audience_pull: float = setting(
        1.0, "Share of creators.joining_per_day who come for the audience", ge=0, le=1, live=True
    )
    market_share: float = setting(
        0.3, "Share of its market that the feed has on day 0", ge=0.01, le=0.99
    )
    memory_days: float = setting(
        7.0, "Arrivals follow the mean audience and enjoyment of about this many days", ge=1, le=1e4
    )
    ceiling: float | None = setting(
        None,
        "Most by which sign-ups and new creators can multiply. A low ceiling saves time and "
        "memory. Absent: 1 ÷ market_share, and at least 2",
        ge=1,
        le=100,
    )

    @property
    def largest_factor(self) -> float:
        """The most by which the rates of sign-ups and of new creators can be multiplied."""
        return self.ceiling or max(1 / self.market_share, 2)


class _Reputation(NamedTuple):
    """The feed's recent daily means of users, enjoyment and slots reached."""

    users: float
    enjoyment: float
    slots: float

    @property
    def enjoyment_per_slot(self) -> float:
        return self.enjoyment / self.slots if self.slots else 0.0


def _final_users(period: MetricPeriod) -> float | None:
    growth: Growth = period.mechanisms["growth"]
    return mean(np.array(growth.last_week))


class Growth(Mechanism):
    """Sets the day's intake of users and creators, by comparing the feed with its day 0."""

    settings: GrowthSettings
    remembers = False
    tallies = "enjoyment", "usual enjoyment"
    # fmt: off
    metrics = (
        MetricSpec("enjoyment", "Enjoyment", "index", "higher",
               "Clicks, finishes and likes per slot reached ÷ their usual level, which is "
               "`growth.usual_enjoyment` or its default",
               Ratio("enjoyment", "usual enjoyment"), "growth"),
        MetricSpec("final_daily_users", "Final daily users", "count", "higher",
               "Users with a visit, as a daily mean over the last 7 days: where the feed ends up",
               _final_users, "growth"),
    )
    # fmt: on

    @classmethod
    def describe(cls, settings: GrowthSettings) -> str | None:
        return "arrivals follow the feed's health" if settings.follows_feed else None

    @classmethod
    def diverges(cls, settings: GrowthSettings) -> bool:
        return settings.follows_feed

    def setup(self) -> None:
        self._creators: Creators | None = self.mechanisms.get("creators")
        self._first_day = self.day
        self.last_week: deque[int] = deque(maxlen=7)
        """The number of users who came on each of the last seven days."""

    def begin_day(self, day: int) -> None:
        self._enjoyment = self._slots = 0
        if day == self._first_day:
            self._recent = self._expected_reputation()
        members = len(self.users.members())
        if day <= 0:
            self._on_day_0, self._market = self._recent, members / self.settings.market_share
        if day < 0:
            return
        if day == 0:
            self._factors_on_day_0 = self._factors(members)
        follows = self.settings.follows_feed
        users, creators = self._factors(members) if follows else self._factors_on_day_0
        self.users.intake = Intake(users, self.settings.largest_factor)
        if self._creators is not None:
            self._creators.intake = Intake(creators, self.settings.largest_factor)

    def _expected_reputation(self) -> _Reputation:
        """Return the levels that the starting users expect, for want of a warm-up."""
        expected = self.items.mean_ctr * float(self.layout.attention.mean())
        if (signals := self.mechanisms.get("signals")) is not None:
            expected *= 1 + signals.settings.finish_rate + signals.settings.like_rate
        if (retention := self.mechanisms.get("retention")) is not None:
            expected = retention.settings.expected_enjoyment or expected
        rates = self.users.visit_rates(self.users.members())
        slots = float(rates.sum()) * self.layout.slots
        users = float(-np.expm1(-rates).sum()) + self.users.settings.signups_per_day
        return _Reputation(users, expected * slots, slots)

    @property
    def _usual_enjoyment(self) -> float:
        return self.settings.usual_enjoyment or self._on_day_0.enjoyment_per_slot

    def _factors(self, members: int) -> tuple[float, float]:
        """Return what multiplies today's rates of sign-ups and of new creators."""
        settings, now, then = self.settings, self._recent, self._on_day_0
        audience = _ratio(now.users, then.users)
        enjoyment = _ratio(now.enjoyment_per_slot, self._usual_enjoyment)
        referrals = audience * enjoyment**settings.sensitivity
        room = _ratio(max(self._market - members, 0), self._market * (1 - settings.market_share))
        return (
            (1 + settings.word_of_mouth * (referrals - 1)) * room,
            1 + settings.audience_pull * (audience - 1),
        )

    def after_round(self, round: Round) -> None:
        reactions = round.reactions
        self._enjoyment += sum(
            map(np.count_nonzero, (reactions.click, *reactions.after_click()[:2]))
        )
        self._slots += round.shown.size if round.depth is None else int(round.depth.sum())

    def end_day(self, day: int) -> None:
        weight = 1 / self.settings.memory_days
        if day < 0:  # A warm-up's first day replaces the expectation, so that none of it is left.
            weight = max(weight, 1 / (day - self._first_day + 1))
        users = int(np.count_nonzero(self.users.visits_today))
        if day >= 0:
            self.last_week.append(users)
        today = users, self._enjoyment, self._slots
        self._recent = _Reputation(
            *(old + weight * (new - old) for old, new in zip(self._recent, today, strict=True))
        )

    def tally(self, day: int, settings: MetricSettings) -> Tally:
        return {
            "enjoyment": self._enjoyment,
            "usual enjoyment": self._slots * self._usual_enjoyment,
        }


def _ratio(now: float, then: float) -> float:
    """Return now ÷ then, or 1 if day 0 gave nothing to compare with."""
    return now / then if then else 1.0
