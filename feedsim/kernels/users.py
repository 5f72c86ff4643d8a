"""What a slate does to its user, and what a day's slates came to."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit


@kernel
def add_entropies(users: Ints, groups: Bools, counts: Floats, sums: Floats) -> None:
    """Add the entropy in bits of each user's row of counts to their group's sum, and clear it."""
    for user in users:
        own, total, entropy = counts[user], 0.0, 0.0
        for count in own:
            total += count
        for topic in range(len(own)):
            if own[topic]:
                entropy -= own[topic] / total * math.log2(own[topic] / total)
            own[topic] = 0
        sums[int(groups[user])] += entropy


@kernel
def remember_enjoyment(
    users: Ints,
    reactions: tuple[Bools, Bools, Bools],
    seen_before: Ints,
    signup_day: Floats,
    first: tuple[float, float],
    depth: Ints,
    kept: Floats,
    enjoyed: Floats,
    weight: Floats,
) -> None:
    """`first` is about how many of a newcomer's items weigh most, and the very first's weight.

    Only the first `depth` slots of a slate count, and the old memory is then worth `kept[depth]`.
    Without `[signals]`, the last two reactions have no rows.
    """
    (click, finish, like), (first_items, first_weight) = reactions, first
    fading = math.exp(-1 / first_items)
    for row in range(len(users)):
        user, extra, total, weights = users[row], 0.0, 0.0, 0.0
        if signup_day[user] > -np.inf:
            extra = (first_weight - 1) * math.exp(-seen_before[user] / first_items)
        for slot in range(depth[row]):
            sequels = int(finish[row, slot]) + int(like[row, slot]) if len(like) else 0
            total += (1 + extra) * (int(click[row, slot]) + sequels)
            weights, extra = weights + (1 + extra), extra * fading
        left = kept[depth[row]]
        enjoyed[user], weight[user] = left * enjoyed[user] + total, left * weight[user] + weights


@kernel
def follow_clicks(
    keys: Keys,
    purposes: tuple[int, int, int],
    shown: Ints,
    click: Bools,
    hold: Floats,
    finish_odds: Floats,
    like_odds: Floats,
    lengths: Floats,
    chances: tuple[Floats, Floats],
    reactions: tuple[Bools, Bools, Floats],
) -> None:
    """Write the chances of a finish and a like, and if clicked those and the seconds watched.

    `hold` multiplies both odds. `finish_odds` and `lengths` are by item; `like_odds` by request.
    """
    (finish_chance, like_chance), (finish, like, seconds) = chances, reactions
    for row in range(len(shown)):
        key = keys[row]
        for slot in range(shown.shape[1]):
            item = shown[row, slot]
            if item == EMPTY:
                continue
            finishing = _chance(hold[row, slot] * finish_odds[item])
            liking = _chance(hold[row, slot] * like_odds[row])
            finish_chance[row, slot], like_chance[row, slot] = finishing, liking
            if click[row, slot]:
                finish[row, slot] = unit(child(child(key, purposes[0]), item)) < finishing
                like[row, slot] = unit(child(child(key, purposes[1]), item)) < liking
                share = 1.0 if finish[row, slot] else unit(child(child(key, purposes[2]), item))
                seconds[row, slot] = share * lengths[item]


@helper
def _chance(odds: float) -> float:
    return 1 / (1 + 1 / odds)
