"""What every selection kernel shares: the best few items so far, and the items a user has seen."""

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.compiler import inlined, kernel
from feedsim.kernels.draws import child


@kernel
def empty_top_k(requests: int, places: int) -> tuple[Ints, Floats]:
    return np.full((requests, places), EMPTY, np.int64), np.full((requests, places), -np.inf)


@inlined
def push_top_k(best: Ints, scores: Floats, keys: Keys, row: int, item: int, score: float) -> float:
    """Put the item in its place among the row's best, and return the score now needed to enter.

    Ties go by a draw keyed to the request.
    """
    place = places = best.shape[1]
    while place > 0:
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
