"""Mechanisms for POSO's worlds, in which what is liked depends on how new a user or item is."""

from typing import Any, ClassVar

import numpy as np

from feedsim.api.arrays import Floats, Ints
from feedsim.api.policies import Layout, PeakLoad, needs_newcomers
from feedsim.api.scenario import Settings, setting
from feedsim.api.simulation import DepthBlend, Round, novelty

_FEWEST_FEATURES = 3
"""The content needs one direction for quality, and one for each of the two mechanisms' traits."""


class OtherLikes(DepthBlend):
    """The base of mechanisms that replace part of an item's depth with a trait of its content.

    Depth decides how often a clicked item is finished and liked. The trait and the part that it
    replaces are both standard normals that are unrelated to quality. So the mechanism changes
    which items are liked, but not the mean or the spread of depth among the items shown.
    """

    axis: ClassVar[int]
    """The index of the trait's direction in an orthonormal basis whose direction 0 is quality."""

    @classmethod
    def objection(cls, settings: Any, layout: Layout) -> str | None:
        if "signals" in layout.mechanisms and layout.content_features >= _FEWEST_FEATURES:
            return None
        return (
            f"needs a [signals] table, and a [content] table with {_FEWEST_FEATURES} or more "
            "features."
        )

    @classmethod
    def memory_needed(cls, settings: Any, layout: Layout, load: PeakLoad) -> dict[str, float]:
        return {"items.initial": 8 * load.items}

    def setup(self) -> None:
        quality = self.mechanisms["content"].direction
        others = self.keyed_rng.normals(
            "other likes", np.arange(_FEWEST_FEATURES - 1), len(quality)
        )
        self._direction = np.linalg.qr(np.vstack([quality, others]).T)[0][:, self.axis]
        self.trait = self.column("trait", float)

    def admit_items(self, ids: Ints) -> None:
        self.grow(len(self.items))
        self.trait[ids] = self.items.features[ids] @ self._direction

    def blend(self, round: Round, usual: Floats) -> Floats:
        share = self.settings.strength * self.newness(round)
        return np.asarray(np.sqrt(1 - share) * usual + np.sqrt(share) * self.trait[round.shown])

    def newness(self, round: Round) -> Floats:
        """Return weights that fade from 1 to 0, shaped (requests, slots) or (requests, 1)."""
        raise NotImplementedError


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
    """Makes the trait matter most to the users who have been shown the fewest items."""

    Settings = NewcomerLikeSettings
    settings: NewcomerLikeSettings
    axis = 1

    @classmethod
    def describe(cls, settings: NewcomerLikeSettings) -> str:
        return "newcomers like other items than regulars do"

    @classmethod
    def objection(cls, settings: NewcomerLikeSettings, layout: Layout) -> str | None:
        return needs_newcomers(layout) or super().objection(settings, layout)

    @classmethod
    def diverges(cls, settings: NewcomerLikeSettings) -> bool:
        return False

    def setup(self) -> None:
        super().setup()
        self.remembers = self.settings.strength > 0

    def newness(self, round: Round) -> Floats:
        return novelty(self.users, round.visits.user, self.settings.half_life_impressions)[:, None]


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
    """Makes the trait matter most for the items that were published last."""

    Settings = YoungItemLikeSettings
    settings: YoungItemLikeSettings
    reacts = False
    axis = 2

    @classmethod
    def describe(cls, settings: YoungItemLikeSettings) -> str:
        return "young items are liked for other reasons than old ones"

    def newness(self, round: Round) -> Floats:
        age = round.visits.time_days[:, None] - self.items.published_day[round.shown]
        # An empty slot reads a row that may be unpublished, or published later.
        return np.asarray(np.exp2(-np.fmax(age, 0) / self.settings.half_life_days))
