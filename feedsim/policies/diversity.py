"""Re-ranking a short list, to trade some score for variety."""

from feedsim.arrays import Floats, Ints
from feedsim.errors import PluginError
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import Requests
from feedsim.kernels.diversity import diversify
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
        topics, slots = self.layout.topics, self.layout.slots
        return diversify(listed, scores, items.topic_of_id, topics, self.settings.weight, slots)
