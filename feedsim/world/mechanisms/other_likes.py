"""What the mechanisms share that change which items are finished and liked."""

from typing import ClassVar

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout
from feedsim.world.mechanism import Mechanism
from feedsim.world.round import Round

_FEWEST_FEATURES = 3
"""One direction of the content follows quality, and each of the two mechanisms has another."""


def objection(layout: Layout) -> str | None:
    """Why a world cannot have these mechanisms, if it cannot."""
    if "signals" in layout.mechanisms and layout.content_features >= _FEWEST_FEATURES:
        return None
    return (
        f"needs a [signals] table, and a [content] table with {_FEWEST_FEATURES} or more features."
    )


class OtherLikes(Mechanism):
    """A trait of an item's content stands in for part of its depth. Signals asks it to.

    Both are standard normals that are unrelated to quality, so to what any ranker of clicks shows.
    Which items hold a user changes, but neither how many do nor how much items differ.
    """

    axis: ClassVar[int]
    """Which of the directions at right angles to quality, and to each other, is its trait."""

    def setup(self) -> None:
        quality = self.mechanisms["content"].direction
        others = self.keyed_rng.normals(
            "other likes", np.arange(_FEWEST_FEATURES - 1), len(quality)
        )
        self._direction = np.linalg.qr(np.vstack([quality, others]).T)[0][:, self.axis]
        self.trait = self.column("trait", float)

    def admit_items(self, ids: Ints) -> None:
        self.grow(len(self.items))
        self.trait[ids] = self.items.features[ids] @ self._direction

    def blend(self, round: Round, usual: Floats) -> Floats:
        """For each slot, the standard normal that takes the place of `usual`."""
        share = self.settings.strength * self.newness(round)
        return np.asarray(np.sqrt(1 - share) * usual + np.sqrt(share) * self.trait[round.shown])

    def newness(self, round: Round) -> Floats:
        """1 at first, fading to 0. For each slot, or as a column for each request."""
        raise NotImplementedError
