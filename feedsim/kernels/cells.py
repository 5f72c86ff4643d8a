"""A user × item table of click chances, of which only the cells above 0 are kept, row by row."""

from typing import NamedTuple

import numpy as np

from feedsim.arrays import EMPTY, Floats, Ints, Keys
from feedsim.kernels.compiler import kernel
from feedsim.kernels.draws import unit
from feedsim.kernels.top_k import empty_marks, empty_top_k, mark, push_top_k


class Cells(NamedTuple):
    starts: Ints
    """Where each row begins in the other two, and where the last ends."""
    column: Ints
    """Rising within a row."""
    chance: Floats


@kernel
def look_up(cells: Cells, rows: Ints, shown: Ints, column_of: Ints) -> Floats:
    """The chance for each request's row and each of its items."""
    starts, column, chance = cells
    found = np.zeros(shown.shape)
    for request in range(len(rows)):
        end = starts[rows[request] + 1]
        for slot in range(shown.shape[1]):
            if shown[request, slot] != EMPTY:
                wanted, low, high = column_of[shown[request, slot]], starts[rows[request]], end
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if column[middle] < wanted else (low, middle)
                if low < end and column[low] == wanted:
                    found[request, slot] = chance[low]
    return found


@kernel
def top_cells(
    cells: Cells,
    rows: Ints,
    id_of: Ints,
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
    """As `top_by_topic`, with each score times its cell. It reads only the cells that are kept."""
    starts, column, chance = cells
    best, scores = empty_top_k(len(keys), count)
    marks, lowest = empty_marks(ids)
    places = np.full(len(marks), -1)
    for at in range(len(ids)):
        places[ids[at] - lowest] = at
    for row in range(len(keys)):
        mark(marks, lowest, seen, row)
        floor = -np.inf
        for cell in range(starts[rows[row]], starts[rows[row] + 1]):
            item = id_of[column[cell]] - lowest
            if 0 <= item < len(marks) and places[item] >= 0 and marks[item] != row + 1:
                at, marks[item] = places[item], row + 1
                value = score[at] * weight[row, topic[at]] * chance[cell]
                if len(days):
                    value *= np.exp2(-days[row] * halvings_per_day[at])
                if value >= floor:
                    floor = push_top_k(best, scores, keys, row, ids[at], value)
        # Any items will do for the rest of the slate, since none of them would be clicked.
        start = int(unit(keys[row]) * len(ids))
        for step in range(len(ids)):
            if floor >= 0:
                break
            item = ids[(start + step) % len(ids)]
            if marks[item - lowest] != row + 1:
                floor = push_top_k(best, scores, keys, row, item, 0.0)
    return best, scores
