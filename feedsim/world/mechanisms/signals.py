"""What follows a click: watching, finishing and liking."""

import math

import numpy as np
from scipy.special import expit, logit

from feedsim.arrays import Floats, Ints
from feedsim.feed.messages import Reactions
from feedsim.kernels.draws import uniforms_at
from feedsim.measures import MetricPeriod, MetricSpec, Ratio
from feedsim.randomness import correlated
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.novelty import Novelty
from feedsim.world.mechanisms.other_likes import OtherLikes
from feedsim.world.round import Draw, Round


class SignalSettings(Settings):
    """Finishes, likes and watch time, on items of differing length."""

    median_seconds: float = setting(30.0, "Median length of an item", gt=0, le=1e6)
    length_spread: float = setting(0.7, "Standard deviation of the log of length", ge=0, le=3)
    finish_rate: float = setting(0.4, "Share of clicks finished, for a median item", gt=0, lt=1)
    like_rate: float = setting(0.1, "Share of clicks liked, for a median item", gt=0, lt=1)
    length_effect: float = setting(
        1.0, "The odds of finishing go as length to the power minus this", ge=0, le=10
    )
    taste_effect: float = setting(
        0.5, "The odds of finishing and liking go as taste to this power", ge=0, le=10
    )
    depth_spread: float = setting(
        0.7, "Standard deviation among items of the log odds of finishing and liking", ge=0, le=10
    )
    quality_correlation: float = setting(
        0.5, "Correlation of that depth with the quality that draws clicks", ge=-1, le=1
    )


def _watch_hours(period: MetricPeriod) -> float:
    return period.tally["minutes"] / 60


class Signals(Mechanism):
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

    def setup(self) -> None:
        self._novelty: Novelty | None = self.mechanisms.get("novelty")
        self._other_likes = [m for m in self.mechanisms.values() if isinstance(m, OtherLikes)]
        self.depth = self.column("depth", float)
        """How well an item holds those who open it, in log odds."""
        self.own_depth = self.column("own_depth", float)
        """The standard normal behind the part of that which quality does not explain."""

    def admit_items(self, ids: Ints) -> None:
        settings, items = self.settings, self.items
        self.grow(len(items))
        stretch = np.exp(settings.length_spread * self.keyed_rng.normal("length", ids))
        items.length_seconds[ids] = settings.median_seconds * stretch
        noise = self.own_depth[ids] = self.keyed_rng.normal("depth", ids)
        depth = correlated(items.quality[ids], noise, settings.quality_correlation)
        self.depth[ids] = settings.depth_spread * depth

    def after_round(self, round: Round) -> None:
        keys, shown, click = round.visits.world_key, round.shown, round.reactions.click
        if len(self):
            lengths = self.items.length_seconds[shown]
            round.chances.finish, round.chances.like = self._chances(round, lengths)
        else:  # Nothing has been published yet.
            round.chances.finish = round.chances.like = lengths = np.zeros(shown.shape)
        finish = click & (uniforms_at(keys, Draw.FINISH.value, shown) < round.chances.finish)
        like = click & (uniforms_at(keys, Draw.LIKE.value, shown) < round.chances.like)
        watched = np.where(finish, 1.0, uniforms_at(keys, Draw.WATCH.value, shown))
        round.reactions = Reactions(click, finish, like, watched * lengths * click)

    def _chances(self, round: Round, lengths: Floats) -> tuple[Floats, Floats]:
        """The chances that each item, once clicked, is finished, and that it is liked."""
        settings, shown = self.settings, round.shown
        hold = self._depth(round)
        if round.affinity is not None:
            affinity = np.take_along_axis(round.affinity, self.items.topic[shown], axis=1)
            hold += settings.taste_effect * np.log(np.maximum(affinity, 1e-300))
        # An empty slot reads a row that may have no length.
        longer = np.log(np.maximum(lengths, 1e-300)) - math.log(settings.median_seconds)
        finish = expit(logit(settings.finish_rate) + hold - settings.length_effect * longer)
        liking = logit(settings.like_rate) + hold
        if self._novelty is not None:
            liking += np.log(self._novelty.like_factor(round.visits.user))[:, None]
        return finish, expit(liking)

    def _depth(self, round: Round) -> Floats:
        """Each item's depth for this user, at this moment."""
        depth: Floats = self.depth[round.shown]
        if self._other_likes:
            own = usual = self.own_depth[round.shown]
            for mechanism in self._other_likes:
                own = mechanism.blend(round, own)
            unexplained = math.sqrt(1 - self.settings.quality_correlation**2)
            depth += self.settings.depth_spread * unexplained * (own - usual)
        return depth
