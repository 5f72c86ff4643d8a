"""A user × item table of click chances, of which only the cells above 0 are kept, row by row."""

from typing import NamedTuple

import numpy as np

from feedsim.api.simulation import (
    EMPTY,
    Floats,
    Ints,
    Keys,
    Ranking,
    empty_marks,
    kernel,
    mark,
    pad,
    push,
    room_for,
    unit,
)


class Cells(NamedTuple):
    starts: Ints
    """Where each row begins in the other two, and where the last ends."""
    column: Ints
    """Rising within a row."""
    chance: Floats


def look_up(cells: Cells, rows: Ints, shown: Ints, column_of: Ints) -> Floats:
    """The chance for each request's row and each of its items."""
    _look_up(*cells, rows, shown, column_of, found := np.zeros(shown.shape))
    return found


@kernel
def _look_up(
    starts: Ints,
    column: Ints,
    chance: Floats,
    rows: Ints,
    shown: Ints,
    column_of: Ints,
    found: Floats,
) -> None:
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


def top_cells(
    cells: Cells,
    rows: Ints,
    id_of: Ints,
    ids: Ints,
    score: Floats,
    niche_of_id: Ints,
    weight: Floats,
    seen: Ints,
    keys: Keys,
    count: int,
    ageing: tuple[Floats, Floats],
) -> Ranking:
    """As `top_by_niche`, with each score times its cell. It reads only the cells that are kept."""
    found, (marks, lowest) = room_for(len(keys), count), empty_marks(ids)
    by_id = np.full(len(marks), -1.0)
    by_id[ids - lowest] = score
    _top_cells(
        *cells,
        rows,
        id_of,
        ids,
        by_id,
        niche_of_id,
        weight,
        *ageing,
        marks,
        lowest,
        seen,
        keys,
        *found,
    )
    return found


@kernel
def _top_cells(
    starts: Ints,
    column: Ints,
    chance: Floats,
    rows: Ints,
    id_of: Ints,
    ids: Ints,
    score: Floats,
    niche: Ints,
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
    for row in range(len(keys)):
        mark(marks, lowest, seen[row], row + 1)
        filled, floor = 0, -np.inf
        for cell in range(starts[rows[row]], starts[rows[row] + 1]):
            item = id_of[column[cell]]
            at = item - lowest
            if 0 <= at < len(marks) and score[at] >= 0 and marks[at] != row + 1:
                marks[at], value = row + 1, score[at] * weight[row, niche[item]] * chance[cell]
                if len(days):
                    value *= np.exp2(-days[row] * halvings_per_day[item])
                if value >= floor:
                    filled, floor = push(best[row], scores[row], filled, keys[row], item, value)
        # Any items will do for the rest of the slate, since none of them would be clicked.
        start = int(unit(keys[row]) * len(ids))
        for step in range(len(ids)):
            if floor >= 0:
                break
            item = ids[(start + step) % len(ids)]
            if marks[item - lowest] != row + 1:
                filled, floor = push(best[row], scores[row], filled, keys[row], item, 0.0)
        pad(best[row], scores[row], filled)
