"""The base of the neural rankers, which remembers the latest requests and retrains on schedule."""

import math
from abc import ABC, abstractmethod

import jax
import numpy as np

from feedsim.api.arrays import Bools
from feedsim.api.policies import RECENT_CLICKS, Feedback, Items, Layout, PeakLoad, Ranker
from feedsim.api.scenario import Settings, setting
from feedsim.neural.rankers.features import content_width
from feedsim.neural.rankers.training import Examples

JAX_BYTES = 300e6
"""The memory that JAX itself takes in each process."""


class TrainingSettings(Settings):
    retrain_hours: float = setting(
        12.0,
        "The network is trained at the first refresh after each such interval",
        ge=0.01,
        le=1e6,
    )
    passes: float = setting(
        4.0, "Requests trained on, for each new request", gt=0, le=1000, live=True
    )
    memory_requests: int = setting(
        20_000, "Training draws from this many of the latest requests", ge=1, le=10**6
    )
    learning_rate: float = setting(
        0.01,
        "Adam's step size, which falls to 0 during each training",
        gt=0,
        le=1,
        live=True,
        tune=(0.001, 0.1),
    )


class Learner(Ranker, ABC):
    """A ranker that trains a network. Before its first training it shows items at random."""

    settings: TrainingSettings
    default_prior = None
    takes_taste = False

    @classmethod
    def bytes_needed(cls, settings: TrainingSettings, layout: Layout, load: PeakLoad) -> float:
        # Each request is remembered with its slots' and its history's features. The arrays have
        # as many spare rows as used ones, and are copied now and then.
        features = (layout.slots + RECENT_CLICKS) * (content_width(layout) + 8)
        return JAX_BYTES + 4 * features * (3 * settings.memory_requests + 4 * load.feedback)

    def setup(self) -> None:
        self.trained = False
        self.memory: ReplayBuffer | None = None
        self._fresh: list[Examples] = []
        self._interval, self._trained_day = 0, 0.0

    @abstractmethod
    def examples(self, feedback: Feedback, items: Items) -> Examples:
        """Return the feedback as examples whose inputs were all known at the time of serving."""

    @abstractmethod
    def train(self, memory: Examples, requests: float) -> None:
        """Train on `requests` examples drawn from `memory`, starting from the present weights."""

    def learn_between_trainings(self, examples: Examples) -> None:
        """Take in the new examples of a refresh at which no training is due."""

    def learn(self, feedback: Feedback, items: Items) -> None:
        self._fresh.append(self.examples(feedback, items))
        # The margin keeps a refresh that falls on the hour from being rounded to just before it.
        interval = math.floor(items.now_days * 24 / self.settings.retrain_hours + 1e-6)
        if interval == self._interval:
            self.learn_between_trainings(self._fresh[-1])
            return
        fresh = Examples.join(self._fresh)
        if self.memory is None:
            self.memory = ReplayBuffer(like=fresh)
        elif items.fades:
            kept_share = items.kept_since(self._trained_day)
            self.memory.keep(self.rng.random(len(self.memory.examples)) < kept_share)
        self.memory.add(fresh, self.settings.memory_requests)
        self._trained_day = items.now_days
        self.train(self.memory.examples, self.settings.passes * len(fresh))
        self.trained, self._fresh, self._interval = True, [], interval


class ReplayBuffer:
    """The latest examples, in a window that slides along spare rows so that few adds copy it."""

    def __init__(self, like: Examples) -> None:
        self._rows, self._start, self._stop = like[:0], 0, 0

    @property
    def examples(self) -> Examples:
        """A view of the examples, oldest first, which is valid until the next change."""
        return self._rows[self._start : self._stop]

    def add(self, fresh: Examples, capacity: int) -> None:
        """Append `fresh`, and forget all but the latest `capacity` examples."""
        fresh = fresh[-capacity:]
        self._start = max(self._start, self._stop + len(fresh) - capacity)
        if self._stop + len(fresh) > len(self._rows):
            kept = self.examples
            size = 2 * (len(kept) + len(fresh))
            self._rows = jax.tree.map(lambda x: np.zeros((size, *x.shape[1:]), x.dtype), fresh)
            self._start = self._stop = 0
            self._append(kept)
        self._append(fresh)

    def keep(self, chosen: Bools) -> None:
        """Forget the examples for which `chosen` is False."""
        kept, self._stop = self.examples[chosen], self._start
        self._append(kept)

    def _append(self, examples: Examples) -> None:
        start, self._stop = self._stop, self._stop + len(examples)
        jax.tree.map(np.copyto, self._rows[start : self._stop], examples)
