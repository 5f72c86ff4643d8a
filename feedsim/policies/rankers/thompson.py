"""Thompson sampling (Thompson, 1933): show each item as often as it is likely to be best."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.ordering import stable_order
from feedsim.kernels.thompson import (
    Posteriors,
    Tails,
    draw_each,
    posteriors_of,
    tail_tables,
    top_draws,
    top_personal_draws,
)
from feedsim.kernels.top_k import Ranking
from feedsim.policies.ranker import Ranker
from feedsim.randomness import rekey

_FEWEST_REQUESTS, _FEWEST_ITEMS = 8, 25
"""The sizes under which drawing every item is cheaper than preparing to skip draws."""
_LADDER = np.append(0.5, 3 * 2.6 ** np.arange(12))
"""Roughly how many items of each niche beat each of a personal ranker's cut-offs."""


class Thompson(Ranker):
    """Ranks by a fresh draw from each item's Beta posterior, for every request."""

    personal = False
    needs_prior = True

    def score(self, requests: Requests, items: Items) -> Floats:
        return draw_each(items.alpha, items.beta, requests.key)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        places = items.rows_of(listed)
        return np.asarray(self.rng.beta(items.alpha[places], items.beta[places]))

    def rank(self, requests: Requests, items: Items, count: int) -> Ranking:
        label = "tails", count
        if not items.has(label) and draws_every_item(len(requests), count, len(items)):
            return super().rank(requests, items, count)
        asked = requests.seen, requests.key, count
        if (taste := self.niche_weights(requests, items)) is None:
            return top_draws(*items.keep(label, lambda: _prepare(requests, items, count)), *asked)
        niches = self.layout.niches
        tables = items.keep(label, lambda: _prepare_by_niche(requests, items, count, niches))
        return top_personal_draws(*tables, taste, *asked)


def draws_every_item(requests: int, count: int, items: int) -> bool:
    """Return whether a batch is too small for skipping draws to pay. `count` is the places."""
    too_few = requests < _FEWEST_REQUESTS or items < _FEWEST_ITEMS
    return too_few or items < 3 * _draws_wanted(count, items)


def _draws_wanted(count: int, items: int) -> int:
    """Return how many draws should beat the cut-off, so that a slate rarely falls short."""
    margin = math.log(items + 1) / 2.5
    return math.ceil(count + margin * math.sqrt(count) + margin**2 / 2)


def _prepare(requests: Requests, items: Items, count: int) -> tuple[Posteriors, Tails, Ints]:
    """Choose cut-offs for all requests alike: lower ones for users who have seen the head."""
    spare = np.array(sorted({requests.seen.shape[1] * eighths // 8 for eighths in (0, 1, 2, 4, 8)}))
    wanted = np.array([_draws_wanted(count + int(more), len(items)) for more in spare])
    posteriors = _posteriors(items, np.arange(len(items)))
    return posteriors, tail_tables(posteriors, _cutoffs(requests, posteriors, wanted)), spare


def _prepare_by_niche(
    requests: Requests, items: Items, count: int, niches: int
) -> tuple[Posteriors, Tails, Ints]:
    """Arrange the items by niche, and choose the ladder of cut-offs that each niche goes down."""
    posteriors = _posteriors(items, order := stable_order(items.niche))
    deepest = min(_draws_wanted(count + requests.seen.shape[1], len(items)), len(items) / niches)
    ladder = _LADDER[: max(int(_LADDER.searchsorted(deepest)), 1) + 1]
    beaten_by = np.ceil(niches * ladder).astype(np.int64)
    tails = tail_tables(posteriors, _cutoffs(requests, posteriors, beaten_by))
    return posteriors, tails, items.niche[order].searchsorted(np.arange(niches + 1))


def _posteriors(items: Items, order: Ints) -> Posteriors:
    weights = np.ones(len(items)) if items.tilt is None else items.tilt
    return posteriors_of(items.id, items.alpha, items.beta, weights, order)


def _cutoffs(requests: Requests, items: Posteriors, beaten_by: Ints) -> Floats:
    """Return the scores that about `beaten_by` items beat, estimated from a few pilot draws."""
    pilots = min(max(len(requests) // 300, 1), 3)
    keys = rekey(requests.key[:pilots], 1_000)
    draws = np.sort(draw_each(items.a, items.b, keys) * items.weight, axis=None)
    cutoffs = draws[np.maximum(len(draws) - pilots * beaten_by, 0)]
    return np.asarray(np.clip(cutoffs, 1e-12 * items.weight.min(), 1 - 1e-12))
