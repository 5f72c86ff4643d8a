"""What the neural rankers share: a memory of the latest requests, and a schedule to train by."""

import math
from abc import ABC, abstractmethod

from feedsim.api.simulation import (
    RECENT_CLICKS,
    Feedback,
    Items,
    Layout,
    PeakLoad,
    Ranker,
    Settings,
    setting,
)
from feedsim.neural.rankers.features import content_width
from feedsim.neural.rankers.memory import Memory
from feedsim.neural.rankers.training import Examples

JAX_BYTES = 300e6


class TrainingSettings(Settings):
    retrain_hours: float = setting(
        12.0, "Training goes on at the first refresh after each such interval", ge=0.01, le=1e6
    )
    passes: float = setting(4.0, "Requests trained on, for each new one", gt=0, le=1000, live=True)
    memory_requests: int = setting(
        20_000, "They are drawn from so many of the latest requests", ge=1, le=10**6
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
    """Until it is first trained it scores all items alike, and so shows them at random."""

    settings: TrainingSettings
    default_prior = None
    takes_taste = False

    @classmethod
    def bytes_needed(cls, settings: TrainingSettings, layout: Layout, load: PeakLoad) -> float:
        # Each request is remembered with its slots' and its history's features, in arrays with
        # as many rows to spare. Now and then those are copied.
        features = (layout.slots + RECENT_CLICKS) * (content_width(layout) + 8)
        return JAX_BYTES + 4 * features * (3 * settings.memory_requests + 4 * load.feedback)

    def setup(self) -> None:
        self.trained = False
        self._memory: Memory | None = None
        self._fresh: list[Examples] = []
        self._interval, self._trained_day = 0, 0.0

    @property
    def memory(self) -> Examples | None:
        """What the latest training drew from."""
        return None if self._memory is None else self._memory.examples

    @abstractmethod
    def examples(self, feedback: Feedback, items: Items) -> Examples:
        """The feedback, with nothing among the inputs that was not known when it was served."""

    @abstractmethod
    def train(self, memory: Examples, requests: float) -> None:
        """Go on from the present weights, for so many requests drawn from the memory."""

    def note(self, examples: Examples) -> None:
        """Take in examples at a refresh that brings no training."""

    def learn(self, feedback: Feedback, items: Items) -> None:
        self._fresh.append(self.examples(feedback, items))
        # The margin keeps a refresh that falls on the hour from being rounded to just before it.
        interval = math.floor(items.now_days * 24 / self.settings.retrain_hours + 1e-6)
        if interval == self._interval:
            self.note(self._fresh[-1])
            return
        fresh = Examples.join(self._fresh)
        if self._memory is None:
            self._memory = Memory(like=fresh)
        elif items.fades:
            kept = items.kept_since(self._trained_day)
            self._memory.keep(self.rng.random(len(self._memory.examples)) < kept)
        self._memory.add(fresh, self.settings.memory_requests)
        self._trained_day = items.now_days
        self.train(self._memory.examples, self.settings.passes * len(fresh))
        self.trained, self._fresh, self._interval = True, [], interval
