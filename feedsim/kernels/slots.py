"""Putting items into chosen slots of slates, which are changed in place."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit
from feedsim.kernels.marks import is_marked, mark
from feedsim.kernels.top_k import shared_row

SLOT_UNIT = 10**9
"""Shares are added up in billionths of a slot, so that rounding never gains or loses one."""


def overlay_room(slots: int) -> Ints:
    """Row 0 is for the inserts, and the others are scratch."""
    return np.empty((4, slots), np.int64)


@helper
def overlay(items: Ints, sources: Ints, room: Ints, source: int, apart: int) -> None:
    """Inserts take their slots and the other items move down, with no repeat and no gap.

    The first so many items are known to be `apart` from the inserts.
    """
    inserts, kept, came_from, slots = room[0], room[1], room[2], len(items)
    for slot in range(slots):
        kept[slot], came_from[slot] = items[slot], sources[slot]
    filled = at = 0
    for slot in range(slots):
        item, origin = inserts[slot], source
        while item == EMPTY and at < slots:
            item, origin, at = kept[at], came_from[at], at + 1
            for other in range(slots if at > apart else 0):
                item = EMPTY if inserts[other] == item else item
        items[filled], sources[filled] = item, origin
        filled += item != EMPTY
    for slot in range(filled, slots):
        items[slot], sources[slot] = EMPTY, 0


@kernel
def random_slots(
    items: Ints,
    sources: Ints,
    keys: Keys,
    chance: Floats,
    labels: tuple[int, int, np.uint64],
    tied: tuple[Ints, Floats, Ints],
    seen: Ints,
    marks: Ints,
    lowest: int,
    scratch: tuple[Ints, Ints, Floats],
) -> None:
    """`chance` is one for each request, or one for all. See `random_row`."""
    for row in range(len(keys)):
        own = chance[row if len(chance) > 1 else 0]
        banned = seen[row], marks, lowest, row + 1
        random_row(items[row], sources[row], keys[row], own, labels, tied, banned, scratch)


def random_scratch(slots: int, seen: int) -> tuple[Ints, Ints, Floats]:
    return overlay_room(slots), np.empty(slots + seen, np.int64), np.empty(slots)


@helper
def random_row(
    items: Ints,
    sources: Ints,
    key: np.uint64,
    chance: float,
    labels: tuple[int, int, np.uint64],
    tied: tuple[Ints, Floats, Ints],
    banned: tuple[Ints, Ints, int, int],
    scratch: tuple[Ints, Ints, Floats],
) -> None:
    """Each slot goes, with that chance, to one of the `tied` items drawn uniformly.

    `labels` are the source, the purpose of the slots' draws, and what rekeys the items' draws.
    """
    (source, purpose, rekeying), (room, swaps, scores) = labels, scratch
    inserts, taken, slot_key = room[0], 0, child(key, purpose)
    for slot in range(len(items)):
        inserts[slot] = unit(child(slot_key, slot)) < chance
        taken += inserts[slot]
    if not taken:
        return
    (order, zeros, tie_end), (seen, marks, lowest, stamp), drawn = tied, banned, room[3][:taken]
    mark(marks, lowest, seen, stamp)
    shared_row(order, zeros, tie_end, swaps, marks, lowest, stamp, key ^ rekeying, drawn, scores)
    turn = 0
    for slot in range(len(items)):
        inserts[slot], turn = (drawn[turn], turn + 1) if inserts[slot] else (EMPTY, turn)
    overlay(items, sources, room, source, 0)


@kernel
def pool_slots(
    items: Ints,
    sources: Ints,
    source: int,
    queue: Ints,
    goals: Ints,
    received: Ints,
    even: bool,
    share: tuple[int, int],
    positions: Ints,
    turn: int,
    dealt: Ints,
    seen: Ints,
    marks: Ints,
    lowest: int,
    room: Ints,
) -> tuple[int, int]:
    """Give each request its quota of the queue's items, and add them to `received` and `dealt`.

    The front of the queue is served until it has its goal. An `even` queue is sorted by `received`,
    and those that have had least are brought level first. No slot is spent on one of the ranker's
    items that stay in the slate.

    `share` is the fraction of a slot that is carried over, and each request's slots, in SLOT_UNITs.
    Requests take `positions` in turn from `turn` on, or if that is -1 each from the first. Returns
    the new carry and turn.
    """
    (carry, each), inserts, slots = share, room[0], items.shape[1]
    front = cursor = 0
    for row in range(len(items)):
        quota, carry = (carry + each) // SLOT_UNIT, (carry + each) % SLOT_UNIT
        place = turn % len(positions) if turn > 0 else 0
        turn += quota if turn >= 0 else 0
        while front < len(queue) and received[front] >= goals[front]:
            front += 1
        if quota == 0 or front == len(queue):
            continue
        mark(marks, lowest, seen[row], row + 1)
        mark(marks, lowest, items[row][: slots - quota], row + 1)
        for slot in range(slots):
            inserts[slot] = EMPTY
        for _ in range(quota):
            while front < len(queue) and received[front] >= goals[front]:
                front += 1
            at, untried = cursor if cursor > front else front, len(queue) - front
            while untried and (
                received[at] >= goals[at] or is_marked(marks, lowest, queue[at], row + 1)
            ):
                at = at + 1 if at + 1 < len(queue) else front
                untried -= 1
            if not untried:
                break
            inserts[positions[place]], marks[queue[at] - lowest] = queue[at], row + 1
            place = place + 1 if place + 1 < len(positions) else 0
            received[at] += 1
            dealt[queue[at]] += 1
            behind = even and at + 1 < len(queue) and received[at + 1] < received[at]
            cursor = at + 1 if behind else front
        overlay(items[row], sources[row], room, source, slots - quota)
    return carry, turn
