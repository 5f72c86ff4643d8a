"""One item's or one user's story under each policy."""

from dataclasses import dataclass
from typing import Any, Literal

Subject = Literal["item", "user"]


@dataclass(frozen=True, order=True)
class Event:
    time_days: float
    text: str


@dataclass(frozen=True)
class Story:
    start_day: int
    """The baseline served until this day."""
    impressions: int
    clicks: int
    events: list[Event]
    daily: list[dict[str, Any]]
    """A row for each day on which the item was live, or on which the user came."""


@dataclass(frozen=True)
class Trace:
    subject: Subject
    id: int
    seed: int
    baseline: str
    about: str
    """The hidden truth about the item or user, in words."""
    policies: dict[str, Story]
