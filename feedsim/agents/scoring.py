"""Actions that score the live items, in place of a policy's ranker."""

from typing import Any

import numpy as np

from feedsim.agents.actions import action_box, numbers_in
from feedsim.arrays import Floats, Ints
from feedsim.engine.simulation import Simulation
from feedsim.errors import InputError
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.policies.ranker import Ranker


class AgentRanker(Ranker):
    """Gives the agent's scores. All else is left to the ranker that it stands in for."""

    ids: Ints
    scores: Floats

    def __init__(self, replaced: Ranker) -> None:
        super().__init__(replaced.settings, replaced.layout, replaced.rng)
        self._replaced = replaced

    def score(self, requests: Requests, items: Items) -> Floats:
        if self._replaced.default_prior:
            items.prior()  # A learned prior refits when it is read, so read it as a ranker does.
        if len(items) == len(self.ids):
            return self.scores
        return self.scores[self.ids.searchsorted(items.id)]

    def estimate(self, items: Items) -> Floats | None:
        return self._replaced.estimate(items)

    @property
    def random_slot_share(self) -> float:
        return self._replaced.random_slot_share


class Scoring:
    def __init__(self, rows: int) -> None:
        self.space, self._rows = action_box(rows), rows

    def take_over(self, run: Simulation) -> None:
        policy = run.serving
        policy.ranker = self._ranker = AgentRanker(policy.ranker)
        policy.change(policy.settings)  # A random ranker's slates counted as random traffic.

    def apply(self, run: Simulation, action: Any) -> dict[str, Any]:
        """Returns what the step's `info` says of the action."""
        ids = run.serving.items.id
        meaning = "a score for each row of the observation, padding included"
        scores = numbers_in(action, self._rows, meaning)[: len(ids)]
        if (undefined := np.isnan(scores)).any():
            raise InputError(
                f"The score in row {undefined.argmax()} is NaN. Look for 0 ÷ 0 on untried items."
            )
        self._ranker.ids, self._ranker.scores = ids, scores
        return {}
