"""The highest-scoring unseen items for each request, with ties broken at random per request.

Each kernel returns item ids and their scores, best first, padded with EMPTY and minus infinity.
An item that scores minus infinity is left out.
"""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.compiler import inlined, kernel
from feedsim.kernels.draws import child, uniform

NO_AGEING = np.empty(0)


@kernel
def empty_top_k(requests: int, places: int) -> tuple[Ints, Floats]:
    return np.full((requests, places), EMPTY, np.int64), np.full((requests, places), -np.inf)


@inlined
def push_top_k(best: Ints, scores: Floats, keys: Keys, row: int, item: int, score: float) -> float:
    """Put the item in its place among the row's best, and return the score now needed to enter.

    Ties go by a draw keyed to the request.
    """
    place = places = best.shape[1]
    while place > 0 and score > -np.inf:
        rival, rival_score = best[row, place - 1], scores[row, place - 1]
        if score < rival_score:
            break
        tied = score == rival_score and rival != EMPTY
        if tied and child(keys[row], item) < child(keys[row], rival):
            break
        if place < places:
            best[row, place], scores[row, place] = rival, rival_score
        place -= 1
    if place < places:
        best[row, place], scores[row, place] = item, score
    return scores[row, places - 1]  # type: ignore[no-any-return]


@kernel
def empty_marks(ids: Ints) -> tuple[Ints, int]:
    """Room for a mark on each of the ids, and the id of the first. Long-retired ids take none."""
    lowest = ids.min() if len(ids) else 0
    return np.zeros(ids.max() - lowest + 1 if len(ids) else 0, np.int32), lowest


@kernel
def mark(marks: Ints, lowest: int, seen: Ints, row: int) -> None:
    """Stamp the row's seen items with `row + 1`, so that marks need no clearing."""
    for column in range(seen.shape[1]):
        place = seen[row, column] - lowest
        if 0 <= place < len(marks):
            marks[place] = row + 1


@kernel
def top_shared(ids: Ints, score: Floats, seen: Ints, keys: Keys, count: int) -> tuple[Ints, Floats]:
    """One score for each item, the same for all requests, sorted with the highest first.

    A group of equal items is shuffled only as far as the slate needs, then put back.
    """
    best, scores = empty_top_k(len(keys), count)
    marks, lowest = empty_marks(ids)
    order = ids.copy()
    tie_end = np.empty(len(ids), np.int64)
    for at in range(len(ids) - 1, -1, -1):
        tied = at + 1 < len(ids) and score[at] == score[at + 1]
        tie_end[at] = tie_end[at + 1] if tied else at + 1
    swapped = np.empty(count + seen.shape[1], np.int64)

    for row in range(len(keys)):
        mark(marks, lowest, seen, row)
        state, filled, at = keys[row], 0, 0
        while filled < count and at < len(ids) and score[at] > -np.inf:
            pick = at
            if tie_end[at] > at + 1:
                u, state = uniform(state)
                pick += int(u * (tie_end[at] - at))
            item, order[pick], swapped[at] = order[pick], order[at], pick
            if marks[item - lowest] != row + 1:
                best[row, filled], scores[row, filled] = item, score[at]
                filled += 1
            at += 1
        for step in range(at):
            order[swapped[step]] = ids[swapped[step]]
    return best, scores


@kernel
def top_dense(ids: Ints, score: Floats, seen: Ints, keys: Keys, count: int) -> tuple[Ints, Floats]:
    """A score for each request and item."""
    best, scores = empty_top_k(len(keys), count)
    marks, lowest = empty_marks(ids)
    for row in range(len(keys)):
        mark(marks, lowest, seen, row)
        floor = -np.inf
        for at in range(len(ids)):
            if score[row, at] >= floor and marks[ids[at] - lowest] != row + 1:
                floor = push_top_k(best, scores, keys, row, ids[at], score[row, at])
    return best, scores


@kernel
def top_by_topic(
    ids: Ints,
    score: Floats,
    topic: Ints,
    weight: Floats,
    halvings_per_day: Floats,
    days: Floats,
    seen: Ints,
    keys: Keys,
    count: int,
) -> tuple[Ints, Floats]:
    """An item's score (not negative, highest first) times the request's weight on its topic.

    Unless they are `NO_AGEING`, each score also halves at its own rate for the request's `days`.
    The walk stops where even the favourite topic could no longer reach the slate.
    """
    best, scores = empty_top_k(len(keys), count)
    marks, lowest = empty_marks(ids)
    for row in range(len(keys)):
        mark(marks, lowest, seen, row)
        floor, favourite = -np.inf, 0.0
        for column in range(weight.shape[1]):
            favourite = max(favourite, weight[row, column])
        for at in range(len(ids)):
            if score[at] * favourite < floor:
                break
            value = score[at] * weight[row, topic[at]]
            if value >= floor and marks[ids[at] - lowest] != row + 1:
                if len(days):
                    value *= np.exp2(-days[row] * halvings_per_day[at])
                floor = push_top_k(best, scores, keys, row, ids[at], value)
    return best, scores


@kernel
def top_listed(listed: Ints, score: Floats, keys: Keys, count: int) -> tuple[Ints, Floats]:
    """Each request has its own short list of items, and a score for each of them."""
    best, scores = empty_top_k(len(keys), count)
    for row in range(len(keys)):
        for at in range(listed.shape[1]):
            if listed[row, at] >= 0:
                push_top_k(best, scores, keys, row, listed[row, at], score[row, at])
    return best, scores
