"""Putting items into chosen slots of a slate."""

import numpy as np

from feedsim.arrays import EMPTY, Ints
from feedsim.kernels.compiler import kernel
from feedsim.kernels.top_k import empty_marks, mark


@kernel
def overlay(items: Ints, sources: Ints, inserts: Ints, source: int) -> tuple[Ints, Ints]:
    """Inserts take their slots and the other items move down, with no repeat and no gap."""
    merged, origin = np.full(items.shape, EMPTY, np.int64), np.zeros(items.shape, np.int8)
    slots = items.shape[1]
    for row in range(len(items)):
        filled, at = 0, 0
        for slot in range(slots):
            item, came_from = inserts[row, slot], source
            while item == EMPTY and at < slots:
                item, came_from = items[row, at], sources[row, at]
                at += 1
                for other in range(slots):
                    if inserts[row, other] == item:
                        item = EMPTY
            if item != EMPTY:
                merged[row, filled], origin[row, filled] = item, came_from
                filled += 1
    return merged, origin


@kernel
def allocate_slots(
    queue: Ints,
    budgets: Ints,
    received: Ints,
    even: bool,
    quotas: Ints,
    positions: Ints,
    turns: Ints,
    ranked: Ints,
    seen: Ints,
) -> Ints:
    """Give each request its quota of the queue's items, as inserts for `overlay`.

    The front of the queue is served until its budget is spent. An `even` queue is sorted by
    `received`, and those that have had least are brought level first. `budgets` and `received`
    are updated. A request takes `positions` from its entry in `turns` on. No slot is spent on one
    of the ranker's items that stay in the slate.
    """
    inserts = np.full(ranked.shape, EMPTY, np.int64)
    marks, lowest = empty_marks(queue)
    front = cursor = 0
    for row in range(len(ranked)):
        if quotas[row] == 0:
            continue
        mark(marks, lowest, seen, row)
        mark(marks, lowest, ranked[:, : ranked.shape[1] - quotas[row]], row)
        for number in range(quotas[row]):
            while front < len(queue) and budgets[front] <= 0:
                front += 1
            at, untried = max(cursor, front), len(queue) - front
            while untried and (budgets[at] <= 0 or marks[queue[at] - lowest] == row + 1):
                at = at + 1 if at + 1 < len(queue) else front
                untried -= 1
            if not untried:
                break
            inserts[row, positions[(turns[row] + number) % len(positions)]] = queue[at]
            marks[queue[at] - lowest] = row + 1
            budgets[at] -= 1
            received[at] += 1
            behind = even and at + 1 < len(queue) and received[at + 1] < received[at]
            cursor = at + 1 if behind else front
    return inserts
