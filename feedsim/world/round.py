"""A round: a batch of slates that are shown together, with the truth behind the reactions."""

import enum
from dataclasses import dataclass
from typing import Self

import numpy as np

from feedsim.arrays import EMPTY, Array, Batch, Bools, Floats, Ints, Keys
from feedsim.errors import PluginError
from feedsim.feed.messages import Reactions, Requests
from feedsim.kernels.clicks import CLICK_DRAW
from feedsim.kernels.draws import children
from feedsim.kernels.tally import count_by_topic
from feedsim.world.users import Visits

_AFTER_CLICK = "finish", "like", "watch_seconds"
"""The reactions that can follow a click."""


class Draw(enum.IntEnum):
    """The purposes of a request's random draws, each of which has its own stream."""

    CLICK = CLICK_DRAW
    FINISH = 1
    LIKE = 2
    WATCH = 3
    POLICY = 4
    LEAVE = 5
    STOP = 6


@dataclass
class TrueChances(Batch):
    """The true chances behind a round's reactions, with a row for each request."""

    click: Floats
    """The chance of a click on each slot, given that the user reached it."""
    clicks: Floats
    """Expected clicks of each whole slate, allowing for the chance that its user stops."""
    best_clicks: Floats | None
    """Expected clicks of the best slate that the user could have been shown, if regret is on."""
    finish: Floats | None = None
    """The chance of a finish in each slot, given a click. `like` is the same for a like."""
    like: Floats | None = None


@dataclass(frozen=True)
class Impressions:
    """What a user's own mechanism or metric sees: flat arrays with an entry for each impression."""

    user: Ints
    item: Ints
    position: Ints
    """The slot, counted from 0 at the top."""
    time_days: Floats
    key: Keys
    """A key for random draws, which is the same under any policy that makes this impression."""
    click_chance: Floats
    click: Bools
    after_click: dict[str, Array]
    """The arrays finish, like and watch_seconds, if `[signals]` is on. Read them as attributes."""

    def __getattr__(self, name: str) -> Array:
        if name not in _AFTER_CLICK:
            raise AttributeError(f"impressions have no {name}")
        if not self.after_click:
            raise PluginError(f"it reads {name}, which needs a [signals] table in the scenario.")
        return self.after_click[name]

    def __len__(self) -> int:
        return len(self.item)

    @classmethod
    def of(
        cls, requests: Requests, shown: Ints, reactions: Reactions, chances: TrueChances
    ) -> Self:
        filled = row, position = np.nonzero(shown != EMPTY)
        after_click = _AFTER_CLICK if reactions.like is not None else ()
        return cls(
            requests.user[row],
            shown[filled],
            position,
            requests.time_days[row],
            children(requests.key[row], shown[filled]),
            chances.click[filled],
            reactions.click[filled],
            {name: getattr(reactions, name)[filled] for name in after_click},
        )


@dataclass
class Round:
    """Requests that are served together. If any mechanism `remembers`, their users all differ."""

    visits: Visits
    shown: Ints
    """The item ids, shaped (requests, slots). A slot that its user never reached is EMPTY."""
    affinity: Floats | None
    """The users' tastes as the round began, shaped (requests, niches). None means all ones."""
    chances: TrueChances
    reactions: Reactions
    depth: Ints | None = None
    """How many slots each user reached. None means all of them."""
    _mix: tuple[Floats, Floats] | None = None

    def impressions(self) -> Impressions:
        """Return the round as flat arrays, without the empty slots."""
        visits = self.visits
        nothing = np.empty((len(visits), 0), np.int32)
        requests = Requests(visits.id, visits.user, visits.time_days, visits.policy_key, nothing)
        return Impressions.of(requests, self.shown, self.reactions, self.chances)

    def topic_mix(self, topic: Ints, topics: int) -> tuple[Floats, Floats]:
        """Return the slates' lengths (requests, 1), and each topic's share (requests, topics)."""
        if self._mix is None:
            counts, rows = np.zeros((len(self.shown), topics)), np.arange(len(self.shown))
            count_by_topic(rows, self.shown, topic, counts)
            lengths = np.einsum("ij->i", counts)[:, None]
            self._mix = lengths, counts / np.maximum(lengths, 1)
        return self._mix
