"""Working out the true chance of a click in each slot, and drawing the clicks."""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit

CLICK_DRAW = 0
"""The purpose that keeps a request's click draws apart from its other draws."""


@kernel
def click_chances(
    shown: Ints,
    attention: Floats,
    appeal: Floats,
    times: Floats,
    since: float,
    halvings_per_day: Floats,
    niche: Ints,
    affinity: Floats,
    lift: Floats,
    stop_chance: float,
    chances: Floats,
    totals: Floats,
) -> None:
    """Write each slot's click chance: attention × min(1, appeal × ageing × affinity × lift).

    `shown`, `lift` and the output `chances` are shaped (requests, slots), and `affinity` (requests,
    niches). An `affinity` or `lift` with no rows counts as 1. `appeal`, `halvings_per_day` and
    `niche` go by item id, and `appeal` is as it was on the day `since`. The output `totals` gets
    each slate's expected clicks, given that a click ends the scrolling with `stop_chance`.
    """
    for row in range(len(shown)):
        rate, ageing, total, reach = 0.0, 1.0, 0.0, 1.0
        for slot in range(shown.shape[1]):
            chance = 0.0
            if shown[row, slot] != EMPTY:
                item = np.uint64(shown[row, slot])
                if halvings_per_day[item] != rate:  # Items often share one rate.
                    rate = halvings_per_day[item]
                    ageing = np.exp2((since - times[row]) * rate)
                taste = affinity[row, niche[item]] if len(affinity) else 1.0
                if len(lift):
                    taste *= lift[row, slot]
                chance = chance_in_slot(attention[slot], appeal[item] * ageing * taste)
            chances[row, slot] = chance
            total += reach * chance
            reach *= 1 - stop_chance * chance
        totals[row] = total


@helper
def chance_in_slot(attention: float, appeal: float) -> float:
    return attention * (appeal if appeal < 1 else 1.0)


def draw_clicks(keys: Keys, shown: Ints, chances: Floats) -> Bools:
    """Return whether each slot is clicked, shaped (requests, slots) like `shown` and `chances`."""
    _draw_clicks(keys, shown, chances, click := np.empty(shown.shape, bool))
    return click


@kernel
def _draw_clicks(keys: Keys, shown: Ints, chances: Floats, click: Bools) -> None:
    for row in range(len(keys)):
        click_row(keys[row], shown[row], chances[row], click[row])


@helper
def click_row(key: np.uint64, shown: Ints, chances: Floats, click: Bools) -> None:
    """Write one slate's clicks to `click`. A draw depends on the key and the item, not the slot."""
    key = child(key, CLICK_DRAW)
    for slot in range(len(shown)):
        click[slot] = unit(child(key, shown[slot])) < chances[slot]
