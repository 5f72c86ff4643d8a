"""A neural-linear bandit: a network predicts the click, and a regression says how unsure it is."""

from typing import Any

import numpy as np
from scipy.special import expit

from feedsim.api.simulation import (
    Floats,
    Items,
    Layout,
    PeakLoad,
    Regressions,
    Requests,
    pairs,
    setting,
)
from feedsim.neural.rankers.training import Examples
from feedsim.neural.rankers.two_tower import TowerRanker, TowerSettings


class NeuralBandit(TowerRanker):
    """Thompson sampling from a Bayesian linear regression, for each item, on the last layer.

    The network is the ID-free two towers. It predicts a CTR p, and φ is the user tower's last
    layer. An item's true CTR is taken to be p (1 + φᵀw), with a normal prior on its own w, and
    a click's variance to be its predicted chance. So an untried item is scored as its content
    suggests, give or take `spread`, and the doubt shrinks as it is shown to users like this one.
    """

    class Settings(TowerSettings):
        spread: float = setting(
            0.4, "Prior standard deviation of an item's CTR ÷ the network's", ge=0.001, le=10
        )
        exploration: float = setting(
            1.0,
            "Multiplies the posterior's deviation; 0 is greedy",
            ge=0,
            le=100,
            live=True,
            tune=(0.1, 3),
        )

    settings: Settings

    @classmethod
    def bytes_needed(cls, settings: Any, layout: Layout, load: PeakLoad) -> float:
        rebuilt = load._replace(feedback=settings.memory_requests)
        own = Regressions.bytes_needed(settings.dimensions, rebuilt)
        return own + super().bytes_needed(settings, layout, load)

    def train(self, memory: Examples, requests: float) -> None:
        super().train(memory, requests)
        # The last layer has moved, so the regressions start anew from all that is remembered.
        users = self.model.user_vectors(memory.inputs.user)
        mean_square = np.mean(users**2)
        ridge = self.settings.dimensions * float(mean_square) / self.settings.spread**2
        self.posterior = Regressions(self.settings.dimensions, ridge)
        self._regress(memory, users)

    def note(self, examples: Examples) -> None:
        if self.trained:
            self._regress(examples, self.model.user_vectors(examples.inputs.user))

    def _regress(self, examples: Examples, users: Floats) -> None:
        if not (shown := examples.attention > 0).any():
            return
        expected = (examples.attention * expit(self.model.logits(examples.inputs, users)))[shown]
        self.posterior.update(
            users.astype(float),
            np.nonzero(shown)[0],
            examples.inputs.item[shown],
            expected,
            examples.happened[shown, 0] - expected,
        )

    def belief(self, requests: Requests, items: Items) -> tuple[Floats, Floats]:
        """The posterior mean and standard deviation of the CTR, for each request and item."""
        posterior, users = self.posterior, self.user_vectors(requests)
        posterior.grow(int(items.id.max()) + 1)
        predicted = self.chances(users, items)
        mean = predicted * (1 + users @ posterior.weights[items.id].T)
        # Rounding can leave a tiny variance just below zero.
        variance = np.abs(pairs(users) @ posterior.inverse[items.id].T)
        return mean, predicted * np.sqrt(variance)

    def score(self, requests: Requests, items: Items) -> Floats:
        if not self.trained:
            return np.zeros(len(items))
        mean, deviation = self.belief(requests, items)
        draws = self.rng.standard_normal(mean.shape, np.float32)
        return np.maximum(mean + self.settings.exploration * deviation * draws, 0)
