"""The ranker's contract: score items, and learn from feedback."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from feedsim.arrays import Floats, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests, Slates, Source
from feedsim.kernels.barred import empty_marks
from feedsim.kernels.ordering import Ordered
from feedsim.kernels.slots import random_scratch, random_slots
from feedsim.kernels.top_k import (
    Ranking,
    all_tied,
    join,
    top_at_random,
    top_by_niche,
    top_dense,
    top_shared,
)
from feedsim.policies.part import Part
from feedsim.randomness import rekeying

SCORES_AT_ONCE = 250_000
_HUGE = 1e100
"""An infinite score becomes this, so that the user's taste still orders such items."""


class Ranker(Part):
    """Subclass it, and write `score`, and `learn` if the platform's counts are not enough."""

    personal: ClassVar[bool] = True
    """Whether it reads `requests.context`. Saying False makes a run faster."""
    default_prior: ClassVar[str | None] = "fitted"
    """The prior behind `items.mean` unless the scenario names one. None: it takes no prior."""
    needs_prior: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    """Whether it reads counts or feedback at all."""
    scores_are_rates: ClassVar[bool] = True
    """Whether a score's size means something, so that it can be boosted or traded for variety."""
    scores_are_fixed: ClassVar[bool] = False
    """Whether scoring again gives the same, and changes nothing."""
    takes_taste: ClassVar[bool] = True
    """Whether a personal policy multiplies its scores. False if they hold the taste already."""

    def score(self, requests: Requests, items: Items) -> ArrayLike:
        """Higher is better: one score for each item, or a row of them for each request.

        The ranker never shows an item that it scores minus infinity.
        """
        raise PluginError(f"{type(self).__name__} has no score(self, requests, items) method.")

    def estimate(self, items: Items) -> Floats | None:
        """The ranker's belief about each item's CTR, if it has one."""
        return items.mean if self.default_prior else None

    @property
    def random_slot_share(self) -> float:
        """The chance that each slot is given to a uniformly random item."""
        return 0.0

    def niche_weights(self, requests: Requests, items: Items) -> Floats | None:
        """Return what each request's scores are multiplied by in each niche, if anything."""
        return items.taste_of(requests) if items.is_personal and self.takes_taste else None

    def rank(self, requests: Requests, items: Items, count: int) -> Ranking:
        """The `count` best items that each request may be shown, with tilt and taste applied."""
        taste = self.niche_weights(requests, items)
        # What a fixed ranker gave the last round holds until a refresh, or a change of settings.
        kept: list[Any] = items.keep(self.rank, list) if self.scores_are_fixed else []
        if kept and kept[0] is self.settings:
            return _top_in_order(kept[1], taste, requests, items, count)
        step, total = max(SCORES_AT_ONCE // len(items.id), 1), len(requests.id)
        parts = []
        for start in range(0, total, step):
            some = requests if total <= step else requests[start : start + step]
            scores = checked_scores(self, some, items)
            if (tilt := items.tilt) is not None:
                scores = weighted(scores, tilt)
            if scores.ndim == 1 and start == 0:
                finite = scores if taste is None else np.minimum(scores, _HUGE, dtype=float)
                kept[:] = self.settings, _in_order(items, finite)
                return _top_in_order(kept[1], taste, requests, items, count)
            rows = scores if scores.ndim == 2 else np.tile(scores, (len(some), 1))
            if taste is not None:
                rows = personalised(rows, taste[start : start + step].take(items.niche, axis=1))
            parts.append(top_dense(items.id, rows, some.seen, some.key, count))
        return parts[0] if len(parts) == 1 else join(parts)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        """Scores for each request's own candidates. Those of EMPTY entries are ignored."""
        places = np.searchsorted(items.id, listed)
        scores = np.empty(listed.shape)
        step = max(SCORES_AT_ONCE // len(items), 1)
        for start in range(0, len(requests), step):
            rows = slice(start, start + step)
            full = checked_scores(self, requests[rows], items)
            if full.ndim == 1 and start == 0:
                return full.take(places).astype(float, copy=False)
            full = np.broadcast_to(full, (len(places[rows]), len(items)))
            scores[rows] = np.take_along_axis(full, places[rows], axis=1)
        return scores


def checked_scores(part: Any, requests: Requests, items: Items) -> Floats:
    """Call a ranker's or a pool's `score`, and refuse what could not be ranked by."""
    if (returned := part.score(requests, items)) is None:
        raise PluginError(f"{type(part).__name__}.score returned None. Is a return missing?")
    scores = np.ascontiguousarray(returned)
    if scores.shape != items.id.shape and scores.shape != (len(requests.id), len(items.id)):
        raise PluginError(
            f"{type(part).__name__}.score returned shape {scores.shape}. It must be "
            f"({len(items)},), or ({len(requests)}, {len(items)}) for a row per request."
        )
    if scores.dtype != np.float32:
        scores = scores.astype(float, copy=False)
    if math.isnan(scores.item(scores.argmax())):  # To argmax, NaN is the largest.
        raise PluginError(
            f"{type(part).__name__}.score returned NaN. Look for 0 ÷ 0 on untried items."
        )
    return scores


def weighted(scores: Floats, weights: Floats | float) -> Floats:
    """Scores that rise with their weights. Multiplying a negative one would do the opposite."""
    return np.where(scores > 0, scores * weights, scores / weights)


def personalised(scores: Floats, taste: Floats) -> Floats:
    """Return the scores weighted by the user's taste for each of their items."""
    return weighted(np.minimum(scores, _HUGE, dtype=float), taste)


def rank_by_niche(
    requests: Requests, items: Items, scores: Floats, weights: Floats, count: int
) -> Ranking:
    """Rank by an item's score times the request's weight on its niche."""
    if (tilt := items.tilt) is not None:
        scores = scores * tilt
    return _top_in_order(_in_order(items, scores), weights, requests, items, count)


def _top_in_order(
    ordered: Ordered, taste: Floats | None, requests: Requests, items: Items, count: int
) -> Ranking:
    if taste is None:
        return top_shared(ordered, requests.seen, requests.key, count)
    return top_by_niche(ordered, items.niche_of_id, taste, requests.seen, requests.key, count)


def _in_order(items: Items, scores: Floats) -> Ordered:
    """The rounds of a refresh mostly repeat the scores of the ranker, and of the ladder."""
    latest: list[tuple[bytes, Ordered]] = items.keep(_in_order, list)
    label = scores.tobytes()
    for known, ordered in latest:
        if known == label:
            return ordered
    latest[:] = (label, Ordered(items.id, scores)), *latest[:1]
    return latest[0][1]


def shuffle(requests: Requests, ids: Ints, count: int) -> Ranking:
    """Rank uniformly at random."""
    return top_at_random(ids, requests.seen, requests.key, count)


def random_labels(source: Source) -> tuple[int, int, np.uint64]:
    return source.value, 10 + source.value, rekeying(source.value)


def fill_random_slots(
    slates: Slates, requests: Requests, ids: Ints, chance: Floats | float, source: Source
) -> None:
    """Each slot goes, with the given chance, to one of the rising `ids` drawn uniformly."""
    seen, slots = requests.seen, slates.item.shape[1]
    random_slots(
        slates.item,
        slates.source,
        requests.key,
        np.array(chance, float, ndmin=1),
        random_labels(source),
        all_tied(ids),
        seen,
        *empty_marks(ids, seen.size > 0),
        random_scratch(slots, seen.shape[1]),
    )
