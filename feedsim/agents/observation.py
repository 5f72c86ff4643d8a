"""What an agent sees: a policy's view of the live items, padded to a fixed number of rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from feedsim.api import InputError
from feedsim.api.simulation import EMPTY, Array, Items, Layout, Scenario, expected_days

Observation = dict[str, Array]

_LARGE = float(np.finfo(np.float32).max)
"""Stands for no bound, and stays finite in libraries that cast the space to float32."""
_ALWAYS = "id impressions clicks looks trials alpha beta mean predicted ageing age_days"
_WITH_TABLE = {
    "creators": "creator",
    "topics": "topic",
    "content": "features",
    "search": "search_impressions search_clicks",
    "signals": "length_seconds followed_clicks finishes likes watch_seconds",
}
_IDS = "id", "creator", "topic", "niche"
_SHARES = "mean", "predicted", "ageing"


class ItemTable:
    """Rates are float64, since rounding them would make ties that a built-in ranker lacks."""

    def __init__(self, layout: Layout, rows: int) -> None:
        self.rows = rows
        groups = [names for table, names in _WITH_TABLE.items() if table in layout.mechanisms]
        groups += ["niche"] if layout.niches > layout.topics else []
        boxes = {name: self._box(name, layout) for name in " ".join([_ALWAYS, *groups]).split()}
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

    def _box(self, name: str, layout: Layout) -> spaces.Box:
        if name in _IDS:
            return spaces.Box(EMPTY, 2**53, (self.rows,), np.int64)
        if name == "features":
            return spaces.Box(-_LARGE, _LARGE, (self.rows, layout.content_features), np.float64)
        return spaces.Box(0, 1 if name in _SHARES else _LARGE, (self.rows,), np.float64)

    def of(self, items: Items) -> Observation:
        if (live := len(items)) > self.rows:
            raise InputError(
                f"{live:,} items are live on day {items.now_days:.4g}, and an observation has "
                f"{self.rows:,} rows. Give FeedEnv a higher max_items."
            )
        seen = {name: blank.copy() for name, blank in self._blanks.items()}
        for name, column in seen.items() if live else ():
            column[:live] = getattr(items, name)
        seen["mask"] = seen["id"] != EMPTY
        seen["now_days"] = np.array([items.now_days], float)
        seen["total_trials"] = np.array([items.total_trials], float)
        return seen


def most_live(scenario: Scenario, variants: Sequence[Scenario]) -> int:
    """A bound that chance passes about once in a billion. `variants` have other live values."""
    items = scenario.items
    # A run that ends by requests lasts longer if users leave.
    days = (scenario.days or 2 * expected_days(scenario)) - scenario.first_day
    per_day = _most_per_day(variants, days)
    if not per_day:
        return max(items.starting, 1)
    lifetime = items.lifetime_days or math.inf
    # The count peaks just before the starting items begin to retire, or once they all have.
    all_stay = min(lifetime - items.initial_age_days, days)
    most = items.starting + _ceiling(per_day * all_stay)
    if all_stay < days:
        most = _ceiling(max(items.starting + per_day * all_stay, per_day * lifetime))
    return min(most, items.capacity or most)


def _most_per_day(variants: Sequence[Scenario], days: float) -> float:
    per_day = max(variant.items.per_day for variant in variants)
    creators = [variant.creators for variant in variants if variant.creators]
    if not (joining := max((each.joining_per_day for each in creators), default=0)):
        return per_day
    joining *= variants[0].arrival_ceiling
    # Every creator has the same chances to publish, and they tend to arrivals ÷ turnover.
    initial, turnover = creators[0].initial, min(each.turnover_per_day for each in creators)
    settled = max(initial, joining / turnover) + joining if turnover else math.inf
    most = min(initial + _ceiling(joining * days), _ceiling(min(settled, initial + joining * days)))
    return per_day * most / initial + joining


def _ceiling(mean: float) -> int:
    """Six standard deviations above a Poisson mean, with room for a small one's skew."""
    return math.ceil(mean + 6 * math.sqrt(mean) + 10)
