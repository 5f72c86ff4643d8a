"""The base class of rankers, and the steps that turn their scores into rankings."""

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
from feedsim.kernels.slots import RandomSlots, prepare_random_slots, random_slots
from feedsim.kernels.top_k import Ranking, join, top_by_niche, top_dense, top_shared
from feedsim.policies.part import Part
from feedsim.randomness import rekeying

SCORES_AT_ONCE = 250_000
"""The most scores, one for each request and item, that are held in memory at once."""
_HUGE = 1e100
"""The stand-in for an infinite score, so that the user's taste still orders such items."""


class Ranker(Part):
    """The base class of rankers. Write `score`, and `learn` if the platform's counts fall short."""

    personal: ClassVar[bool] = True
    """Whether it reads `requests.context`. Saying False makes a run faster."""
    default_prior: ClassVar[str | None] = "fitted"
    """The prior behind `items.mean` unless the scenario names one, or None if it takes no prior."""
    needs_prior: ClassVar[bool] = False
    """Whether `prior = "none"` is refused."""
    learns: ClassVar[bool] = True
    """Whether it reads counts or feedback at all."""
    scores_are_rates: ClassVar[bool] = True
    """Whether a score's size means something, so that it can be boosted or traded for variety."""
    scores_are_fixed: ClassVar[bool] = False
    """Whether `score` has no side effects, and gives the same scores until the next refresh."""
    takes_taste: ClassVar[bool] = True
    """Whether a personal policy multiplies its scores. False if they hold the taste already."""

    def score(self, requests: Requests, items: Items) -> ArrayLike:
        """Return scores shaped (items,) or (requests, items). Higher is better.

        The ranker never shows an item that it scores minus infinity.
        """
        raise PluginError(f"{type(self).__name__} has no score(self, requests, items) method.")

    def estimate(self, items: Items) -> Floats | None:
        """Return the ranker's estimate of each item's CTR, or None if it has none."""
        return items.mean if self.default_prior else None

    @property
    def random_slot_share(self) -> float:
        """The chance that each slot is given to a uniformly random item."""
        return 0.0

    def niche_weights(self, requests: Requests, items: Items) -> Floats | None:
        """Return the factors on scores, shaped (requests, niches), or None if there are none."""
        return items.taste_of(requests) if items.is_personal and self.takes_taste else None

    def rank(self, requests: Requests, items: Items, count: int) -> Ranking:
        """Return the `count` best items that each request may be shown, after tilt and taste."""
        taste = self.niche_weights(requests, items)
        # Fixed scores, once sorted, hold until a refresh or a change of settings.
        kept: list[Any] = items.keep(self.rank, list) if self.scores_are_fixed else []
        if kept and kept[0] is self.settings:
            return _top_of_sorted(kept[1], taste, requests, items, count)
        parts, slices = [], chunks(requests, items)
        for rows in slices:
            some = requests if len(slices) == 1 else requests[rows]
            scores = checked_scores(self, some, items)
            if (tilt := items.tilt) is not None:
                scores = weighted(scores, tilt)
            if scores.ndim == 1 and rows.start == 0:
                finite = scores if taste is None else np.minimum(scores, _HUGE, dtype=float)
                kept[:] = self.settings, _sorted_items(items, finite)
                return _top_of_sorted(kept[1], taste, requests, items, count)
            if scores.ndim == 1:
                scores = np.tile(scores, (len(some), 1))
            if taste is not None:
                scores = personalised(scores, taste[rows].take(items.niche, axis=1))
            parts.append(top_dense(items.id, scores, some.seen, some.key, count))
        return parts[0] if len(parts) == 1 else join(parts)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        """Score the ids in `listed`, shaped (requests, candidates). EMPTY may get any score."""
        places = items.rows_of(listed)
        scores = np.empty(listed.shape)
        for rows in chunks(requests, items):
            full = checked_scores(self, requests[rows], items)
            if full.ndim == 1 and rows.start == 0:
                return full.take(places).astype(float, copy=False)
            full = np.broadcast_to(full, (len(places[rows]), len(items)))
            scores[rows] = np.take_along_axis(full, places[rows], axis=1)
        return scores


def chunks(requests: Requests, items: Items) -> list[slice]:
    """Split the requests' rows so that each chunk needs at most about SCORES_AT_ONCE scores."""
    step = max(SCORES_AT_ONCE // len(items.id), 1)
    return [slice(start, start + step) for start in range(0, len(requests.id), step)]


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
    """Return the scores times the weights. Negative scores are divided, so that they rise too."""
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
    return _top_of_sorted(_sorted_items(items, scores), weights, requests, items, count)


def _top_of_sorted(
    ordered: Ordered, taste: Floats | None, requests: Requests, items: Items, count: int
) -> Ranking:
    if taste is None:
        return top_shared(ordered, requests.seen, requests.key, count)
    return top_by_niche(ordered, items.niche_of_id, taste, requests.seen, requests.key, count)


def _sorted_items(items: Items, scores: Floats) -> Ordered:
    """Return the items sorted by score, reusing either of the last two sorts if it matches.

    Between refreshes the ranker and the newcomers' ladder each mostly repeat their scores.
    """
    latest: list[tuple[bytes, Ordered]] = items.keep(_sorted_items, list)
    fingerprint = scores.tobytes()
    for earlier, ordered in latest:
        if earlier == fingerprint:
            return ordered
    latest[:] = (fingerprint, Ordered(items.id, scores)), *latest[:1]
    return latest[0][1]


def random_slot_draws(ids: Ints, source: Source, slots: int, most_seen: int) -> RandomSlots:
    """Prepare to draw random slots from the ids, independently of any other source's draws."""
    return prepare_random_slots(ids, source.value, rekeying(source.value), slots, most_seen)


def fill_random_slots(
    slates: Slates, requests: Requests, ids: Ints, chance: Floats | float, source: Source
) -> None:
    """Give each slot, with the given chance, to one of the rising `ids`, drawn uniformly."""
    seen, chances = requests.seen, np.array(chance, float, ndmin=1)
    draws = random_slot_draws(ids, source, slates.item.shape[1], seen.shape[1])
    marks = empty_marks(ids, seen.size > 0)
    random_slots(slates.item, slates.source, requests.key, chances, draws, seen, *marks)
