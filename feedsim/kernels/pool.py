"""Dealing a pool's queue out to the requests of a round."""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.kernels.barred import is_marked, mark
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.slots import overlay

SLOT_UNIT = 10**9
"""Shares are added up in billionths of a slot, so that rounding never gains or loses one."""


class Lanes(NamedTuple):
    """A queue, split into lanes of items that suit any one request equally.

    A pool for anyone has one lane, a matched pool one for each niche, and a pool that scores its
    items one for each item. The first six arrays are by item, lane after lane.
    """

    id: Ints
    place: Ints
    """The item's place in the whole queue, which breaks ties between lanes."""
    goal: Ints
    received: Ints
    due_day: Floats
    gap_days: Floats
    """An item's next impression is due at `due_day + received × gap_days`."""
    front: Ints
    cursor: Ints
    end: Ints
    niche: Ints
    even: bool
    """If so, a lane is sorted by `received`, and those that have had least are brought level."""


class Bids(NamedTuple):
    """What the requests offer the lanes. `score` and `taste` have no rows if they are not used."""

    time_days: Floats
    score: Floats
    """By request and lane. The highest wins, and minus infinity never does."""
    taste: Floats
    """By request and niche."""
    bars: Floats
    """Falling tastes for each niche. A request that is under all of them gets none of its items."""
    delay_days: float
    """For each bar that a request is under, an item must be so much later to be given to it."""


class Quota(NamedTuple):
    """The slots that a pool may fill."""

    each: int
    """For each request, in SLOT_UNITs."""
    carry: int
    """The fraction of a slot that earlier requests left over, in SLOT_UNITs."""
    positions: Ints
    turn: int
    """Requests take `positions` in turn from this one on, or if it is -1 each from the first."""


@kernel
def pool_slots(
    slates: tuple[Ints, Ints],
    source: int,
    lanes: Lanes,
    bids: Bids,
    quota: Quota,
    dealt: Ints,
    barred: tuple[Ints, Ints, int],
    room: Ints,
) -> tuple[int, int]:
    """Give each request its quota of items, and add them to `lanes.received` and to `dealt`.

    No slot is spent on one of the ranker's items that stay in the slate, and a slot that no item
    suits is left to the ranker. Returns the new carry and turn.
    """
    (items, sources), (seen, marks, lowest) = slates, barred
    carry, turn, positions, inserts = quota.carry, quota.turn, quota.positions, room[0]
    slots, owed = items.shape[1], 0
    for at in range(len(lanes.id)):
        owed += lanes.received[at] < lanes.goal[at]
    for row in range(len(items)):
        count, carry = (carry + quota.each) // SLOT_UNIT, (carry + quota.each) % SLOT_UNIT
        place = turn % len(positions) if turn > 0 else 0
        turn += count if turn >= 0 else 0
        if count == 0 or owed == 0:
            continue
        mark(marks, lowest, seen[row], row + 1)
        mark(marks, lowest, items[row][: slots - count], row + 1)
        for slot in range(slots):
            inserts[slot] = EMPTY
        for _ in range(count):
            lane, at = _best_item(lanes, bids, row, marks, lowest)
            if at < 0:
                break
            item = lanes.id[at]
            inserts[positions[place]], marks[item - lowest] = item, row + 1
            place = place + 1 if place + 1 < len(positions) else 0
            lanes.received[at] += 1
            dealt[item] += 1
            owed -= lanes.received[at] == lanes.goal[at]
            has_next = lanes.even and at + 1 < lanes.end[lane]
            behind = has_next and lanes.received[at + 1] < lanes.received[at]
            lanes.cursor[lane] = at + 1 if behind else 0
        overlay(items[row], sources[row], room, source, slots - count)
    return carry, turn


@helper
def _best_item(lanes: Lanes, bids: Bids, row: int, marks: Ints, lowest: int) -> tuple[int, int]:
    """Return the lane and the index of the item that this request gets, or -1 for none."""
    best_lane, best, best_score = -1, -1, -np.inf
    for lane in range(len(lanes.end)):
        score = bids.score[row, lane] if len(bids.score) else 0.0
        if score < best_score or score == -np.inf:
            continue
        due_by = bids.time_days[row]
        if len(bids.taste):
            taste, bars = bids.taste[row, lanes.niche[lane]], bids.bars[lanes.niche[lane]]
            if taste < bars[-1]:
                continue
            for bar in bars:
                due_by -= bids.delay_days * (taste < bar)
        at = _first_in_lane(lanes, lane, due_by, marks, lowest, row + 1)
        if at >= 0 and (score > best_score or _comes_before(lanes, at, best)):
            best_lane, best, best_score = lane, at, score
    return best_lane, best


@helper
def _comes_before(lanes: Lanes, one: int, other: int) -> bool:
    by = lanes.place
    if lanes.even and lanes.received[one] != lanes.received[other]:
        by = lanes.received
    return bool(by[one] < by[other])


@helper
def _first_in_lane(
    lanes: Lanes, lane: int, due_by: float, marks: Ints, lowest: int, stamp: int
) -> int:
    """Return the index of the lane's first item that is owed, due and not barred, or -1."""
    front, end, received = lanes.front[lane], lanes.end[lane], lanes.received
    while front < end and received[front] >= lanes.goal[front]:
        front += 1
    lanes.front[lane] = front
    at: int = max(lanes.cursor[lane], front)
    for _ in range(end - front):
        is_due = lanes.due_day[at] + received[at] * lanes.gap_days[at] <= due_by
        is_owed = received[at] < lanes.goal[at]
        if is_due and is_owed and not is_marked(marks, lowest, lanes.id[at], stamp):
            return at
        at = at + 1 if at + 1 < end else front
    return -1
