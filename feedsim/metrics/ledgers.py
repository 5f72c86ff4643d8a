"""What the recorder keeps for each item and each user."""

import math

import numpy as np

from feedsim.arrays import Floats, GrowingColumns
from feedsim.kernels.tally import RANKED_CLICKS

RETURN_DAYS = (1, 7)


class ItemLedger(GrowingColumns):
    def __init__(self, milestones: list[int], audience: int, reactions: int) -> None:
        super().__init__()
        self.milestones = np.array([*milestones, audience, reactions], np.int64)
        self.counts = self.column("counts", np.int64, width=RANKED_CLICKS + 1)
        """In the columns that `kernels.tally` names. A starting item's history is left out."""
        self.milestone_days = self.column("milestone_days", float, math.inf, len(self.milestones))
        self.new_until = self.column("new_until", float, -math.inf)
        self.history = self.column("history", np.int64)
        self.before_run = self.column("before_run", np.int64, width=RANKED_CLICKS + 1)
        """The counts of the warm-up."""
        self.before_today = self.column("before_today", np.int64)
        self.before_summary = self.column("before_summary", np.int64)

    def reached(self, impressions: int) -> Floats:
        """When each item had its so-manieth impression, or infinity."""
        return self.milestone_days[:, self.milestones.tolist().index(impressions)]

    @property
    def found_day(self) -> Floats:
        """When each item had won an audience by its score, with no pool's or random slot's help."""
        return self.milestone_days[:, -2]

    @property
    def discovered_day(self) -> Floats:
        """When each item had won, in the same way, the clicks that make it discoverable."""
        return self.milestone_days[:, -1]


class UserLedger(GrowingColumns):
    def __init__(self, topics: int) -> None:
        super().__init__()
        self.came_today = self.column("came_today", bool)
        self.is_new = self.column("is_new", bool)
        self.topics_today = self.column("topics_today", float, width=topics)
        self.first_day = self.column("first_day", float, math.nan)
        """The day of a completed sign-up. NaN for everyone else."""
        self.returned = self.column("returned", bool, width=len(RETURN_DAYS))
