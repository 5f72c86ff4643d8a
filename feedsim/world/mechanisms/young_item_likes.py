"""Young items that are finished and liked for other reasons than old ones."""

import numpy as np

from feedsim.arrays import Floats
from feedsim.settings import Settings, setting
from feedsim.world.mechanisms.other_likes import OtherLikes
from feedsim.world.round import Round


class YoungItemLikeSettings(Settings):
    """Young items are finished and liked for other reasons than old ones."""

    strength: float = setting(
        0.5,
        "Of the variance in depth that quality leaves, the share that for a brand-new item "
        "follows the content instead",
        ge=0,
        le=1,
    )
    half_life_days: float = setting(1.0, "That share halves in this time", ge=0.001, le=1e6)


class YoungItemLikes(OtherLikes):
    settings: YoungItemLikeSettings
    reacts = False
    axis = 2

    def newness(self, round: Round) -> Floats:
        age = round.visits.time_days[:, None] - self.items.published_day[round.shown]
        # An empty slot reads a row that may be unpublished, or published later.
        return np.asarray(np.exp2(-np.fmax(age, 0) / self.settings.half_life_days))
