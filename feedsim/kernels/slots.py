"""Changing ranked slates: inserting items, filling random slots, and re-ranking for diversity."""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.barred import Barred, mark
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, unit
from feedsim.kernels.top_k import all_tied, shared_row


def overlay_room(slots: int) -> Ints:
    """Return the work space for `overlay`. Row 0 holds the inserts, and the others are scratch."""
    return np.empty((4, slots), np.int64)


@helper
def overlay(items: Ints, sources: Ints, room: Ints, source: int, distinct: int) -> None:
    """Put the items of `room[0]` into their slots, and move the rest down with no repeat or gap.

    Writes to `items` and `sources`, both shaped (slots,). EMPTY in `room[0]` means no insert. The
    first `distinct` items are known to differ from every insert, so they are not compared.
    """
    inserts, kept, came_from, slots = room[0], room[1], room[2], len(items)
    for slot in range(slots):
        kept[slot], came_from[slot] = items[slot], sources[slot]
    filled = at = 0
    for slot in range(slots):
        item, origin = inserts[slot], source
        while item == EMPTY and at < slots:
            item, origin, at = kept[at], came_from[at], at + 1
            for other in range(slots if at > distinct else 0):
                item = EMPTY if inserts[other] == item else item
        items[filled], sources[filled] = item, origin
        filled += item != EMPTY
    for slot in range(filled, slots):
        items[slot], sources[slot] = EMPTY, 0


class RandomSlots(NamedTuple):
    """The items that random slots draw from, with the labels and scratch arrays of the draws."""

    source: int
    """The `Source` that is recorded for a random slot."""
    purpose: int
    """The purpose of the draws that decide which slots are random."""
    rekeying: np.uint64
    """A mask that turns a request's key into the key that draws the items."""
    id: Ints
    score: Floats
    tie_ends: Ints
    """With `id` and `score`, the items as `all_tied` returns them."""
    room: Ints
    swaps: Ints
    drawn_scores: Floats


def prepare_random_slots(
    ids: Ints, source: int, rekeying: np.uint64, slots: int, most_seen: int
) -> RandomSlots:
    """Prepare to draw from the ids, for requests that each bar at most `most_seen` items."""
    scratch = overlay_room(slots), np.empty(slots + most_seen, np.int64), np.empty(slots)
    return RandomSlots(source, 10 + source, rekeying, *all_tied(ids), *scratch)


@kernel
def random_slots(
    items: Ints,
    sources: Ints,
    keys: Keys,
    chances: Floats,
    random: RandomSlots,
    seen: Ints,
    marks: Ints,
    lowest: int,
) -> None:
    """Apply `random_row` to every slate. `chances` has one entry a request, or one for all."""
    for row in range(len(keys)):
        chance, barred = chances[row if len(chances) > 1 else 0], Barred(marks, lowest, row + 1)
        random_row(items[row], sources[row], keys[row], chance, random, seen[row], barred)


@helper
def random_row(
    items: Ints,
    sources: Ints,
    key: np.uint64,
    chance: float,
    random: RandomSlots,
    seen: Ints,
    barred: Barred,
) -> None:
    """Give each slot, with that chance, to a uniformly drawn item that is not in `seen`.

    Writes to `items` and `sources`, both shaped (slots,).
    """
    source, purpose, rekeying, ids, zeros, tie_ends, room, swaps, scores = random
    inserts, taken, slot_key = room[0], 0, child(key, purpose)
    for slot in range(len(items)):
        inserts[slot] = unit(child(slot_key, slot)) < chance
        taken += inserts[slot]
    if not taken:
        return
    drawn, turn = room[3][:taken], 0
    mark(barred, seen)
    shared_row(ids, zeros, tie_ends, swaps, barred, key ^ rekeying, drawn, scores)
    for slot in range(len(items)):
        inserts[slot], turn = (drawn[turn], turn + 1) if inserts[slot] else (EMPTY, turn)
    overlay(items, sources, room, source, 0)


def diversify(
    listed: Ints, scores: Floats, topic_of_id: Ints, topics: int, weight: float, slots: int
) -> Ints:
    """Return slates shaped (requests, slots), chosen by maximal marginal relevance.

    `listed` and `scores` have a row for each request, best first, and `listed` is padded with
    EMPTY. `weight` runs from 0, all relevance, to 1, all variety of topics.
    """
    slates, scratch = np.empty((len(listed), slots), np.int64), np.empty(listed.shape[1], np.int64)
    _diversify(listed, scores, topic_of_id, weight, np.zeros(topics, np.int64), scratch, slates)
    return slates


@kernel
def _diversify(
    listed: Ints, scores: Floats, topic: Ints, weight: float, used: Ints, taken: Ints, slates: Ints
) -> None:
    """Fill each slot with either the best item that is left, or the best of an unused topic."""
    for row in range(len(listed)):
        ids, score, length, low, high = listed[row], scores[row], 0, 1e300, -1e300
        while length < len(ids) and ids[length] != EMPTY:
            if score[length] < np.inf:
                low, high = score[length], score[length] if score[length] > high else high
            taken[length], length = False, length + 1
        best = novel = 0
        for slot in range(slates.shape[1]):
            while best < length and taken[best]:
                best += 1
            while novel < length and used[topic[ids[novel]]] == row + 1:
                novel += 1
            pick = best
            if best < novel < length:
                repeating = (1 - weight) * _relevance(score[best], low, high) - weight
                if (1 - weight) * _relevance(score[novel], low, high) > repeating:
                    pick = novel
            slates[row, slot] = ids[pick] if pick < length else EMPTY
            if pick < length:
                taken[pick], used[topic[ids[pick]]] = True, row + 1


@helper
def _relevance(score: float, low: float, high: float) -> float:
    """Return the score rescaled so that the finite scores run from 0 to 1."""
    span = high - low
    return 1.0 if score == np.inf else (score - low) / (span if span > 1e-300 else 1e-300)
