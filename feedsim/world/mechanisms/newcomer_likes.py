"""Newcomers who finish and like other items than regulars do."""

from feedsim.arrays import Floats
from feedsim.settings import Settings, setting
from feedsim.world.mechanisms.novelty import novelty
from feedsim.world.mechanisms.other_likes import OtherLikes
from feedsim.world.round import Round


class NewcomerLikeSettings(Settings):
    """Newcomers finish and like other items than regulars do, until that fades."""

    strength: float = setting(
        0.5,
        "Of the variance in depth that quality leaves, the share that for a brand-new user "
        "follows the content instead",
        ge=0,
        le=1,
    )
    half_life_impressions: float = setting(100.0, "That share halves over this many items", gt=0)


class NewcomerLikes(OtherLikes):
    settings: NewcomerLikeSettings
    axis = 1

    @classmethod
    def diverges(cls, settings: NewcomerLikeSettings) -> bool:
        return False

    def setup(self) -> None:
        super().setup()
        self.remembers = self.settings.strength > 0

    def newness(self, round: Round) -> Floats:
        return novelty(self.users, round.visits.user, self.settings.half_life_impressions)[:, None]
