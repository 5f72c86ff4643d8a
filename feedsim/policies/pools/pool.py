"""The pool's contract: say which items are owed impressions, and in what order."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from feedsim.arrays import Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.policies.part import Part
from feedsim.settings import Settings, setting


class Queue(NamedTuple):
    id: Ints
    """Items in the order in which they are served."""
    goal: Ints | int
    """An item gets no pool slot once it has this many impressions, from any source."""
    even: bool = False
    """Serve those with the fewest impressions first; the order then only breaks ties."""


class PoolSettings(Settings):
    share: float = setting(
        0.1, "Share of all slots that the pool may use", ge=0, le=1, live=True, tune=(0.01, 0.5)
    )
    positions: list[Annotated[int, Field(ge=1)]] | None = setting(
        None, "The slots that it fills, in turn, from 1. Absent: evenly spaced"
    )

    def places(self, slots: int) -> Ints:
        """The positions to fill, from 0."""
        if self.positions is not None:
            return np.array(self.positions, np.int64) - 1
        most = self.most_slots(slots)
        return np.array([int((turn + 0.5) * slots / most) for turn in range(most)], np.int64)

    def most_slots(self, slots: int) -> int:
        return math.ceil(round(self.share * slots, 9))


class Pool(Part):
    """Subclass it, and write `queue`. Shares, positions and budgets are kept for you."""

    class Settings(PoolSettings):
        pass

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        """Called once a refresh, with each item's impressions so far, and those from the pool."""
        raise PluginError(f"{type(self).__name__} has no queue(self, items, served, dealt) method.")

    @classmethod
    def objection(cls, settings: PoolSettings, layout: Layout) -> str | None:
        if (positions := settings.positions) is None:
            return None
        if len(set(positions)) < len(positions) or max(positions, default=0) > layout.slots:
            return f"positions must all differ, and lie between 1 and {layout.slots}."
        if len(positions) < (most := settings.most_slots(layout.slots)):
            return f"this share takes up to {most} slots of a slate. List {most} positions."
        return None
