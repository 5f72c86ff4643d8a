"""The chance of a click."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.kernels.compiler import kernel


@kernel
def click_chances(
    shown: Ints,
    attention: Floats,
    appeal: Floats,
    times: Floats,
    since: float,
    halvings_per_day: Floats,
    topic: Ints,
    affinity: Floats,
    lift: Floats,
) -> Floats:
    """attention × min(1, appeal × ageing × affinity × lift), with `appeal` as it was at `since`.

    `affinity` is by topic, and `lift` by slot. Where either is 1 throughout, it has no rows.
    """
    chances = np.zeros(shown.shape)
    for row in range(len(shown)):
        rate, ageing = 0.0, 1.0
        for slot in range(shown.shape[1]):
            item = shown[row, slot]
            if item != EMPTY:
                if halvings_per_day[item] != rate:  # Items often share one rate.
                    rate = halvings_per_day[item]
                    ageing = np.exp2((since - times[row]) * rate)
                taste = affinity[row, topic[item]] if len(affinity) else 1.0
                if len(lift):
                    taste *= lift[row, slot]
                chances[row, slot] = attention[slot] * min(appeal[item] * ageing * taste, 1.0)
    return chances
