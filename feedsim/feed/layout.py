"""The feed's own settings, and the shapes that a policy may size its arrays by."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from feedsim.arrays import Floats, read_only
from feedsim.feed.ageing import Ageing
from feedsim.settings import Settings, setting

MINUTES_PER_DAY = 1440
LONGEST_WINDOW = 10_000
"""The most items that a user can be remembered to have seen."""
BLOCK = 4096
"""Most requests served at once, which keeps memory flat however large a batch is."""
SCREENED_AT_ONCE = 8_000_000
"""The same for pairs of a request and an item, where a policy has an `eligibility`."""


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
        return read_only(np.arange(1.0, self.slots + 1) ** -self.position_bias)


@dataclass(frozen=True)
class Layout:
    slots: int
    attention: Floats
    """The chance that each position is looked at."""
    topics: int
    """1 in a world without topics."""
    niches: int
    """The number in all topics together. A topic that is not divided is one niche."""
    content_features: int
    ageing: Ageing | None
    """None where items do not age."""
    early_days: float
    """The age up to which an item's counts tell what a new item is like."""
    profile_sizes: tuple[int, int, int]
    """The numbers of regions, devices and age bands."""
    mechanisms: frozenset[str]
    """The optional tables that the scenario has, such as "signals" and "search"."""
