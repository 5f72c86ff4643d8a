"""Adding impressions to the counts that policies read."""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.ageing import left_at
from feedsim.kernels.compiler import inlined, kernel

CLICKS, TRIALS, EARLY_TRIALS, EARLY_CLICKS, LOOKS = range(5)
"""The columns of the counts. The first three also have rows in `evidence`."""
FOLLOWED, FINISHES, LIKES, WATCHED = range(5, 9)
"""With `[signals]`: clicks whose sequel was seen, their finishes and likes, and the shares of the
item that they watched."""


@inlined
def _add(
    counts: Floats, evidence: Floats, item: int, column: int, amount: float, worth: float
) -> None:
    evidence[column, 0] += counts[item, column] == 0
    evidence[column, 1] += amount
    counts[item, column] += amount * worth


@kernel
def count_clicks(
    items: Ints,
    click: Bools,
    times: Floats,
    attention: Floats,
    published_day: Floats,
    early_days: float,
    ageing: tuple[float, float],
    fading: tuple[float, float],
    counts: Floats,
    evidence: Floats,
) -> float:
    """Add each impression to its item's row, and return the sum of the looks added.

    `ageing` is the curve's scale and shape. `fading` is the counts' halvings a day, and the day on
    which an impression was worth 1. `evidence` holds how many items have any of a column's count,
    and its sum, which never fades.
    """
    looks = 0.0
    for row in range(len(items)):
        worth = np.exp2((times[row] - fading[1]) * fading[0]) if fading[0] else 1.0
        for slot in range(items.shape[1]):
            item = items[row, slot]
            if item == EMPTY:
                continue
            age, trial = times[row] - published_day[item], attention[slot]
            counts[item, LOOKS] += trial * worth
            looks += trial * worth
            if ageing[0]:
                trial *= left_at(age, ageing[0], ageing[1])
            _add(counts, evidence, item, TRIALS, trial, worth)
            if click[row, slot]:
                _add(counts, evidence, item, CLICKS, 1.0, worth)
            if age < early_days:
                _add(counts, evidence, item, EARLY_TRIALS, trial, 1.0)
                counts[item, EARLY_CLICKS] += click[row, slot]
    return looks
