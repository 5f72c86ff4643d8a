"""Who is in which arm."""

from typing import Self

import numpy as np

from feedsim.arrays import Bools, Ints
from feedsim.randomness import KeyedRng
from feedsim.scenario.scenario import Scenario


class Split:
    """Treats `share` of the users and of the creators, the same ones in every world of a seed.

    Ids are dealt to the arms in turn from a random start. An id says nothing about its owner, so
    that is as good as a coin for each, and the arms have their intended sizes on every day. Where
    all of a dataset's users, items or creators are there, their ids follow its file, so those are
    shuffled first.
    """

    def __init__(self, seed: int, share: float, in_file_order: tuple[int, int] = (0, 0)) -> None:
        self.share, keyed_rng = share, KeyedRng(seed)
        self._user_start, self._creator_start = keyed_rng.uniform("arms", np.arange(2))
        users, creators = in_file_order
        self._user_turns = keyed_rng.permutation("users' arms", users)
        self._creator_turns = keyed_rng.permutation("creators' arms", creators)

    @classmethod
    def of(cls, scenario: Scenario, seed: int, share: float) -> Self:
        if not (facts := scenario.dataset_facts):
            return cls(seed, share)
        items = 0 if scenario.creators else scenario.items.starting
        return cls(seed, share, (scenario.users.initial, facts.creators or items))

    def users(self, ids: Ints) -> Bools:
        return self._treats(ids, self._user_turns, self._user_start)

    def creators(self, ids: Ints) -> Bools:
        return self._treats(ids, self._creator_turns, self._creator_start)

    def items(self, ids: Ints, creator_of: Ints) -> Bools:
        """An item goes with its creator. In a world without creators it stands for itself."""
        creators = creator_of[ids]
        return self.creators(np.where(creators < 0, ids, creators))

    def _treats(self, ids: Ints, turns: Ints, start: float) -> Bools:
        if len(turns):
            ids = np.where(ids < len(turns), turns.take(ids, mode="clip"), ids)
        return np.floor(start + (ids + 1) * self.share) > np.floor(start + ids * self.share)
