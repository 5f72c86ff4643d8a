"""The items that each request may not be shown, as rows of ids padded with EMPTY."""

import numpy as np

from feedsim.arrays import EMPTY, Bools, Floats, Ints
from feedsim.kernels.compiler import kernel
from feedsim.kernels.top_k import empty_marks, mark


@kernel
def barred_ids(ids: Ints, allowed: Bools, seen: Ints) -> Ints:
    """Each row of `seen`, and then its other items that are not allowed. None is listed twice."""
    most = 0
    for row in range(len(allowed)):
        most = max(most, len(ids) - int(np.count_nonzero(allowed[row])))
    barred = np.full((len(allowed), seen.shape[1] + most), EMPTY, np.int32)
    marks, lowest = empty_marks(ids)
    for row in range(len(allowed)):
        mark(marks, lowest, seen, row)
        filled = seen.shape[1]
        for column in range(filled):
            barred[row, column] = seen[row, column]
        for at in range(len(ids)):
            if not allowed[row, at] and marks[ids[at] - lowest] != row + 1:
                barred[row, filled] = ids[at]
                filled += 1
    return barred


@kernel
def count_among(ids: Ints, barred: Ints) -> Ints:
    """How many of each row's items are among the ids."""
    counts = np.zeros(len(barred), np.int64)
    among, lowest = empty_marks(ids)
    for item in ids:
        among[item - lowest] = 1
    for row in range(len(barred)):
        for column in range(barred.shape[1]):
            if 0 <= barred[row, column] - lowest < len(among):
                counts[row] += among[barred[row, column] - lowest]
    return counts


@kernel
def shows_barred(ids: Ints, slates: Ints, barred: Ints) -> bool:
    """Whether any slate of these ids holds an item of its row."""
    marks, lowest = empty_marks(ids)
    for row in range(len(slates)):
        mark(marks, lowest, barred, row)
        for item in slates[row]:
            if item != EMPTY and marks[item - lowest] == row + 1:
                return True
    return False


@kernel
def rank_ranges(ids: Ints, scores: Floats, barred: Ints, own: Floats) -> tuple[Ints, Ints]:
    """For each of a row's `own` scores, how many items not barred beat it, and how many reach it.

    `scores` has a row for each request, or one for all.
    """
    above, reaching = np.zeros(own.shape, np.int64), np.zeros(own.shape, np.int64)
    marks, lowest = empty_marks(ids)
    for row in range(len(own)):
        mark(marks, lowest, barred, row)
        for at in range(len(ids)):
            if marks[ids[at] - lowest] != row + 1:
                score = scores[row if len(scores) > 1 else 0, at]
                for slot in range(own.shape[1]):
                    above[row, slot] += score > own[row, slot]
                    reaching[row, slot] += score >= own[row, slot]
    return above, reaching
