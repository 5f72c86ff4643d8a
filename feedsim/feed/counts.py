"""Items' clicks and trials, corrected for position, age and audience, and faded over time."""

import math
from typing import NamedTuple

import numpy as np

from feedsim.arrays import Array, Floats, GrowingColumns, Ints
from feedsim.feed.beta_binomial import RunningFit
from feedsim.feed.layout import Ageing, Layout
from feedsim.feed.messages import Served
from feedsim.kernels.counts import (
    CLICKS,
    EARLY_CLICKS,
    EARLY_TRIALS,
    FINISHES,
    FOLLOWED,
    LIKES,
    LOOKS,
    TRIALS,
    WATCHED,
    Tallies,
    Weighting,
    count_clicks,
)

_FADING = [CLICKS, TRIALS, LOOKS, FOLLOWED, FINISHES, LIKES, WATCHED]
"""The columns that fade. Early counts tell what new items are like, which does not change."""
_AFTER_CLICK = {"finish": FINISHES, "like": LIKES, "watched": WATCHED}
"""The column of each signal that can follow a click."""
_MOST_HALVINGS = 500
_NO_TASTES: Floats = np.empty((0, 0))


class Counting(NamedTuple):
    """A way of counting. Policies that count alike share one table."""

    ageing: Ageing | None
    """The curve that the counts are corrected by. None gives lifetime counts."""
    memory_days: float | None
    """The time in which counts halve. None keeps them for ever."""
    taste_strength: float | None
    """The strength with which users' tastes are estimated. None takes all users for average."""


class ItemCounts(GrowingColumns):
    """Every item's counts under one way of counting, by id.

    A trial is an impression, weighted by its position's attention and its item's ageing then. So
    clicks ÷ trials estimates the CTR that the item had when new, in the top slot. Counts that allow
    for the audience also weight it by the user's estimated taste, so that the estimate holds for an
    average user, even if only fans were shown the item.

    Rather than fade every row at every refresh, later impressions are stored as worth more, and
    what is read is scaled back.
    """

    def __init__(self, counting: Counting, layout: Layout, now: float) -> None:
        super().__init__()
        self.ageing, memory_days, self.taste_strength = counting
        scale, shape = self.ageing or (0.0, 0.0)
        self._halvings_per_day = fading = 1 / memory_days if memory_days else 0.0
        attention, early_days = np.array(layout.attention), float(layout.early_days)
        self._weighting = Weighting(attention, early_days, scale, shape, fading, float(now))
        self._has_signals = "signals" in layout.mechanisms
        self._table = self.column("_table", float, width=WATCHED + 1)
        self._usual_ctr = self.column("_usual_ctr", float)
        self._usual_is_current = False
        self._evidence = np.zeros((3, 2))
        self._looks = 0.0
        self._now = now
        self._scale = 1.0
        self._early_rates, self._lifetime_rates = RunningFit(), RunningFit()
        self.after_click_rates = {signal: RunningFit() for signal in _AFTER_CLICK}
        self._followed = 0

    @property
    def fades(self) -> bool:
        return self._halvings_per_day > 0

    @property
    def total_looks(self) -> float:
        """The faded impressions of all items, each weighted by attention."""
        return self._looks * self._scale

    def read(self, column: int, ids: Ints | slice) -> Floats:
        """Return one column of these items' counts, faded to the present."""
        values = self._table[:, column][ids]
        return values * self._scale if self._halvings_per_day and column in _FADING else values

    def read_rows(self, ids: Ints) -> Floats:
        """Return all the columns of these items' counts, faded to the present."""
        rows = self._table.take(ids, axis=0)
        if self.fades:
            rows[:, _FADING] *= self._scale
        return rows

    def kept_since(self, time_days: Floats | float) -> Floats:
        """Return the share that has not yet faded of what was counted at those times."""
        return np.asarray(np.exp2((time_days - self._now) * self._halvings_per_day))

    def move_to(self, now: float) -> None:
        """Fade the counts to the time `now`."""
        self._now, self._usual_is_current = now, False
        if self._halvings_per_day:
            halvings = (now - self._weighting.origin_day) * self._halvings_per_day
            self._scale = 2**-halvings
            if halvings > _MOST_HALVINGS:  # What is stored would overflow.
                self._table[:, _FADING] *= self._scale
                self._looks *= self._scale
                self._weighting = self._weighting._replace(origin_day=float(now))
                self._scale = 1.0

    def add_history(self, ids: Ints, published_day: Floats, shown: Ints, clicks: Ints) -> None:
        """Add new items, with the impressions that each had in the top slot when it was new."""
        self.grow(int(ids.max()) + 1)
        if not shown.any():
            return
        rows, worth = self._table, self._worth(published_day)
        rows[ids, EARLY_CLICKS], rows[ids, CLICKS] = clicks, clicks * worth
        rows[ids, EARLY_TRIALS] = shown
        rows[ids, TRIALS] = rows[ids, LOOKS] = shown * worth
        self._looks += float((shown * worth).sum())
        for column, added in (CLICKS, clicks), (TRIALS, shown), (EARLY_TRIALS, shown):
            self._evidence[column] += np.count_nonzero(added), added.sum()

    def add(
        self, served: Served, published_day: Floats, length_seconds: Floats, niche: Ints
    ) -> None:
        """Count the served impressions. The other arrays go by item id."""
        items, reactions, times = served.slates.item, served.reactions, served.requests.time_days
        taste = _NO_TASTES
        if self.taste_strength:
            taste = served.requests.context.taste(self.taste_strength)
        tallies = published_day, self._weighting, self._table, self._evidence, self._looks
        self._looks = count_clicks(items, reactions.click, times, taste, niche, *tallies)
        if reactions.watch_seconds is not None:
            assert reactions.finish is not None and reactions.like is not None
            clicked = np.nonzero(reactions.click)
            ids, worth = items[clicked], self._worth(times[clicked[0]])
            after_click: dict[int, Array | float] = {
                FOLLOWED: 1.0,
                FINISHES: reactions.finish[clicked],
                LIKES: reactions.like[clicked],
                WATCHED: reactions.watch_seconds[clicked] / length_seconds[ids],
            }
            for column, amounts in after_click.items():
                np.add.at(self._table[:, column], ids, amounts * worth)
            self._followed += len(ids)

    def copy_of_tallies(self) -> Tallies:
        table, evidence = self._table.copy(), self._evidence.copy()
        return Tallies(self._weighting, table, evidence, self._looks, self._early_rates.fitted_to)

    def _worth(self, time_days: Floats) -> Floats:
        """Return the value at which an impression at each of those times is stored."""
        days = time_days - self._weighting.origin_day
        return np.asarray(np.exp2(days * self._halvings_per_day))

    @property
    def click_rates(self) -> RunningFit:
        """The fit of CTRs to early counts, or to lifetime counts while those are too few."""
        return self._early_rates if self._early_rates.has_data else self._lifetime_rates

    def refit(self) -> None:
        """Hand the latest counts to each fit whose evidence has grown enough."""
        self._refit(self._early_rates, EARLY_CLICKS, EARLY_TRIALS)
        if not self._early_rates.has_data and self._weighting.early_days < math.inf:
            self._refit(self._lifetime_rates, CLICKS, TRIALS)
        if self._has_signals:
            # What followed a starting item's past clicks is unknown, so FOLLOWED omits them.
            for signal, column in _AFTER_CLICK.items():
                fit = self.after_click_rates[signal]
                if fit.is_due(self.evidence(CLICKS)[0], self._followed):
                    fit.update(self.read(column, slice(None)), self.read(FOLLOWED, slice(None)))

    def _refit(self, fit: RunningFit, successes: int, trials: int) -> None:
        if fit.is_due(*self.evidence(trials)):
            fit.update(self.read(successes, slice(None)), self.read(trials, slice(None)))

    def evidence(self, column: int) -> tuple[float, float]:
        """Return how many items have ever had any of this count, and its unfaded sum."""
        return self._evidence.item(column, 0), self._evidence.item(column, 1)

    def usual_ctr(self, live: Ints, published_day: Floats) -> Floats:
        """Return today's smoothed CTRs for an average user, by id. Only live ids are current."""
        if self._usual_is_current:
            return self._usual_ctr
        if model := self.click_rates.model:
            mean, strength = model.mean, model.strength
        else:
            mean, strength = (self.evidence(CLICKS)[1] + 1) / (self.evidence(TRIALS)[1] + 2), 2.0
        usual = (self.read(CLICKS, live) + mean * strength) / (self.read(TRIALS, live) + strength)
        if self.ageing:
            usual *= self.ageing.left(self._now - published_day[live])
        self._usual_ctr[live], self._usual_is_current = usual, True
        return self._usual_ctr
