"""One slate for each of some users, with the truth behind their reactions."""

import enum
from dataclasses import dataclass

import numpy as np

from feedsim.arrays import EMPTY, Batch, Floats, Ints
from feedsim.feed.messages import Reactions
from feedsim.kernels.tally import add_by_topic
from feedsim.world.users import Visits


class Draw(enum.IntEnum):
    """The separate draws that a request makes for each item."""

    CLICK = 0
    FINISH = 1
    LIKE = 2
    WATCH = 3
    POLICY = 4
    LEAVE = 5


@dataclass
class TrueChances(Batch):
    """The truth behind each slate's reactions."""

    click: Floats
    best_clicks: Floats
    """Expected clicks of the best slate that the user could have been shown."""
    finish: Floats | None = None
    """This and `like` are chances given a click."""
    like: Floats | None = None


@dataclass
class Round:
    """If any mechanism `remembers`, the users all differ."""

    visits: Visits
    shown: Ints
    affinity: Floats | None
    """By request and topic, as the round began."""
    chances: TrueChances
    reactions: Reactions
    _mix: tuple[Ints, Floats] | None = None

    def topic_mix(self, topic: Ints) -> tuple[Ints, Floats]:
        """Each slate's length, as a column, and each topic's share of it."""
        if self._mix is None:
            assert self.affinity is not None
            counts, rows = np.zeros(self.affinity.shape), np.arange(len(self.shown))
            add_by_topic(rows, self.shown, topic, np.ones(self.shown.shape), counts)
            lengths = (self.shown != EMPTY).sum(axis=1, keepdims=True)
            self._mix = lengths, counts / np.maximum(lengths, 1)
        return self._mix
