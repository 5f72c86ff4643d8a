"""Re-ranking a short list, to trade some score for variety."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Requests
from feedsim.policies.part import Part, needs
from feedsim.settings import Settings, setting


class RerankerSettings(Settings):
    depth: int = setting(50, "The ranker's best this many are re-ranked", ge=2, le=1000, tune=False)


class Reranker(Part):
    """Subclass it, and write `rerank`."""

    class Settings(RerankerSettings):
        pass

    def rerank(self, requests: Requests, items: Items, listed: Ints, scores: Floats) -> Ints:
        """`layout.slots` ids from each row of `listed`, which is best first and ends in EMPTY."""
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
        weight, rows = self.settings.weight, np.arange(len(listed))
        topic = items.topic[np.searchsorted(items.id, listed)]
        value = np.where(listed == EMPTY, -np.inf, (1 - weight) * _from_0_to_1(scores))
        alike = np.zeros(listed.shape, bool)
        slates = np.empty((len(listed), self.layout.slots), np.int64)
        for slot in range(self.layout.slots):
            pick = (value - weight * alike).argmax(axis=1)
            slates[:, slot] = np.where(value[rows, pick] > -np.inf, listed[rows, pick], EMPTY)
            value[rows, pick] = -np.inf
            alike |= topic == topic[rows, pick, None]
        return slates


def _from_0_to_1(scores: Floats) -> Floats:
    finite = np.isfinite(scores)
    known = np.where(finite, scores, 0.0)
    low = known.min(axis=1, keepdims=True, where=finite, initial=1e300)
    high = known.max(axis=1, keepdims=True, where=finite, initial=-1e300)
    scaled = (np.where(finite, known, low) - low) / np.maximum(high - low, 1e-300)
    return np.where(scores == np.inf, 1.0, scaled)
