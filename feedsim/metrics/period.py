"""A period of a run, with all that the recorder can see in it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedsim.arrays import Bools, Floats, Ints
from feedsim.measures import MetricPeriod
from feedsim.metrics.ledgers import ItemLedger, UserLedger
from feedsim.policies.policy import Policy
from feedsim.policies.pools.tiered import Standing, TieredPool, TierProgress
from feedsim.world.world import World


@dataclass
class RunPeriod(MetricPeriod):
    """Its arrays by item hold only `rows`, so that a day's cost does not grow with the past."""

    rows: slice
    """Of the items' ids. Those before it play no part in the period."""
    exposure: Ints
    """The period's impressions of each item that was live in it."""
    world: World
    items: ItemLedger
    users: UserLedger
    policy: Policy

    @cached_property
    def born(self) -> Floats:
        """When each new item was published. NaN for starting items, which never count as new."""
        born = self.world.items.published_day[self.rows].copy()
        born[: max(self.world.settings.items.starting - self.rows.start, 0)] = math.nan
        return born

    @property
    def has_new_items(self) -> bool:
        return len(self.world.items) > self.world.settings.items.starting

    def in_top(self, share: float) -> Bools:
        """Items whose latent CTR is in this top share of the distribution that items come from."""
        return np.asarray(self.world.items.ctr[self.rows] > self.world.items.bar_for_top(share))

    def days_to(self, impressions: int) -> Floats:
        return self.items.reached(impressions)[self.rows] - self.born

    def starved(self) -> Bools:
        """For each item that came of age, whether it had starved."""
        if not self.has_new_items:
            return np.empty(0, bool)
        cohort = self.cohort(self.born, self.settings.new_item_days)
        return self.impressions_while_new[self.rows][cohort] < self.settings.starved_impressions

    def first_verdicts(self) -> tuple[Bools, Bools]:
        """The items that got their first tier's verdict in the period, and all that passed it."""
        if (progress := tier_progress(self.policy)) is None:
            return np.zeros(len(self.born), bool), np.zeros(len(self.born), bool)
        progress.grow(len(self.world.items))
        passed = (progress.tier[self.rows] > 0) & (
            progress.standing[self.rows] != Standing.BYPASSED
        )
        return self.during(progress.first_verdict_day[self.rows]), passed


def tier_progress(policy: Policy) -> TierProgress | None:
    pool = None if policy.allocator is None else policy.allocator.pool
    return pool.progress if isinstance(pool, TieredPool) else None
