"""Adding up a batch's impressions by item and by user, either of which can occur many times."""

import math

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit

SHOWN, CLICKED, WHILE_NEW, RANKED, RANKED_CLICKS = range(5)
"""The recorder's counts of an item: impressions, clicks, the impressions while it was new, and the
impressions and clicks that it won by its score."""
EVERY_SLOT = np.empty((0, 0), bool)
ONE_EACH = np.empty((0, 0))


@kernel
def count_shown(items: Ints, totals: Ints) -> None:
    for row in range(len(items)):
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                totals[np.uint64(items[row, slot])] += 1


@kernel
def remember(users: Ints, items: Ints, only: Bools, rings: Ints, totals: Ints) -> None:
    """Add the items to their users' totals, and to rings that keep the latest of them."""
    size = rings.shape[1]
    for row in range(len(users)):
        ring, total = rings[users[row]], totals[users[row]]
        at = total % size if size else 0
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY and (not len(only) or only[row, slot]):
                total += 1
                if size:
                    ring[at] = items[row, slot]
                    at = at + 1 if at + 1 < size else 0
        totals[users[row]] = total


@kernel
def add_by_topic(owners: Ints, items: Ints, topic: Ints, values: Floats, sums: Floats) -> None:
    """Add each impression's value to `sums[owner of its row, topic of its item]`."""
    for row in range(len(owners)):
        own = sums[owners[row]]
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                own[topic[np.uint64(items[row, slot])]] += values[row, slot] if len(values) else 1


def in_rounds(users: Ints, scratch: Ints) -> tuple[Ints, list[int]]:
    """The rows, with each user's first before any user's second, and where each such round ends.

    `scratch` has a zero for each user, and keeps them.
    """
    order, work = np.empty(len(users), np.int64), np.zeros((2, len(users)), np.int64)
    return order, work[1, : _in_rounds(users, scratch, order, work[0], work[1])].tolist()


@kernel
def _in_rounds(users: Ints, scratch: Ints, order: Ints, numbers: Ints, ends: Ints) -> int:
    for row in range(len(users)):
        numbers[row] = scratch[users[row]]
        scratch[users[row]] += 1
        ends[numbers[row]] += 1
    rounds = start = 0
    while start < len(users):
        ends[rounds], start, rounds = start, start + ends[rounds], rounds + 1
    for row in range(len(users)):
        order[ends[numbers[row]]], scratch[users[row]] = row, 0
        ends[numbers[row]] += 1
    return rounds


@kernel
def follow_items(
    items: Ints,
    sources: Ints,
    click: Bools,
    times: Floats,
    published_day: Floats,
    young_until: Floats,
    history: Ints,
    milestones: Ints,
    counts: Ints,
    reached: Floats,
    stages: tuple[int, int],
    ages: float,
) -> tuple[int, int, int, int, int, int, float]:
    """Follow each item through impressions that are in time order.

    Adds to its row of `counts`, and notes in `reached` when it passed each milestone: the last
    two in ranked impressions and ranked clicks, and the others in all impressions. `stages` are a
    bit for each source that ranks, and the pool's source. Returns the impressions and the clicks;
    the same two from the pool; the impressions of young items, and of those short of the first
    milestone; and `ages` plus their items' ages.
    """
    shown = clicks = pooled = pool_clicks = young = unproven = highest = 0
    last, (ranking, pool) = len(milestones) - 2, stages
    first, audience, reactions = milestones[0], milestones[last], milestones[last + 1]
    for milestone in milestones:
        highest = milestone if milestone > highest else highest
    for row in range(len(items)):
        now, age = times[row], 0.0
        for slot in range(items.shape[1]):
            if items[row, slot] == EMPTY:
                continue
            item, source = np.uint64(items[row, slot]), sources[row, slot]
            own, is_young, ranked = counts[item], now < young_until[item], (ranking >> source) & 1
            age += now - published_day[item]
            shown, clicks, young = shown + 1, clicks + click[row, slot], young + is_young
            pooled += source == pool
            unproven += own[SHOWN] + history[item] < first
            own[SHOWN] += 1
            own[CLICKED] += click[row, slot]
            own[WHILE_NEW] += is_young
            own[RANKED] += ranked
            if own[SHOWN] <= highest:
                for number in range(last):
                    if own[SHOWN] == milestones[number]:
                        reached[item, number] = now
            if own[RANKED] == audience and ranked:
                reached[item, last] = now
            if click[row, slot]:
                pool_clicks += source == pool
                own[RANKED_CLICKS] += ranked
                if own[RANKED_CLICKS] == reactions and ranked:
                    reached[item, last + 1] = now
        ages += age
    return shown, clicks, pooled, pool_clicks, young, unproven, ages


@kernel
def add_gaps(total: float, higher: Floats, lower: Floats) -> float:
    """One at a time, so that the sum rounds alike however the values are cut into batches."""
    for row in range(len(higher)):
        total += higher[row] - lower[row]
    return total


@kernel
def add_by_group(
    groups: Bools,
    items: Ints,
    click: Bools,
    finish: Bools,
    like: Bools,
    seconds: Floats,
    sums: Floats,
) -> None:
    """Add each request's impressions, clicks, finishes, likes and minutes to its group's row.

    Without `[signals]`, the last three have no rows.
    """
    for row in range(len(items)):
        shown = clicks = finishes = likes = 0
        watched = 0.0
        for slot in range(items.shape[1]):
            shown, clicks = shown + (items[row, slot] != EMPTY), clicks + click[row, slot]
            if len(seconds):
                finishes, likes = finishes + finish[row, slot], likes + like[row, slot]
                watched += seconds[row, slot]
        own = sums[int(groups[row])]
        own[0], own[1], own[2] = own[0] + shown, own[1] + clicks, own[2] + finishes
        own[3], own[4] = own[3] + likes, own[4] + watched / 60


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
