"""Changing slates in place: putting items into chosen slots, and re-ranking for diversity."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.barred import mark
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit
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


def diversify(
    listed: Ints, scores: Floats, topic_of_id: Ints, topics: int, weight: float, slots: int
) -> Ints:
    """Each row of `listed` is best first, and ends in EMPTY."""
    slates, scratch = np.empty((len(listed), slots), np.int64), np.empty(listed.shape[1], np.int64)
    _diversify(listed, scores, topic_of_id, weight, np.zeros(topics, np.int64), scratch, slates)
    return slates


@kernel
def _diversify(
    listed: Ints, scores: Floats, topic: Ints, weight: float, used: Ints, taken: Ints, slates: Ints
) -> None:
    """Only two items can come next: the best that is left, and the best of an unused topic."""
    for row in range(len(listed)):
        ids, own, length, low, high = listed[row], scores[row], 0, 1e300, -1e300
        while length < len(ids) and ids[length] != EMPTY:
            if own[length] < np.inf:
                low, high = own[length], own[length] if own[length] > high else high
            taken[length], length = False, length + 1
        best = novel = 0
        for slot in range(slates.shape[1]):
            while best < length and taken[best]:
                best += 1
            while novel < length and used[topic[ids[novel]]] == row + 1:
                novel += 1
            pick = best
            if best < novel < length:
                repeating = (1 - weight) * _relevance(own[best], low, high) - weight
                pick = (
                    novel if (1 - weight) * _relevance(own[novel], low, high) > repeating else best
                )
            slates[row, slot] = ids[pick] if pick < length else EMPTY
            if pick < length:
                taken[pick], used[topic[ids[pick]]] = True, row + 1


@helper
def _relevance(score: float, low: float, high: float) -> float:
    """From 0 to 1 over the finite scores."""
    span = high - low
    return 1.0 if score == np.inf else (score - low) / (span if span > 1e-300 else 1e-300)
