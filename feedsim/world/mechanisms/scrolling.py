"""Users who stop looking down a slate once they have clicked."""

import numpy as np

from feedsim.arrays import EMPTY
from feedsim.kernels.draws import uniforms_at
from feedsim.measures import MetricSpec, Ratio
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.round import Draw, Round


class ScrollingSettings(Settings):
    """Users may stop scrolling after a click, so the items of a slate compete."""

    stop_chance: float = setting(
        0.3, "Chance that a user looks no further after a click", ge=0, le=1, live=True
    )


class Scrolling(Mechanism):
    """Cuts each slate off where its user stopped. It must act before any other mechanism."""

    settings: ScrollingSettings
    reacts = False
    metrics = (
        MetricSpec(
            "scroll_depth",
            "Scroll depth",
            "count",
            None,
            "Items that a user reached in a slate, as a mean over requests",
            Ratio("impressions", "requests"),
            "scrolling",
        ),
    )

    @classmethod
    def describe(cls, settings: ScrollingSettings) -> str | None:
        return "users may stop scrolling after a click" if settings.stop_chance else None

    def after_round(self, round: Round) -> None:
        draws = uniforms_at(round.visits.world_key, Draw.STOP.value, round.shown)
        stops = round.reactions.click & (draws < self.settings.stop_chance)
        stops[:, -1] = True
        round.depth = stops.argmax(axis=1) + 1
        reached = np.arange(stops.shape[1]) < round.depth[:, None]
        round.shown = np.where(reached, round.shown, EMPTY)
        round.reactions.click &= reached
        round.chances.click *= reached
