"""What a metric can read: the recorder's ledgers of items and users, over one period of a run."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedsim.arrays import Bools, Floats, GrowingColumns, Ints
from feedsim.kernels.tally import RANKED_CLICKS
from feedsim.measures import MetricPeriod, MetricSettings
from feedsim.policies.policy import Policy
from feedsim.policies.pools.tiered import Standing, TieredPool, TierProgress
from feedsim.world.world import World

RETURN_DAYS = (1, 7)


class ItemLedger(GrowingColumns):
    """The recorder's running counts for each item, indexed by item id."""

    def __init__(self, impressions: list[int], settings: MetricSettings) -> None:
        super().__init__()
        by_score = settings.audience_impressions, settings.discoverable_clicks
        self.milestones = np.array([*impressions, *by_score], np.int64)
        self.counts = self.column("counts", np.int64, width=RANKED_CLICKS + 1)
        """Counts in the columns that `kernels.tally` names, without a starting item's history."""
        self.milestone_days = self.column("milestone_days", float, math.inf, len(self.milestones))
        self.new_until = self.column("new_until", float, -math.inf)
        self.history = self.column("history", np.int64)
        self.before_run = self.column("before_run", np.int64, width=RANKED_CLICKS + 1)
        """The `counts` at the end of the warm-up."""
        self.before_today = self.column("before_today", np.int64)
        self.before_summary = self.column("before_summary", np.int64)

    def reached(self, impressions: int) -> Floats:
        """Return when each item reached this milestone of impressions, or infinity."""
        return self.milestone_days[:, self.milestones.tolist().index(impressions)]

    @property
    def found_day(self) -> Floats:
        """When each item had won `audience_impressions`, not counting pool or random slots."""
        return self.milestone_days[:, -2]

    @property
    def discovered_day(self) -> Floats:
        """When each item had won `discoverable_clicks`, not counting pool or random slots."""
        return self.milestone_days[:, -1]


class UserLedger(GrowingColumns):
    """The recorder's notes on each user, indexed by user id."""

    def __init__(self, topics: int) -> None:
        super().__init__()
        self.came_today = self.column("came_today", bool)
        self.is_new = self.column("is_new", bool)
        self.topics_today = self.column("topics_today", float, width=topics)
        self.first_day = self.column("first_day", float, math.nan)
        """The day on which each user finished signing up, or NaN."""
        self.returned = self.column("returned", bool, width=len(RETURN_DAYS))
        self._known: list[int] = []
        """The number of rows that there were before each day's sign-ups."""

    def begin_day(self, users: int) -> None:
        """Make room for the day's sign-ups, which bring the number of users to this."""
        self._known.append(len(self))
        self.grow(users)

    def latest(self, days: int) -> slice:
        """Return a range of ids that holds all who signed up today or so many days before."""
        return slice(self._known[max(len(self._known) - 1 - days, 0)], None)


@dataclass
class RunPeriod(MetricPeriod):
    """A period with the state of its run, from which the built-in metrics are computed.

    Its arrays by item cover only `rows`, so that the cost of a day does not grow with the past.
    """

    rows: slice
    """The range of item ids that matter. Earlier items play no part in the period."""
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
        """Return which items' latent CTRs are in this top share of their distribution."""
        items = self.world.items
        return np.asarray(items.ctr[self.rows] > items.threshold_of_top(share))

    def days_to(self, impressions: int) -> Floats:
        """Return the age at which each new item reached this milestone of impressions."""
        return self.items.reached(impressions)[self.rows] - self.born

    def starved(self) -> Bools:
        """Return whether each item that stopped being new in the period had starved."""
        if not self.has_new_items:
            return np.empty(0, bool)
        cohort = self.cohort(self.born, self.settings.new_item_days)
        return self.impressions_while_new[self.rows][cohort] < self.settings.starved_impressions

    def first_verdicts(self) -> tuple[Bools, Bools]:
        """Return two masks: items judged by the first tier in the period, and all that passed."""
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
