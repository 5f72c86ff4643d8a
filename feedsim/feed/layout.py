"""The feed's own settings, and the facts about a world that a policy may be built on."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from feedsim.arrays import Floats, read_only
from feedsim.kernels.counts import left_at_each
from feedsim.settings import Settings, setting

MINUTES_PER_DAY = 1440
LONGEST_WINDOW = 10_000
"""The most items that a user can be remembered to have seen."""
REQUESTS_AT_ONCE = 4096
"""The most requests served at once, which keeps memory flat however large a batch is."""
SCREENED_AT_ONCE = 8_000_000
"""The most pairs of a request and an item that an `eligibility` is asked about at once."""
_LEAST_SPREAD = 1e-4
"""The spread of ageing rates under which all items are taken to age alike."""


class FeedSettings(Settings):
    """The slate, and how soon the platform learns."""

    slots: int = setting(10, "Items in a slate", ge=1, le=100)
    position_bias: float = setting(0.0, "Position k is looked at with chance k^-bias", ge=0, le=3)
    no_repeat_items: int = setting(
        0,
        "A user is not shown any of the last this many items they saw. With a matrix, absent: "
        "enough to bar every repeat",
        ge=0,
        le=LONGEST_WINDOW,
    )
    refresh_minutes: float | None = setting(
        None, "Time between refreshes. Absent: after every request", ge=0.01, le=1e7
    )
    refresh_requests: int | None = setting(None, "Requests between refreshes", ge=1, le=10**10)
    click_delay_minutes: float = setting(
        0.0, "Clicks arrive up to this late, so an impression counts only then", ge=0, le=1e7
    )
    early_days: float | None = setting(
        None,
        "Priors are fitted to items' counts up to this age. Absent: 2 if items age, else no limit",
        gt=0,
        le=1e6,
    )

    @model_validator(mode="after")
    def _one_interval(self) -> Self:
        if self.refresh_minutes is not None and self.refresh_requests is not None:
            raise ValueError("has both refresh_minutes and refresh_requests. Keep one.")
        return self

    def attention(self) -> Floats:
        """Return the chance that each position is looked at, shaped (slots,)."""
        return read_only(np.arange(1.0, self.slots + 1) ** -self.position_bias)


class Ageing(NamedTuple):
    """The curve by which the average item loses appeal: (1 + scale × age)^-shape.

    It follows if each item's appeal goes as exp(-rate × age), with a rate from Gamma(shape, scale).
    A shape of 0 stands for items that all have the rate `scale`. Ages are in days.
    """

    scale: float
    shape: float

    @classmethod
    def halving_in(cls, days: float, spread: float) -> Self:
        """Return the curve that halves in `days`. `spread` is the rates' deviation ÷ their mean."""
        if spread < _LEAST_SPREAD:
            return cls(math.log(2) / days, 0.0)
        return cls(math.expm1(math.log(2) * spread**2) / days, spread**-2)

    def left(self, age_days: Floats) -> Floats:
        """Return the share of its first appeal that the average item has at each age."""
        return left_at_each(age_days, self.scale, self.shape)


@dataclass(frozen=True)
class Layout:
    """The facts about a world that a policy may know before the run begins."""

    slots: int
    attention: Floats
    """The chance that each position is looked at."""
    topics: int
    """The number of topics, which is 1 in a world without them."""
    niches: int
    """The number of niches in all topics together. An undivided topic is one niche."""
    content_features: int
    ageing: Ageing | None
    """How the average item loses appeal, or None where items do not age."""
    early_days: float
    """The age up to which an item's counts tell what a new item is like."""
    profile_sizes: tuple[int, int, int]
    """The numbers of regions, devices and age bands."""
    mechanisms: frozenset[str]
    """The optional tables that the scenario has, such as "signals" and "search"."""


def needs_newcomers(layout: Layout) -> str | None:
    """Return the objection to anything that acts only on new users, if none ever sign up."""
    if "signups" in layout.mechanisms:
        return None
    return "there are no newcomers. Set users.signups_per_day above 0."


class PeakLoad(NamedTuple):
    """The largest sizes that a run is expected to reach, from which its memory is estimated."""

    users: float
    items: float
    creators: float
    feedback: float
    """The requests that are learned from at one refresh."""
    batch: float
    """The requests that are served at once."""
