"""One slate for each of some users, with the truth behind their reactions."""

import enum
from dataclasses import dataclass
from typing import Self

import numpy as np

from feedsim.arrays import Array, Batch, Bools, Floats, Ints, Keys
from feedsim.errors import PluginError
from feedsim.feed.items import Feedback
from feedsim.feed.messages import Reactions, Requests, Served, Slates, Source
from feedsim.kernels.clicks import CLICK_DRAW
from feedsim.kernels.draws import children
from feedsim.kernels.tally import ONE_EACH, add_by_topic
from feedsim.world.users import Visits

_SEQUELS = "finish", "like", "watch_seconds"


class Draw(enum.IntEnum):
    """The separate draws that a request makes for each item."""

    CLICK = CLICK_DRAW
    FINISH = 1
    LIKE = 2
    WATCH = 3
    POLICY = 4
    LEAVE = 5
    STOP = 6


@dataclass
class TrueChances(Batch):
    """The truth behind each slate's reactions."""

    click: Floats
    """The chance of a click on each slot, given that the user reached it."""
    clicks: Floats
    """Expected clicks of each whole slate, allowing for the chance that its user stops."""
    best_clicks: Floats
    """Expected clicks of the best slate that the user could have been shown."""
    finish: Floats | None = None
    """This and `like` are chances given a click."""
    like: Floats | None = None


@dataclass(frozen=True)
class Impressions:
    """For a user's own mechanism or metric. The arrays have an entry for each impression."""

    user: Ints
    item: Ints
    position: Ints
    """From 0, the top slot."""
    time_days: Floats
    key: Keys
    """The same under any policy that shows this request this item, to draw by."""
    click_chance: Floats
    click: Bools
    sequels: dict[str, Array]
    """With `[signals]`: finish, like and watch_seconds, which are read as attributes."""

    def __getattr__(self, name: str) -> Array:
        if name not in _SEQUELS:
            raise AttributeError(f"impressions have no {name}")
        if not self.sequels:
            raise PluginError(f"it reads {name}, which needs a [signals] table in the scenario.")
        return self.sequels[name]

    def __len__(self) -> int:
        return len(self.item)

    @classmethod
    def of(cls, served: Served, chances: TrueChances) -> Self:
        flat = Feedback.of(served, np.zeros(served.slates.item.shape[1]))
        requests, row = served.requests, flat.request
        return cls(
            requests.user[row],
            flat.item,
            flat.position,
            requests.time_days[row],
            children(requests.key[row], flat.item),
            chances.click[row, flat.position],
            flat.click,
            {name: getattr(flat, name) for name in _SEQUELS if served.reactions.like is not None},
        )


@dataclass
class Round:
    """If any mechanism `remembers`, the users all differ."""

    visits: Visits
    shown: Ints
    """The slates. A slot that its user never reached is EMPTY."""
    affinity: Floats | None
    """By request and niche, as the round began."""
    chances: TrueChances
    reactions: Reactions
    depth: Ints | None = None
    """How many slots each user reached. None means all of them."""
    _mix: tuple[Floats, Floats] | None = None

    def impressions(self) -> Impressions:
        visits = self.visits
        nothing = np.empty((len(visits), 0), np.int32)
        requests = Requests(visits.id, visits.user, visits.time_days, visits.policy_key, nothing)
        served = Served(requests, Slates.of(self.shown, Source.RANKER), self.reactions)
        return Impressions.of(served, self.chances)

    def topic_mix(self, topic: Ints, topics: int) -> tuple[Floats, Floats]:
        """Each slate's length, as a column, and each topic's share of it."""
        if self._mix is None:
            counts, rows = np.zeros((len(self.shown), topics)), np.arange(len(self.shown))
            add_by_topic(rows, self.shown, topic, ONE_EACH, counts)
            lengths = np.einsum("ij->i", counts)[:, None]
            self._mix = lengths, counts / np.maximum(lengths, 1)
        return self._mix
