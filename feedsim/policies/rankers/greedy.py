"""Always showing what looks best, with or without some random slots."""

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.messages import Requests
from feedsim.policies.ranker import Ranker
from feedsim.settings import Settings as BaseSettings, setting


class Greedy(Ranker):
    """Ranks by the posterior mean CTR."""

    personal = False
    scores_are_fixed = True

    def score(self, requests: Requests, items: Items) -> Floats:
        return items.mean


class EpsilonGreedy(Greedy):
    """Greedy, but each slot goes to a uniformly random item with chance epsilon."""

    class Settings(BaseSettings):
        epsilon: float = setting(
            0.1, "Chance that a slot is random", ge=0, le=1, live=True, tune=(0.005, 0.5)
        )

    settings: Settings

    @property
    def random_slot_share(self) -> float:
        return self.settings.epsilon
