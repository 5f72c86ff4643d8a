"""Marking the items that a request may not be shown. Each request has a stamp of its own, so the
marks need no clearing."""

import numpy as np

from feedsim.arrays import Ints
from feedsim.kernels.compiler import helper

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
