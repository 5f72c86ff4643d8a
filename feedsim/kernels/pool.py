"""Dealing a pool's queue out to the requests of a round."""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints
from feedsim.kernels.barred import Barred, is_marked, mark
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.slots import overlay

SLOT_UNIT = 10**9
"""The units in one slot. Shares are summed as whole units, so rounding never loses a slot."""


class Lanes(NamedTuple):
    """A pool's queue, split into lanes of items that suit any one request equally.

    A pool for anyone has one lane, a matched pool one for each niche, and a pool that scores its
    items one for each item. The first six arrays go by item, lane after lane; the rest go by lane.
    """

    id: Ints
    place: Ints
    """The item's place in the whole queue, which breaks ties between lanes."""
    goal: Ints
    received: Ints
    """The item's impressions from any source. It is owed more until they reach its `goal`."""
    due_day: Floats
    gap_days: Floats
    """The time between impressions. The next one is due at `due_day + received × gap_days`."""
    front: Ints
    """The index of the lane's first item that may still be owed impressions."""
    cursor: Ints
    """The index at which the next search of an even lane starts, or 0 for its front."""
    end: Ints
    niche: Ints
    even: bool
    """Whether lanes are sorted by `received`, so that the least seen items catch up first."""


class Bids(NamedTuple):
    """How well the lanes suit each request. `score` and `taste` have no rows if they are unused."""

    time_days: Floats
    score: Floats
    """Scores shaped (requests, lanes). The highest wins, and minus infinity never does."""
    taste: Floats
    """Estimated tastes, shaped (requests, niches)."""
    bars: Floats
    """Falling thresholds of taste, a row for each niche. A request under the last gets no item."""
    delay_days: float
    """How much more overdue an item must be, for each threshold that the request is under."""


class Quota(NamedTuple):
    """The slots that a pool may fill."""

    per_request: int
    """The slots that each request adds, in SLOT_UNITs."""
    carry: int
    """The fraction of a slot that earlier requests left over, in SLOT_UNITs."""
    positions: Ints
    turn: int
    """The running index of the next of `positions` to fill. With -1, each slate starts afresh."""


@kernel
def pool_slots(
    slates: tuple[Ints, Ints],
    source: int,
    lanes: Lanes,
    bids: Bids,
    quota: Quota,
    dealt: Ints,
    seen_and_marks: tuple[Ints, Ints, int],
    room: Ints,
) -> tuple[int, int]:
    """Put each request's quota of queued items into its slate, and return the new carry and turn.

    Writes to `slates` (the items and their sources, each shaped (requests, slots)), to `lanes`, and
    to `dealt`, the pool's impressions by item id. `room` is from `overlay_room`. No slot is spent
    on an item that stays in the slate anyway, and a slot that no item suits is left to the ranker.
    """
    (items, sources), (seen, marks, lowest) = slates, seen_and_marks
    carry, turn, positions, inserts = quota.carry, quota.turn, quota.positions, room[0]
    slots, owed = items.shape[1], 0
    for at in range(len(lanes.id)):
        owed += lanes.received[at] < lanes.goal[at]
    for row in range(len(items)):
        carry += quota.per_request
        count, carry = carry // SLOT_UNIT, carry % SLOT_UNIT
        place = turn % len(positions) if turn > 0 else 0
        if turn >= 0:
            turn += count
        if count == 0 or owed == 0:
            continue
        barred = Barred(marks, lowest, row + 1)
        mark(barred, seen[row])
        mark(barred, items[row][: slots - count])
        for slot in range(slots):
            inserts[slot] = EMPTY
        for _ in range(count):
            lane, at = _best_item(lanes, bids, row, barred)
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
def _best_item(lanes: Lanes, bids: Bids, row: int, barred: Barred) -> tuple[int, int]:
    """Return the lane and the index of the item that this request gets, or -1 for both."""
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
        at = _first_in_lane(lanes, lane, due_by, barred)
        if at >= 0 and (score > best_score or _comes_before(lanes, at, best)):
            best_lane, best, best_score = lane, at, score
    return best_lane, best


@helper
def _comes_before(lanes: Lanes, one: int, other: int) -> bool:
    if lanes.even and lanes.received[one] != lanes.received[other]:
        return bool(lanes.received[one] < lanes.received[other])
    return bool(lanes.place[one] < lanes.place[other])


@helper
def _first_in_lane(lanes: Lanes, lane: int, due_by: float, barred: Barred) -> int:
    """Return the index of the lane's first item that is owed, due and not barred, or -1."""
    front, end, received = lanes.front[lane], lanes.end[lane], lanes.received
    while front < end and received[front] >= lanes.goal[front]:
        front += 1
    lanes.front[lane] = front
    at: int = max(lanes.cursor[lane], front)
    for _ in range(end - front):
        is_due = lanes.due_day[at] + received[at] * lanes.gap_days[at] <= due_by
        is_owed = received[at] < lanes.goal[at]
        if is_due and is_owed and not is_marked(barred, lanes.id[at]):
            return at
        at = at + 1 if at + 1 < end else front
    return -1
