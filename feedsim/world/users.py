"""The users: who they are, who signs up, and when they ask for a slate."""

from dataclasses import dataclass

import numpy as np

from feedsim.arrays import Batch, Bools, Floats, GrowingColumns, Ints, Keys
from feedsim.kernels.draws import arrivals
from feedsim.randomness import KeyedRng, uniforms
from feedsim.settings import Settings, setting

_DAY_GRID = np.linspace(0, 1, 289)
"""The times of day, five minutes apart, between which the daily rhythm is interpolated."""


class UserSettings(Settings):
    """The audience."""

    initial: int = setting(1_000, "Users at the start", ge=0, le=10**8)
    visits_per_day: float = setting(1.0, "Mean daily visits of a user", gt=0, le=1e7, live=True)
    signups_per_day: float = setting(
        0.0, "New users a day; each visits on signing up", ge=0, le=1e7, live=True
    )
    activity_spread: float = setting(
        0.0, "Standard deviation of the log of users' visit rates", ge=0, le=2.5
    )
    daily_rhythm: float = setting(0.0, "Traffic at the peak is 1 + this times the mean", ge=0, le=1)
    peak_hour: float = setting(20.0, "The busiest hour of the daily rhythm", ge=0, le=24)


@dataclass(frozen=True)
class Intake:
    """A rate of arrivals that a feed can raise or lower, with the same people under every policy.

    People come by at `ceiling` times the scenario's rate, and join at `factor` times that rate.
    Each has a fixed threshold, so a feed with a larger factor gets everyone whom a feed with a
    smaller one gets, and some more.
    """

    factor: float = 1.0
    ceiling: float = 1.0

    def draw(
        self, keyed_rng: KeyedRng, purpose: str, day: int, per_day: float
    ) -> tuple[Floats, Bools]:
        """Return when each person comes by, as a fraction of the day, and whether they join."""
        stream = keyed_rng.keys(purpose, np.arange(1), day)
        _, fractions, keys = arrivals(stream, np.array([per_day * self.ceiling]))
        return fractions, uniforms(keys)[:, 0] * self.ceiling < self.factor


@dataclass
class Visits(Batch):
    """Planned requests, each with a key for the world's random draws and one for the policy's.

    `id` and `policy_key` are filled in once the day is planned.
    """

    id: Ints
    user: Ints
    time_days: Floats
    world_key: Keys
    policy_key: Keys
    visit: Ints | None = None
    """The number of the visit that each request belongs to, if visits can end early."""


class Users(GrowingColumns):
    """The users' hidden traits, as columns indexed by user id.

    Everyone who might have signed up has a row, so an id means the same under any policy.
    """

    def __init__(self, settings: UserSettings, keyed_rng: KeyedRng) -> None:
        super().__init__()
        self.settings, self._keyed_rng = settings, keyed_rng
        self.intake = Intake()
        self.signup_day = self.column("signup_day", float)
        """When each signed up: -inf for starting users, and inf for those who never joined."""
        self.activity = self.column("activity", float)
        self.habit = self.column("habit", float, 1.0)
        """A factor on each user's visit rate, which is 0 for those who have left."""
        self.visits_today = self.column("visits_today", bool)
        """Whether each user begins a visit today. A visit from yesterday does not count."""
        self.asked_topics = self.column("asked_topics", bool)
        """Whether the policy asked for favourite topics at sign-up."""
        self.impressions = self.column("impressions", np.int64)
        """The items shown to each user so far. It is counted only if a mechanism `remembers`."""

    def add(self, signup_day: Floats) -> Ints:
        ids = np.arange(len(self), len(self) + len(signup_day))
        self.grow(len(self) + len(ids))
        spread = self.settings.activity_spread
        self.signup_day[ids] = signup_day
        draws = self._keyed_rng.normal("activity", ids)
        self.activity[ids] = np.exp(spread * draws - spread**2 / 2)
        return ids

    def sign_up(self, day: int) -> Ints:
        """Add the day's potential users and return their ids, whether or not they join."""
        if not self.settings.signups_per_day:
            return np.empty(0, np.int64)
        per_day = self.settings.signups_per_day
        fractions, joins = self.intake.draw(self._keyed_rng, "sign-ups", day, per_day)
        ids = self.add(np.where(joins, day + self._time_of_day(fractions), np.inf))
        self.habit[ids] = joins
        return ids

    def members(self) -> Ints:
        """Return the ids of the users who have signed up and have not left.

        In a long run these are few of the rows, so a day's work is done on them alone.
        """
        ids = np.flatnonzero(self.habit > 0)
        return ids[self.signup_day[ids] < np.inf]

    def visit_rates(self, members: Ints) -> Floats:
        """Return each of these members' expected visits a day."""
        return self.settings.visits_per_day * self.activity[members] * self.habit[members]

    def visits(self, day: int, members: Ints, rates: Floats, newcomers: Ints) -> Visits:
        """Return the first request of each visit that begins on this day, unsorted.

        `rates` has an entry for each of the `members`, among whom are the day's `newcomers`.
        """
        rows, fractions, keys = arrivals(self._keyed_rng.keys("visits", members, day), rates)
        users = members[rows]
        times = day + self._time_of_day(fractions)
        if len(newcomers):
            signed_up = times > self.signup_day[users]
            users = np.concatenate([users[signed_up], newcomers])
            times = np.concatenate([times[signed_up], self.signup_day[newcomers]])
            keys = np.concatenate([keys[signed_up], self._keyed_rng.keys("first visit", newcomers)])
        self.visits_today[:] = False
        self.visits_today[users] = True
        return Visits(users, users, times, keys, keys)

    def _time_of_day(self, fractions: Floats) -> Floats:
        """Return the times of day by which these fractions of a day's traffic have come."""
        if not self.settings.daily_rhythm:
            return fractions
        wave = np.sin(2 * np.pi * (_DAY_GRID - self.settings.peak_hour / 24))
        elapsed = _DAY_GRID + self.settings.daily_rhythm * (wave - wave[0]) / (2 * np.pi)
        return np.asarray(np.interp(fractions, elapsed, _DAY_GRID))
