"""Adding impressions to the counts that policies read, and turning those counts into scores.

The formulas serve both for whole arrays in Python and for single numbers in other kernels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import formula, helper, kernel

_LEAST_LEFT = 1e-9
"""Counts are divided by what is left, so it must not reach 0."""


@helper
def left_at(age_days: float, scale: float, shape: float) -> float:
    exponent = shape * math.log1p(scale * age_days) if shape else scale * age_days
    left = math.exp(-exponent)
    return left if left > _LEAST_LEFT else _LEAST_LEFT


def left_at_each(age_days: Floats, scale: float, shape: float) -> Floats:
    _leave((left := np.array(age_days, float, order="C")).reshape(-1), scale, shape)
    return left


@kernel
def _leave(ages: Floats, scale: float, shape: float) -> None:
    for at in range(len(ages)):
        ages[at] = left_at(ages[at], scale, shape)


CLICKS, TRIALS, EARLY_TRIALS, EARLY_CLICKS, LOOKS = range(5)
"""The columns of the counts. The first three also have rows in `evidence`."""
FOLLOWED, FINISHES, LIKES, WATCHED = range(5, 9)
"""With `[signals]`: clicks whose sequel was seen, their finishes and likes, and the shares of the
item that they watched."""


class Tallies(NamedTuple):
    """A copy of the platform's counts, and the evidence at its latest fit of a prior."""

    table: Floats
    evidence: Floats
    looks: float
    fitted_to: tuple[float, float]


@kernel
def count_clicks(
    items: Ints,
    click: Bools,
    times: Floats,
    attention: Floats,
    taste: Floats,
    published_day: Floats,
    early_days: float,
    ageing: tuple[float, float],
    fading: tuple[float, float],
    counts: Floats,
    evidence: Floats,
    looks: float,
) -> float:
    """Add each impression to its item's row, and return `looks` plus theirs.

    `taste` weighs each slot's trial, unless it has no rows. `ageing` is the curve's scale and
    shape. `fading` is the counts' halvings a day, and the day on which an impression was worth 1.
    `evidence` holds how many items have any of a column's count, and its sum, which never fades.
    """
    clicked = tried = tried_early = 0
    clicks, trials, early = evidence[CLICKS, 1], evidence[TRIALS, 1], evidence[EARLY_TRIALS, 1]
    for row in range(len(items)):
        worth = np.exp2((times[row] - fading[1]) * fading[0]) if fading[0] else 1.0
        for slot in range(items.shape[1]):
            if items[row, slot] == EMPTY:
                continue
            item, hit, trial = np.uint64(items[row, slot]), click[row, slot], attention[slot]
            own, age = counts[item], times[row] - published_day[item]
            own[LOOKS] += trial * worth
            looks += trial * worth
            if ageing[0]:
                trial *= left_at(age, ageing[0], ageing[1])
            if len(taste):
                trial *= taste[row, slot]
            tried, clicked = tried + (own[TRIALS] == 0), clicked + (hit & (own[CLICKS] == 0))
            trials, clicks = trials + trial, clicks + hit
            own[TRIALS] += trial * worth
            own[CLICKS] += hit * worth
            if age < early_days:
                tried_early, early = tried_early + (own[EARLY_TRIALS] == 0), early + trial
                own[EARLY_TRIALS] += trial
                own[EARLY_CLICKS] += hit
    evidence[CLICKS, 0] += clicked
    evidence[TRIALS, 0] += tried
    evidence[EARLY_TRIALS, 0] += tried_early
    evidence[CLICKS, 1], evidence[TRIALS, 1], evidence[EARLY_TRIALS, 1] = clicks, trials, early
    return looks


ENOUGH_ITEMS = 30
"""With fewer items the likelihood says too little, and a fitted prior stays flat."""
_REFIT_GROWTH = 1.25
_TINY = 1e-300


@formula
def misses(clicks: Any, trials: Any) -> Any:
    """Lucky clicks in a low position can outnumber the trials."""
    return np.maximum(trials - clicks, 0.0)


@formula
def beta_mean(alpha: Any, beta: Any) -> Any:
    return alpha / np.maximum(alpha + beta, _TINY)


@formula
def clicks_today(clicks: Any, looks: Any, trials: Any) -> Any:
    return clicks * (looks / np.maximum(trials, _TINY))


@formula
def confidence_reach(c: float, total_trials: float) -> float:
    return c * math.sqrt(2 * math.log(total_trials if total_trials > 1 else 1.0))


@formula
def upper_bound(mean: Any, trials: Any, reach: float) -> Any:
    """Infinite with no trials."""
    infinite_if_untried = (0.5 - (trials > 0)) * np.inf
    return np.maximum(mean + reach / np.sqrt(np.maximum(trials, _TINY)), infinite_if_untried)


@formula
def needs_refit(items: float, trials: float, items_then: float, trials_then: float) -> bool:
    """Whether the evidence has grown by a quarter since a prior was fitted."""
    grown = trials > trials_then * _REFIT_GROWTH or items > items_then * _REFIT_GROWTH
    return grown and items >= ENOUGH_ITEMS
