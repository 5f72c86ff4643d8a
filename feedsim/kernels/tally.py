"""Counting impressions, where an item or a user can turn up many times in one batch."""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import kernel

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
