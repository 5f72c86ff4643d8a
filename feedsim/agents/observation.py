"""What the agent sees: a policy's view of the live items, padded to a fixed number of rows."""

from typing import Any

import numpy as np
from gymnasium import spaces

from feedsim.arrays import EMPTY, Array
from feedsim.errors import InputError
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout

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
