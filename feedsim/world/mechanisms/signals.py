"""What follows a click: watching, finishing and liking."""

import math

import numpy as np

from feedsim.arrays import Floats, Ints
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.feed.messages import Reactions
from feedsim.kernels.tally import follow_clicks
from feedsim.measures import MetricPeriod, MetricSpec, Ratio
from feedsim.randomness import correlated
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.novelty import Novelty
from feedsim.world.round import Draw, Round

_PURPOSES = Draw.FINISH.value, Draw.LIKE.value, Draw.WATCH.value
_MOST_LOG_ODDS = 300.0


class SignalSettings(Settings):
    """Finishes, likes and watch time, on items of differing length."""

    median_seconds: float = setting(30.0, "Median length of an item", gt=0, le=1e6)
    length_spread: float = setting(0.7, "Standard deviation of the log of length", ge=0, le=3)
    finish_rate: float = setting(0.4, "Share of clicks finished, for a median item", gt=0, lt=1)
    like_rate: float = setting(0.1, "Share of clicks liked, for a median item", gt=0, lt=1)
    length_effect: float = setting(
        1.0, "The odds of finishing are in proportion to length^-length_effect", ge=0, le=10
    )
    taste_effect: float = setting(
        0.5, "The odds of finishing and liking are in proportion to taste^taste_effect", ge=0, le=10
    )
    depth_spread: float = setting(
        0.7, "Standard deviation among items of the log odds of finishing and liking", ge=0, le=10
    )
    quality_correlation: float = setting(
        0.5,
        "Correlation of an item's log odds of finishing and liking with its quality",
        ge=-1,
        le=1,
    )


def _watch_hours(period: MetricPeriod) -> float:
    return period.tally["minutes"] / 60


class Signals(Mechanism):
    """Draws finishes, likes and watch time after each click. Its columns are indexed by item id."""

    settings: SignalSettings
    reacts = False
    # fmt: off
    metrics = (
        MetricSpec("watch_hours", "Watch time", "hours", "higher",
               "Time watched by all users", _watch_hours, "signals"),
        MetricSpec("watch_minutes_per_user", "Watch time per user", "minutes", "higher",
               "Time watched in a day by a user who came", Ratio("minutes", "users"), "signals"),
        MetricSpec("finish_rate", "Finish rate", "share", "higher",
               "Finishes ÷ clicks", Ratio("finishes", "clicks"), "signals"),
        MetricSpec("like_rate", "Like rate", "share", "higher",
               "Likes ÷ clicks", Ratio("likes", "clicks"), "signals"),
    )
    # fmt: on

    @classmethod
    def describe(cls, settings: SignalSettings) -> str:
        return "a click may lead to a finish or a like"

    @classmethod
    def memory_needed(
        cls, settings: SignalSettings, layout: Layout, load: PeakLoad
    ) -> dict[str, float]:
        return {"items.initial": 24 * load.items}

    def setup(self) -> None:
        self._novelty: Novelty | None = self.mechanisms.get("novelty")
        self._blends = [m for m in self.mechanisms.values() if isinstance(m, DepthBlend)]
        self.depth = self.column("depth", float)
        """Each item's depth: what it adds to the log odds of a finish and of a like."""
        self._finish_odds = self.column("_finish_odds", float)
        self.own_depth = self.column("own_depth", float)
        """The standard normal behind the part of the depth that quality does not explain."""

    def admit_items(self, ids: Ints) -> None:
        settings, items = self.settings, self.items
        self.grow(len(items))
        stretch = np.exp(settings.length_spread * self.keyed_rng.normal("length", ids))
        items.length_seconds[ids] = settings.median_seconds * stretch
        self._finish_odds[ids] = _odds(settings.finish_rate) * stretch**-settings.length_effect
        noise = self.own_depth[ids] = self.keyed_rng.normal("depth", ids)
        depth = correlated(items.quality[ids], noise, settings.quality_correlation)
        self.depth[ids] = settings.depth_spread * depth

    def after_round(self, round: Round) -> None:
        settings, shown, click = self.settings, round.shown, round.reactions.click
        chances = np.zeros(shown.shape), np.zeros(shown.shape)
        round.chances.finish, round.chances.like = chances
        outcomes = np.zeros(shown.shape, bool), np.zeros(shown.shape, bool), np.zeros(shown.shape)
        round.reactions = Reactions(click, *outcomes)
        if not len(self):  # Nothing has been published yet.
            return
        log_odds, like_odds = self._depth(round), np.full(len(shown), _odds(settings.like_rate))
        if (affinity := round.affinity) is not None:
            row_starts = np.arange(0, affinity.size, affinity.shape[1])[:, None]
            places = self.items.niche.take(shown) + row_starts
            log_odds += settings.taste_effect * np.log(np.maximum(affinity.take(places), 1e-300))
        if self._novelty is not None:
            like_odds *= self._novelty.like_factor(round.visits.user)
        odds = np.exp(np.minimum(log_odds, _MOST_LOG_ODDS)), self._finish_odds, like_odds
        keys, lengths = round.visits.world_key, self.items.length_seconds
        follow_clicks(keys, _PURPOSES, shown, click, *odds, lengths, chances, outcomes)

    def _depth(self, round: Round) -> Floats:
        """Return the depth of each item shown, for its user at this moment."""
        depth: Floats = self.depth.take(round.shown)
        if self._blends:
            blended = usual = self.own_depth[round.shown]
            for mechanism in self._blends:
                blended = mechanism.blend(round, blended)
            unexplained = math.sqrt(1 - self.settings.quality_correlation**2)
            depth += self.settings.depth_spread * unexplained * (blended - usual)
        return depth


def _odds(chance: float) -> float:
    return chance / (1 - chance)


class DepthBlend(Mechanism):
    """The base of a mechanism that changes which items are finished and liked."""

    def blend(self, round: Round, usual: Floats) -> Floats:
        """Return, for each slot, the standard normal that replaces the item's `own_depth`."""
        raise NotImplementedError
