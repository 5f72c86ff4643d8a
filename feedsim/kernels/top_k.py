"""Finding each request's highest-scoring unseen items, with ties broken at random per request.

Each `top_` function takes the requests' `keys` and `seen` ids, and returns a `Ranking` of `count`
places. An item that scores minus infinity is left out. The kernels and helpers read `score`, and
write the ranking to `best` and `scores`.
"""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.barred import Barred, empty_marks, is_marked, mark
from feedsim.kernels.compiler import helper, kernel
from feedsim.kernels.draws import child, uniform
from feedsim.kernels.ordering import NicheLists, Ordered

NO_AGEING = np.empty(0)
_LEAST = float(np.finfo(float).min)
_TIE_BLOCK = 32
Ranking = tuple[Ints, Floats]
"""Item ids and their scores, shaped (requests, places), best first, padded with EMPTY and -inf."""


def room_for(requests: int, places: int) -> Ranking:
    """Return an unfilled ranking."""
    return np.empty((requests, places), np.int64), np.empty((requests, places))


def join(parts: list[Ranking]) -> Ranking:
    """Stack the rankings of consecutive batches of requests."""
    return np.vstack([ids for ids, _ in parts]), np.vstack([scores for _, scores in parts])


def top_shared(ordered: Ordered, seen: Ints, keys: Keys, count: int) -> Ranking:
    """Rank by scores that are the same for all requests."""
    return _shared(ordered.of, ordered.id, ordered.score, ordered.tie_ends, seen, keys, count)


def top_at_random(ids: Ints, seen: Ints, keys: Keys, count: int) -> Ranking:
    """Rank the rising ids uniformly at random."""
    return _shared(ids, *all_tied(ids), seen, keys, count)


def all_tied(ids: Ints) -> tuple[Ints, Floats, Ints]:
    """Return the `order`, `score` and `tie_ends` with which `shared_row` shuffles these ids."""
    return np.array(ids), np.zeros(len(ids)), np.array([len(ids)])


def _shared(
    ids: Ints, order: Ints, score: Floats, tie_ends: Ints, seen: Ints, keys: Keys, count: int
) -> Ranking:
    ranking, swaps = room_for(len(keys), count), np.empty(count + seen.shape[1], np.int64)
    marks = empty_marks(ids, seen.size > 0)
    _top_shared(order, score, tie_ends, swaps, *marks, seen, keys, *ranking)
    return ranking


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
        barred = Barred(marks, lowest, row + 1)
        mark(barred, seen[row])
        shared_row(order, score, tie_ends, swaps, barred, keys[row], best[row], scores[row])


@helper
def shared_row(
    order: Ints,
    score: Floats,
    tie_ends: Ints,
    swaps: Ints,
    barred: Barred,
    state: np.uint64,
    best: Ints,
    scores: Floats,
) -> None:
    """Write one request's ranking from the sorted ids in `order`. See `Ordered` for `tie_ends`.

    A run of equal items is shuffled in place, only as far as the slate needs, and then put back.
    `swaps` is scratch, with an entry for each place and each barred item.
    """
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
        filled += not is_marked(barred, order[at])
        at += 1
    for at in range(shuffled - 1, -1, -1):
        order[at], order[swaps[at]] = order[swaps[at]], order[at]
    pad(best, scores, filled)


def top_dense(ids: Ints, score: Floats, seen: Ints, keys: Keys, count: int) -> Ranking:
    """Rank the rising ids by `score`, which is shaped (requests, ids)."""
    ranking, lanes = room_for(len(keys), count), 32 * (1 + count // 16)
    lanes_are_quicker = not seen.size and 3 * lanes <= len(ids) and count < 48
    peaks = np.empty(lanes if lanes_are_quicker else 0, score.dtype)
    _top_dense(ids, score, peaks, *empty_marks(ids, seen.size > 0), seen, keys, *ranking)
    return ranking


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
            _dense_row_by_lanes(ids, score[row], peaks, keys[row], best[row], scores[row])
        else:
            barred = Barred(marks, lowest, row + 1)
            mark(barred, seen[row])
            dense_row(ids, score[row], barred, keys[row], best[row], scores[row])


@helper
def dense_row(
    ids: Ints, score: Floats, barred: Barred, key: np.uint64, best: Ints, scores: Floats
) -> None:
    """Write one request's ranking of the ids, by its score for each."""
    filled, floor = 0, _LEAST
    for at in range(len(ids)):
        if score[at] >= floor and not is_marked(barred, ids[at]):
            filled, floor = push(best, scores, filled, key, ids[at], float(score[at]))
    pad(best, scores, filled)


@helper
def _dense_row_by_lanes(
    ids: Ints, score: Floats, peaks: Floats, key: np.uint64, best: Ints, scores: Floats
) -> None:
    """Do the work of `dense_row` more quickly, for a request with no barred items.

    Item i belongs to lane i mod len(peaks), and only the lanes with the highest peaks are searched.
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
    """Rank by an item's score times the request's `weight`, shaped (requests, niches) and ≥ 0.

    A negative score is divided by the weight instead, so that it too rises with the weight.
    `ageing` holds each id's halvings a day, and the days over which each request's scores decay.
    """
    ranking, niches = room_for(len(keys), count), weight.shape[1]
    lists, heads = ordered.by_niche(niche_of_id, niches), (np.empty(niches, int), np.empty(niches))
    marks = empty_marks(ordered.of, seen.size > 0)
    _top_by_niche(lists, *heads, weight, *ageing, *marks, seen, keys, *ranking)
    return ranking


@kernel
def _top_by_niche(
    lists: NicheLists,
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
    """Merge the niches' lists until no head can enter. `heads` and `values` are scratch."""
    starts, ids, score = lists
    for row in range(len(keys)):
        barred = Barred(marks, lowest, row + 1)
        mark(barred, seen[row])
        slate, slate_scores, filled, floor = best[row], scores[row], 0, _LEAST
        for niche in range(len(starts)):
            heads[niche] = at = _next_unbarred(ids, starts[niche], barred)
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
            filled, floor = push(slate, slate_scores, filled, keys[row], item, value)
            at = heads[niche] + 1
            if score[at] == score[at - 1] and value == floor > _LEAST and not len(days):
                at = _next_tie_winner(ids, score, at, keys[row], slate[-1])
            heads[niche] = at = _next_unbarred(ids, at, barred)
            values[niche] = _weighted(score[at], weight[row, niche])
        pad(slate, slate_scores, filled)


@helper
def _weighted(score: float, weight: float) -> float:
    return score * weight if score >= 0 else score / weight


@helper
def _next_unbarred(ids: Ints, at: int, barred: Barred) -> int:
    while is_marked(barred, ids[np.uint64(at)]):
        at += 1
    return at


@helper
def _next_tie_winner(ids: Ints, score: Floats, at: int, key: np.uint64, last: int) -> int:
    """Skip the items from `at` on that score as the one before, and lose the tie with `last`.

    Thousands of untried items can tie. Whole blocks are tested first, since the processor makes
    many draws at a time.
    """
    tied, to_beat = score[at - 1], child(key, last)
    while at + _TIE_BLOCK <= len(ids):
        block, block_scores, stops = ids[at:], score[at:], 0
        for step in range(_TIE_BLOCK):
            stops += (child(key, block[step]) >= to_beat) | (block_scores[step] != tied)
        if stops:
            break
        at += _TIE_BLOCK
    while score[at] == tied and child(key, ids[at]) < to_beat:
        at += 1
    return at


def top_listed(listed: Ints, score: Floats, keys: Keys, count: int) -> Ranking:
    """Rank each request's own list. `listed` and `score` are shaped (requests, candidates)."""
    _top_listed(listed, score, keys, *(ranking := room_for(len(keys), count)))
    return ranking


@kernel
def _top_listed(listed: Ints, score: Floats, keys: Keys, best: Ints, scores: Floats) -> None:
    for row in range(len(keys)):
        filled, floor = 0, _LEAST
        for at in range(listed.shape[1]):
            item, value = listed[row, at], score[row, at]
            if item >= 0 and value >= floor:
                filled, floor = push(best[row], scores[row], filled, keys[row], item, value)
        pad(best[row], scores[row], filled)


@helper
def pad(best: Ints, scores: Floats, filled: int) -> None:
    """Empty one request's places from `filled` on."""
    for place in range(filled, len(best)):
        best[place], scores[place] = EMPTY, -np.inf


@helper
def push(
    best: Ints, scores: Floats, filled: int, key: np.uint64, item: int, score: float
) -> tuple[int, float]:
    """Insert an item into one request's ranking, breaking ties by a draw from the request's key.

    Returns the number of places now filled, and the score now needed to enter.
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
