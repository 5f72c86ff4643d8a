"""Adding impressions to the counts that policies read, and turning those counts into scores.

The formulas serve both for whole arrays in Python and for single numbers in other kernels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import formula, helper, kernel

CLICKS, TRIALS, EARLY_TRIALS, EARLY_CLICKS, LOOKS = range(5)
"""The columns of the table of counts. The first three are also the rows of `evidence`."""
FOLLOWED, FINISHES, LIKES, WATCHED = range(5, 9)
"""The columns for `[signals]`: the clicks whose outcome is known, their finishes, their likes, and
the summed shares of the item that were watched."""
ENOUGH_ITEMS = 30
"""The fewest items that a prior is fitted to. With fewer, the likelihood says too little."""
_REFIT_GROWTH = 1.25
_TINY = 1e-300
_LEAST_LEFT = 1e-9
"""The least share of its appeal that an item keeps. Counts are divided by it, so it is not 0."""


class Weighting(NamedTuple):
    """How much an impression counts for, by its slot, its item's age and its time."""

    attention: Floats
    """The chance that each slot is looked at."""
    early_days: float
    """The age up to which an impression is also added to the early counts."""
    ageing_scale: float
    ageing_shape: float
    """With `ageing_scale`, the curve of `left_at`. A scale of 0 means no ageing."""
    halvings_per_day: float
    """How fast counts fade. Later impressions are stored as worth that much more."""
    origin_day: float
    """The time at which an impression is stored as worth 1."""


class Tallies(NamedTuple):
    """A copy of the platform's counts, in the form that `count_clicks` takes."""

    weighting: Weighting
    table: Floats
    evidence: Floats
    looks: float
    fitted_to: tuple[float, float]
    """The number of items and of trials when the prior was last fitted."""


@kernel
def count_clicks(
    items: Ints,
    click: Bools,
    times: Floats,
    taste: Floats,
    niche: Ints,
    published_day: Floats,
    weighting: Weighting,
    table: Floats,
    evidence: Floats,
    looks: float,
) -> float:
    """Add each impression to its item's row of `table`, and return `looks` plus the new looks.

    `items` and `click` are shaped (requests, slots). `taste`, shaped (requests, niches), weighs
    each trial, unless it has no rows. `times` go by request, and `niche`, `published_day` and
    `table` by item id. Also adds to `evidence`, shaped (3, 2): how many items have any of a
    column's count, and its unfaded sum.
    """
    attention, early_days, scale, shape, halvings_per_day, origin_day = weighting
    clicked = tried = tried_early = 0
    clicks, trials, early = evidence[CLICKS, 1], evidence[TRIALS, 1], evidence[EARLY_TRIALS, 1]
    for row in range(len(items)):
        worth = np.exp2((times[row] - origin_day) * halvings_per_day) if halvings_per_day else 1.0
        for slot in range(items.shape[1]):
            if items[row, slot] == EMPTY:
                continue
            item, hit, trial = np.uint64(items[row, slot]), click[row, slot], attention[slot]
            record, age = table[item], times[row] - published_day[item]
            record[LOOKS] += trial * worth
            looks += trial * worth
            if scale:
                trial *= left_at(age, scale, shape)
            if len(taste):
                trial *= taste[row, np.uint64(niche[item])]
            tried, clicked = tried + (record[TRIALS] == 0), clicked + (hit & (record[CLICKS] == 0))
            trials, clicks = trials + trial, clicks + hit
            record[TRIALS] += trial * worth
            record[CLICKS] += hit * worth
            if age < early_days:
                tried_early, early = tried_early + (record[EARLY_TRIALS] == 0), early + trial
                record[EARLY_TRIALS] += trial
                record[EARLY_CLICKS] += hit
    evidence[CLICKS, 0] += clicked
    evidence[TRIALS, 0] += tried
    evidence[EARLY_TRIALS, 0] += tried_early
    evidence[CLICKS, 1], evidence[TRIALS, 1], evidence[EARLY_TRIALS, 1] = clicks, trials, early
    return looks


@helper
def left_at(age_days: float, scale: float, shape: float) -> float:
    """Return the share of its first appeal that an average item has at this age. See `Ageing`."""
    exponent = shape * math.log1p(scale * age_days) if shape else scale * age_days
    left = math.exp(-exponent)
    return left if left > _LEAST_LEFT else _LEAST_LEFT


def left_at_each(age_days: Floats, scale: float, shape: float) -> Floats:
    """Return `left_at` for each age, in an array of the same shape."""
    _left_at_each((left := np.array(age_days, float, order="C")).reshape(-1), scale, shape)
    return left


@kernel
def _left_at_each(ages: Floats, scale: float, shape: float) -> None:
    for at in range(len(ages)):
        ages[at] = left_at(ages[at], scale, shape)


@formula
def misses(clicks: Any, trials: Any) -> Any:
    """Return the trials without a click, or 0 where lucky clicks outnumber the trials."""
    return np.maximum(trials - clicks, 0.0)


@formula
def beta_mean(alpha: Any, beta: Any) -> Any:
    """Return the mean of Beta(alpha, beta), or 0 if both are 0."""
    return alpha / np.maximum(alpha + beta, _TINY)


@formula
def clicks_today(clicks: Any, looks: Any, trials: Any) -> Any:
    """Return the clicks that an item's looks would get at today's CTR."""
    return clicks * (looks / np.maximum(trials, _TINY))


@formula
def confidence_reach(c: float, total_trials: float) -> float:
    """Return c·√(2 ln N), which is UCB1's bonus for an item with one trial."""
    return c * math.sqrt(2 * math.log(total_trials if total_trials > 1 else 1.0))


@formula
def upper_bound(mean: Any, trials: Any, reach: float) -> Any:
    """Return UCB1's score, mean + reach ÷ √trials, which is infinite with no trials."""
    infinite_if_untried = (0.5 - (trials > 0)) * np.inf
    return np.maximum(mean + reach / np.sqrt(np.maximum(trials, _TINY)), infinite_if_untried)


@formula
def needs_refit(items: float, trials: float, items_then: float, trials_then: float) -> bool:
    """Return whether the items or the trials have grown by a quarter since a prior was fitted."""
    grown = trials > trials_then * _REFIT_GROWTH or items > items_then * _REFIT_GROWTH
    return grown and items >= ENOUGH_ITEMS
