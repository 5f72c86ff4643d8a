"""Counting impressions, where an item or a user can turn up many times in one batch."""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import kernel

SHOWN, CLICKED, WHILE_NEW, RANKED = range(4)
"""The recorder's counts of an item: impressions, clicks, and the impressions while it was new and
that it won by its score."""


@kernel
def count_shown(items: Ints, totals: Ints) -> None:
    for row in range(len(items)):
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                totals[items[row, slot]] += 1


@kernel
def add_in_turn(total: float, values: Floats) -> float:
    """One at a time, so that the sum rounds alike however the values are cut into batches."""
    for value in values:
        total += value
    return total


@kernel
def push(users: Ints, items: Ints, rings: Ints, totals: Ints) -> None:
    """Add the items to their users' totals, and to rings that keep the latest of them."""
    size = rings.shape[1]
    for row in range(len(users)):
        user = users[row]
        at = totals[user] % size if size else 0
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                totals[user] += 1
                if size:
                    rings[user, at] = items[row, slot]
                    at = at + 1 if at + 1 < size else 0


@kernel
def add_by_topic(owners: Ints, items: Ints, topic: Ints, values: Floats, sums: Floats) -> None:
    """Add each impression's value to `sums[owner of its row, topic of its item]`."""
    for row in range(len(owners)):
        for slot in range(items.shape[1]):
            if items[row, slot] != EMPTY:
                sums[owners[row], topic[items[row, slot]]] += values[row, slot]


@kernel
def visit_numbers(users: Ints, scratch: Ints) -> Ints:
    """How often each row's user came earlier in the batch. `scratch` is zeros, and stays so."""
    numbers = np.empty(len(users), np.int64)
    for row in range(len(users)):
        numbers[row] = scratch[users[row]]
        scratch[users[row]] += 1
    for user in users:
        scratch[user] = 0
    return numbers


@kernel
def follow_items(
    items: Ints,
    click: Bools,
    ranked: Bools,
    times: Floats,
    published_day: Floats,
    young_until: Floats,
    history: Ints,
    milestones: Ints,
    counts: Ints,
    reached: Floats,
    ages: float,
) -> tuple[int, int, float]:
    """Follow each item through impressions that are in time order.

    Adds to its row of `counts`, and notes in `reached` when it passed each milestone: the last in
    ranked impressions, and the others in all. Returns how many of the impressions went to young
    items, how many to items still short of the first milestone, and `ages` plus their items' ages.
    """
    young = unproven = 0
    last = len(milestones) - 1
    for row in range(len(items)):
        for slot in range(items.shape[1]):
            item = items[row, slot]
            if item == EMPTY:
                continue
            ages += times[row] - published_day[item]
            unproven += counts[item, SHOWN] + history[item] < milestones[0]
            counts[item, SHOWN] += 1
            counts[item, CLICKED] += click[row, slot]
            if times[row] < young_until[item]:
                counts[item, WHILE_NEW] += 1
                young += 1
            for number in range(last):
                if counts[item, SHOWN] == milestones[number]:
                    reached[item, number] = times[row]
            if ranked[row, slot]:
                counts[item, RANKED] += 1
                if counts[item, RANKED] == milestones[last]:
                    reached[item, last] = times[row]
    return young, unproven, ages
