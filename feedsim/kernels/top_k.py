"""The highest-scoring unseen items for each request, with ties broken at random per request.

Each function returns item ids and their scores, best first, padded with EMPTY and minus infinity.
An item that scores minus infinity is left out.
"""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.barred import empty_marks, is_marked, mark
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, uniform
from feedsim.kernels.ordering import Ordered

NO_AGEING = np.empty(0)
_LEAST = float(np.finfo(float).min)
Ranking = tuple[Ints, Floats]
"""Item ids and their scores, a row for each request."""


def room_for(requests: int, places: int) -> Ranking:
    return np.empty((requests, places), np.int64), np.empty((requests, places))


def join(parts: list[Ranking]) -> Ranking:
    return np.vstack([ids for ids, _ in parts]), np.vstack([scores for _, scores in parts])


@helper
def pad(best: Ints, scores: Floats, filled: int) -> None:
    for place in range(filled, len(best)):
        best[place], scores[place] = EMPTY, -np.inf


@helper
def push(
    best: Ints, scores: Floats, filled: int, key: np.uint64, item: int, score: float
) -> tuple[int, float]:
    """Put the item in its place. Returns how many are filled, and the score now needed to enter.

    Ties go by a draw keyed to the request.
    """
    place, places = np.uint64(filled), np.uint64(len(best))
    while place:
        above = place - np.uint64(1)
        if score < scores[above]:
            break
        if score == scores[above] and child(key, item) < child(key, best[above]):
            break
        if place < places:
            best[place], scores[place] = best[above], scores[above]
        place = above
    if place < places:
        best[place], scores[place] = item, score
    filled += filled < len(best)
    return filled, scores[filled - 1] if filled == len(best) else _LEAST


def top_shared(ordered: Ordered, seen: Ints, keys: Keys, count: int) -> Ranking:
    """One score for each item, the same for all requests."""
    return _shared(ordered.of, ordered.id, ordered.score, ordered.tie_ends, seen, keys, count)


def top_at_random(ids: Ints, seen: Ints, keys: Keys, count: int) -> Ranking:
    return _shared(ids, *all_tied(ids), seen, keys, count)


def all_tied(ids: Ints) -> tuple[Ints, Floats, Ints]:
    """The order, scores and end of the one tie with which `shared_row` shuffles these ids."""
    return np.array(ids), np.zeros(len(ids)), np.array([len(ids)])


def _shared(
    ids: Ints, order: Ints, score: Floats, tie_ends: Ints, seen: Ints, keys: Keys, count: int
) -> Ranking:
    found, swaps = room_for(len(keys), count), np.empty(count + seen.shape[1], np.int64)
    _top_shared(order, score, tie_ends, swaps, *empty_marks(ids, seen.size > 0), seen, keys, *found)
    return found


@kernel
def _top_shared(
    order: Ints,
    score: Floats,
    tie_ends: Ints,
    swaps: Ints,
    marks: Ints,
    lowest: int,
    seen: Ints,
    keys: Keys,
    best: Ints,
    scores: Floats,
) -> None:
    for row in range(len(keys)):
        mark(marks, lowest, seen[row], row + 1)
        shared_row(
            order, score, tie_ends, swaps, marks, lowest, row + 1, keys[row], best[row], scores[row]
        )


@helper
def shared_row(
    order: Ints,
    score: Floats,
    tie_ends: Ints,
    swaps: Ints,
    marks: Ints,
    lowest: int,
    stamp: int,
    state: np.uint64,
    best: Ints,
    scores: Floats,
) -> None:
    """A group of equal items is shuffled only as far as the slate needs, then put back."""
    filled = at = end = shuffled = 0
    while filled < len(best) and at < len(order) and score[at] > -np.inf:
        if at == end:
            end = tie_ends[at]
            if not end:
                end = at + 1
                while end < len(order) and score[end] == score[at]:
                    end += 1
                tie_ends[at] = end
        swaps[at] = at
        if end > at + 1:
            u, state = uniform(state)
            pick = swaps[at] = at + int(u * (end - at))
            order[at], order[pick], shuffled = order[pick], order[at], at + 1
        best[filled], scores[filled] = order[at], score[at]
        filled += not is_marked(marks, lowest, order[at], stamp)
        at += 1
    for at in range(shuffled - 1, -1, -1):
        order[at], order[swaps[at]] = order[swaps[at]], order[at]
    pad(best, scores, filled)


def top_dense(ids: Ints, score: Floats, seen: Ints, keys: Keys, count: int) -> Ranking:
    """A score for each request and item. The ids rise."""
    found, lanes = room_for(len(keys), count), 32 * (1 + count // 16)
    worthwhile = not seen.size and 3 * lanes <= len(ids) and count < 48
    peaks = np.empty(lanes * worthwhile, score.dtype)
    _top_dense(ids, score, peaks, *empty_marks(ids, seen.size > 0), seen, keys, *found)
    return found


@kernel
def _top_dense(
    ids: Ints,
    score: Floats,
    peaks: Floats,
    marks: Ints,
    lowest: int,
    seen: Ints,
    keys: Keys,
    best: Ints,
    scores: Floats,
) -> None:
    for row in range(len(keys)):
        if len(peaks):
            _by_lanes(ids, score[row], peaks, keys[row], best[row], scores[row])
        else:
            mark(marks, lowest, seen[row], row + 1)
            dense_row(ids, score[row], marks, lowest, row + 1, keys[row], best[row], scores[row])


@helper
def dense_row(
    ids: Ints,
    score: Floats,
    marks: Ints,
    lowest: int,
    stamp: int,
    key: np.uint64,
    best: Ints,
    scores: Floats,
) -> None:
    filled, floor = 0, _LEAST
    for at in range(len(ids)):
        if score[at] >= floor and not is_marked(marks, lowest, ids[at], stamp):
            filled, floor = push(best, scores, filled, key, ids[at], float(score[at]))
    pad(best, scores, filled)


@helper
def _by_lanes(
    ids: Ints, score: Floats, peaks: Floats, key: np.uint64, best: Ints, scores: Floats
) -> None:
    """A lane is every so-manieth item. Only the lanes with the highest peaks need a closer look.

    Finding those has no branch to mispredict, and the processor does many lanes at a time.
    """
    lanes, least = len(peaks), _LEAST
    for lane in range(lanes):
        peaks[lane] = score[len(score) - 1 - (len(score) - 1 - lane) % lanes]
    for start in range(0, len(score) - lanes + 1, lanes):
        part = score[start : start + lanes]
        for lane in range(lanes):
            peaks[lane] = part[lane] if part[lane] > peaks[lane] else peaks[lane]
    for peak in peaks:
        reaching = 0
        for lane in range(lanes):
            reaching += peaks[lane] >= peak
        least = peak if (reaching >= len(best)) & (peak > least) else least
    filled = 0
    for lane in range(lanes):
        at = np.uint64(lane if peaks[lane] >= least else len(score))
        while at < np.uint64(len(score)):
            if score[at] >= least:
                filled, _ = push(best, scores, filled, key, ids[at], float(score[at]))
            at += np.uint64(lanes)
    pad(best, scores, filled)


def top_by_niche(
    ordered: Ordered,
    niche_of_id: Ints,
    weight: Floats,
    seen: Ints,
    keys: Keys,
    count: int,
    ageing: tuple[Floats, Floats] = (NO_AGEING, NO_AGEING),
) -> Ranking:
    """An item's score times the request's weight on its niche, which is not negative.

    A negative score is divided by the weight instead, so that it too rises with the weight.
    `ageing` has each id's halvings a day, and the days for which each request's scores halve so.
    """
    found, niches = room_for(len(keys), count), weight.shape[1]
    lists, heads = ordered.by_niche(niche_of_id, niches), (np.empty(niches, int), np.empty(niches))
    marks = empty_marks(ordered.of, seen.size > 0)
    _top_by_niche(*lists, *heads, weight, *ageing, *marks, seen, keys, *found)
    return found


@kernel
def _top_by_niche(
    starts: Ints,
    ids: Ints,
    score: Floats,
    heads: Ints,
    values: Floats,
    weight: Floats,
    halvings_per_day: Floats,
    days: Floats,
    marks: Ints,
    lowest: int,
    seen: Ints,
    keys: Keys,
    best: Ints,
    scores: Floats,
) -> None:
    """Merges the niches' lists, until none of their heads can reach the slate."""
    for row in range(len(keys)):
        mark(marks, lowest, seen[row], row + 1)
        slate, own, filled, floor = best[row], scores[row], 0, _LEAST
        for niche in range(len(starts)):
            heads[niche] = at = _unseen(ids, starts[niche], marks, lowest, row + 1)
            values[niche] = _weighted(score[at], weight[row, niche])
        while True:
            niche, value = 0, values[0]
            for other in range(1, len(starts)):
                niche = other if values[other] > value else niche
                value = values[other] if values[other] > value else value
            if value < floor:
                break
            item = ids[heads[niche]]
            if len(days):
                value *= np.exp2(-days[row] * halvings_per_day[item])
            filled, floor = push(slate, own, filled, keys[row], item, value)
            heads[niche] = at = _unseen(ids, heads[niche] + 1, marks, lowest, row + 1)
            values[niche] = _weighted(score[at], weight[row, niche])
        pad(slate, own, filled)


@helper
def _weighted(score: float, weight: float) -> float:
    return score * weight if score >= 0 else score / weight


@helper
def _unseen(ids: Ints, at: int, marks: Ints, lowest: int, stamp: int) -> int:
    while is_marked(marks, lowest, ids[np.uint64(at)], stamp):
        at += 1
    return at


def top_listed(listed: Ints, score: Floats, keys: Keys, count: int) -> Ranking:
    """Each request has its own short list of items, and a score for each of them."""
    _top_listed(listed, score, keys, *(found := room_for(len(keys), count)))
    return found


@kernel
def _top_listed(listed: Ints, score: Floats, keys: Keys, best: Ints, scores: Floats) -> None:
    for row in range(len(keys)):
        filled, floor = 0, _LEAST
        for at in range(listed.shape[1]):
            item, value = listed[row, at], score[row, at]
            if item >= 0 and value >= floor:
                filled, floor = push(best[row], scores[row], filled, keys[row], item, value)
        pad(best[row], scores[row], filled)
