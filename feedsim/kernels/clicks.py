"""The chance of a click, and the click."""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit

CLICK_DRAW = 0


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
    """attention × min(1, appeal × ageing × affinity × lift), with `appeal` as it was at `since`.

    `affinity` is by niche, and `lift` by slot. Where either is 1 throughout, it has no rows.
    `totals` gets each slate's expected clicks, when a click ends the look with `stop_chance`.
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
    _draw_clicks(keys, shown, chances, click := np.empty(shown.shape, bool))
    return click


@kernel
def _draw_clicks(keys: Keys, shown: Ints, chances: Floats, click: Bools) -> None:
    for row in range(len(keys)):
        click_row(keys[row], shown[row], chances[row], click[row])


@helper
def click_row(key: np.uint64, shown: Ints, chances: Floats, click: Bools) -> None:
    key = child(key, CLICK_DRAW)
    for slot in range(len(shown)):
        click[slot] = unit(child(key, shown[slot])) < chances[slot]
