"""Thompson sampling (Thompson, 1933): show each item as often as it is likely to be best."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints, read_only
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.kernels.beta_tail import Tails, draw_each, tail_tables, top_draws
from feedsim.kernels.top_k import Ranking
from feedsim.policies.ranker import Ranker
from feedsim.randomness import rekey

_FEWEST_REQUESTS, _FEWEST_ITEMS = 8, 25
"""For fewer, drawing every item is cheaper than preparing not to."""


class Thompson(Ranker):
    """Ranks by a fresh draw from each item's Beta posterior, for every request."""

    personal = False
    needs_prior = True

    def score(self, requests: Requests, items: Items) -> Floats:
        return draw_each(items.alpha, items.beta, requests.key)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        places = np.searchsorted(items.id, listed)
        return np.asarray(self.rng.beta(items.alpha[places], items.beta[places]))

    def rank(self, requests: Requests, items: Items, count: int) -> Ranking:
        label = "tails", count
        if not items.has(label) and draws_every_item(len(requests), count, len(items)):
            return super().rank(requests, items, count)
        tails = items.keep(label, lambda: _prepare(requests, items, count))
        return top_draws(
            items.id, items.alpha, items.beta, *tails, requests.seen, requests.key, count
        )


def draws_every_item(requests: int, count: int, items: int) -> bool:
    return requests < _FEWEST_REQUESTS or items < max(
        3 * _draws_wanted(count, items), _FEWEST_ITEMS
    )


def _draws_wanted(count: int, items: int) -> int:
    """Enough draws above the cut-off that falling short, which costs a draw per item, is rare."""
    margin = math.log(items + 1) / 2.5
    return math.ceil(count + margin * math.sqrt(count) + margin**2 / 2)


def _prepare(requests: Requests, items: Items, count: int) -> tuple[Floats, Tails, Ints]:
    """Read cut-offs off a few pilot draws: lower ones for users who have seen the head."""
    spare = np.array(sorted({requests.seen.shape[1] * eighths // 8 for eighths in (0, 1, 2, 4, 8)}))
    pilots = min(max(len(requests) // 300, 1), 3)
    keys = rekey(requests.key[:pilots], 1_000)
    weights = read_only(np.ones(len(items))) if items.tilt is None else items.tilt
    draws = np.sort(draw_each(items.alpha, items.beta, keys) * weights, axis=None)
    wanted = np.array([_draws_wanted(count + int(more), len(items)) for more in spare])
    cutoffs = draws[np.maximum(len(draws) - pilots * wanted, 0)]
    cutoffs = np.clip(cutoffs, 1e-12 * weights.min(), 1 - 1e-12)
    return weights, tail_tables(items.id, items.alpha, items.beta, weights, cutoffs), spare
