"""Allowing for users who stop scrolling after a click.

A log then holds only the slots that were reached. A target that wins more clicks near the top has
fewer of its lower slots reached, so each position must count for as much as it would there. This
takes a user's chances in different slots for unrelated, which is not so where tastes are strong.
"""

import numpy as np

from feedsim.arrays import Array, Bools, Floats, Ints

_CONCLUSIVE = 5.0
"""Standard errors by which slates must end more often after a click than after none."""


def position_factors(
    position: Ints, is_last: Bools, clicks: Array, weights: Floats
) -> Floats | None:
    """Return what each impression's weight is multiplied by, or None if clicks end no slates.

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
    if excess <= _CONCLUSIVE * np.sqrt(variance.sum()):
        return None

    target_ctr = share(total(weights * clicks), total(weights))
    stops = target_ctr * share(ended_by_click, clicked)
    stops += (1 - target_ctr) * share(ended - ended_by_click, rows - clicked)
    reach = np.append(1, np.cumprod(1 - stops)[:-1]) * (total(weights) > 0)
    # Below the top, weights need not average 1: whether a slot is reached tells of its slate.
    return share(reach / reach.sum(), total(weights) / rows.sum())[position]
