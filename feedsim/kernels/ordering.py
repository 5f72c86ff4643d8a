"""Sorting items by score, with an order of ties that does not depend on the processor."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from feedsim.arrays import Array, Floats, Ints
from feedsim.kernels.compiler import kernel


def stable_order(values: Array) -> Ints:
    """Return `values.argsort(kind="stable")`, but as quickly as NumPy's default sort."""
    order = values.argsort()
    _order_ties(values.take(order), order, np.empty((2, len(order)), np.int64))
    return order


@kernel
def _order_ties(ordered: Array, order: Ints, scratch: Ints) -> None:
    """Rewrite `order` so that equal values come by rising index. `ordered` is the sorted values."""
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


class NicheLists(NamedTuple):
    """Items grouped by niche, best first. Each list ends in an id of -1 that scores -inf."""

    starts: Ints
    """Where each niche's list begins in `id` and `score`."""
    id: Ints
    score: Floats


class Ordered:
    """Items sorted by falling score, and among equals by falling id.

    `of` is the rising ids that it was given. `id` and `score` are sorted, and `rows` indexes `of`.
    """

    def __init__(self, ids: Ints, scores: Floats) -> None:
        self.of = ids
        self.rows = stable_order(scores)[::-1].copy()
        self.id, self.score = ids.take(self.rows), scores.take(self.rows).astype(float, copy=False)
        self._by_niche: NicheLists | None = None

    @cached_property
    def tie_ends(self) -> Ints:
        """The end of each run of equal scores, at its first place, or 0 if not yet known."""
        return np.zeros(len(self.id), np.int64)

    def by_niche(self, niche_of_id: Ints, niches: int) -> NicheLists:
        """Return the items grouped by niche. The grouping is made once, and kept."""
        if self._by_niche is None:
            size = len(self.id) + niches
            starts = np.zeros(niches, np.int64)
            self._by_niche = NicheLists(starts, np.empty(size, np.int64), np.empty(size))
            _group_by_niche(self.id, self.score, niche_of_id, *self._by_niche)
        return self._by_niche


@kernel
def _group_by_niche(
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
