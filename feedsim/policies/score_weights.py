"""Ranking for what follows a click, from the counts alone."""

from typing import Self

import numpy as np
from pydantic import model_validator

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.settings import Settings, setting


class ScoreWeights(Settings):
    """Multiplies each score by what a click on the item is worth. Needs `[signals]`."""

    click: float = setting(0.0, "The worth of the click itself", ge=0, le=1e6, live=True)
    finish: float = setting(0.0, "Of a finish", ge=0, le=1e6, live=True)
    like: float = setting(0.0, "Of a like", ge=0, le=1e6, live=True)
    watch_minutes: float = setting(0.0, "Of each minute watched", ge=0, le=1e6, live=True)

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not any(self.worths().values()):
            raise ValueError("are all 0. Set one, such as watch_minutes = 1.")
        return self

    def worths(self) -> dict[str, float]:
        return {
            "click": self.click,
            "finish": self.finish,
            "like": self.like,
            "minute watched": self.watch_minutes,
        }

    def worth_of_a_click(self, items: Items) -> Floats:
        """Each rate is smoothed towards that of the typical item."""

        def rate(signal: str, total: Floats) -> Floats:
            mean, strength = items.typical(signal) or (0.5, 2.0)
            return (total + mean * strength) / (items.followed_clicks + strength)

        worth = np.full(len(items), self.click)
        if self.finish:
            worth += self.finish * rate("finish", items.finishes)
        if self.like:
            worth += self.like * rate("like", items.likes)
        if self.watch_minutes:
            # The length is known at once, so only the share that is watched has to be learned.
            watched = rate("watched", items.watch_seconds / items.length_seconds)
            worth += self.watch_minutes * watched * items.length_seconds / 60
        return worth
