"""Putting items into chosen slots of slates, which are changed in place."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit
from feedsim.kernels.marks import mark
from feedsim.kernels.top_k import shared_row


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
