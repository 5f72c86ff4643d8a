"""What a ranker leaves in a log, measured by the same code in the real one and in simulations.

An item is new for a day, counted from its first showing if no catalogue dates it. Ages and first
days' impressions are geometric means. Effective items are 1 ÷ the sum of squared shares of a day.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedsim.api.simulation import Floats, Ints


class Statistic(NamedTuple):
    label: str
    unit: str
    slack: float
    """A ratio too near 1 to hold against a baseline, in a world that is itself an estimate."""
    offset: float
    """Added before ratios are taken, so that next to nothing is much the same as nothing."""
    widest: float = 3.0
    """No luck excuses a larger ratio, or an erratic ranker would match any log."""


STATISTICS = {
    # Every gain is a ratio to the baseline's CTR, so that must be near.
    "ctr": Statistic("CTR", "share", 1.1, 1e-5, widest=1.25),
    "new_share": Statistic("Impressions on new items", "share", 1.25, 0.02),
    "age_days": Statistic("Typical age when shown", "days", 1.25, 0),
    # The first day's impressions and the items shown follow how often the ranker learns, which a
    # log does not tell. So they have more slack.
    "first_day_impressions": Statistic("First day's impressions", "count", 1.5, 1),
    "effective_items": Statistic("Effective items a day", "count", 1.25, 1),
    "items_shown": Statistic("Items shown a day", "count", 2, 1),
}


@dataclass(frozen=True)
class Window:
    """The stretch that is measured, and how much of it the log lets one see."""

    start: float
    days: float
    lead_days: int
    """Seen before the start, to tell which items are new."""
    steps_a_day: int
    """How finely impressions are timed."""
    publication_steps: int | None
    """How finely publication is; None if an item's first showing must stand for it."""
    lists_unshown: bool

    @property
    def end(self) -> float:
        return self.start + self.days

    @property
    def opening(self) -> float:
        return self.start - self.lead_days


class Showings(NamedTuple):
    """A row for each item and step of time, from the window's opening to its end."""

    item: Ints
    step: Ints
    """Counted from time 0."""
    impressions: Floats
    clicks: Floats
    published: Floats
    """By item, and so not by row. NaN if unknown."""


def measure(showings: Showings, window: Window) -> dict[str, float]:
    """Every statistic, whether or not the window can support it."""
    born, time = _births(showings, window), showings.step / window.steps_a_day
    age = np.maximum(time - born[showings.item], 0)
    inside = showings.step >= math.floor(window.start * window.steps_a_day)
    shown = showings.impressions * inside
    if not (total := shown.sum()):
        return dict.fromkeys(STATISTICS, 0.0) | {"age_days": window.days}

    # Half a step puts an impression in the middle of its own.
    log_age = np.log(age + 0.5 / window.steps_a_day)
    first_day = np.bincount(showings.item, showings.impressions * (age < 1), len(born))
    first_days = first_day[newcomers(showings, window)]

    day = showings.step[inside] // window.steps_a_day if window.days >= 1 else 0
    cells, cell = np.unique(day * len(born) + showings.item[inside], return_inverse=True)
    of_cell = np.bincount(cell, shown[inside])
    of_day = np.unique(cells // len(born), return_inverse=True)[1]
    daily = np.bincount(of_day, of_cell)
    return {
        "ctr": float(showings.clicks[inside].sum() / total),
        "new_share": float(shown[age < 1].sum() / total),
        "age_days": math.exp(shown @ log_age / total),
        "first_day_impressions": math.expm1(np.log1p(first_days).sum() / max(len(first_days), 1)),
        "effective_items": float(daily @ (daily**2 / np.bincount(of_day, of_cell**2)) / total),
        "items_shown": float(daily @ np.bincount(of_day) / total),
    }


def newcomers(showings: Showings, window: Window) -> Ints:
    """The items whose whole first day is seen."""
    born = _births(showings, window)
    chosen = (born >= window.start) & (born <= window.end - 1)
    if not window.lists_unshown:
        chosen &= np.bincount(showings.item, minlength=len(born)) > 0
    return np.flatnonzero(chosen)


def _births(showings: Showings, window: Window) -> Floats:
    first = np.full(len(showings.published), np.inf)
    np.minimum.at(first, showings.item, showings.step / window.steps_a_day)
    if not (steps := window.publication_steps):
        return first
    dated = np.floor(showings.published * steps) / steps
    return np.where(np.isnan(dated), first, dated)


def as_logs(values: dict[str, float], names: list[str]) -> Floats:
    """On the scale on which gaps are judged."""
    return np.log([values[name] + STATISTICS[name].offset for name in names])
