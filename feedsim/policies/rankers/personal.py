"""Showing each user more of the topics that they clicked: the loop behind a filter bubble."""

from feedsim.arrays import Floats
from feedsim.feed.items import Items
from feedsim.feed.layout import Layout
from feedsim.feed.messages import TASTE_STRENGTH, Requests
from feedsim.policies.part import needs
from feedsim.policies.rankers.greedy import Greedy
from feedsim.settings import Settings as BaseSettings, setting


class PersonalGreedy(Greedy):
    """Greedy with `personal`, except that an item's counts ignore who was shown it."""

    class Settings(BaseSettings):
        strength: float = setting(
            TASTE_STRENGTH,
            "Clicks' worth of belief that a user is average",
            gt=0,
            le=1e6,
            live=True,
            tune=(0.2, 50),
        )
        epsilon: float = setting(
            0.0, "Chance that a slot is random", ge=0, le=1, live=True, tune=(0.005, 0.5)
        )

    settings: Settings
    personal = True
    takes_taste = False

    @classmethod
    def objection(cls, settings: Settings, layout: Layout) -> str | None:
        return needs(layout, "topics", "personal_greedy")

    @property
    def random_slot_share(self) -> float:
        return self.settings.epsilon

    def niche_weights(self, requests: Requests, items: Items) -> Floats:
        return requests.context.taste(self.settings.strength)
