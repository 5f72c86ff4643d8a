"""The items that each request may not be shown, as rows of ids padded with EMPTY.

Kernels look them up through an array of marks. Each request marks with a stamp of its own, so the
marks need no clearing.
"""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import helper, kernel

_NO_ROOM = np.zeros(0, np.int32)


def empty_marks(ids: Ints, needed: bool = True) -> tuple[Ints, int]:
    """Room for a mark on each of these rising ids, and the first. Long-retired ids take none."""
    if not (needed and len(ids)):
        return _NO_ROOM, 0
    return np.zeros(ids.item(-1) - ids.item(0) + 1, np.int32), ids.item(0)


@helper
def mark(marks: Ints, lowest: int, items: Ints, stamp: int) -> None:
    for column in range(len(items)):
        place = np.uint64(items[column] - lowest)  # One that is too low wraps round.
        if place < np.uint64(len(marks)):
            marks[place] = stamp


@helper
def is_marked(marks: Ints, lowest: int, item: int, stamp: int) -> bool:
    place = np.uint64(item - lowest)
    return place < np.uint64(len(marks)) and marks[place] == stamp  # type: ignore[return-value]


def barred_ids(ids: Ints, allowed: Bools, seen: Ints) -> Ints:
    """Each row of `seen`, and then its other items that are not allowed. None is listed twice."""
    barred = np.full((len(allowed), seen.shape[1] + _most_barred(allowed)), EMPTY, np.int32)
    barred[:, : seen.shape[1]] = seen
    _list_barred(ids, allowed, seen, *empty_marks(ids, seen.size > 0), barred)
    return barred


@kernel
def _most_barred(allowed: Bools) -> int:
    most = 0
    for row in range(len(allowed)):
        count = 0
        for at in range(allowed.shape[1]):
            count += not allowed[row, at]
        most = count if count > most else most
    return most


@kernel
def _list_barred(
    ids: Ints, allowed: Bools, seen: Ints, marks: Ints, lowest: int, barred: Ints
) -> None:
    for row in range(len(allowed)):
        mark(marks, lowest, seen[row], row + 1)
        filled = seen.shape[1]
        for at in range(len(ids)):
            if not allowed[row, at] and not is_marked(marks, lowest, ids[at], row + 1):
                barred[row, filled] = ids[at]
                filled += 1


def count_among(ids: Ints, barred: Ints) -> Ints:
    """How many of each row's items are among the rising ids."""
    counts = np.zeros(len(barred), np.int64)
    if barred.size:
        _count_among(ids, barred, *empty_marks(ids), counts)
    return counts


@kernel
def _count_among(ids: Ints, barred: Ints, marks: Ints, lowest: int, counts: Ints) -> None:
    mark(marks, lowest, ids, 1)
    for row in range(len(barred)):
        for item in barred[row]:
            counts[row] += is_marked(marks, lowest, item, 1)


def shows_barred(ids: Ints, slates: Ints, barred: Ints) -> bool:
    """Whether any slate of these rising ids holds an item of its row."""
    return _shows_barred(slates, barred, *empty_marks(ids))


@kernel
def _shows_barred(slates: Ints, barred: Ints, marks: Ints, lowest: int) -> bool:
    for row in range(len(slates)):
        mark(marks, lowest, barred[row], row + 1)
        for item in slates[row]:
            if is_marked(marks, lowest, item, row + 1):
                return True
    return False


def rank_ranges(ids: Ints, scores: Floats, barred: Ints, own: Floats) -> tuple[Ints, Ints]:
    """For each of a row's `own` scores, how many items not barred beat it, and how many reach it.

    `scores` has a row for each request, or one for all.
    """
    found = np.zeros(own.shape, np.int64), np.zeros(own.shape, np.int64)
    _rank_ranges(ids, scores, barred, *empty_marks(ids, barred.size > 0), own, *found)
    return found


@kernel
def _rank_ranges(
    ids: Ints,
    scores: Floats,
    barred: Ints,
    marks: Ints,
    lowest: int,
    own: Floats,
    above: Ints,
    reaching: Ints,
) -> None:
    for row in range(len(own)):
        mark(marks, lowest, barred[row], row + 1)
        for at in range(len(ids)):
            if not is_marked(marks, lowest, ids[at], row + 1):
                score = scores[row if len(scores) > 1 else 0, at]
                for slot in range(own.shape[1]):
                    above[row, slot] += score > own[row, slot]
                    reaching[row, slot] += score >= own[row, slot]
