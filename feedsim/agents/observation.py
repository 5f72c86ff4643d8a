"""What an agent sees: a policy's view of the live items, padded to a fixed number of rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from feedsim.api import InputError
from feedsim.api.arrays import EMPTY, Array
from feedsim.api.policies import Items, Layout
from feedsim.api.scenario import Scenario, expected_days

Observation = dict[str, Array]

_LARGE = float(np.finfo(np.float32).max)
"""The bound of an unbounded column. It stays finite if a library casts the space to float32."""
_COUNTS = "impressions", "clicks", "looks", "trials", "alpha", "beta"
_EXTRA_COLUMNS = {
    "creators": ["creator"],
    "topics": ["topic"],
    "content": ["features"],
    "search": ["search_impressions", "search_clicks"],
    "signals": ["length_seconds", "followed_clicks", "finishes", "likes", "watch_seconds"],
}
_IDS = "id", "creator", "topic", "niche"
_SHARES = "mean", "predicted", "ageing"


class ItemTable:
    """The observation space, and the observations in it: one row for each live item.

    Rates are float64, since rounding them would make ties that a built-in ranker does not have.
    """

    def __init__(self, layout: Layout, rows: int) -> None:
        self.rows = rows
        names = ["id", *_COUNTS, *_SHARES, "age_days"]
        for table, columns in _EXTRA_COLUMNS.items():
            if table in layout.mechanisms:
                names += columns
        if layout.niches > layout.topics:
            names.append("niche")
        boxes = {name: self._box(name, layout) for name in names}
        self._blanks = {
            name: np.full(box.shape, EMPTY if name in _IDS else 0, box.dtype)
            for name, box in boxes.items()
        }
        self.space: spaces.Space[Any] = spaces.Dict(
            {
                **boxes,
                "mask": spaces.Box(0, 1, (rows,), np.bool_),  # type: ignore[arg-type]
                "now_days": spaces.Box(-_LARGE, _LARGE, (1,), np.float64),
                "total_trials": spaces.Box(0, _LARGE, (1,), np.float64),
            }
        )

    def observe(self, items: Items) -> Observation:
        """Return new arrays of the items' columns, or raise an InputError if they do not fit."""
        if (live := len(items)) > self.rows:
            raise InputError(
                f"{live:,} items are live on day {items.now_days:.4g}, and an observation has "
                f"{self.rows:,} rows. Give FeedEnv a higher max_items."
            )
        observation = {name: blank.copy() for name, blank in self._blanks.items()}
        if live:
            for name, column in observation.items():
                column[:live] = getattr(items, name)
        observation["mask"] = observation["id"] != EMPTY
        observation["now_days"] = np.array([items.now_days], float)
        observation["total_trials"] = np.array([items.total_trials], float)
        return observation

    def _box(self, name: str, layout: Layout) -> spaces.Box:
        if name in _IDS:
            return spaces.Box(EMPTY, 2**53, (self.rows,), np.int64)
        if name == "features":
            return spaces.Box(-_LARGE, _LARGE, (self.rows, layout.content_features), np.float64)
        return spaces.Box(0, 1 if name in _SHARES else _LARGE, (self.rows,), np.float64)


def most_live_items(scenario: Scenario, variants: Sequence[Scenario]) -> int:
    """Return a bound on the number of live items, which about one run in a billion exceeds.

    `variants` are the scenario with each set of values that its live settings may take.
    """
    items = scenario.items
    # A run that ends by requests lasts longer if users leave.
    days = (scenario.days or 2 * expected_days(scenario)) - scenario.first_day
    per_day = _most_per_day(variants, days)
    if not per_day:
        return max(items.starting, 1)
    lifetime = items.lifetime_days or math.inf
    # The count peaks just before the starting items begin to retire, or once they all have.
    first_exit = min(lifetime - items.initial_age_days, days)
    most = items.starting + _poisson_max(per_day * first_exit)
    if first_exit < days:
        most = _poisson_max(max(items.starting + per_day * first_exit, per_day * lifetime))
    return min(most, items.capacity or most)


def _most_per_day(variants: Sequence[Scenario], days: float) -> float:
    """Return a bound on the mean number of items published on any day, as creators join."""
    per_day = max(variant.items.per_day for variant in variants)
    creators = [variant.creators for variant in variants if variant.creators]
    if not (joining := max((table.joining_per_day for table in creators), default=0)):
        return per_day
    joining *= variants[0].arrival_ceiling
    # Creators publish at one rate, and their number tends to arrivals ÷ turnover.
    initial, turnover = creators[0].initial, min(table.turnover_per_day for table in creators)
    settled = max(initial, joining / turnover) + joining if turnover else math.inf
    arrivals = joining * days
    most = min(initial + _poisson_max(arrivals), _poisson_max(min(settled, initial + arrivals)))
    return per_day * most / initial + joining


def _poisson_max(mean: float) -> int:
    """Return a count six standard deviations above a Poisson mean, plus 10 for a small mean."""
    return math.ceil(mean + 6 * math.sqrt(mean) + 10)
