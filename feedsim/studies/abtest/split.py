"""Who is in which arm."""

import numpy as np

from feedsim.arrays import Bools, Ints
from feedsim.randomness import KeyedRng


class Split:
    """Treats `share` of the users and of the creators, the same ones in every world of a seed.

    Ids are dealt to the arms in turn from a random start. An id says nothing about its owner, so
    that is as good as a coin for each, and the arms have their intended sizes on every day.
    """

    def __init__(self, seed: int, share: float) -> None:
        self.share = share
        self._user_start, self._creator_start = KeyedRng(seed).uniform("arms", np.arange(2))

    def users(self, ids: Ints) -> Bools:
        return self._treats(ids, self._user_start)

    def creators(self, ids: Ints) -> Bools:
        return self._treats(ids, self._creator_start)

    def items(self, ids: Ints, creator_of: Ints) -> Bools:
        """An item goes with its creator. In a world without creators it stands for itself."""
        creators = creator_of[ids]
        return self.creators(np.where(creators < 0, ids, creators))

    def _treats(self, ids: Ints, start: float) -> Bools:
        return np.floor(start + (ids + 1) * self.share) > np.floor(start + ids * self.share)
