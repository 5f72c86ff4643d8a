"""Sorting as quick as NumPy's default, whose order of ties would depend on the processor."""

from functools import cached_property

import numpy as np

from feedsim.arrays import Array, Floats, Ints
from feedsim.kernels.compiler import kernel


def stable_order(values: Array) -> Ints:
    """As `argsort(kind="stable")`."""
    order = values.argsort()
    _order_ties(values.take(order), order, np.empty((2, len(order)), np.int64))
    return order


@kernel
def _order_ties(ordered: Array, order: Ints, scratch: Ints) -> None:
    ties = 0
    for at in range(1, len(order)):
        ties += ordered[at] == ordered[at - 1]
    if not ties:
        return
    group_of, next_place, group = scratch[0], scratch[1], 0
    for at in range(len(order)):
        group = group if ordered[at] == ordered[group] else at
        group_of[order[at]], next_place[at] = group, at
    for index in range(len(order)):
        order[next_place[group_of[index]]] = index
        next_place[group_of[index]] += 1


class Ordered:
    """Items by score, the highest first; among equals, the highest id first."""

    def __init__(self, ids: Ints, scores: Floats) -> None:
        """The ids rise."""
        self.of = ids
        self.rows = stable_order(scores)[::-1].copy()
        self.id, self.score = ids.take(self.rows), scores.take(self.rows).astype(float, copy=False)
        self._by_niche: tuple[Ints, Ints, Floats] | None = None

    @cached_property
    def tie_ends(self) -> Ints:
        """Where each group of equal scores ends, by its first place. Filled in as they are met."""
        return np.zeros(len(self.id), np.int64)

    def by_niche(self, niche_of_id: Ints, niches: int) -> tuple[Ints, Ints, Floats]:
        """Where each niche starts, and the ids and scores in that order. A gap ends each niche."""
        if self._by_niche is None:
            size = len(self.id) + niches
            self._by_niche = np.zeros(niches, np.int64), np.empty(size, np.int64), np.empty(size)
            _group(self.id, self.score, niche_of_id, *self._by_niche)
        return self._by_niche


@kernel
def _group(
    ids: Ints, score: Floats, niche_of_id: Ints, starts: Ints, grouped: Ints, scores: Floats
) -> None:
    for item in ids:
        starts[niche_of_id[item]] += 1
    end = -1
    for niche in range(len(starts)):
        end += starts[niche] + 1
        starts[niche], grouped[end], scores[end] = end, -1, -np.inf
    for at in range(len(ids) - 1, -1, -1):
        place = starts[niche_of_id[ids[at]]] = starts[niche_of_id[ids[at]]] - 1
        grouped[place], scores[place] = ids[at], score[at]
