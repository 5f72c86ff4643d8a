"""The optional stages around a ranker: eligibility, candidates, weights, boost and diversity."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from feedsim.arrays import EMPTY, Bools, Floats, GrowingColumns, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Requests
from feedsim.kernels.slots import diversify
from feedsim.kernels.tally import count_shown
from feedsim.kernels.top_k import Ranking, top_listed
from feedsim.policies.part import Part, needs
from feedsim.policies.ranker import SCORES_AT_ONCE, Ranker, weighted
from feedsim.settings import Settings as BaseSettings, setting


class Eligibility(Part):
    """The base class of rules for what each user may be shown. Write `allowed`."""

    personal: ClassVar[bool] = True
    """Whether it reads `requests.context`. Saying False makes a run faster."""

    def allowed(self, requests: Requests, items: Items) -> ArrayLike:
        """Return booleans shaped (requests, items), or (items,) for all requests alike."""
        raise PluginError(f"{type(self).__name__} has no allowed(self, requests, items) method.")

    def checked(self, requests: Requests, items: Items) -> Bools:
        """Call `allowed`, check its answer, and return it shaped (requests, items)."""
        allowed, shape = np.asarray(self.allowed(requests, items)), (len(requests), len(items))
        if allowed.dtype != bool or allowed.shape not in (shape, shape[1:]):
            raise PluginError(
                f"{type(self).__name__}.allowed returned {allowed.dtype} of shape {allowed.shape}. "
                f"It must be booleans of shape {shape}, or {shape[1:]} for all requests alike."
            )
        return np.broadcast_to(allowed, shape)


class Retrieval(GrowingColumns):
    """The candidate stage. Its counts tell an item that was never retrieved from one that lost."""

    def __init__(self, ranker: Ranker) -> None:
        super().__init__()
        self.ranker = ranker
        self.retrieved = self.column("retrieved", np.int64)
        self.first_day = self.column("first_day", float, math.inf)

    def retrieve(self, requests: Requests, items: Items, count: int) -> Ints:
        """Return candidate ids, shaped (requests, count) and padded with EMPTY."""
        listed, _ = self.ranker.rank(requests.for_stage(200), items, count)
        self.grow(int(items.id[-1]) + 1)
        rows, places = np.nonzero((listed >= 0) & (self.retrieved[listed] == 0))
        np.minimum.at(self.first_day, listed[rows, places], requests.time_days[rows])
        count_shown(listed, self.retrieved)
        return listed


def score_only_candidates(ranker: Ranker, requests: Requests, items: Items, listed: Ints) -> Floats:
    """Score each request's candidates, handing the ranker no item that none of them lists."""
    scores, places = np.zeros(listed.shape), items.rows_of(listed)
    step = max(SCORES_AT_ONCE // len(items), math.isqrt(SCORES_AT_ONCE // listed.shape[1]))
    for start in range(0, len(requests), step):
        rows, is_listed = slice(start, start + step), np.zeros(len(items), bool)
        is_listed[places[rows][listed[rows] != EMPTY]] = True
        if is_listed.any():
            candidates = items.narrowed(is_listed)
            scores[rows] = ranker.score_listed(requests[rows], candidates, listed[rows])
    return scores


class ScoreWeights(BaseSettings):
    """Multiplies each score by what a click on the item is worth. Needs `[signals]`."""

    click: float = setting(0.0, "The worth of the click itself", ge=0, le=1e6, live=True)
    finish: float = setting(0.0, "The worth of a finish", ge=0, le=1e6, live=True)
    like: float = setting(0.0, "The worth of a like", ge=0, le=1e6, live=True)
    watch_minutes: float = setting(0.0, "The worth of a minute watched", ge=0, le=1e6, live=True)

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not any(self.worths().values()):
            raise ValueError("are all 0. Set one, such as watch_minutes = 1.")
        return self

    def worths(self) -> dict[str, float]:
        """Return each weight under the name that reports give it."""
        return {
            "click": self.click,
            "finish": self.finish,
            "like": self.like,
            "minute watched": self.watch_minutes,
        }

    def worth_of_a_click(self, items: Items) -> Floats:
        """Return what a click on each item is worth, from its smoothed rates."""

        def rate(signal: str, total: Floats) -> Floats:
            mean, strength = items.typical(signal) or (0.5, 2.0)
            return (total + mean * strength) / (items.followed_clicks + strength)

        worth = np.full(len(items), self.click)
        if self.finish:
            worth += self.finish * rate("finish", items.finishes)
        if self.like:
            worth += self.like * rate("like", items.likes)
        if self.watch_minutes:
            # The length is known at once, so only the share that is watched has to be learned.
            watched = rate("watched", items.watch_seconds / items.length_seconds)
            worth += self.watch_minutes * watched * items.length_seconds / 60
        return worth


class BoostSettings(BaseSettings):
    """Multiplies the scores of young items."""

    factor: float = setting(
        2.0, "What the score is multiplied by", ge=1, le=1e6, live=True, tune=(1.1, 10)
    )
    age_days: float = setting(
        2.0, "Items younger than this are boosted", gt=0, le=1e6, tune=(0.25, 10)
    )

    def covers(self, items: Items) -> Bools:
        """Return whether each item is young enough to be boosted."""
        return items.age_days < self.age_days

    def factors(self, items: Items) -> Floats:
        return np.where(self.covers(items), self.factor, 1.0)


def rank_boosted(
    ranker: Ranker, boost: BoostSettings, requests: Requests, items: Items, count: int
) -> Ranking:
    """Rank young and old items apart and merge them, which keeps every ranker's fast path."""
    young, old = items.keep(
        boost, lambda: (items[boost.covers(items)], items[~boost.covers(items)])
    )
    if not len(young) or not len(old):
        return ranker.rank(requests, items, count)
    young_ids, young_scores = ranker.rank(requests, young, count)
    old_ids, old_scores = ranker.rank(requests.for_stage(100), old, count)
    scores = np.hstack([weighted(young_scores, boost.factor), old_scores])
    return top_listed(np.hstack([young_ids, old_ids]), scores, requests.for_stage(101).key, count)


class Reranker(Part):
    """The base class of re-rankers, which choose a slate from the ranker's best. Write `rerank`."""

    class Settings(BaseSettings):
        depth: int = setting(
            50, "The ranker's best this many are re-ranked", ge=2, le=1000, tune=False
        )

    def rerank(self, requests: Requests, items: Items, listed: Ints, scores: Floats) -> Ints:
        """Return ids shaped (requests, slots), from `listed`: best first, and padded with EMPTY."""
        raise PluginError(f"{type(self).__name__} has no rerank method.")


class MaximalMarginalRelevance(Reranker):
    """Fills slots in turn by relevance, less likeness to what is already in the slate.

    From Carbonell and Goldstein (1998). Two items are alike when they share a topic.
    """

    class Settings(Reranker.Settings):
        weight: float = setting(
            0.5, "0 is all relevance, 1 all variety", ge=0, le=1, live=True, tune=(0, 1)
        )

    settings: Settings

    @classmethod
    def objection(cls, settings: Settings, layout: Layout) -> str | None:
        return needs(layout, "topics", "mmr")

    def rerank(self, requests: Requests, items: Items, listed: Ints, scores: Floats) -> Ints:
        topics, slots = self.layout.topics, self.layout.slots
        return diversify(listed, scores, items.topic_of_id, topics, self.settings.weight, slots)
