"""Allowing for users who stop scrolling after a click.

A log then holds only the slots that were reached. A target that wins more clicks near the top has
fewer of its lower slots reached, so each position must count for as much as it would there. This
takes a user's chances in different slots for unrelated. Where users differ, the keen ones stop
soonest and the estimate is too high, so its interval reaches further down.
"""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import Array, Bools, Floats, Ints

CONCLUSIVE_ERRORS = 5.0
_MOST_VARIANCE = 0.5
"""The interval allows for users whose chances of a click have this variance ÷ squared mean."""


class Reach(NamedTuple):
    factors: Floats
    """What each impression's weight is multiplied by."""
    most_excess: float
    """The share by which the estimate may then still be too high."""


def target_reach(position: Ints, is_last: Bools, clicks: Array, weights: Floats) -> Reach | None:
    """Work out how far down users would scroll under the target. None if clicks end no slates.

    Positions count from 0, and `is_last` marks the lowest logged impression of each slate.
    """

    def total(values: Array) -> Floats:
        return np.bincount(position, values).astype(float)

    def share(part: Floats, whole: Floats) -> Floats:
        return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)

    rows, clicked, ended = total(np.ones(len(position))), total(clicks), total(is_last)
    ended_by_click = total(is_last * clicks)
    # The Cochran–Mantel–Haenszel test, with the positions for strata.
    excess = (ended_by_click - clicked * share(ended, rows)).sum()
    variance = share(clicked * (rows - clicked) * ended * (rows - ended), rows**2 * (rows - 1))
    if not weights.any() or excess <= CONCLUSIVE_ERRORS * np.sqrt(variance.sum()):
        return None

    target_ctr, matched = share(total(weights * clicks), total(weights)), total(weights) > 0
    after_none = share(ended - ended_by_click, rows - clicked)
    stops = target_ctr * share(ended_by_click, clicked) + (1 - target_ctr) * after_none
    reach, without_clicks = (
        np.append(1, np.cumprod(1 - chances)[:-1]) * matched for chances in (stops, after_none)
    )
    # Below the top, weights need not average 1: whether a slot is reached tells of its slate.
    factors = share(reach / reach.sum(), total(weights) / rows.sum())
    return Reach(factors[position], _MOST_VARIANCE * max(without_clicks.sum() / reach.sum() - 1, 0))
