"""Adding impressions to the counts that policies read."""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.ageing import left_at
from feedsim.kernels.compiler import kernel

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
