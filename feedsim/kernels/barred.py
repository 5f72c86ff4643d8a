"""Looking up the items that a request may not be shown.

They come as a row of ids for each request, padded with EMPTY. A kernel writes the request's stamp
into an array of marks, at each of those ids. Every request has a different stamp, so the marks need
no clearing.
"""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import helper, kernel

_NO_MARKS = np.zeros(0, np.int32)


class Barred(NamedTuple):
    """The items barred for one request: those for which `marks[id - lowest] == stamp`."""

    marks: Ints
    lowest: int
    stamp: int


def empty_marks(ids: Ints, needed: bool = True) -> tuple[Ints, int]:
    """Return zeroed marks that span the rising ids, and the lowest id.

    If they are not `needed`, the array is empty, and nothing can be marked.
    """
    if not (needed and len(ids)):
        return _NO_MARKS, 0
    return np.zeros(ids.item(-1) - ids.item(0) + 1, np.int32), ids.item(0)


@helper
def mark(barred: Barred, items: Ints) -> None:
    """Mark the items as barred. Ids outside the marks' span, such as EMPTY, are ignored."""
    marks, lowest, stamp = barred
    for column in range(len(items)):
        place = np.uint64(items[column] - lowest)  # An id that is too low wraps round.
        if place < np.uint64(len(marks)):
            marks[place] = stamp


@helper
def is_marked(barred: Barred, item: int) -> bool:
    marks, lowest, stamp = barred
    place = np.uint64(item - lowest)
    return place < np.uint64(len(marks)) and marks[place] == stamp  # type: ignore[return-value]


def barred_ids(ids: Ints, allowed: Bools, seen: Ints) -> Ints:
    """Return each row of `seen`, followed by the other ids that the request is not allowed.

    `allowed` is shaped (requests, ids). The rows that are returned are padded with EMPTY.
    """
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
        listed = Barred(marks, lowest, row + 1)
        mark(listed, seen[row])
        filled = seen.shape[1]
        for at in range(len(ids)):
            if not allowed[row, at] and not is_marked(listed, ids[at]):
                barred[row, filled] = ids[at]
                filled += 1


def count_among(ids: Ints, barred: Ints) -> Ints:
    """Return how many of the items in each row of `barred` are among the rising ids."""
    counts = np.zeros(len(barred), np.int64)
    if barred.size:
        _count_among(ids, barred, *empty_marks(ids), counts)
    return counts


@kernel
def _count_among(ids: Ints, barred: Ints, marks: Ints, lowest: int, counts: Ints) -> None:
    among = Barred(marks, lowest, 1)
    mark(among, ids)
    for row in range(len(barred)):
        for item in barred[row]:
            counts[row] += is_marked(among, item)


def shows_barred(ids: Ints, slates: Ints, barred: Ints) -> bool:
    """Return whether any slate holds an item from its row of `barred`. `ids` are the live items."""
    return _shows_barred(slates, barred, *empty_marks(ids))


@kernel
def _shows_barred(slates: Ints, barred: Ints, marks: Ints, lowest: int) -> bool:
    for row in range(len(slates)):
        marked = Barred(marks, lowest, row + 1)
        mark(marked, barred[row])
        for item in slates[row]:
            if is_marked(marked, item):
                return True
    return False


def rank_ranges(ids: Ints, scores: Floats, barred: Ints, shown: Floats) -> tuple[Ints, Ints]:
    """Count the items, not barred, that score above each shown item, and those that score as high.

    `scores` is shaped (requests, ids), or (1, ids) for all requests alike. `shown` holds the shown
    items' scores. It and both counts are shaped (requests, slots).
    """
    ranks = np.empty(shown.shape, np.int64), np.empty(shown.shape, np.int64)
    marks = empty_marks(ids, barred.size > 0)
    _rank_ranges(ids, scores, barred, *marks, shown, np.empty(len(ids)), *ranks)
    return ranks


@kernel
def _rank_ranges(
    ids: Ints,
    scores: Floats,
    barred: Ints,
    marks: Ints,
    lowest: int,
    shown: Floats,
    allowed: Floats,
    above: Ints,
    reaching: Ints,
) -> None:
    """`allowed` is scratch for one request's scores, so that counting them needs no branch."""
    for row in range(len(shown)):
        marked = Barred(marks, lowest, row + 1)
        mark(marked, barred[row])
        score, count = scores[row if len(scores) > 1 else 0], 0
        for at in range(len(ids)):
            allowed[np.uint64(count)] = score[at]
            count += not is_marked(marked, ids[at])
        for slot in range(shown.shape[1]):
            own, higher, as_high = shown[row, slot], 0, 0
            for at in range(count):
                higher += allowed[at] > own
                as_high += allowed[at] >= own
            above[row, slot], reaching[row, slot] = higher, as_high
