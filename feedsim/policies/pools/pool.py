"""The base class of pools, which say which items are owed impressions and in what order."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from feedsim.arrays import Floats, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Requests
from feedsim.policies.part import Part
from feedsim.settings import Settings, setting

AUDIENCE_SHARE = 0.25
_MOST_BUDGETS = 4.0
"""The factor by which a budget that follows quality can differ from the usual one."""


class Queue(NamedTuple):
    """The items that a pool wants shown until the next refresh."""

    id: Ints
    """The items' ids, in the order in which they are served."""
    goal: Ints | int
    """The impressions, from any source, at which an item stops getting pool slots."""
    even: bool = False
    """Whether the items with the fewest impressions come first. The order then only breaks ties."""


class PoolSettings(Settings):
    share: float = setting(
        0.1, "Share of all slots that the pool may use", ge=0, le=1, live=True, tune=(0.01, 0.5)
    )
    positions: list[Annotated[int, Field(ge=1)]] | None = setting(
        None, "The slots that it fills, in turn, from 1. Absent: evenly spaced"
    )
    audience: Literal["matched", "anyone"] | None = setting(
        None,
        "matched: an item goes only to the users most likely to want it. Absent: matched if the "
        "policy has `personal`",
    )
    audience_share: float | None = setting(
        None,
        f"A matched item goes to this keenest share of requests. Absent: {AUDIENCE_SHARE}",
        gt=0,
        le=1,
        live=True,
        tune=(0.05, 1),
    )
    pace_hours: float | None = setting(
        None,
        "An item's budget is spread over this time. Absent: it is spent as soon as it can be",
        ge=0.01,
        le=1e6,
        live=True,
        tune=(3, 120),
    )

    def places(self, slots: int) -> Ints:
        """Return the positions to fill, counted from 0."""
        if self.positions is not None:
            return np.array(self.positions, np.int64) - 1
        most = self.most_slots(slots)
        return np.array([int((turn + 0.5) * slots / most) for turn in range(most)], np.int64)

    def most_slots(self, slots: int) -> int:
        """Return the most slots that the pool takes in any one slate."""
        return math.ceil(round(self.share * slots, 9))


class BudgetSettings(PoolSettings):
    quality_power: float = setting(
        0.0,
        "An item's budget goes as its predicted CTR to this power, up to 4 times either way",
        ge=0,
        le=10,
        live=True,
        tune=(0.25, 4),
    )

    def largest_budget(self, usual: int) -> float:
        return usual * _MOST_BUDGETS if self.quality_power else usual

    def budgets(self, usual: int, items: Items, rows: Ints) -> Ints:
        """Return the impressions for the items at `rows`, if an average item gets `usual`."""
        if not self.quality_power:
            return np.full(len(rows), usual)
        factors = _quality(items.as_new())[rows] ** self.quality_power
        return np.array(np.ceil(usual * factors.clip(1 / _MOST_BUDGETS, _MOST_BUDGETS)), np.int64)


def _quality(items: Items) -> Floats:
    """Return each item's predicted CTR, given any clicks so far, over an untried item's."""
    if np.any(items.prior()[0]):
        return np.asarray(items.mean / items.predicted.mean())
    if (typical := items.typical()) is None:
        return np.ones(len(items))
    mean, strength = typical
    return np.asarray((items.clicks / mean + strength) / (items.trials + strength))


class Pool(Part):
    """The base class of pools. Write `queue`; shares, positions, budgets and pace are kept for you.

    Write `score` too, to choose among the queue's items for each request.
    """

    class Settings(PoolSettings):
        pass

    def queue(self, items: Items, served: Ints, dealt: Ints) -> Queue:
        """Return the items to show until the next refresh, with their goals.

        `served` holds each item's impressions so far, and `dealt` those that came from the pool.
        """
        raise PluginError(f"{type(self).__name__} has no queue(self, items, served, dealt) method.")

    def score(self, requests: Requests, items: Items) -> ArrayLike:
        """Score the queued items as a ranker does. A request's pool slots go to its highest.

        Ties follow the queue. A request that scores every item minus infinity is skipped.
        """
        return np.zeros(len(items))

    def sees_requests(self) -> bool:
        """Return whether the pool has a `score` of its own."""
        return type(self).score is not Pool.score

    @classmethod
    def objection(cls, settings: PoolSettings, layout: Layout) -> str | None:
        if (positions := settings.positions) is None:
            return None
        if len(set(positions)) < len(positions) or max(positions, default=0) > layout.slots:
            return f"positions must all differ, and lie between 1 and {layout.slots}."
        if len(positions) < (most := settings.most_slots(layout.slots)):
            return f"this share takes up to {most} slots of a slate. List {most} positions."
        return None
